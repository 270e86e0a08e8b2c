"""Connect mode: how its two directions end, and with what status."""

import socket

from support import flow, links, net
from support.case import Case
from support.data import KIB, MIB, payload
from support.process import PIPE
from support.terminal import CTRL_D, Terminal
from support.waiting import holds_for


class Transfer(Case):
    def test_both_directions_flow_at_once(self):
        data = payload(16 * MIB)
        process = self.aerelay("-N", self.serve(net.echo).target, stdin=data)
        self.assert_status(process, 0)
        self.assert_same(process.out, data)
        self.assertEqual(process.err, "")

    def test_single_bytes_pass_without_waiting_for_more(self):
        process, peer = links.connecting(self, stdin=PIPE)
        process.write(b"?")
        self.assertEqual(net.read_exactly(peer, 1), b"?")
        peer.sendall(b"!")
        process.wait_out(b"!")

    def test_v_reports_the_connection_as_nc_does(self):
        server = self.serve(net.sends(b"hello"))
        process = self.aerelay("-v", net.LOOPBACK, server.port)
        self.assertRegex(process.err, rf"Connection to 127\.0\.0\.1 .*{server.port} .*succeeded!")
        self.assertEqual(process.out, b"hello")

    def test_d_leaves_stdin_unread(self):
        stdin = self.closing(open(self.file("input", b"secret"), "rb", buffering=0))
        process, peer = links.connecting(self, "-d", stdin=stdin)
        self.assertEqual(net.exchange(peer, b"hello"), b"")
        self.assert_status(process, 0)
        self.assertEqual(stdin.tell(), 0)


class EndOfStdin(Case):
    def test_sends_nothing_and_the_reply_is_read_to_its_end(self):
        process, peer = links.connecting(self, stdin=b"request")
        net.read_through(peer, b"request")
        self.assertTrue(flow.is_quiet(peer))
        reply = payload(4 * MIB)
        net.send_and_shut(peer, reply)
        self.assert_status(process, 0)
        self.assert_same(process.out, reply)

    def assert_half_closed(self, process, peer, request):
        self.assertEqual(net.read_all(peer), request)
        net.send_and_shut(peer, b"reply")
        self.assert_status(process, 0)
        self.assertEqual(process.out, b"reply")

    def test_half_closes_with_N(self):
        self.assert_half_closed(*links.connecting(self, "-N", stdin=b"request"), b"request")

    def test_half_closes_with_N_when_stdin_is_empty(self):
        self.assert_half_closed(*links.connecting(self, "-N"), b"")

    def test_half_closes_with_q(self):
        self.assert_half_closed(*links.connecting(self, "-q", 60, stdin=b"request"), b"request")

    def test_half_closes_on_ctrl_d(self):
        terminal = Terminal(self)
        process, peer = links.connecting(self, stdin=terminal.slave, **terminal.controlling())
        terminal.type(b"request\n" + CTRL_D)
        self.assert_half_closed(process, peer, b"request\n")

    def test_a_long_silent_wait_is_explained_on_a_terminal_only(self):
        terminal = Terminal(self)
        piped, _ = links.connecting(self, stdin=b"request")
        watched, _ = links.connecting(self, stdin=b"request", stderr=terminal.slave)
        terminal.wait_shown(b"\n")
        self.assertIn(b"-N", terminal.shown())
        self.assertIn(b"-w", terminal.shown())
        self.assertTrue(holds_for(lambda: piped.running() and watched.running(), 0.2))
        self.assertEqual(terminal.shown().count(b"\n"), 1)
        self.assertEqual(piped.err, "")


class EndOfPeer(Case):
    def assert_sends_on(self, process, peer):
        self.assertTrue(holds_for(process.running, 0.3), str(process))
        process.write(b"late")
        process.stdin.close()
        self.assertEqual(net.read_all(peer), b"late")
        self.assert_status(process, 0)

    def test_closes_stdout_while_stdin_is_still_sent(self):
        process, peer = links.connecting(self, stdin=PIPE, stdout=PIPE)
        process.write(b"early")
        net.read_through(peer, b"early")
        net.send_and_shut(peer, b"reply")
        self.assertEqual(flow.read_descriptor(process.stdout, 100), b"reply")
        self.assert_sends_on(process, peer)

    def test_exits_when_stdin_is_a_terminal(self):
        terminal = Terminal(self)
        process, peer = links.connecting(self, stdin=terminal.slave)
        terminal.type(b"typed\n")
        net.read_through(peer)
        peer.shutdown(socket.SHUT_WR)
        self.assert_status(process, 0)

    def test_exits_when_stdin_is_an_idle_pipe_and_the_peer_sent_data(self):
        process = self.aerelay(self.serve(net.sends(b"hello")).target, stdin=PIPE)
        self.assert_status(process, 0)
        self.assertEqual(process.out, b"hello")

    def test_await_input_waits_for_an_idle_pipe(self):
        process, peer = links.connecting(self, "--await-input", stdin=PIPE)
        net.send_and_shut(peer, b"hello")
        process.wait_out(b"hello")
        self.assert_sends_on(process, peer)

    def test_waits_for_an_idle_pipe_when_the_peer_sent_nothing(self):
        process, peer = links.connecting(self, stdin=PIPE)
        peer.shutdown(socket.SHUT_WR)
        self.assert_sends_on(process, peer)

    def test_input_that_is_ready_is_sent_although_the_peer_ended_first(self):
        data = payload(8 * MIB)
        process, peer = links.connecting(self, stdin=self.closing(open(self.file("input", data))))
        net.send_and_shut(peer, b"greeting")
        self.assert_same(net.read_all(peer), data)
        self.assert_status(process, 0)

    def test_an_idle_pipe_is_idle_whatever_reshapes_it(self):
        def reply(peer):
            net.send_and_shut(peer, b"reply")
            flow.discard(peer)

        for options in ["-C"], ["-i", 1], ["--send", "hi"], ["--rate", "1k"]:
            with self.subTest(options):
                process = self.start(*options, self.serve(reply).target, stdin=PIPE)
                self.assert_status(process, 0)

    def test_giving_up_on_an_idle_pipe_is_told_at_a_terminal(self):
        terminal = Terminal(self)
        self.start(self.serve(net.sends(b"banner")).target, stdin=PIPE, stderr=terminal.slave)
        terminal.wait_shown(b"--await-input")


