/* Makes up the IP packets that would have carried some traffic, as records of a pcap file. It does
 * no I/O. */
#ifndef REPORT_PACKET_H
#define REPORT_PACKET_H

#include "util/ip.h"

enum {
    PACKET_UDP_MAX = 65507, /* of payload, as is the next */
    PACKET_TCP_MAX = 65000,
    PACKET_HEADERS_MAX = 96, /* what a record adds to its payload */
};

enum packet_side { PACKET_CLIENT, PACKET_SERVER };

enum packet_flag { PACKET_FIN = 0x01, PACKET_SYN = 0x02, PACKET_RST = 0x04, PACKET_ACK = 0x10 };

/* The arrays have an item for each side. */
struct packet_link {
    union ip ends[2];
    uint32_t sequence[2];
};

/* Where an end is not set, it gets a loopback address; the client's follows from the id. */
struct packet_link packet_link(union ip client, union ip server, uint64_t id);

void packet_add_file_header(struct text *out);
void packet_add_udp(struct text *out, const struct packet_link *link, enum packet_side from,
                    struct bytes payload);

/* Advances the sender's sequence number. */
void packet_add_tcp(struct text *out, struct packet_link *link, enum packet_side from,
                    unsigned flags, struct bytes payload);

static inline enum packet_side packet_other_side(enum packet_side side)
{
    return side == PACKET_CLIENT ? PACKET_SERVER : PACKET_CLIENT;
}

#endif
