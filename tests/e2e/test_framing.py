"""Datagrams over streams: a relay that has one of each."""

import random
import signal
import socket
import struct

from support import datagrams, net, ports, procfs
from support.case import Case
from support.data import MIB
from support.datagrams import EDGE_SIZES, is_answered
from support.resolver import Resolver
from support.serving import Configured, read_line, stats_report, wait_totals

UDP = "udp://127.0.0.1:0"
SAMPLES = [random.Random(size).randbytes(size) for size in EDGE_SIZES]


def frames(*batch):
    return b"".join(struct.pack(">H", len(data)) + data for data in batch)


def read_frame(sock):
    return net.read_exactly(sock, struct.unpack(">H", net.read_exactly(sock, 2))[0])


class FromDatagrams(Case):
    """A listener for datagrams, whose target is a stream."""

    def start_relay(self, *args):
        self.server = self.serve()
        self.relay = self.start("--json", "-l", UDP, *args, "relay", self.server.target)

    def pair(self):
        client = datagrams.client(self, self.relay.port)
        client.send(b"open")
        backend = self.server.accept()
        self.assertEqual(read_frame(backend), b"open")
        return client, backend

    def test_every_size_passes_both_ways_and_is_counted_without_its_length(self):
        self.start_relay()
        client, backend = self.pair()
        for data in SAMPLES:
            client.send(data)
            self.assert_same(read_frame(backend), data)
            backend.sendall(frames(data))
            self.assert_same(client.recv(datagrams.ROOM), data)
        wait_totals(self.relay, bytes_in=sum(EDGE_SIZES) + 4, bytes_out=sum(EDGE_SIZES), dropped=0)

    def test_each_client_has_its_own_connection(self):
        self.start_relay()
        pairs = [self.pair() for _ in range(5)]
        for number, (_, backend) in enumerate(pairs):
            backend.sendall(frames(b"%d" % number))
        self.assertEqual([client.recv(9) for client, _ in pairs], [b"0", b"1", b"2", b"3", b"4"])

    def test_datagrams_wait_for_the_connect(self):
        server = self.serve()
        Resolver(self).set("slow.test", net.LOOPBACK, delay=0.2)
        relay = self.start("-l", UDP, "relay", "slow.test", server.port)
        client = datagrams.client(self, relay.port)
        for data in SAMPLES:
            client.send(data)
        self.assert_same(net.read_exactly(server.accept(), len(frames(*SAMPLES))), frames(*SAMPLES))

    def test_a_stalled_stream_loses_whole_datagrams_that_are_counted_and_harms_no_other(self):
        def sent_one_too_many():
            for _ in range(2):
                sent.append(struct.pack(">I", len(sent)) * 15001)
                client.send(sent[-1])
            other.send(b"alive")
            self.assertEqual(read_frame(other_backend), b"alive")
            return len(sent) % 20 == 0 and stats_report(self.relay)[-1]["dropped"]

        self.start_relay("-O", "64k")
        (client, backend), (other, other_backend) = self.pair(), self.pair()
        sent = []
        while not (dropped := sent_one_too_many()):
            self.assertLess(len(sent), 1000)
        got = [read_frame(backend) for _ in range(len(sent) - dropped)]
        self.assertEqual(got, sorted(set(got) & set(sent)))
        client.send(b"last")
        self.assertEqual(read_frame(backend), b"last")

    def test_after_the_target_has_closed_the_next_datagram_connects_again(self):
        self.start_relay()
        client, backend = self.pair()
        net.send_and_shut(backend, frames(b"bye"))
        self.assertEqual((client.recv(9), net.read_all(backend)), (b"bye", b""))
        client.send(b"again")
        self.assertEqual(read_frame(self.server.accept()), b"again")
        wait_totals(self.relay, accepted=2, active=1, failed=0)

    def test_a_truncated_frame_is_a_failure(self):
        self.start_relay()
        client, backend = self.pair()
        net.send_and_shut(backend, frames(b"whole", b"cut short")[:-1])
        self.assertEqual(client.recv(99), b"whole")
        self.assertRaises(ConnectionResetError, net.read_all, backend)
        self.relay.wait_err("in the middle of a datagram")
        wait_totals(self.relay, failed=1, active=0, bytes_out=5)

    def test_an_idle_flow_closes_its_connection_cleanly(self):
        self.start_relay("--idle-timeout", "300ms")
        self.assertEqual(net.read_all(self.pair()[1]), b"")

    def test_a_flow_that_ends_with_bytes_unwritten_resets_its_target(self):
        self.start_relay("--rate", 100)
        client, backend = self.pair()
        client.send(bytes(5000))
        backend.recv(1)
        self.relay.signal(signal.SIGINT)
        self.assertRaises(ConnectionResetError, net.read_all, backend)

    def test_a_drain_waits_for_the_reply(self):
        self.start_relay()
        client, backend = self.pair()
        self.relay.signal(signal.SIGTERM)
        self.relay.wait_for(lambda: not is_answered(datagrams.client(self, self.relay.port))
                            and stats_report(self.relay)[-1]["dropped"], "the drain")
        backend.sendall(frames(b"late"))
        self.assertEqual(client.recv(9), b"late")
        self.assert_status(self.relay, 0)

    def test_failover_keeps_the_datagram(self):
        dead, alive = f"127.0.0.1:{self.free_port()}", self.serve(net.echo).target
        self.assert_echoes(datagrams.client(self, self.start("-l", UDP, "relay", dead, alive).port))

    def test_a_connect_that_times_out_counts_what_waited(self):
        target = f"127.0.0.1:{ports.silent_port(self)}"
        relay = self.start("--json", "-l", UDP, "--connect-timeout", "100ms", "relay", target)
        datagrams.client(self, relay.port).send(b"lost")
        wait_totals(relay, failed=1, dropped=1, active=0)

    def test_max_conns_limits_the_connections(self):
        self.start_relay("--max-conns", 1)
        self.pair()
        datagrams.client(self, self.relay.port).send(b"no room")
        wait_totals(self.relay, accepted=1, dropped=1)

    def test_a_proxy_header_names_the_client(self):
        self.start_relay("--send-proxy", "v1")
        client = datagrams.client(self, self.relay.port)
        client.send(b"x")
        backend = self.server.accept()
        self.assertEqual(read_line(backend), "PROXY TCP4 127.0.0.1 127.0.0.1 "
                                             f"{client.getsockname()[1]} {self.relay.port}")
        self.assertEqual(read_frame(backend), b"x")

    def test_a_dump_shows_each_datagram_once(self):
        self.start_relay("--hexdump")
        client, backend = self.pair()
        backend.sendall(frames(b"ok"))
        self.relay.wait_err(b"ok".hex())
        self.assertEqual([line["hex"] for line in self.relay.json_lines() if "hex" in line],
                         [b"open".hex(), b"ok".hex()])

    def test_lines(self):
        self.start_relay("--lines")
        client = datagrams.client(self, self.relay.port)
        for data in b"bare", b"ended\n", b"", b"two\nlines":
            client.send(data)
        backend, expected = self.server.accept(), b"bare\nended\n\ntwo\nlines\n"
        self.assertEqual(net.read_exactly(backend, len(expected)), expected)
        net.send_and_shut(backend, b"one\ntwo\nlast")
        self.assertEqual(datagrams.receive(client, 3), [b"one\n", b"two\n", b"last"])

    def test_a_reload_keeps_a_connection_until_its_target_changes(self):
        port, old = self.free_port(), self.serve()
        head = f"-l udp://127.0.0.1:{port} relay "
        server = Configured(self, [head + old.target])
        client = datagrams.client(self, port)
        client.send(b"one")
        backend = old.accept()
        server.reload([head + old.target])
        client.send(b"two")
        self.assertEqual([read_frame(backend), read_frame(backend)], [b"one", b"two"])
        server.reload([head + datagrams.Server(self, datagrams.echo).target])
        self.assertEqual(net.read_all(backend), b"")
        self.assert_echoes(client)


