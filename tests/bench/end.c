#include "end.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

enum { COPY_LIMIT = 8192, ALL_THERE_IS = 1 << 30 };

static ssize_t send_payload(const struct load *load, int fd, uint64_t size)
{
    static const char small[COPY_LIMIT];
    if (size <= COPY_LIMIT)
        return send(fd, small, size, 0);
    off_t offset = 0;
    return sendfile(fd, load->payload, &offset, size < PAYLOAD_SIZE ? size : PAYLOAD_SIZE);
}

static ssize_t send_to_pipe(const struct load *load, int fd, uint64_t size)
{
    loff_t offset = 0;
    return splice(load->payload, &offset, fd, NULL, size, SPLICE_F_NONBLOCK);
}

void end_send(struct load *load, struct end *end)
{
    if (end->owed) {
        ssize_t sent = (end->is_pipe ? send_to_pipe : send_payload)(load, end->watch.fd, end->owed);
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
