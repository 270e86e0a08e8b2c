#include "net/handover.h"

#include "util/fd.h"

#ifdef __linux__
/* The layout of struct sock_filter and sock_fprog, whose header a musl toolchain may lack. */
struct filter_instruction {
    uint16_t code;
    uint8_t jump_if_true;
    uint8_t jump_if_false;
    uint32_t operand;
};

struct filter_program {
    unsigned short count;
    const struct filter_instruction *instructions;
};

static bool drop_syns(int fd)
{
    enum { LOAD_BYTE = 0x30, JUMP_IF_ANY_BIT = 0x45, KEEP_BYTES = 0x06 };
    enum { TCP_FLAGS_AT = 13, FLAG_SYN = 0x02 };
    static const struct filter_instruction instructions[] = {{LOAD_BYTE, 0, 0, TCP_FLAGS_AT},
                                                             {JUMP_IF_ANY_BIT, 0, 1, FLAG_SYN},
                                                             {KEEP_BYTES, 0, 0, 0},
                                                             {KEEP_BYTES, 0, 0, UINT32_MAX}};
    const struct filter_program program = {COUNT(instructions), instructions};

    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}
#else
static bool drop_syns(int fd)
{
    return false;
}
#endif

static bool is_v6_only(int fd)
{
    int value = 0;
    socklen_t size = sizeof value;

    return getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &value, &size) == 0 && value != 0;
}

/* Where the successor should have the old socket: the index of its twin, the count if one of its
 * wildcards covers it, or else IP_LIST_MAX. */
static size_t find_place(const struct listener *successor, int fd)
{
    const union ip old = ip_of_socket(fd);
    size_t place = IP_LIST_MAX;

    for (size_t i = 0; i < successor->count; i++) {
        const union ip own = ip_of_socket(successor->fds[i]);

        if (ip_same_host(&own, &old) &&
            (!ip_is_wildcard(&old) || is_v6_only(fd) == is_v6_only(successor->fds[i])))
            return i;
        if (own.any.sa_family == old.any.sa_family && ip_is_wildcard(&own) && !ip_is_wildcard(&old))
            place = successor->count;
    }
    return place;
}

long handover_sockets(struct listener *successor, struct listener *old)
{
    long closed = 0;

    for (size_t i = old->count; i-- > 0;) {
        const size_t place = find_place(successor, old->fds[i]);

        if (place == IP_LIST_MAX)
            continue;
        if (place < successor->count) {
            fd_close(&successor->fds[place]);
            closed++;
        } else {
            successor->count++;
        }
        successor->fds[place] = old->fds[i];
        old->fds[i] = old->fds[--old->count];
    }
    return closed;
}

bool handover_refuse_newcomers(const struct listener *old)
{
    bool is_filtered = old->count > 0;

    for (size_t i = 0; is_filtered && i < old->count; i++)
        is_filtered = drop_syns(old->fds[i]);
    return is_filtered;
}
