"""The PROXY protocol: --send-proxy and --accept-proxy."""

import contextlib
import socket
import struct
from pathlib import Path

from support import flow, links, net, peers, procfs
from support.build import need_ipv6, need_linux
from support.case import Case
from support.data import MIB, payload
from support.serving import is_served, read_line, wait_totals
from support.tls import Connection, TlsCase, client_context, server_context, trust

SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"
LOCAL, PROXY = 0x20, 0x21
CLAIM4 = ("192.0.2.1", 1111), ("198.51.100.2", 65535)
CLAIM6 = ("2001:db8::1", 1111), ("2001:db8::2", 443)


def v1(source, destination):
    family = "TCP6" if ":" in source[0] else "TCP4"
    return f"PROXY {family} {source[0]} {destination[0]} {source[1]} {destination[1]}\r\n".encode()


def v2_frame(command, family, body=b""):
    return SIGNATURE + struct.pack("!BBH", command, family, len(body)) + body


def v2(source, destination, extensions=b""):
    family, code = (socket.AF_INET6, 0x21) if ":" in source[0] else (socket.AF_INET, 0x11)
    hosts = socket.inet_pton(family, source[0]) + socket.inet_pton(family, destination[0])
    return v2_frame(PROXY, code, hosts + struct.pack("!HH", source[1], destination[1]) + extensions)


def padding(size):
    """An extension of the type that means nothing."""
    return struct.pack("!BH", 4, size) + bytes(size)


def ends(client):
    return client.getsockname(), client.getpeername()


VERSIONS = {"v1": v1, "v2": v2}


class Sending(Case):
    def assert_header_describes(self, host):
        for version, header in VERSIONS.items():
            relay = self.start("-l", ":0", "--send-proxy", version, "relay",
                               self.serve(net.echo).target)
            client = self.connect((host, relay.port))
            expected = header(*ends(client)) + b"data"
            self.assertEqual(net.exchange(client, b"data"), expected)

    def test_header_has_the_address_that_the_client_asked(self):
        need_linux()
        self.assert_header_describes("127.0.0.2")

    def test_ipv6_client_of_an_ipv4_target(self):
        need_ipv6()
        self.assert_header_describes("::1")

    def test_header_goes_out_before_the_client_speaks_and_is_not_counted(self):
        relay = links.Relay(self, "--json", "--send-proxy", "v1")
        client = self.connect(relay.port)
        self.assertEqual(net.read_through(relay.server.accept()), v1(*ends(client)))
        wait_totals(relay.process, active=1, bytes_in=0)

    def test_unix_client_has_no_address_to_tell(self):
        for version, headers in [("v1", [b"PROXY UNKNOWN\r\n"]),
                                 ("v2", [v2_frame(LOCAL, 0), v2_frame(PROXY, 0)])]:
            self.start("-l", f"unix:{version}", "--send-proxy", version, "relay",
                       self.serve(net.echo).target).wait_err("Listening on")
            self.assertIn(net.exchange(self.connect(self.tmp / version), b""), headers)

    def test_second_target_gets_the_header_once(self):
        relay = self.listen("--send-proxy", "v2", "relay", f"127.0.0.1:{self.free_port()}",
                            self.serve(net.echo).target)
        client, data = self.connect(relay.port), payload(2 * MIB)
        expected = v2(*ends(client)) + data
        self.assert_same(net.exchange(client, data), expected)

    def test_bad_use(self):
        for words in (["v3", "relay", "127.0.0.1:1"], ["v1", "echo"],
                      ["v1", "-u", "relay", "127.0.0.1:1"]):
            self.assert_fails(self.start("-l", "127.0.0.1:0", "--send-proxy", *words), 2,
                              "--send-proxy")


