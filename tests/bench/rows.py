"""The rows of the benchmark and their targets."""

from typing import Callable, NamedTuple

import by_name
import checks
import loops
import network
import ptys
import scraper
import services
from contenders import (AERELAY, AERELAY_BUSY_POLL, AERELAY_CHECK, AERELAY_ONE_WORKER, BARE_RELAY,
                        CURL, DEFAULT, HAPROXY, HAPROXY_BUFFERS, HAPROXY_SPLICE, MYSQLADMIN, NC,
                        NCAT, NC_CHECK, NGINX, PG_ISREADY, REDIS_CLI, SOCAT, STUNNEL, UDPTUNNEL)
from contenders import AERELAY_METRICS, AERELAY_NO_METRICS
from figures import BYTES
from reverse import REVERSE_TUNNELS, reversed_through
from standings import ANY_PEER, LEVEL, AtMost, Times
from workloads import (Transfer, charged_by_core, datagrams, handshakes, idle, paced, relay, served,
                       service, tunnel, udp_over_tcp, unix_relay, unpinned)

KIB, MIB, GIB = 1024, 1024**2, 1024**3
TRIPS, CONNECTIONS, DATAGRAMS = "trips", "conns", "datagrams"
BEHIND_NOBODY = Times(LEVEL, ANY_PEER)


class Row(NamedTuple):
    name: str
    title: str
    workload: Callable
    contenders: list
    unit: str = None  # what the workload counts as work
    targets: tuple = (BEHIND_NOBODY,)
    figure: str = "rate"  # by which ratios are taken
    network: Callable = network.loopback
    min_seconds: float = 0
    max_rounds: int = None  # for figures that hardly vary


PROXIES = SOCAT + NGINX + HAPROXY + HAPROXY_BUFFERS
RELAYS = AERELAY + PROXIES + HAPROXY_SPLICE
TUNNELS = AERELAY + PROXIES + STUNNEL
CLIENTS = AERELAY + SOCAT + NC + NCAT
SERVICES = AERELAY + SOCAT + NCAT
UDP_RELAYS = AERELAY + SOCAT + NGINX
DEFAULT_RELAYS = [contender for contender in PROXIES if contender.kind == DEFAULT]

ONE_STREAM = served(relay, "streams", bulk=1)
ONE_TALKER = served(relay, "streams", pings=1, size=64)
MANY_TALKERS = served(relay, "streams", pings=100, size=64)
# No more at a time than fit socat's default backlog; one more would time a retransmitted SYN.
CHURN = {"count": 6, "size": 64}
FOUR_FLOWS = {"flows": 4, "active": 4, "window": 24}
TWICE_PER_CPU = {"targets": (Times(2, DEFAULT), BEHIND_NOBODY), "figure": "per_cpu"}


def message_row(label, size):
    return Row(f"messages-{label.replace(' ', '').lower()}",
               f"Round trips of {label}, 8 connections",
               served(relay, "streams", pings=8, size=size), RELAYS, TRIPS)


def service_row(server, title, tool, factor):
    return Row(f"check-{server.__name__}", f"-z of {title}", checks.ready_service(server),
               AERELAY_CHECK + tool, targets=(Times(factor, tool[0].name),), figure="time",
               max_rounds=5)


