#include "report/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PRIVATE_MODE = 0600, READER_POLL_MS = 20 };

struct capture {
    struct log *log;
    const char *path;
    struct spool spool;
    pthread_mutex_t lock; /* guards the rest, and keeps the packets in the order of their times */
    bool has_ended;
    struct text record; /* packets that are written in one piece */
    char buffer[PACKET_UDP_MAX + 2 * PACKET_HEADERS_MAX];
};

static const struct bytes nothing = {"", 0};

static bool is_regular(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* Half a packet would make a reader call the file damaged. */
static void end_on_error(struct capture *capture, int error)
{
    const int fd = capture->spool.out.fd;

    if (error == 0 || capture->has_ended)
        return;
    capture->has_ended = true;
    const bool is_whole = !is_regular(fd) || ftruncate(fd, (off_t)capture->spool.whole) == 0;
    log_write(capture->log, (struct log_entry){"error", LOG_PREFIXED | LOG_WAITS, NULL},
              "--pcap %s: %s: the capture ends here%s", capture->path,
              error == EPIPE ? "its reader has left" : strerror(error),
              is_whole ? "" : ", perhaps within a packet");
}

/* NULL if nothing is captured; otherwise finish_record must follow. */
static struct text *begin_record(struct capture *capture)
{
    if (capture == NULL)
        return NULL;
    pthread_mutex_lock(&capture->lock);
    capture->record = text_on(capture->buffer, sizeof capture->buffer);
    if (!capture->has_ended)
        return &capture->record;
    pthread_mutex_unlock(&capture->lock);
    return NULL;
}

static void finish_record(struct capture *capture)
{
    const struct bytes record = {capture->record.data, capture->record.length};

    end_on_error(capture,
                 spool_add(&capture->spool, record, SIZE_MAX) ? capture->spool.error : ENOMEM);
    pthread_mutex_unlock(&capture->lock);
}

void capture_datagram(struct capture *capture, const struct packet_link *link,
                      enum packet_side from, struct bytes payload)
{
    struct text *record = begin_record(capture);

    if (record == NULL)
        return;
    payload.size = size_min(payload.size, PACKET_UDP_MAX);
    packet_add_udp(record, link, from, payload);
    finish_record(capture);
}

void capture_connect(struct capture *capture, struct packet_link *link)
{
    struct text *record = begin_record(capture);

    if (record == NULL)
        return;
    packet_add_tcp(record, link, PACKET_CLIENT, PACKET_SYN, nothing);
    packet_add_tcp(record, link, PACKET_SERVER, PACKET_SYN | PACKET_ACK, nothing);
    packet_add_tcp(record, link, PACKET_CLIENT, PACKET_ACK, nothing);
    finish_record(capture);
}

/* All is acknowledged at once, so that no window ever looks full. */
static void add_segment(struct capture *capture, struct packet_link *link, enum packet_side from,
                        unsigned flags, struct bytes payload)
{
    struct text *record = begin_record(capture);

    if (record == NULL)
        return;
    packet_add_tcp(record, link, from, flags | PACKET_ACK, payload);
    if (flags != PACKET_RST)
        packet_add_tcp(record, link, packet_other_side(from), PACKET_ACK, nothing);
    finish_record(capture);
}

void capture_data(struct capture *capture, struct packet_link *link, enum packet_side from,
                  struct bytes payload)
{
    for (size_t at = 0; at < payload.size; at += PACKET_TCP_MAX)
        add_segment(capture, link, from, 0,
                    (struct bytes){payload.data + at, size_min(PACKET_TCP_MAX, payload.size - at)});
}

void capture_end(struct capture *capture, struct packet_link *link, enum packet_side from,
                 enum packet_flag fin_or_reset)
{
    add_segment(capture, link, from, fin_or_reset, nothing);
}

struct spool *capture_spool(struct capture *capture)
{
    return capture != NULL ? &capture->spool : NULL;
}

static bool is_fifo(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

/* -1 with errno set on failure; with errno 0 if a FIFO's reader never came. */
static int open_output(struct log *log, const char *path)
{
    const bool awaits_reader = is_fifo(path);

    for (bool is_first = true; is_first || log_is_patient(log); is_first = false) {
        const int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                            (mode_t)PRIVATE_MODE);

        if (fd >= 0 || errno != ENXIO || !awaits_reader)
            return fd;
        if (is_first && !log->options.quiet)
            log_notice(log, "waiting", "waiting for a reader of %s", path);
        poll(NULL, 0, READER_POLL_MS);
    }
    errno = 0;
    return -1;
}

/* A file that was there before may be open to others. */
static bool make_private(int fd)
{
    return !is_regular(fd) || (fchmod(fd, PRIVATE_MODE) == 0 && ftruncate(fd, 0) == 0);
}

static void start(struct capture *capture, struct log *log, const char *path, int fd)
{
    capture->log = log;
    capture->path = path;
    spool_init(&capture->spool, (struct stdio_fd){.original = fd, .fd = fd});
    pthread_mutex_init(&capture->lock, NULL);
    packet_add_file_header(begin_record(capture));
    finish_record(capture);
    log->capture = capture;
}

bool capture_open(struct log *log, const char *path, struct fault *fault)
{
    if (strcmp(path, "-") == 0)
        return FAIL(fault, STATUS_USAGE, "--pcap takes a file or a FIFO, such as /dev/stdout");
    const int fd = open_output(log, path);
    struct capture *capture = fd >= 0 && make_private(fd) ? calloc(1, sizeof *capture) : NULL;
    const int error = errno;

    if (capture != NULL) {
        start(capture, log, path, fd);
        return true;
    }
    if (fd >= 0)
        close(fd);
    return error == 0 || FAIL_ERRNO(fault, STATUS_USAGE, error, "--pcap: can't write %s", path);
}

void capture_close(struct log *log)
{
    struct capture *capture = log->capture;

    if (capture == NULL)
        return;
    log->capture = NULL;
    log_drain(log, &capture->spool);
    spool_destroy(&capture->spool);
    end_on_error(capture, spool_backlog(&capture->spool) > 0 ? ETIMEDOUT : capture->spool.error);
    close(capture->spool.out.fd);
    pthread_mutex_destroy(&capture->lock);
    free(capture);
}
