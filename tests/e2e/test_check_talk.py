"""--send, --expect and --hold: telling a ready service from an open port."""

import random

from support import flow, links, net, peers
from support.checks import CheckCase
from support.data import MIB
from support.process import PIPE
from support.waiting import holds_for


def says_and_stays(data):
    def handler(sock):
        sock.sendall(data)
        return net.read_to_end(sock)[0]

    return handler


class Checking(CheckCase):
    def test_send_decodes_every_escape(self):
        server = self.serve(net.read_all)
        self.assert_passes("--send", r"a\r\n\t\\\x00\xfF\x414", server.target)
        self.assertEqual(server.result(), b"a\r\n\t\\\0\xffA4")

    def test_send_arrives_although_the_greeting_is_unread(self):
        text = "x" * 3000
        server = self.serve(says_and_stays(b"greeting"))
        self.assert_passes("--send", text, server.target)
        self.assertEqual(server.result(), text.encode())

    def test_send_does_not_half_close_before_the_reply(self):
        check, peer = links.connecting(self, "-z", "--send", "ping", "--expect", "pong")
        self.assertEqual(net.read_exactly(peer, 4), b"ping")
        self.assertTrue(flow.is_quiet(peer))
        peer.sendall(b"pong")
        self.assert_status(check, 0)

    def test_expect_is_found_anywhere_in_the_reply(self):
        target = self.serve(says_and_stays(bytes(MIB) + b"220 \0ready\r\nmore")).target
        self.assert_passes("--expect", r"\x00ready\r\n", target)

    def test_expect_is_found_across_reads(self):
        check, peer = links.connecting(self, "-z", "--expect", "abac")
        for piece in b"a", b"ba", b"b", b"a":
            peer.sendall(piece)
            self.assertTrue(holds_for(check.running, 0.05))
        peer.sendall(b"c")
        self.assert_status(check, 0)

    def test_expect_agrees_with_a_plain_search(self):
        rng = random.Random(1)
        replies = ["".join(rng.choices("ab", k=24)).encode() for _ in range(20)]
        targets = [self.serve(net.sends(reply)).target for reply in replies]
        for text in "aabaa", "ababb", "abaab", "bbbba":
            _, results = self.results("--expect", text, *targets)
            self.assertEqual([result["ok"] for result in results],
                             [text.encode() in reply for reply in replies])

    def test_other_reply_fails_and_is_quoted_without_control_characters(self):
        server = self.serve(net.sends(b"-LOADING\x1b[2J\r\n"))
        check = self.aerelay("-z", "--expect", "PONG", server.target)
        self.assert_fails(check, 1, server.port, "-LOADING")
        self.assertNotIn("\x1b", check.err)

    def test_silence_fails_at_the_timeout(self):
        server = self.serve(net.read_all)
        for option in "-w", "--connect-timeout":
            self.assert_check_fails([option, "200ms", "--expect", "PONG", server.target],
                                    server.port)

    def test_endless_reply_fails_at_the_timeout(self):
        self.assert_check_fails(["-w", "200ms", "--expect", "PONG",
                                 self.serve(flow.send_forever).target])

    def test_redis(self):
        self.assert_passes("--send", r"PING\r\n", "--expect", "+PONG", net.LOOPBACK,
                           peers.redis(self))

    def test_nginx(self):
        self.file("health", "fine")
        options = ["--expect", "200 OK", net.LOOPBACK, peers.nginx(self), "--send"]
        self.assert_passes(*options, r"GET /health HTTP/1.0\r\n\r\n")
        self.assert_check_fails([*options, r"GET /missing HTTP/1.0\r\n\r\n"], "404")


class Hold(CheckCase):
    def test_without_it_a_port_that_hangs_up_passes(self):
        self.assert_passes(self.serve(net.sends(b"")).target)

    def test_hang_up_fails(self):
        for handler in net.sends(b""), net.reset:
            server = self.serve(handler)
            self.assert_check_fails(["--hold", "20s", server.target], server.port)

    def test_kept_connection_passes_after_that_long(self):
        status, (result,) = self.results("--hold", "300ms", self.open_target())
        self.assertEqual(status, 0)
        self.assertGreaterEqual(result["ms"], 299)

    def test_data_passes_at_once(self):
        self.assert_passes("--hold", "1h", "-w", "2h", self.serve(net.sends(b"hello")).target)


class Connecting(CheckCase):
    def test_expect_prints_the_reply_and_exits_while_both_sides_are_open(self):
        client, peer = links.connecting(self, "--expect", r"END\n", stdin=PIPE)
        peer.sendall(b"reply E")
        client.wait_out(b"reply E")
        peer.sendall(b"ND\n")
        self.assert_status(client, 0)
        self.assertEqual(client.out, b"reply END\n")

    def test_long_reply_is_printed_whole(self):
        reply = bytes(4 * MIB) + b"END"
        client = self.aerelay("--expect", "END", self.serve(says_and_stays(reply)).target)
        self.assert_status(client, 0)
        self.assert_same(client.out, reply)

    def test_expect_exits_although_the_peer_talks_on(self):
        client = self.aerelay("--expect", r"\x00", self.serve(flow.send_forever).target)
        self.assert_status(client, 0)

    def test_send_goes_before_stdin(self):
        client = self.aerelay("-N", "--send", r"first\n", self.serve(net.echo).target,
                              stdin=b"second")
        self.assertEqual((client.status, client.out), (0, b"first\nsecond"))

    def test_send_does_not_wait_for_stdin(self):
        client = self.aerelay("--send", "ping", "--expect", "ping", self.serve(net.echo).target,
                              stdin=PIPE)
        self.assertEqual((client.status, client.out), (0, b"ping"))

    def test_end_without_the_text_is_status_1(self):
        client = self.aerelay("--expect", "PONG", self.serve(net.sends(b"PON")).target)
        self.assert_fails(client, 1, "PONG")
        self.assertEqual(client.out, b"PON")

    def test_silence_without_the_text_is_a_failure(self):
        for option in "-w", "-q":
            client = self.aerelay(option, "300ms", "--expect", "PONG", net.LOOPBACK,
                                  self.serve().port)
            self.assert_fails(client, 1, "PONG")
