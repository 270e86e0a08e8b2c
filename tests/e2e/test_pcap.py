"""--pcap, as Wireshark's tshark reads it."""

import os
import resource
import select
import signal
import stat

from support import datagrams, links, net, tls
from support.build import need_ipv6, need_program
from support.case import Case
from support.data import KIB, MIB, payload
from support.serving import Configured, rule
from support.tls import TlsCase
from support.waiting import Background, wait_until

FIELDS = ("_ws.col.Source _ws.col.Destination tcp.srcport tcp.dstport udp.srcport udp.dstport "
          "tcp.stream tcp.flags.fin tcp.flags.reset tcp.seq tcp.payload udp.payload "
          "tcp.analysis.flags ip.checksum.status tcp.checksum.status udp.checksum.status "
          "http.request.uri").split()


class Packet:
    def __init__(self, line):
        self.fields = fields = dict(zip(FIELDS, line.split("\t")))
        self.source = fields["_ws.col.Source"], int(fields["tcp.srcport"] or fields["udp.srcport"])
        self.destination = (fields["_ws.col.Destination"],
                            int(fields["tcp.dstport"] or fields["udp.dstport"]))
        self.data = bytes.fromhex(fields["tcp.payload"] or fields["udp.payload"])
        self.end = ("fin" if fields["tcp.flags.fin"] in ("1", "True") else
                    "reset" if fields["tcp.flags.reset"] in ("1", "True") else None)


class Reading(Case):
    def packets(self, path):
        """It fails on a damaged file, a bad checksum, or any remark about sequence numbers."""
        options = [f"-o{name}.check_checksum:TRUE" for name in ("ip", "tcp", "udp")]
        tshark = self.spawn(need_program("tshark"), "-nr", path, "-Tfields", *options,
                            *(f"-e{field}" for field in FIELDS), env={"HOME": self.tmp})
        self.assertEqual(tshark.wait(120), 0, str(tshark))
        packets = [Packet(line) for line in tshark.out.decode().splitlines()]
        for packet in packets:
            self.assertEqual(packet.fields["tcp.analysis.flags"], "")
            statuses = {value for name, value in packet.fields.items() if "checksum" in name}
            self.assertEqual(statuses - {""}, {"1"})
        return packets

    def story(self, packets, client):
        """What the client sent and got, by tshark's sequence numbers, and the ends in order."""
        streams, ends = {True: bytearray(), False: bytearray()}, []
        for packet in packets:
            if client in (packet.source, packet.destination):
                is_clients = packet.source == client
                if packet.data:
                    self.assertEqual(int(packet.fields["tcp.seq"]), len(streams[is_clients]) + 1)
                streams[is_clients] += packet.data
                if packet.end:
                    ends.append(("client " if is_clients else "server ") + packet.end)
        return bytes(streams[True]), bytes(streams[False]), ends


class Streams(Reading):
    def test_bytes_half_closes_and_resets_as_they_happened(self):
        path = self.file("all.pcap", b"old" * MIB)
        relay = links.Relay(self, "--pcap", path, "--workers", 2)
        data, expected = payload(700 * KIB), {}

        def half_close(first, second):
            sending = Background(net.send_and_shut, first, data)
            self.assert_same(net.read_all(second), data)
            sending.result()
            net.send_and_shut(second, b"reply")
            self.assertEqual(net.read_all(first), b"reply")

        def reset(first, second):
            first.sendall(b"last")
            net.read_exactly(second, 4)
            net.reset(first)
            self.assertEqual(net.read_to_end(second), (b"", "reset"))

        for play, client_first, story in [
                (half_close, True, (data, b"?reply", ["client fin", "server fin"])),
                (half_close, False, (b"reply", b"?" + data, ["server fin", "client fin"])),
                (reset, True, (b"last", b"?", ["client reset"])),
                (reset, False, (b"", b"?last", ["server reset"]))]:
            client, backend = relay.pair()
            expected[client.getsockname()] = story
            play(*((client, backend) if client_first else (backend, client)))
        relay.process.stop()
        packets = self.packets(path)
        for client, story in expected.items():
            self.assertTrue(self.story(packets, client) == story, story[2])
        self.assertEqual({packet.destination for packet in packets} - set(expected),
                         {(net.LOOPBACK, relay.port)})
        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)

    def test_a_client_is_the_one_that_dials(self):
        need_ipv6()
        server = self.serve(address=("::1", 0))
        client = self.start("--pcap", "c.pcap", "-N", server.target, stdin=b"question")
        peer = server.accept()
        self.assertEqual(net.read_all(peer), b"question")
        address = peer.getpeername()[:2]
        net.send_and_shut(peer, b"answer")
        self.assert_status(client, 0)
        packets = self.packets(self.tmp / "c.pcap")
        self.assertEqual((packets[0].source, packets[0].destination),
                         (address, ("::1", server.port)))
        self.assertEqual(self.story(packets, address),
                         (b"question", b"answer", ["client fin", "server fin"]))


