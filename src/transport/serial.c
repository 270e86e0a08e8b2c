/* A serial line as a transport. Each connection opens, locks and sets up the device afresh. */
#include <ctype.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "transport/device_stream.h"
#include "transport/opener.h"
#include "util/baud.h"
#include "util/fd.h"
#include "util/number.h"
#include "util/terminal.h"

#ifndef CMSPAR
#define CMSPAR 0
#endif

#define FRAME_FLAGS ((tcflag_t)(CSIZE | PARENB | PARODD | CMSPAR | CSTOPB))

struct line {
    char path[ADDRESS_HOST_SIZE];
    int64_t rate;
    char frame_name[sizeof "8N1"];
    tcflag_t frame;
    tcflag_t flow;
};

/* The address. */

static bool parse_frame(struct line *line, const char *word)
{
    static const tcflag_t sizes[] = {CS5, CS6, CS7, CS8};

    if (strlen(word) != strlen("8N1") || strchr("5678", word[0]) == NULL ||
        strchr("NEOneo", word[1]) == NULL || strchr("12", word[2]) == NULL)
        return false;
    const int parity = toupper((unsigned char)word[1]);
    line->frame = sizes[word[0] - '5'] | (parity != 'N' ? PARENB : 0) |
                  (parity == 'O' ? PARODD : 0) | (word[2] == '2' ? CSTOPB : 0);
    memcpy(line->frame_name, word, sizeof line->frame_name);
    return true;
}

/* Ends the text at its first comma, and returns what follows; or NULL. */
static char *cut_at_comma(char *text)
{
    char *comma = strchr(text, ',');

    if (comma == NULL)
        return NULL;
    *comma = '\0';
    return comma + 1;
}

/* PATH,RATE[,8N1][,rtscts] */
static bool parse_line(struct line *line, const struct address *address, struct fault *fault)
{
    *line = (struct line){.frame_name = "8N1", .frame = CS8};
    memcpy(line->path, address->host, sizeof line->path);
    char *word = cut_at_comma(line->path);
    char *next = word != NULL ? cut_at_comma(word) : NULL;

    if (line->path[0] == '\0' || word == NULL || !number_parse(word, 10, INT32_MAX, &line->rate) ||
        line->rate == 0)
        return FAIL_USAGE(fault, "'%s' needs a device and a rate, as in serial:/dev/ttyUSB0,115200",
                          address_name(address).text);
    for (bool has_frame = false; (word = next) != NULL;) {
        next = cut_at_comma(word);
        if (strcasecmp(word, "rtscts") == 0)
            line->flow = CRTSCTS;
        else if (!has_frame && parse_frame(line, word))
            has_frame = true;
        else
            return FAIL_USAGE(fault,
                              "'%s' in '%s': after the rate come a frame such as 8N1, and "
                              "rtscts",
                              word, address_name(address).text);
    }
    return true;
}

static bool serial_parse(struct address *address, const char *rest, struct fault *fault)
{
    struct line line;

    return transport_keep_path(address, rest, fault) && parse_line(&line, address, fault);
}

/* The stream. */

static size_t serial_unsent(struct stream *stream)
{
    int queued = 0;

    return ioctl(stream->fd, TIOCOUTQ, &queued) == 0 && queued > 0 ? (size_t)queued : 0;
}

/* A close blocks while bytes are queued, which they are only if the connection was cut short. */
static void serial_close(struct stream *stream, bool abort)
{
    if (serial_unsent(stream) > 0)
        tcflush(stream->fd, TCOFLUSH);
    ioctl(stream->fd, TIOCNXCL);
    fd_close(&stream->fd);
}

/* Opening it. */

static bool refuse_open(int error, struct fault *fault)
{
    if (error == EBUSY || error == EWOULDBLOCK)
        return FAIL(fault, STATUS_REFUSED, "it is in use");
    return FAIL_ERRNO(fault, STATUS_REFUSED, error, "%s", "");
}

/* flock keeps out the programs that ask, root's included, and TIOCEXCL those that don't. */
static bool lock(int fd, struct fault *fault)
{
    if (!isatty(fd))
        return FAIL(fault, STATUS_REFUSED, "it is not a serial line");
    return (flock(fd, LOCK_EX | LOCK_NB) == 0 && ioctl(fd, TIOCEXCL) == 0) ||
           refuse_open(errno, fault);
}

/* A driver drops what it can't do without a word, so the settings are read back. */
static bool set_up(int fd, const struct line *line, struct fault *fault)
{
    struct termios modes;

    if (!baud_set(fd, (uint32_t)line->rate))
        return FAIL_ERRNO(fault, STATUS_REFUSED, errno != EINVAL ? errno : 0,
                          "it doesn't take the rate %ld", (long)line->rate);
    if (tcgetattr(fd, &modes) != 0)
        return refuse_open(errno, fault);
    terminal_make_raw(&modes);
    modes.c_iflag = IGNBRK;
    modes.c_cflag &= ~(FRAME_FLAGS | CRTSCTS);
    modes.c_cflag |= line->frame | line->flow | CLOCAL | CREAD;
    if ((tcsetattr(fd, TCSANOW, &modes) != 0 && errno != EINVAL) || tcgetattr(fd, &modes) != 0)
        return refuse_open(errno, fault);
    if ((modes.c_cflag & FRAME_FLAGS) != line->frame)
        return FAIL(fault, STATUS_REFUSED, "it doesn't take %s", line->frame_name);
    if ((modes.c_cflag & CRTSCTS) != line->flow)
        return FAIL(fault, STATUS_REFUSED, "it doesn't take rtscts");
    return modes.c_iflag == IGNBRK || refuse_open(EINVAL, fault);
}

/* The stream may be there after a failure too. */
static bool open_line(const struct line *line, struct stream **stream, struct fault *fault)
{
    static const struct stream_ops ops = {DEVICE_OPS, .unsent = serial_unsent,
                                          .close = serial_close};
    int fd = open(line->path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return refuse_open(errno, fault);
    if (!lock(fd, fault)) {
        fd_close(&fd);
        return false;
    }
    *stream = stream_new(sizeof **stream, &ops, fd, DEVICE_ABILITIES);
    if (*stream != NULL)
        return set_up(fd, line, fault);
    serial_close(&(struct stream){.fd = fd}, true);
    return FAIL_MEMORY(fault);
}

static void serial_open(struct opener *opener)
{
    struct handshake *handshake = &opener->handshake;
    const struct address *address = &handshake->endpoint->address;
    struct line line;

    if (parse_line(&line, address, &handshake->fault) &&
        open_line(&line, &handshake->stream, &handshake->fault)) {
        opener_connected(opener, handshake->stream, NULL);
        return;
    }
    fault_add_context(&handshake->fault, "can't open %s", address_name(address).text);
    opener_failed(opener);
}

const struct transport serial_transport = {.kind = ADDRESS_SERIAL,
                                           .prefix = "serial:",
                                           .parse = serial_parse,
                                           .descriptors = 1,
                                           .is_device = true,
                                           .is_exclusive = true,
                                           .privacy = "its target is a device",
                                           .open = serial_open};
