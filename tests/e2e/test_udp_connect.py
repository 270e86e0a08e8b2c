"""A UDP client on stdin and stdout."""

import time

from support import datagrams, net, procfs
from support.build import need_ipv6, need_linux
from support.case import Case
from support.data import KIB, payload
from support.datagrams import LARGEST
from support.process import PIPE
from support.resolver import Resolver
from support.waiting import holds_for


class ClientCase(Case):
    def setUp(self):
        super().setUp()
        self.server = datagrams.Server(self)

    def greeted_client(self, *args, **options):
        """Start a client whose stdin stays open. Returns it and its address."""
        client = self.start(*args, self.server.target, stdin=PIPE, **options)
        client.write(b"hello")
        data, sender = self.server.take()
        self.assertEqual(data, b"hello")
        return client, sender

    def assert_sends(self, expected, *args, stdin):
        self.assert_status(self.start("-w0", *args, self.server.target, stdin=stdin), 0)
        self.assertEqual(datagrams.receive(self.server.socket, len(expected)), expected)
        self.assertTrue(datagrams.is_silent(self.server.socket, 0))


class Sending(ClientCase):
    def test_w0_sends_stdin_and_leaves(self):
        client = self.aerelay("-u", "-w0", net.LOOPBACK, self.server.port, stdin=b"hits:1|c")
        self.assertEqual((client.status, client.out, client.err), (0, b"", ""))
        self.assertEqual(self.server.take()[0], b"hits:1|c")

    def test_w0_and_q0_do_not_wait_for_replies(self):
        for option in "-w0", "-q0":
            with self.subTest(option):
                client = self.start(option, self.server.target, stdin=b"x")
                _, sender = self.server.take()
                client.wait_for(lambda: self.server.socket.sendto(b".", sender)
                                and not client.running(), "an exit in spite of replies")
                self.assert_status(client, 0)

    def test_empty_stdin_sends_nothing(self):
        self.assert_sends([], stdin=b"")

    def test_file_of_the_largest_size_is_one_datagram(self):
        data = payload(LARGEST)
        with self.file("input", data).open("rb") as source:
            self.assert_sends([data], stdin=source)

    def test_long_input_is_cut_into_datagrams_that_fit(self):
        data = payload(100 * KIB)
        self.assert_status(self.start("-w0", self.server.target, stdin=data), 0)
        received = b""
        while len(received) < len(data):
            received += self.server.take()[0]
        self.assert_same(received, data)

    def test_each_write_to_stdin_goes_out_at_once(self):
        client, _ = self.greeted_client()
        client.write(b"no newline")
        self.assertEqual(self.server.take()[0], b"no newline")

    def test_source_address_and_port_can_be_chosen(self):
        need_linux()
        port = self.free_port()
        _, sender = self.greeted_client("-s", "127.0.0.3", "-p", port)
        self.assertEqual(sender, ("127.0.0.3", port))

    def test_ipv6(self):
        need_ipv6()
        self.server = datagrams.Server(self, address=("::1", 0))
        self.assert_sends([b"six"], stdin=b"six")

    def test_host_name_is_looked_up(self):
        Resolver(self).set("metrics.test", net.LOOPBACK)
        self.assert_status(self.start("-uw0", "metrics.test", self.server.port, stdin=b"x"), 0)
        self.assertEqual(self.server.take()[0], b"x")

    def test_unknown_host_is_status_3(self):
        Resolver(self)
        self.assert_fails(self.start("-u", "nowhere.test", 9, stdin=b"x"), 3, "nowhere.test")

    def test_broadcast_needs_b(self):
        need_linux()
        self.server = datagrams.Server(self, address=("127.255.255.255", 0))
        self.assert_fails(self.start("-w0", self.server.target, stdin=b"no"), 1, "127.255.255.255")
        self.assert_sends([b"all"], "-b", stdin=b"all")

    def test_tls_over_udp_is_a_usage_error(self):
        self.assert_fails(self.start("-u", "--tls", net.LOOPBACK, self.server.port), 2)


class Lines(ClientCase):
    def test_each_line_is_a_datagram(self):
        self.assert_sends([b"a:1|c\n", b"\n", b"b:2|c\n"], "--lines", stdin=b"a:1|c\n\nb:2|c\n")

    def test_last_line_needs_no_newline(self):
        self.assert_sends([b"one\n", b"two"], "--lines", stdin=b"one\ntwo")

    def test_lines_of_equal_length_stay_apart_and_in_order(self):
        lines = [b"%03d\n" % number for number in range(150)]
        self.assert_sends(lines, "--lines", stdin=b"".join(lines))

    def test_line_that_arrives_in_pieces_is_one_datagram(self):
        client = self.start("--lines", self.server.target, stdin=PIPE)
        client.write(b"first\nsec")
        self.assertEqual(self.server.take()[0], b"first\n")
        client.write(b"ond\n")
        self.assertEqual(self.server.take()[0], b"second\n")

    def test_longest_line_fits_after_a_short_one(self):
        lines = [b"short\n", b"x" * (LARGEST - 1) + b"\n", b"after\n"]
        self.assert_sends(lines, "--lines", stdin=b"".join(lines))

    def test_line_too_long_for_a_datagram_is_an_error(self):
        client = self.start("--lines", self.server.target, stdin=b"ok\n" + b"x" * LARGEST + b"\n")
        self.assert_fails(client, 6, "line")
        self.assertEqual(self.server.take()[0], b"ok\n")
        self.assertTrue(datagrams.is_silent(self.server.socket, 0))

    def test_lines_on_a_stream_is_a_usage_error(self):
        self.assert_fails(self.start("--lines", self.serve().target), 2, "--lines")