class Inside(Reading, TlsCase):
    def test_http_inside_tls_unix_and_proxied_connections_while_they_are_open(self):
        port = self.free_port(2)
        Configured(self, [rule(port, "--tls", *tls.server_options(), "echo"), "-l unix:sock echo",
                          rule(port + 1, "--accept-proxy echo")], "--pcap", "live.pcap")
        proxied = self.connect(port + 1)
        proxied.sendall(b"PROXY TCP4 192.0.2.1 192.0.2.2 5000 80\r\n")
        clients = [self.connect_tls(port), self.connect(self.tmp / "sock"),
                   self.connect(self.tmp / "sock"), proxied]
        for number, client in enumerate(clients):
            self.assert_echoes(client, b"GET /%d HTTP/1.1\r\nHost: a\r\n\r\n" % number)
        requests = {packet.fields["http.request.uri"]: packet
                    for packet in reversed(self.packets(self.tmp / "live.pcap"))}
        self.assertEqual(set(requests), {"", "/0", "/1", "/2", "/3"})
        self.assertNotEqual(requests["/1"].source, requests["/2"].source)
        self.assertEqual((requests["/3"].source, requests["/3"].destination),
                         (("192.0.2.1", 5000), ("192.0.2.2", 80)))


class Datagrams(Reading):
    def test_each_datagram_is_one_packet(self):
        sent = [payload(size) for size in datagrams.EDGE_SIZES]
        port = self.free_port(2)
        target = datagrams.Server(self, datagrams.echo).target
        Configured(self, [rule(port, "-u echo"), rule(port + 1, "-u relay", target)],
                   "--pcap", "u.pcap")
        expected = []
        for server in (net.LOOPBACK, port), (net.LOOPBACK, port + 1):
            client = datagrams.client(self, server)
            for data in sent:
                datagrams.ask(client, data)
                expected += [(client.getsockname(), server, data),
                             (server, client.getsockname(), data)]
        packets = self.packets(self.tmp / "u.pcap")
        self.assertTrue([(p.source, p.destination, p.data) for p in packets] == expected)

    def test_a_listener_tells_its_senders_apart(self):
        listener = self.listen("-uk", "--pcap", "k.pcap")
        clients = [datagrams.client(self, listener.port) for _ in range(3)]
        with datagrams.paused(listener):
            for client in clients:
                client.send(b"x")
        listener.wait_out(b"xxx")
        self.assertEqual([(p.source, p.destination) for p in self.packets(self.tmp / "k.pcap")],
                         [(client.getsockname(), client.getpeername()) for client in clients])


class Output(Reading):
    def fifo_server(self):
        os.mkfifo(self.tmp / "fifo")
        server = self.start("-l", "127.0.0.1:0", "--pcap", "fifo", "echo")
        server.wait_err("waiting for a reader")
        return server

    def test_traffic_waits_for_the_reader_of_a_fifo_which_gets_everything(self):
        server = self.fifo_server()
        reader = self.closing(open(self.tmp / "fifo", "rb"))
        client, data = self.connect(server.port), payload(MIB)
        exchange = Background(net.exchange, client, data)
        wait_until(lambda: select.select([reader], [], [], 1)[0], "a packet")
        exchange.join(0.3)
        self.assertTrue(exchange.is_alive())
        server.signal(signal.SIGUSR1)
        server.wait_err("stats")
        captured = Background(reader.read)
        self.assert_same(exchange.result(), data)
        server.stop()
        packets = self.packets(self.file("copy.pcap", captured.result()))
        self.assertTrue(self.story(packets, client.getsockname())[:2] == (data, data))

    def test_a_reader_that_leaves_ends_only_the_capture(self):
        server = self.fifo_server()
        with open(self.tmp / "fifo", "rb"):
            client = self.connect(server.port)
            exchange = Background(net.exchange, client, bytes(4 * MIB))
            exchange.join(0.1)
        self.assertEqual(len(exchange.result()), 4 * MIB)
        server.wait_err("its reader has left: the capture ends here")

    def test_signals_and_max_time_end_the_wait_for_a_reader(self):
        server = self.fifo_server()
        server.signal(signal.SIGINT)
        self.assert_status(server, -signal.SIGINT)
        self.assert_status(self.start("-lU", "s", "--pcap", "fifo", "--max-time", 0.1, "echo"), 4)

    def test_a_full_disk_ends_only_the_capture_and_leaves_whole_packets(self):
        server = self.listen("--pcap", "full.pcap", "echo", preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (200_000, 200_000)))
        client, data = self.connect(server.port), payload(MIB)
        self.assert_same(net.exchange(client, data), data)
        self.assertEqual(server.stop(), 0)
        self.assertEqual(server.err.count("the capture ends here"), 1)
        sent = self.story(self.packets(self.tmp / "full.pcap"), client.getsockname())[0]
        self.assertTrue(sent and data.startswith(sent))

    def test_a_path_that_can_not_be_written(self):
        for path, cause in ("missing/x", "No such file"), ("-", "/dev/stdout"):
            self.assert_fails(self.start("-lU", "s", "--pcap", path, "echo"), 2, "--pcap", cause)
