#include "end.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum { COPY_LIMIT = 8192, ALL_THERE_IS = 1 << 30 };

/* A splice from a pipe costs less than sendfile, which looks up every page and sends 64 KiB at a
 * time. With sendfile the load is slower than a relay that splices. */
static ssize_t send_to_socket(struct load *load, int fd, uint64_t size)
{
    static const char small[COPY_LIMIT];
    if (size <= COPY_LIMIT)
        return send(fd, small, size, 0);
    if (load->staged < size) {
        ssize_t added = tee(load->payload, load->staging[1], PAYLOAD_SIZE, SPLICE_F_NONBLOCK);
        if (added >= 0 || errno != EAGAIN)
            load->staged += must(added, "tee");
    }
    size = size < load->staged ? size : load->staged;
    ssize_t sent = splice(load->staging[0], NULL, fd, NULL, size, SPLICE_F_NONBLOCK);
    if (sent > 0)
        load->staged -= sent;
    return sent;
}

void end_send(struct load *load, struct end *end)
{
    if (end->owed) {
        int fd = end->watch.fd;
        ssize_t sent = end->is_pipe   ? tee(load->payload, fd, end->owed, SPLICE_F_NONBLOCK)
                       : end->message ? send(fd, end->message + end->sent, end->owed, 0)
                                      : send_to_socket(load, fd, end->owed);
        if (sent >= 0 || errno != EAGAIN) {
            end->owed -= must(sent, "send");
            end->sent += sent;
        }
    }
    load_watch(load, &end->watch, end->owed ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

bool end_receive(struct load *load, struct end *end)
{
    int fd = end->watch.fd;
    ssize_t size = end->is_pipe
                       ? splice(fd, NULL, load->null, NULL, ALL_THERE_IS, SPLICE_F_NONBLOCK)
                       : recv(fd, NULL, ALL_THERE_IS, MSG_TRUNC);
    if (size < 0 && errno == EAGAIN)
        return true;
    end->received += must(size, "receive");
    return size > 0;
}

bool end_serve(struct load *load, struct end *end, uint32_t events)
{
    if (events & EPOLLOUT)
        end_send(load, end);
    return events == EPOLLOUT || end_receive(load, end);
}
