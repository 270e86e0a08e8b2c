"""--max-conns and --rate."""

import contextlib
import time

from support import datagrams, flow, links, net, procfs
from support.case import Case
from support.data import KIB, MIB, payload
from support.serving import Configured, is_served, rule, wait_totals
from support.waiting import Background

BURST_SECONDS = 0.1


class MaxConns(Case):
    def waiting_client(self, port):
        client = self.connect(port)
        client.sendall(b"ping")
        return client

    def test_the_rest_wait_without_a_spin_and_are_served_in_turn(self):
        server = links.echo_relay(self, "--json", "--max-conns", 2)
        first, second, third, fourth = (self.waiting_client(server.port) for _ in range(4))
        for client in first, second:
            net.read_exactly(client, 4)
        self.assertTrue(procfs.is_idle(server))
        wait_totals(server, active=2, accepted=2)
        first.close()
        self.assertEqual(net.read_exactly(third, 4), b"ping")
        self.assertTrue(flow.is_quiet(fourth))
        net.reset(second)
        self.assertEqual(net.read_exactly(fourth, 4), b"ping")

    def test_burst_of_clients_does_not_overshoot(self):
        server = self.listen("--json", "--max-conns", 3, "echo")
        with datagrams.paused(server):
            clients = [self.waiting_client(server.port) for _ in range(30)]
        net.read_exactly(clients[2], 4)
        wait_totals(server, accepted=3)
        self.assertTrue(flow.is_quiet(clients[3], 0.1))

    def test_half_closed_connection_keeps_its_place(self):
        relay = links.Relay(self, "--max-conns", 1)
        client, backend = relay.pair()
        net.send_and_shut(client, b"")
        self.connect(relay.port)
        self.assertTrue(flow.is_quiet(relay.server.socket))
        backend.close()
        relay.server.accept()

    def test_failed_connects_free_their_places(self):
        relay = self.listen("--json", "--max-conns", 1, "relay", net.LOOPBACK, self.free_port())
        for _ in range(3):
            self.assertFalse(is_served(relay.port))
        wait_totals(relay, active=0, failed=3)

    def test_full_rule_does_not_hold_up_another(self):
        port = self.free_port(2)
        Configured(self, [rule(port + offset, "--max-conns 1 echo") for offset in (0, 1)])
        self.assert_echoes(self.connect(port))
        self.waiting_client(port)
        self.assert_echoes(self.connect(port + 1))

    def test_bad_value(self):
        for text in "0", "-1", "2x", "1.5", "9" * 20:
            self.assert_fails(self.start("-l", "127.0.0.1:0", "--max-conns", text, "echo"), 2, text)


class Rate(Case):
    """Only the shortest possible time is checked, which a busy machine cannot make shorter."""

    RATE = 400 * KIB
    DATA = payload(RATE // 2)

    @contextlib.contextmanager
    def assert_paced(self, size=len(DATA), rate=RATE):
        started = time.monotonic()
        yield
        self.assertGreaterEqual(time.monotonic() - started, size / rate - BURST_SECONDS - 0.001)

    def assert_crosses_paced(self, sender, receiver):
        with self.assert_paced():
            Background(net.send_and_shut, sender, self.DATA)
            self.assert_same(net.read_all(receiver), self.DATA)

    def test_relay_paces_each_direction(self):
        client, backend = links.Relay(self, "--rate", "400k").pair()
        self.assert_crosses_paced(client, backend)
        self.assert_crosses_paced(backend, client)

    def test_echo_and_exec_are_paced(self):
        for mode in ["echo"], ["exec", "--", "cat"]:
            client = self.connect(self.listen("--rate", "400k", *mode).port)
            self.assert_crosses_paced(client, client)

    def test_connect_and_listen_pace_a_file_on_stdin(self):
        for link in links.connecting, links.listening:
            with self.assert_paced(), self.file("input", self.DATA).open("rb") as source:
                _, peer = link(self, "-N", "--rate", "400k", stdin=source)
                self.assert_same(net.read_all(peer), self.DATA)

    def test_connect_paces_a_download(self):
        process, peer = links.connecting(self, "--rate", "400k")
        with self.assert_paced():
            net.send_and_shut(peer, self.DATA)
            self.assert_status(process, 0)
        self.assert_same(process.out, self.DATA)

    def test_silence_saves_up_no_more_than_one_burst(self):
        client, backend = links.Relay(self, "--rate", "400k").pair()
        self.assertTrue(flow.is_quiet(backend, 0.5))
        self.assert_crosses_paced(client, backend)

    def test_rate_below_ten_bytes_a_second_still_moves(self):
        client = self.connect(self.listen("--rate", 5, "echo").port)
        with self.assert_paced(size=2, rate=5):
            self.assert_echoes(client, b"abc")

    def test_lowest_rates_work_with_crlf(self):
        _, peer = links.connecting(self, "-NC", "--rate", 10, stdin=b"a\nb")
        self.assertEqual(net.read_all(peer), b"a\r\nb")

    def test_connections_do_not_share_the_rate(self):
        port = links.echo_relay(self, "--rate", "400k").port
        started, count = time.monotonic(), 40
        for task in [Background(net.exchange, self.connect(port), self.DATA) for _ in range(count)]:
            self.assert_same(task.result(), self.DATA)
        time_if_shared = count * len(self.DATA) / self.RATE
        self.assertLess(time.monotonic() - started, time_if_shared / 2)

    def test_held_back_stream_causes_no_spin_and_leaves_the_way_back_open(self):
        relay = links.Relay(self, "--rate", "1k")
        client, backend = relay.pair()
        flow.send_until_stalled(client, bytes(MIB))
        self.assertTrue(procfs.is_idle(relay.process))
        backend.sendall(b"reply")
        self.assertEqual(net.read_exactly(client, 5), b"reply")

    def test_reset_comes_after_the_held_back_bytes(self):
        client, backend = links.Relay(self, "--rate", "40k").pair()
        backend.sendall(self.DATA[:12 * KIB])
        flow.wait_acknowledged(backend)
        net.reset(backend)
        self.assertEqual(net.read_to_end(client), (self.DATA[:12 * KIB], "reset"))

    def test_held_back_stream_is_not_idle(self):
        client = self.connect(self.listen("--rate", 2, "--idle-timeout", "400ms", "echo").port)
        self.assert_echoes(client, b"abc")

    def test_datagrams_are_paced_whole(self):
        server, lines = datagrams.Server(self), [b"%0999d\n" % number for number in range(11)]
        with self.assert_paced(size=10_000, rate=20_000):
            self.start("--lines", "--rate", 20_000, server.target, stdin=b"".join(lines))
            self.assertEqual(datagrams.receive(server.socket, len(lines)), lines)

    def test_datagram_larger_than_a_burst_is_not_cut(self):
        server = datagrams.Server(self)
        self.start("--rate", "10k", server.target, stdin=payload(3000))
        self.assert_same(server.take()[0], payload(3000))

    def test_bad_value(self):
        for text in "0", "-1k", "10X", "1kk", "k", "9" * 20 + "G":
            self.assert_fails(self.start("-l", "127.0.0.1:0", "--rate", text, "echo"), 2, text)
