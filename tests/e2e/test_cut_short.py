"""Signals, timers and failures that end a stream early, and what they must leave alone."""

import contextlib
import itertools
import signal
import socket
import ssl

from support import build, datagrams, flow, net, network, procfs, proxies
from support.case import Case
from support.certs import identity
from support.data import KIB, MIB, payload
from support.process import PIPE
from support.terminal import Terminal
from support.tls import TlsCase
from support.transports import (CLEAN, RESET, TCP, TLS, UNIX, assert_ends, available, connecting,
                                listening, relaying)
from support.waiting import holds_for, wait_until

SIGNALS = signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGKILL
# More than a receiver's kernel takes, and less than a sender's does.
QUEUED = payload(256 * KIB)


def wait_at_rest(process):
    wait_until(lambda: procfs.is_idle(process, 0.1) and procfs.state(process) == "S", "a pause")


class Signals(Case):
    def test_a_sender_whose_stdin_had_ended_closes_cleanly(self):
        def check(number, transport, *options):
            stdin = self.closing(open(path, "rb"))
            process, peer = connecting(self, transport, *options, stdin=stdin)
            peer.read(1)
            wait_at_rest(process)
            process.signal(number)
            self.assert_status(process, -number)
            assert_ends(self, peer, QUEUED[1:], CLEAN)

        build.need_linux()
        path = self.file("input", QUEUED)
        ways = [(TCP,), *((transport, "-N") for transport in available(TCP, TLS))]
        self.check_each(check, [(number, *way) for number in SIGNALS for way in ways])

    def test_a_killed_relay_resets_only_the_direction_that_had_not_ended(self):
        process, client, backend = relaying(self, TCP, TCP)
        client.send(QUEUED)
        client.finish()
        flow.wait_acknowledged(client.raw)
        wait_at_rest(process)
        process.signal(signal.SIGKILL)
        assert_ends(self, client, b"", RESET)
        assert_ends(self, backend, QUEUED, CLEAN)

    def test_the_peer_is_reset_although_stdin_gave_nothing_or_is_a_terminal(self):
        def check(number, at_terminal):
            process, peer = connecting(self, TCP,
                                       stdin=Terminal(self).slave if at_terminal else PIPE)
            peer.send(b"hello")
            process.wait_out(b"hello")
            process.signal(number)
            assert_ends(self, peer, b"", RESET)

        self.check_each(check, itertools.product(SIGNALS, [False, True]))

    def test_max_time_resets_the_peer_unless_stdin_had_ended(self):
        def check(stdin, ending):
            process, peer = connecting(self, TCP, "--max-time", 1, stdin=stdin)
            self.assert_status(process, 4)
            assert_ends(self, peer, b"", ending)

        self.check_each(check, [(PIPE, RESET), (b"", CLEAN)])


class Handshakes(TlsCase):
    def test_a_bad_proxy_header_is_a_reset(self):
        client = self.connect(self.listen("--accept-proxy", "echo").port)
        client.sendall(b"PROXY nonsense\r\n")
        self.assertEqual(net.read_to_end(client), (b"", "reset"))

    def test_a_timeout_is_a_reset(self):
        for server in (self.listen("--connect-timeout", "100ms", "--accept-proxy", "echo"),
                       self.listen_tls("--connect-timeout", "100ms", "echo")):
            self.assertEqual(net.read_to_end(self.connect(server.port)), (b"", "reset"))

    def test_a_refused_tls_client_gets_its_alert(self):
        server = self.listen_tls("--client-ca", identity("ca").cert, "echo")
        with self.assertRaisesRegex(ssl.SSLError, "ALERT"):
            self.connect_tls(server.port).recv(1)