class Accepting(Case):
    def translator(self, *args, version="v1"):
        """The port of a relay whose clients get back the header that it has sent on."""
        return links.echo_relay(self, "--accept-proxy", "--send-proxy", version, *args).port

    def test_claim_is_passed_on_from_and_to_each_version(self):
        for version, outgoing in VERSIONS.items():
            port = self.translator(version=version)
            for incoming in v1, v2:
                for claim in CLAIM4, CLAIM6:
                    reply = net.exchange(self.connect(port), incoming(*claim) + b"data")
                    self.assertEqual(reply, outgoing(*claim) + b"data")

    def test_exactly_the_header_is_consumed(self):
        port, data = self.listen("--accept-proxy", "echo").port, v1(*CLAIM6) + payload(MIB)
        longest = b"PROXY UNKNOWN ".ljust(105, b"f") + b"\r\n"
        for header in v1(*CLAIM4), longest, v2(*CLAIM4), v2(*CLAIM6, padding(400)):
            self.assert_same(net.exchange(self.connect(port), header + data), data)

    def test_header_without_a_claim_leaves_the_real_addresses(self):
        port = self.translator()
        for header in (b"PROXY UNKNOWN\r\n", v2_frame(LOCAL, 0), v2_frame(PROXY, 0),
                       v2_frame(LOCAL, 0x11, bytes(range(12))), v2_frame(PROXY, 0x31, bytes(216))):
            client = self.connect(port)
            expected = v1(*ends(client))
            self.assertEqual(net.exchange(client, header), expected)

    def test_header_may_arrive_byte_by_byte(self):
        port = self.translator()
        for header in v1(*CLAIM4), v2(*CLAIM4, padding(3)):
            client = self.connect(port)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for byte in header:
                self.assertTrue(flow.is_quiet(client, 0.003))
                client.sendall(bytes([byte]))
            self.assertEqual(net.read_through(client), v1(*CLAIM4))

    def test_command_is_told_the_claim(self):
        server = self.listen("--accept-proxy", "exec", "--", "sh", "-c",
                             "echo $AERELAY_PEER_ADDR $AERELAY_PEER_PORT")
        reply = net.exchange(self.connect(server.port), v2(*CLAIM6))
        self.assertEqual(reply, b"2001:db8::1 1111\n")

    def test_access_is_judged_by_the_real_peer(self):
        for options, served in [("--allow 192.0.2.1", False), ("--deny 127.0.0.1", False),
                                ("--deny 192.0.2.1", True), ("--allow 127.0.0.1", True)]:
            with self.subTest(options):
                self.assertEqual(is_served(self.translator(*options.split()), v1(*CLAIM4)), served)

    def test_bad_header_closes_the_connection_and_reaches_no_target(self):
        relay, good = links.Relay(self, "--json", "--accept-proxy"), v1(*CLAIM4)
        headers = [b"GET / HTTP/1.0\r\n\r\n", b"hi\n", good.lower(), good.replace(b"\r", b""),
                   good.replace(b"TCP4", b"TCP6"), good.replace(b"TCP4", b"UDP4"),
                   good.replace(b"65535", b"65536"), good.replace(b"1111", b"-1"),
                   good.replace(b" 65535", b""), good.replace(b"\r", b" more\r"),
                   good.replace(b"\r", b"\0\r"), good.replace(b"192.0.2.1", b"localhost"),
                   b"PROXY UNKNOWN ".ljust(106, b"f") + b"\r\n", b"PROXY " + b"x" * 5000,
                   v2_frame(0x11, 0x11, bytes(12)), v2_frame(0x22, 0x11, bytes(12)),
                   v2_frame(PROXY, 0x11, bytes(11)), v2_frame(PROXY, 0x21, bytes(12)),
                   v2(*CLAIM4, padding(65000))]
        for header in headers:
            with self.subTest(header[:60]):
                self.assertFalse(is_served(relay.port, header))
        wait_totals(relay.process, active=0, failed=len(headers))
        self.assertTrue(flow.is_quiet(relay.server.socket, 0))
        self.assertIn("PROXY", relay.process.err)

    def test_client_that_leaves_inside_the_header_frees_its_place(self):
        port = self.translator("--max-conns", 1)
        for part in b"", v1(*CLAIM4)[:-1], v2(*CLAIM4)[:-1]:
            client = self.connect(port)
            net.send_and_shut(client, part)
            self.assertEqual(net.read_to_end(client)[0], b"")
        self.assertTrue(is_served(port, v1(*CLAIM4)))

    def test_half_a_header_causes_no_spin_and_holds_up_nobody(self):
        server = self.listen("--accept-proxy", "echo")
        for header in v1, v2:
            self.connect(server.port).sendall(header(*CLAIM4)[:20])
        self.assertTrue(procfs.is_idle(server))
        self.assertTrue(is_served(server.port, v1(*CLAIM4) + b"ping"))

    def test_slow_header_times_out_although_it_keeps_coming(self):
        port = self.listen("--accept-proxy", "--connect-timeout", "300ms", "echo").port
        silent, dripping = self.connect(port), self.connect(port)
        with contextlib.suppress(ConnectionError):
            for byte in v2(*CLAIM4, padding(200)) + b"data":
                dripping.sendall(bytes([byte]))
                if not flow.is_quiet(dripping, 0.05):
                    break
        for client in silent, dripping:
            self.assertEqual(net.read_to_end(client)[0], b"")

    def test_datagrams_are_a_usage_error(self):
        self.assert_fails(self.start("-lu", "127.0.0.1:0", "--accept-proxy", "echo"), 2,
                          "--accept-proxy")