class Receiving(ClientCase):
    def test_replies_of_every_size_reach_stdout_and_an_empty_one_is_no_eof(self):
        client, sender = self.greeted_client()
        expected = b""
        for size in datagrams.EDGE_SIZES:
            self.server.socket.sendto(payload(size, size), sender)
            expected += payload(size, size)
            client.wait_out(expected)
        self.assert_same(client.out, expected)

    def test_strangers_are_not_heard(self):
        client, sender = self.greeted_client()
        datagrams.bound(self).sendto(b"stranger", sender)
        self.server.socket.sendto(b"peer", sender)
        client.wait_out(b"peer")
        self.assertEqual(client.out, b"peer")

    def test_W_ends_after_that_many_datagrams_of_a_batch(self):
        client, sender = self.greeted_client("-W", 2)
        with datagrams.paused(client):
            for reply in b"one", b"two", b"three":
                self.server.socket.sendto(reply, sender)
        self.assert_status(client, 0)
        self.assertEqual(client.out, b"onetwo")

    def test_expect_ends_at_the_awaited_reply(self):
        client, sender = self.greeted_client("--expect", "pong")
        self.server.socket.sendto(b"pong", sender)
        self.assert_status(client, 0)
        self.assertEqual(client.out, b"pong")

    def test_stalled_stdout_loses_nothing_that_was_read(self):
        client, sender = self.greeted_client("-W", 2, stdout=PIPE)
        replies = [payload(LARGEST, seed) for seed in range(2)]
        for reply in replies:
            self.server.socket.sendto(reply, sender)
        self.assertTrue(procfs.is_idle(client))
        self.assert_same(client.stdout.read(), b"".join(replies))
        self.assert_status(client, 0)

    def test_full_disk_is_status_6(self):
        need_linux()
        with open("/dev/full", "wb") as full:
            client, sender = self.greeted_client(stdout=full)
        self.server.socket.sendto(b"reply", sender)
        self.assert_fails(client, 6, "No space")

    def test_stats_count_both_directions(self):
        client, sender = self.greeted_client("-W1", "--json", "--stats", "1h")
        self.server.socket.sendto(b"abc", sender)
        self.assert_status(client, 0)
        total = client.json_lines()[-1]
        self.assertEqual((total["bytes_in"], total["bytes_out"]), (3, 5))

    def test_hexdump_shows_both_directions(self):
        client, sender = self.greeted_client("-W1", "--hexdump")
        self.server.socket.sendto(b"world", sender)
        self.assert_status(client, 0)
        self.assertRegex(client.err, "(?s)68 65 6c 6c 6f.*77 6f 72 6c 64")


class Ending(ClientCase):
    def test_client_waits_a_second_of_silence_after_stdin(self):
        server = datagrams.Server(self, datagrams.echo)
        started = time.monotonic()
        client = self.aerelay(server.target, stdin=b"question")
        self.assertEqual((client.status, client.out), (0, b"question"))
        self.assertGreaterEqual(time.monotonic() - started, 1)

    def test_each_reply_renews_the_wait(self):
        client = self.start(self.server.target, stdin=b"x")
        _, sender = self.server.take()
        self.assertTrue(holds_for(lambda: self.server.socket.sendto(b".", sender)
                                  and client.running(), 1.4))

    def test_q_and_w_lengthen_the_wait(self):
        clients = [self.start(option, "1m", self.server.target, stdin=b"x")
                   for option in ("-q", "-w")]
        datagrams.receive(self.server.socket, 2)
        self.assertTrue(holds_for(lambda: all(client.running() for client in clients), 1.3))

    def test_silence_ends_nothing_while_stdin_is_open(self):
        client, _ = self.greeted_client("-q", "50ms")
        self.assertTrue(procfs.is_idle(client))
        self.assertTrue(client.running())
        client.stdin.close()
        self.assert_status(client, 0)

    def test_w_ends_a_silent_exchange_with_status_0(self):
        self.assert_status(self.start("-w", "100ms", self.server.target, stdin=PIPE), 0)

    def test_idle_timeout_and_max_time_are_status_4(self):
        for option in "--idle-timeout", "--max-time":
            with self.subTest(option):
                self.assert_fails(self.start(option, "100ms", self.server.target, stdin=PIPE), 4)

    def test_refused_datagram_is_status_1(self):
        port = self.free_port()
        self.assert_fails(self.start("-u", net.LOOPBACK, port, stdin=b"x"), 1, port, "refused")
