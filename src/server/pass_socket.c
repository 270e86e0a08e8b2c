/* The job of -F: connect, and hand the socket to the program at the other end of stdout. */
#include "server/job.h"

#include <fcntl.h>
#include <unistd.h>

#include "connection/announce.h"
#include "connection/failover.h"

struct passing {
    struct job job;
    struct failover failover;
};

static struct passing *passing_of(struct job *job)
{
    return CONTAINER_OF(job, struct passing, job);
}

/* Any other socket would take the message and drop the descriptor. */
static bool carries_descriptors(int fd)
{
    struct sockaddr_un own = {0};
    socklen_t size = sizeof own;

    return getsockname(fd, (struct sockaddr *)&own, &size) == 0 &&
           (size == 0 || own.sun_family == AF_UNIX);
}

/* With one NUL byte, which is what ssh expects. */
static bool send_descriptor(int channel, int fd)
{
    union {
        struct cmsghdr aligned;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct iovec byte = {&(char){0}, 1};
    const struct msghdr message = {.msg_iov = &byte,
                                   .msg_iovlen = 1,
                                   .msg_control = control.bytes,
                                   .msg_controllen = sizeof control.bytes};
    struct cmsghdr *header = &control.aligned;

    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return sendmsg(channel, &message, 0) == 1;
}

/* The receiver gets an ordinary socket: it blocks, and closing it is a clean end. One whose reset
 * the dial has consumed would show it a clean end that never was. */
static bool hand_over(struct stream *stream, const struct endpoint *endpoint, struct fault *fault)
{
    if (stream->error != 0)
        return FAIL_ERRNO(fault, STATUS_BROKEN, stream->error, "%s",
                          transport_name(endpoint, false).text);
    stream_set_complete(stream);
    return (fcntl(stream->fd, F_SETFL, fcntl(stream->fd, F_GETFL) & ~O_NONBLOCK) == 0 &&
            send_descriptor(STDOUT_FILENO, stream->fd)) ||
           FAIL_ERRNO(fault, STATUS_BROKEN, errno, "can't pass the socket to stdout");
}

static void on_try(struct failover *failover, bool is_last)
{
    struct job *job = &CONTAINER_OF(failover, struct passing, failover)->job;
    struct opener *opener = &failover->opener;
    struct handshake *handshake = &opener->handshake;
    bool is_passed = false;

    if (!is_last) {
        if (job_log(job)->options.verbose)
            announce_wait(job_log(job), &handshake->fault);
        return;
    }
    if (opener->is_open) {
        announce_opened(
            opener, (struct log_subject){.id = 1,
                                         .rule = address_name(&handshake->endpoint->address).text,
                                         .peer = opener->dial.peer});
        is_passed = hand_over(stream_base(handshake->stream), handshake->endpoint, &job->fault);
        stream_close(&handshake->stream, !is_passed);
    } else {
        job->fault = handshake->fault;
    }
    counters_add(&job->counters, COUNTER_FAILED, !is_passed);
    counters_add(&job->counters, COUNTER_ENDED, 1);
    job->is_done = true;
}

static void passing_init(struct job *job)
{
    failover_init(&passing_of(job)->failover, job->rules->rules[0], &job->worker->resolver,
                  &job->counters);
}

static bool passing_start(struct job *job)
{
    if (!carries_descriptors(STDOUT_FILENO))
        return FAIL_USAGE(&job->fault, "-F needs a Unix socket as stdout, such as ssh gives with "
                                       "ProxyUseFdpass");
    counters_add(&job->counters, COUNTER_ACCEPTED, 1);
    failover_dial_left(&passing_of(job)->failover, on_try);
    return true;
}

static void passing_stop(struct job *job)
{
    failover_cancel(&passing_of(job)->failover);
}

const struct job_ops pass_socket_job = {.size = sizeof(struct passing),
                                        .init = passing_init,
                                        .start = passing_start,
                                        .stop = passing_stop};