ROWS = [
    Row("bulk-1", "Bulk relay, 1 stream", ONE_STREAM, RELAYS + NC + NCAT, BYTES,
        (Times(3.5, DEFAULT), Times(1, "haproxy-splice"), BEHIND_NOBODY)),
    Row("bulk-16", "Bulk relay, 16 streams", served(relay, "streams", bulk=16), RELAYS, BYTES,
        (Times(2.5, DEFAULT), BEHIND_NOBODY)),
    Row("bulk-unix", "Bulk relay, Unix socket to TCP", served(unix_relay, "streams", bulk=1),
        RELAYS, BYTES),
    Row("bulk-veth", "Bulk relay over a veth pair, MTU 1,500", ONE_STREAM, RELAYS, BYTES,
        network=network.veth_pair),
    Row("bulk-bbr", "Bulk relay on a BBR host", ONE_STREAM, RELAYS, BYTES,
        network=network.bbr_loopback),

    Row("trips-100", "Round trips of 64 B, 100 connections", MANY_TALKERS, RELAYS, TRIPS,
        (Times(1, "nginx"), Times(2.5, "socat"), BEHIND_NOBODY)),
    Row("trips-1", "Round trips of 64 B, 1 connection", ONE_TALKER, AERELAY + PROXIES, TRIPS),
    Row("trips-busy-poll", "Round trips, 1 connection, --busy-poll 200us", ONE_TALKER,
        AERELAY_BUSY_POLL + PROXIES, TRIPS, (Times(2.2, ANY_PEER),)),
    Row("trips-features-off", "Round trips against a relay with no features", MANY_TALKERS,
        AERELAY + BARE_RELAY, TRIPS, (Times(LEVEL, "bare-relay"),), figure="per_cpu"),
    Row("trips-metrics", "Round trips with --metrics scraped once a second",
        scraper.scraped(MANY_TALKERS), AERELAY_METRICS + AERELAY_NO_METRICS, TRIPS,
        (Times(1 / 1.02, "no-metrics"),), figure="per_cpu", min_seconds=2),
    Row("trips-beside-bulk", "p99 of round trips beside a bulk stream",
        served(relay, "streams", bulk=1, pings=4, size=64), RELAYS, TRIPS, figure="p99"),
    message_row("1 B", 1),
    message_row("1 KiB", KIB),
    message_row("16 KiB", 16 * KIB),
    message_row("128 KiB", 128 * KIB),
    message_row("1 MiB", MIB),
    Row("churn", "New connections through a relay", served(relay, "churn", **CHURN),
        AERELAY + PROXIES, CONNECTIONS, (Times(1.1, "nginx"), Times(8, "socat"), BEHIND_NOBODY)),
    Row("rate-1000", "1,000 clients limited to 160 KiB/s each", paced(1000, 160 * KIB),
        AERELAY + NGINX[:1], BYTES, figure="per_cpu", min_seconds=2, max_rounds=1),
    Row("idle-2000", "Anonymous memory, 2,000 idle connections", idle(relay, 2000, size=64),
        AERELAY + DEFAULT_RELAYS, figure="memory", max_rounds=1,
        targets=(Times(10, "haproxy"), AtMost(512, "memory_each"), BEHIND_NOBODY)),

    Row("echo-100", "Echo of 64 B, 100 connections",
        served(service(), "streams", pings=100, size=64), SERVICES, TRIPS,
        (Times(2.5, "socat"), BEHIND_NOBODY)),
    Row("echo-bulk", "Bulk echo", served(service(), "streams", bulk=1), SERVICES, BYTES),
    Row("exec-churn", "New connections to exec",
        charged_by_core(served(service("head", "-c64"), "churn", **CHURN)), SERVICES, CONNECTIONS),
    Row("exec-bulk", "Bulk through exec of cat", served(service("cat"), "streams", bulk=1),
        SERVICES, BYTES),

    Row("file-to-socket", "A file to a socket", Transfer(GIB), CLIENTS, BYTES,
        (Times(3, "nc"), BEHIND_NOBODY)),
    Row("pipe-to-socket", "A pipe to a socket", Transfer(512 * MIB, pipe=True), CLIENTS, BYTES,
        (Times(1.7, "nc"), BEHIND_NOBODY)),
    Row("socket-to-file", "A socket to a file", Transfer(256 * MIB, download=True), CLIENTS, BYTES),
    Row("socket-to-pipe", "A socket to a pipe", Transfer(512 * MIB, pipe=True, download=True),
        CLIENTS, BYTES),

    Row("tls-bulk", "Bulk through both ends of a TLS tunnel", served(tunnel, "streams", bulk=1),
        TUNNELS, BYTES, (Times(2, DEFAULT), Times(1, "haproxy-buffers"), BEHIND_NOBODY)),
    Row("tls-churn", "New TLS tunnel connections", served(tunnel, "churn", **CHURN), TUNNELS,
        CONNECTIONS, (Times(2, DEFAULT), BEHIND_NOBODY)),
    Row("tls-stdin", "TLS from a pipe on stdin", Transfer(256 * MIB, pipe=True, tls=True),
        SERVICES, BYTES),
    Row("tls-idle", "Anonymous memory, 400 idle TLS connections",
        idle(tunnel, 400, size=16 * KIB), AERELAY + NGINX[:1] + HAPROXY + STUNNEL[:1],
        figure="memory", max_rounds=1, targets=(Times(2, "haproxy"), BEHIND_NOBODY)),
    Row("tls-workers", "Full RSA-4096 handshakes, 2 workers", handshakes(4096, clients=16),
        AERELAY + AERELAY_ONE_WORKER + NGINX[:1] + HAPROXY + STUNNEL[:1], CONNECTIONS,
        (Times(1.7, "one-worker"), BEHIND_NOBODY), min_seconds=1),

    Row("unpinned-bulk", "Bulk relay, 16 streams, no pinning and default threads",
        unpinned(relay, "streams", bulk=16), AERELAY + AERELAY_ONE_WORKER + HAPROXY, BYTES,
        min_seconds=2, max_rounds=3),
    Row("unpinned-handshakes", "Full RSA-4096 handshakes, no pinning and default threads",
        handshakes(4096, clients=16, workers=None), AERELAY + AERELAY_ONE_WORKER + HAPROXY,
        CONNECTIONS, (Times(1.7, "one-worker"), BEHIND_NOBODY), min_seconds=2, max_rounds=3),

    Row("sni-bulk", "Bulk, passed through by name", by_name.served("streams", bulk=1),
        by_name.CONTENDERS, BYTES, (Times(3, "nginx"), Times(3, "sniproxy"), BEHIND_NOBODY)),
    Row("sni-churn", "New connections, passed through by name", by_name.served("churn", count=6),
        by_name.CONTENDERS, CONNECTIONS),
    Row("sni-names", "New connections by name, 10,000 names against 2",
        by_name.served("churn", count=6), by_name.MANY_AND_FEW, CONNECTIONS,
        (Times(LEVEL, "two-names"),), figure="per_cpu"),

    Row("reverse-bulk", "Bulk through both ends of a reverse tunnel",
        reversed_through("streams", bulk=1), REVERSE_TUNNELS, BYTES,
        (Times(2.2, "ssh"), Times(1, "ssh-aes-gcm"))),
    Row("reverse-churn", "New connections through a reverse tunnel",
        reversed_through("churn", **CHURN), REVERSE_TUNNELS, CONNECTIONS, (Times(20, "ssh"),)),
    Row("reverse-trips", "Round trips of 64 B through a reverse tunnel",
        reversed_through("streams", pings=1, size=64), REVERSE_TUNNELS, TRIPS),

    Row("udp-1200", "UDP, 4 clients with 24 x 1,200 B in flight",
        datagrams(**FOUR_FLOWS, size=1200), UDP_RELAYS, TRIPS, **TWICE_PER_CPU),
    Row("udp-segmented", "UDP, 1,200 B, from senders that use UDP_SEGMENT",
        datagrams(**FOUR_FLOWS, size=1200, segment=1), UDP_RELAYS, TRIPS, **TWICE_PER_CPU),
    Row("udp-64", "UDP, 4 clients with 24 x 64 B in flight",
        datagrams(**FOUR_FLOWS, size=64), UDP_RELAYS, TRIPS, **TWICE_PER_CPU),
    Row("udp-flows", "UDP, 1,000 flows of 64 B, 64 at a time",
        datagrams(flows=1000, active=64, window=1, size=64), UDP_RELAYS, TRIPS,
        (Times(1.6, DEFAULT), BEHIND_NOBODY), figure="per_cpu"),
    # udptunnel has one client, and sends replies to a fixed port, so these go one way.
    Row("udp-over-tcp", "Datagrams of 1,200 B through both ends of a TCP tunnel",
        datagrams(udp_over_tcp, flows=1, active=1, window=48, size=1200, one_way=1),
        AERELAY + UDPTUNNEL, DATAGRAMS, **TWICE_PER_CPU),

    Row("pty-bulk", "Bulk into a pty", ptys.BULK, ptys.SERIAL_SERVERS, BYTES,
        network=ptys.network),
    Row("pty-trips", "Round trips of 64 B through a pty", ptys.TRIPS, ptys.SERIAL_SERVERS, TRIPS,
        network=ptys.network),

    Row("check-one", "-z of one open port", checks.single_port, AERELAY_CHECK + NC_CHECK,
        targets=(Times(1.3, "nc"),), figure="time"),
    service_row(services.http, "an HTTP URL", CURL, 4),
    service_row(services.https, "an HTTPS URL, with the system's roots", CURL, 3),
    service_row(services.postgres, "PostgreSQL", PG_ISREADY, 2),
    service_row(services.mysql, "MariaDB", MYSQLADMIN, 2),
    service_row(services.redis, "Redis", REDIS_CLI, 2),
    Row("check-all", "-z of all 65,535 ports", checks.all_ports, AERELAY_CHECK + NC_CHECK,
        targets=(Times(1, "nc"),), figure="time"),
    Row("check-silent", "-z -w 1 of 50 silent ports", checks.silent_ports(50, timeout=1),
        AERELAY_CHECK, targets=(AtMost(1.1, "time"),), figure="time", max_rounds=1),
    Row("check-wait-early", "--wait's longest delay in its first second",
        checks.late_servers(0.1, 0.95), AERELAY_CHECK, targets=(AtMost(0.05, "time"),),
        figure="time", max_rounds=1),
    Row("check-wait-late", "--wait's longest delay after that", checks.late_servers(1.2, 3),
        AERELAY_CHECK, targets=(AtMost(0.25, "time"),), figure="time", max_rounds=1),

    Row("ae-timers", "ae alone: 200,000 timers, restarted at random", loops.work("timers", 200000),
        loops.LIBRARIES, "starts", (Times(1.3, "libev"), BEHIND_NOBODY)),
    Row("ae-pairs", "ae alone: 4,000 socket pairs, each event restarting a timer",
        loops.work("pairs", 4000), loops.LIBRARIES, "events", (Times(1, ANY_PEER),)),
]