class WaitingInput(Case):
    """The process is stopped for longer than its timer, and input arrives meanwhile."""

    LIMIT = "3s"  # A loaded machine must get to stop it in time.

    @contextlib.contextmanager
    def overslept(self, process):
        with datagrams.paused(process):
            yield
            holds_for(process.running, 3.1)

    def test_is_traffic_for_stdin_and_stdout(self):
        def check(transport, option, source):
            process, peer = connecting(self, transport, option, self.LIMIT,
                                       stdin=PIPE if source == "stdin" else b"")
            peer.send(b"first ")
            process.wait_out(b"first ")
            with self.overslept(process):
                (process.write if source == "stdin" else peer.send)(b"second ")
            if source == "stdin":
                self.assertEqual(peer.read(7), b"second ")
                process.stdin.close()
            else:
                process.wait_out(b"second ")
            peer.send(b"third")
            peer.finish()
            self.assert_status(process, 0)
            self.assertTrue(process.out.endswith(b"third"))

        build.need_linux()
        timers = [("-w", "peer"), ("-q", "peer"), ("--idle-timeout", "peer"), ("-w", "stdin"),
                  ("--idle-timeout", "stdin")]
        self.check_each(check, [(name, *timer) for name in available() for timer in timers])

    def test_is_traffic_for_a_server(self):
        def check(transport, *mode):
            process, client = listening(self, transport, "--idle-timeout", self.LIMIT, *mode)
            client.send(b"1")
            client.read(1)
            with self.overslept(process):
                client.send(b"2")
            self.assertEqual(client.read(1), b"2")
            client.send(b"3")
            client.finish()
            assert_ends(self, client, b"3", CLEAN)

        build.need_linux()
        modes = [["echo"], ["--workers", 2, "echo"], ["exec", "--", "cat"],
                 ["relay", self.serve(net.echo).target]]
        self.check_each(check, [(name, *mode) for name in available() for mode in modes])

    def proxy_reply(self):
        proxy = self.serve()
        process = self.start("--connect-timeout", self.LIMIT, "-X", "connect", "-x", proxy.target,
                             "127.0.0.1:9")
        sock = proxy.accept()
        proxies.read_request("connect", sock)
        with self.overslept(process):
            net.send_and_shut(sock, proxies.GRANTED["connect"] + b"hello")
        self.assertEqual((process.wait(), process.out), (0, b"hello"))

    def proxy_header(self):
        process = self.listen("-v", "--connect-timeout", self.LIMIT, "--accept-proxy", "echo")
        client = self.connect(process.port)
        process.wait_err("Connection received")
        wait_at_rest(process)
        with self.overslept(process):
            client.sendall(b"PROXY UNKNOWN\r\n")
        self.assert_echoes(client)

    def reply_to_a_check(self):
        server = self.serve()
        process = self.start("-z", "-w", self.LIMIT, "--send", "?", "--expect", "!", server.target)
        sock = server.accept()
        net.read_exactly(sock, 1)
        with self.overslept(process):
            sock.sendall(b"!")
        self.assert_status(process, 0)

    def reply_to_a_flow(self):
        target = datagrams.bound(self)
        process = self.listen("-u", "--idle-timeout", self.LIMIT, "relay",
                              f"{net.LOOPBACK}:{target.getsockname()[1]}")
        client = datagrams.client(self, process.port)
        client.send(b"?")
        _, flow_address = target.recvfrom(1)
        with self.overslept(process):
            target.sendto(b"!", flow_address)
        self.assertEqual(client.recv(1), b"!")

    def reply_to_a_datagram_client(self):
        target = datagrams.bound(self)
        process = self.start("-u", "-w", self.LIMIT, *target.getsockname(), stdin=b"?")
        _, sender = target.recvfrom(1)
        wait_at_rest(process)
        with self.overslept(process):
            target.sendto(b"!", sender)
        self.assertEqual((process.wait(), process.out), (0, b"!"))

    def test_counts_for_handshakes_checks_and_datagrams(self):
        build.need_linux()
        self.check_each(lambda scene: scene(), [
            [self.proxy_reply], [self.proxy_header], [self.reply_to_a_check],
            [self.reply_to_a_flow], [self.reply_to_a_datagram_client]])

    def test_does_not_count_while_its_receiver_takes_none(self):
        def check(transport):
            _, client, backend = relaying(self, transport, transport, "--idle-timeout", self.LIMIT)
            self.assertRaises(ConnectionError, flow.send_forever, backend.stream)
            self.assertEqual(client.read_to_end()[1], RESET)

        self.check_each(check, [[name] for name in available(TCP, TLS)])