class Failure(Case):
    def test_refusal_is_status_1(self):
        port = self.free_port()
        process = self.aerelay(net.LOOPBACK, port)
        self.assert_fails(process, 1, net.LOOPBACK, port, "refused")
        self.assertEqual(process.out, b"")

    def test_reset_is_status_6_after_the_bytes_before_it(self):
        data = payload(KIB)
        process, peer = links.connecting(self, stdin=PIPE)
        port = peer.getsockname()[1]
        process.write(b"?")
        net.read_exactly(peer, 1)
        peer.sendall(data)
        net.reset(peer)
        self.assert_fails(process, 6, port, "reset")
        self.assert_same(process.out, data)

    def test_reset_that_a_write_notices_first_still_delivers_the_reply(self):
        process, peer = links.connecting(self, stdin=self.closing(open("/dev/zero")))
        net.read_exactly(peer, MIB)
        peer.sendall(b"too large")
        net.reset(peer)
        self.assert_fails(process, 6)
        self.assertEqual(process.out, b"too large")

    def test_input_for_a_peer_that_has_left_is_status_6(self):
        process, peer = links.connecting(self, stdin=PIPE, stdout=PIPE)
        peer.close()
        self.assertEqual(flow.read_descriptor(process.stdout, 1), b"")
        process.write(b"lost")
        process.stdin.close()
        self.assert_fails(process, 6)


class Delivery(Case):
    """The input fits into the send queue, but not into the kernel of a peer that does not read."""

    def setUp(self):
        super().setUp()
        self.data = payload(MIB)

    def start_upload(self, *args):
        process, peer = links.connecting(self, *args, stdin=self.data)
        peer.sendall(b"greeting")
        self.assertTrue(holds_for(process.running, 0.3), str(process))
        return process, peer

    def assert_delivered_despite_chatter(self, *args):
        process, peer = self.start_upload(*args)
        peer.sendall(b"chatter")
        self.assert_same(net.read_to_end(peer)[0], self.data)
        self.assert_status(process, 0)

    def test_q0_leaves_only_when_everything_has_arrived(self):
        self.assert_delivered_despite_chatter("-q", 0)

    def test_w0_leaves_only_when_everything_has_arrived(self):
        self.assert_delivered_despite_chatter("-w", 0)

    def test_input_that_was_never_acknowledged_is_status_6(self):
        process, peer = self.start_upload("-N")
        peer.shutdown(socket.SHUT_WR)
        self.assertTrue(holds_for(process.running, 0.3), str(process))
        net.reset(peer)
        self.assert_fails(process, 6)

    def test_overwriting_the_file_after_the_exit_does_not_change_what_was_sent(self):
        data = payload(2 * MIB)  # The start of a stream is copied anyway.
        with open(self.file("input", data), "r+b") as file:
            process, peer = links.connecting(self, "-q", 0, stdin=file)
            received = net.read_exactly(peer, len(data) - 32 * KIB)
            self.assert_status(process, 0)
            file.seek(0)
            file.write(bytes(len(data)))
        self.assert_same(received + net.read_all(peer), data)

    def test_overwriting_the_file_is_safe_also_after_an_early_half_close(self):
        for size in 2 * MIB, 80 * MIB:
            with self.subTest(size), open(self.file("input", b"A" * size), "r+b") as file:
                process, peer = links.connecting(self, stdin=file)
                received = net.read_exactly(peer, size - 32 * KIB)
                peer.shutdown(socket.SHUT_WR)
                self.assert_status(process, 0)
                file.seek(0)
                file.write(bytes(size))
                file.flush()
                self.assertEqual((received + net.read_all(peer)).count(b"A"), size)

    def test_lines_that_a_delay_still_holds_count_as_unsent(self):
        server = self.serve(net.read_through, self.tmp / "sock")
        process = self.aerelay("-i", 2, "--idle-timeout", 2, server.target, stdin=b"a\nb\n")
        self.assert_fails(process, 6)

    def test_expect_does_not_wait_for_ever_on_a_stalled_upload(self):
        process, peer = links.connecting(self, "--expect", "NO",
                                         stdin=self.closing(open("/dev/zero", "rb")))
        net.read_exactly(peer, 1)
        peer.sendall(b"NO")
        self.assert_fails(process, 4, "unsent")
