/* What differs between systems in datagram calls and their control messages. */
#ifndef IO_DATAGRAM_SYSTEM_H
#define IO_DATAGRAM_SYSTEM_H

#include "io/datagram.h"

#ifdef HAVE_MMSG
typedef struct mmsghdr datagram_message;
#else
typedef struct {
    struct msghdr msg_hdr;
    unsigned msg_len;
} datagram_message;
#endif

/* Room for every control message that is asked for or sent. */
struct datagram_control {
    _Alignas(max_align_t) char data[128];
};

struct datagram_details {
    union ip local;
    size_t segment_size; /* 0 unless the message is a run of datagrams */
    uint32_t overflows;  /* left as it is unless the message has news */
};

/* As recvmmsg and sendmmsg. */
ssize_t datagram_system_receive(int fd, datagram_message *messages, unsigned count);
ssize_t datagram_system_send(int fd, datagram_message *messages, unsigned count);

/* Whether one message may carry a run of datagrams. */
bool datagram_system_segments(int fd);

/* Has the socket queue every ICMP error, if the system can. It then polls ready until they are
 * taken; that returns the last refusal among them, or 0. */
bool datagram_system_queue_errors(int fd);
int datagram_system_take_errors(int fd);

/* Asks for the details of what a UDP socket receives. */
void datagram_system_prepare(int fd, const union ip *bound, bool coalesce);
void datagram_system_read_details(struct msghdr *message, struct datagram_details *details);

/* These append to the message's control data. */
void datagram_system_set_source(struct msghdr *message, const union ip *source);
void datagram_system_set_segment_size(struct msghdr *message, size_t size);

#endif