class QueuedTail(Case):
    """Both directions have ended, and the receiver pauses. The kernel would give up on the queue
    of a closed socket after some minutes."""

    def assert_held(self, process, receiver):
        wait_at_rest(process)
        far_end = procfs.far_end(process, receiver.raw)

        def is_open():
            return far_end in procfs.descriptors(process).values()

        self.assertTrue(holds_for(is_open, 0.3), "the socket was closed")
        assert_ends(self, receiver, QUEUED, CLEAN)
        wait_until(lambda: not is_open(), "the socket to be closed")

    def test_a_relay_holds_the_socket_until_all_is_acknowledged(self):
        def check(transport, other, receiving_side):
            if receiving_side == "client":
                process, receiver, sender = relaying(self, transport, other)
            else:
                process, sender, receiver = relaying(self, other, transport)
            receiver.finish()
            assert_ends(self, sender, b"", CLEAN)
            sender.send(QUEUED)
            sender.finish()
            self.assert_held(process, receiver)

        build.need_linux()
        self.check_each(check, itertools.product(available(TCP, TLS), [TCP, UNIX],
                                                 ["client", "back end"]))

    def test_so_do_echo_and_exec(self):
        def check(transport, *mode):
            process, client = listening(self, transport, *mode)
            client.send(QUEUED)
            client.finish()
            self.assert_held(process, client)

        build.need_linux()
        self.check_each(check, [(name, *mode) for name in available(TCP, TLS)
                                for mode in (["echo"], ["exec", "--", "cat"])])


class QueuedBeforeAReset(Case):
    def test_a_paused_socket_is_waited_for_and_a_command_for_10_seconds(self):
        ends = [relaying(self, TCP, transport)[1:] for transport in available()]
        for client, _ in ends:
            client.send(QUEUED)
            flow.wait_acknowledged(client.raw)
            client.reset()
        _, client = listening(self, TCP, "exec", "--", "sh", "-c", "echo $$; exec sleep 60")
        pid = int(net.read_through(client.raw))
        flow.send_until_stalled(client.raw, bytes(64 * MIB))
        client.reset()
        self.assertTrue(holds_for(lambda: not procfs.has_ended(pid), 5))
        wait_until(lambda: procfs.has_ended(pid), "the end of the command")
        for _, backend in ends:
            assert_ends(self, backend, QUEUED, RESET)


class OtherHost(Case):
    def setUp(self):
        super().setUp()
        network.private_loopback()

    def test_overwriting_the_file_after_the_exit_does_not_change_what_was_sent(self):
        with network.far_host():
            server = self.serve(address=(network.FAR_HOST, 0))
        data = payload(2 * MIB)
        for options in ["-q", 0], ["-w", "300ms"], ["-N"]:
            with self.subTest(options), open(self.file("input", data), "r+b") as file:
                process = self.start(*options, server.target, stdin=file)
                peer = server.accept()
                if options == ["-N"]:
                    peer.shutdown(socket.SHUT_WR)
                received = net.read_exactly(peer, len(data) - 32 * KIB)
                self.assert_status(process, 0)
                file.seek(0)
                file.write(bytes(len(data)))
                file.flush()
                self.assert_same(received + net.read_all(peer), data)

    def test_silence_is_status_4_only_if_the_link_is_dead(self):
        def check(mode, transport, option, is_dead):
            process, peer = mode(self, transport, option, "1500ms")
            peer.send(b"part")
            process.wait_out(b"part")
            if is_dead:
                flow.wait_acknowledged(peer.raw)
                network.drop_packets(peer.raw)
            self.assert_status(process, 4 if is_dead else 0)
            self.assertEqual(process.out, b"part")

        build.need_program("nft")
        self.check_each(check, itertools.product([connecting, listening], available(TCP, TLS),
                                                 ["-w", "-q"], [True, False]))


class SharedStdout(Case):
    """Stdout is a socket, as under Node or journald, and the peer ends before stdin does."""

    def start_download(self, transport):
        ours, theirs = map(self.closing, socket.socketpair())
        process, peer = connecting(self, transport, "-N", stdin=PIPE, stdout=theirs)
        process.write(b"?")
        peer.read(1)
        peer.send(b"hello")
        peer.finish()
        self.assertEqual(flow.read_descriptor(ours, 5), b"hello")
        return process, ours, theirs

    def test_it_stays_usable_for_later_commands(self):
        def check(transport):
            process, ours, theirs = self.start_download(transport)
            self.assertTrue(flow.is_quiet(ours))
            process.stdin.close()
            self.assert_status(process, 0)
            theirs.sendall(b"later")
            self.assertEqual(flow.read_descriptor(ours, 5), b"later")

        self.check_each(check, [[name] for name in available()])

    def test_its_reader_sees_the_end_if_nobody_shares_it(self):
        process, ours, theirs = self.start_download(TCP)
        theirs.close()
        self.assertEqual(flow.read_descriptor(ours, 1), b"")
        self.assertTrue(process.running())
