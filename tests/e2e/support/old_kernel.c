/* For LD_PRELOAD: Linux before 4.18, which knows no UDP_SEGMENT and ignores it in a send. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
    if (level != IPPROTO_UDP || name != UDP_SEGMENT)
        return (int)syscall(SYS_getsockopt, fd, level, name, value, size);
    errno = ENOPROTOOPT;
    return -1;
}

int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    for (unsigned i = 0; i < count; i++) {
        struct msghdr *message = &messages[i].msg_hdr;
        const struct cmsghdr *first = CMSG_FIRSTHDR(message);

        if (first != NULL && first->cmsg_level == IPPROTO_UDP)
            message->msg_controllen = 0;
    }
    return (int)syscall(SYS_sendmmsg, fd, messages, count, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