class WithTls(TlsCase):
    def test_header_is_accepted_before_the_handshake(self):
        raw = self.connect(self.listen_tls("--accept-proxy", "echo").port)
        raw.sendall(v2(*CLAIM4))
        self.assert_echoes(Connection(raw, client_context(), server_hostname="localhost"))

    def test_header_is_sent_before_the_handshake(self):
        target = self.serve()
        relay = self.listen("--send-proxy", "v1", *trust(), "relay", f"tls://{target.target}")
        client, raw = self.connect(relay.port), target.accept()
        self.assertEqual(net.read_through(raw), v1(*ends(client)))
        Connection(raw, server_context(), server_side=True).sendall(b"secret\n")
        self.assertEqual(read_line(client), "secret")


class RealPeers(Case):
    def assert_understood(self, port, ask):
        """ask(client) is the client's port as the peer on `port` has learnt it."""
        for version in VERSIONS:
            relay = self.listen("--send-proxy", version, "relay", net.LOOPBACK, port)
            client = self.connect(relay.port)
            self.assertEqual(int(ask(client)), client.getsockname()[1])

    def assert_understands(self, start_peer):
        """start_peer(target) is the port of a proxy that sends headers to the target."""
        server = self.listen("--accept-proxy", "exec", "--", "sh", "-c",
                             "echo $AERELAY_PEER_PORT; exec cat")
        client = self.connect(start_peer(f"{net.LOOPBACK}:{server.port}"))
        self.assertEqual(int(read_line(client)), client.getsockname()[1])
        self.assert_echoes(client)

    def test_nginx_reads_our_headers(self):
        def ask(client):
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return net.read_all(client).split()[-1]

        self.assert_understood(peers.nginx(self, "proxy_protocol",
                                           "return 200 $proxy_protocol_port;"), ask)

    def test_haproxy_reads_our_headers(self):
        port = peers.haproxy(self, f"server echo {self.serve(net.echo).target} send-proxy",
                             "accept-proxy")
        self.assert_understood(port, lambda client: read_line(client).split()[4])

    def test_we_read_haproxys_headers(self):
        for option in "send-proxy", "send-proxy-v2", "send-proxy-v2 proxy-v2-options crc32c":
            self.assert_understands(lambda to: peers.haproxy(self, f"server a {to} {option}"))

    def test_we_read_nginxs_header(self):
        self.assert_understands(self.nginx_stream)

    def nginx_stream(self, target):
        port = self.free_port()
        modules = Path("/usr/lib/nginx/modules").glob("ngx_stream_module.so")
        config = self.file("stream.conf", "".join(f"load_module {path};" for path in modules) + f"""
            daemon off; master_process off; pid {self.tmp}/stream.pid; events {{}}
            stream {{
                server {{ listen {net.LOOPBACK}:{port}; proxy_pass {target}; proxy_protocol on; }}
            }}""")
        peers.start_server(self, port, "nginx", "-e", "stderr", "-p", self.tmp, "-c", config)
        return port