class ToDatagrams(Case):
    """A listener for streams, whose target takes datagrams."""

    def start_relay(self, *args, answer=datagrams.echo):
        self.target = datagrams.Server(self, answer)
        self.relay = self.listen("--json", *args, "relay", self.target.target)
        return self.connect(self.relay.port)

    def test_every_size_passes_both_ways_wherever_the_stream_is_cut(self):
        client = self.start_relay()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for data in SAMPLES:
            frame, before = frames(data), stats_report(self.relay)[-1]["bytes_in"]
            client.sendall(frame[:1])
            wait_totals(self.relay, bytes_in=before + 1)
            client.sendall(frame[1:])
            self.assert_same(read_frame(client), data)

    def test_each_client_has_its_own_flow_also_on_workers(self):
        clients = [self.start_relay("--workers", 2, answer=datagrams.tell_sender)]
        clients += [self.connect(self.relay.port) for _ in range(4)]
        for client in clients:
            client.sendall(frames(b"?", b"?"))
        flows = [{read_frame(client), read_frame(client)} for client in clients]
        self.assertEqual((len(set.union(*flows)), {len(flow) for flow in flows}), (5, {1}))

    def test_a_batch_larger_than_one_read_arrives_whole(self):
        client = self.start_relay("--rate", "2M", answer=None)
        client.sendall(frames(b"subscribe"))
        flow = self.target.take()[1]
        batch = [bytes([number]) * 60000 for number in range(4)] + [b"", b"end"]
        with datagrams.paused(self.relay):
            for data in batch:
                self.target.socket.sendto(data, flow)
        self.assert_same(net.read_exactly(client, len(frames(*batch))), frames(*batch))

    def test_a_half_closed_client_gets_its_replies_and_then_an_eof(self):
        client = self.start_relay()
        net.send_and_shut(client, frames(b"one", b"two"))
        self.assertEqual(net.read_all(client), frames(b"one", b"two"))
        wait_totals(self.relay, active=0, failed=0)

    def test_a_truncated_frame_is_not_sent_and_resets_the_client(self):
        client = self.start_relay(answer=None)
        net.send_and_shut(client, frames(b"whole", b"cut short")[:-1])
        self.assertRaises(ConnectionResetError, net.read_all, client)
        self.assertEqual(self.target.take()[0], b"whole")
        self.assertTrue(datagrams.is_silent(self.target.socket, 0))
        wait_totals(self.relay, active=0, failed=1)

    def test_a_frame_that_udp_cannot_carry_is_dropped_and_counted(self):
        client = self.start_relay()
        client.sendall(frames(bytes(65535), b"next"))
        self.assertEqual(read_frame(client), b"next")
        wait_totals(self.relay, dropped=1, failed=0)

    def test_a_refusal_resets_the_client_and_the_next_gets_another_target(self):
        alive = datagrams.Server(self, datagrams.echo).target
        relay = self.listen("relay", f"udp://127.0.0.1:{self.free_port()}", alive)
        client = self.connect(relay.port)
        client.sendall(frames(b"x"))
        self.assertRaises(ConnectionResetError, net.read_all, client)
        self.assert_echoes(self.connect(relay.port), frames(b"x"))

    def test_a_slow_unix_target_holds_the_stream_back_and_loses_nothing(self):
        target = datagrams.Server(self, address=self.tmp / "target")
        batch = [b"%05d" % number for number in range(3000)]
        client = self.connect(self.listen("relay", target.target).port)
        net.send_and_shut(client, frames(*batch))
        self.assertEqual(datagrams.receive(target.socket, len(batch)), batch)

    def test_lines_and_one_that_is_too_long(self):
        client = self.start_relay("--lines", answer=lambda data, _sender: data.strip().upper())
        client.sendall(b"one\ntwo\n")
        self.assertEqual(net.read_exactly(client, 8), b"ONE\nTWO\n")
        with self.assertRaises(ConnectionError):
            client.sendall(bytes(MIB))
            net.read_all(client)
        self.assertTrue(procfs.is_idle(self.relay))

    def test_without_l_either_side_may_have_the_datagrams(self):
        for step in 1, -1:
            server, target = self.serve(), datagrams.Server(self, datagrams.echo)
            relay = self.start(*[server.target, "relay", target.target][::step])
            peer = server.accept()
            self.assert_echoes(peer, frames(b"ping"))
            net.send_and_shut(peer, b"\0")
            self.assert_fails(relay, 6, "in the middle of a datagram")


