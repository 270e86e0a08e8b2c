#include "report/packet.h"

#include <string.h>

#define PCAP_MAGIC 0xa1b2c3d4 /* times are in microseconds */

enum { LINKTYPE_RAW = 101, SNAP_LENGTH = 262144 };
enum { IPV4_HEADER = 20, IPV6_HEADER = 40, UDP_HEADER = 8, TCP_HEADER = 20, HOP_LIMIT = 64 };
enum { IPV4_CHECKSUM_AT = 10, UDP_CHECKSUM_AT = 6, TCP_CHECKSUM_AT = 16 };
enum { DONT_FRAGMENT = 0x4000, TCP_PUSH = 0x08, TCP_WINDOW = 65535 };
enum { FIRST_DYNAMIC_PORT = 49152, DYNAMIC_PORTS = 16384, STAND_IN_PORT = 1 };

static void add_u32(struct text *out, uint32_t value)
{
    text_add_u16(out, value >> 16);
    text_add_u16(out, value);
}

static union ip loopback(uint64_t host, uint64_t port)
{
    const unsigned char raw[] = {127, host >> 16 & 0xff, host >> 8 & 0xff, host & 0xff};

    return ip_make(AF_INET, raw, (uint16_t)port);
}

static union ip as_ipv6(const union ip *ip)
{
    unsigned char raw[16] = {[10] = 0xff, [11] = 0xff};

    if (ip->any.sa_family == AF_INET6)
        return *ip;
    memcpy(raw + 12, ip_raw(ip).data, 4);
    return ip_make(AF_INET6, raw, ip_port(ip));
}

struct packet_link packet_link(union ip client, union ip server, uint64_t id)
{
    client = ip_is_set(&client)
                 ? ip_unmapped(&client)
                 : loopback(1 + id / DYNAMIC_PORTS, FIRST_DYNAMIC_PORT + id % DYNAMIC_PORTS);
    server = ip_is_set(&server) ? ip_unmapped(&server) : loopback(1, STAND_IN_PORT);
    if (client.any.sa_family != server.any.sa_family) {
        client = as_ipv6(&client);
        server = as_ipv6(&server);
    }
    /* A reader tells two connections between the same ports apart by their first numbers. */
    const uint32_t first = (uint32_t)(id * 0x9e3779b1);
    return (struct packet_link){{client, server}, {first, ~first}};
}

void packet_add_file_header(struct text *out)
{
    add_u32(out, PCAP_MAGIC);
    text_add_u16(out, 2); /* version 2.4 */
    text_add_u16(out, 4);
    add_u32(out, 0);
    add_u32(out, 0);
    add_u32(out, SNAP_LENGTH);
    add_u32(out, LINKTYPE_RAW);
}

static uint64_t sum_words(struct bytes bytes)
{
    uint64_t sum = 0;

    for (size_t i = 0; i + 1 < bytes.size; i += 2)
        sum += (unsigned)(unsigned char)bytes.data[i] << 8 | (unsigned char)bytes.data[i + 1];
    return bytes.size % 2 ? sum + ((unsigned)(unsigned char)bytes.data[bytes.size - 1] << 8) : sum;
}

/* Over all from `start` on. To UDP a checksum of 0 means none, so it takes its other form. */
static void fill_checksum(struct text *out, size_t start, size_t at, uint64_t sum, bool avoids_zero)
{
    sum += sum_words((struct bytes){out->data + start, out->length - start});
    while (sum > 0xffff)
        sum = (sum & 0xffff) + (sum >> 16);
    if (sum != 0xffff || !avoids_zero)
        sum = ~sum;
    const unsigned char bytes[] = {sum >> 8 & 0xff, sum & 0xff};
    memcpy(out->data + start + at, bytes, sizeof bytes);
}

static void add_ip_header(struct text *out, struct bytes source, struct bytes destination,
                          unsigned protocol, size_t size)
{
    const size_t start = out->length;
    const bool is_ipv4 = source.size == 4;

    if (is_ipv4) {
        text_add_u16(out, 0x4500); /* the version, and a header of five words */
        text_add_u16(out, IPV4_HEADER + size);
        add_u32(out, DONT_FRAGMENT);
        text_add_u16(out, HOP_LIMIT << 8 | protocol);
        text_add_u16(out, 0);
    } else {
        add_u32(out, 0x60000000);
        text_add_u16(out, size);
        text_add_u16(out, protocol << 8 | HOP_LIMIT);
    }
    text_add_bytes(out, source.data, source.size);
    text_add_bytes(out, destination.data, destination.size);
    if (is_ipv4)
        fill_checksum(out, start, IPV4_CHECKSUM_AT, 0, false);
}

/* Adds all up to the two ports, for a segment or datagram of `size` bytes with its header. Returns
 * the sum of the pseudo-header. */
static uint64_t begin_packet(struct text *out, const struct packet_link *link,
                             enum packet_side from, unsigned protocol, size_t size)
{
    const union ip *source = &link->ends[from];
    const union ip *destination = &link->ends[packet_other_side(from)];
    const size_t length = size + (source->any.sa_family == AF_INET ? IPV4_HEADER : IPV6_HEADER);
    const usec now = clock_read(CLOCK_REALTIME);

    add_u32(out, (uint32_t)(now / SECOND));
    add_u32(out, (uint32_t)(now % SECOND));
    add_u32(out, (uint32_t)length);
    add_u32(out, (uint32_t)length);
    add_ip_header(out, ip_raw(source), ip_raw(destination), protocol, size);
    text_add_u16(out, ip_port(source));
    text_add_u16(out, ip_port(destination));
    return sum_words(ip_raw(source)) + sum_words(ip_raw(destination)) + protocol + size;
}

void packet_add_udp(struct text *out, const struct packet_link *link, enum packet_side from,
                    struct bytes payload)
{
    const size_t size = UDP_HEADER + payload.size;
    const uint64_t sum = begin_packet(out, link, from, IPPROTO_UDP, size);

    text_add_u16(out, size);
    text_add_u16(out, 0);
    text_add_bytes(out, payload.data, payload.size);
    fill_checksum(out, out->length - size, UDP_CHECKSUM_AT, sum, true);
}

void packet_add_tcp(struct text *out, struct packet_link *link, enum packet_side from,
                    unsigned flags, struct bytes payload)
{
    const size_t size = TCP_HEADER + payload.size;
    const uint64_t sum = begin_packet(out, link, from, IPPROTO_TCP, size);

    add_u32(out, link->sequence[from]);
    add_u32(out, flags & PACKET_ACK ? link->sequence[packet_other_side(from)] : 0);
    text_add_u16(out, TCP_HEADER / 4 << 12 | flags | (payload.size > 0 ? TCP_PUSH : 0));
    text_add_u16(out, TCP_WINDOW);
    add_u32(out, 0); /* the checksum, and no urgent byte */
    text_add_bytes(out, payload.data, payload.size);
    fill_checksum(out, out->length - size, TCP_CHECKSUM_AT, sum, false);
    link->sequence[from] += (uint32_t)payload.size + ((flags & (PACKET_SYN | PACKET_FIN)) != 0);
}