class Inherited(Case):
    def relay(self, scheme, sock, target):
        self.closing(sock)
        return self.start("-l", f"{scheme}://fd:{sock.fileno()}", "relay", target,
                          pass_fds=[sock.fileno()])

    def test_a_scheme_says_which_kind_the_socket_is(self):
        far = self.relay("tcp", socket.create_server((net.LOOPBACK, 0)),
                         datagrams.Server(self, datagrams.echo).target)
        near = self.relay("udp", datagrams.bound(self), f"{net.LOOPBACK}:{far.port}")
        self.assert_echoes(datagrams.client(self, near.port))


class Usage(Case):
    def test_what_makes_no_sense_is_refused(self):
        tcp, udp = "tcp://127.0.0.1:9", "udp://127.0.0.1:9"
        for cause, *words in [("all streams", UDP, "relay", udp, tcp),
                              ("--lines", UDP, "--lines", "relay", udp),
                              ("--lines", "127.0.0.1:0", "--lines", "relay", tcp),
                              ("--accept-proxy", UDP, "--accept-proxy", "relay", tcp),
                              ("--send-proxy", "127.0.0.1:0", "--send-proxy", "v1", "relay", udp),
                              ("-x", "127.0.0.1:0", "-x", "127.0.0.1:9", "relay", udp)]:
            with self.subTest(words):
                self.assert_fails(self.start("-l", *words), 2, cause)
