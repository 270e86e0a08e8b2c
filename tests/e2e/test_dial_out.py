"""Relay and exec without -l, for one connection."""

import signal

from support import datagrams, net, proxies, transports
from support.case import Case
from support.data import payload
from support.transports import CLEAN, RESET, TCP, TLS, Target, assert_ends
from support.waiting import Background


class Relay(Case):
    def join(self, left=TCP, right=TCP, *args):
        first, second = Target(self, left), Target(self, right)
        process = self.start(*(first.options or second.options), *args,
                             first.address, "relay", second.address)
        return process, first.accept(), second.accept()

    def test_both_streams_and_their_ends_pass_over_any_two_transports(self):
        def check(left, right):
            process, first, second = self.join(left, right)
            data = payload(300_000)
            for sender, receiver in (first, second), (second, first):
                task = Background(lambda peer: (peer.send(data), peer.finish()), sender)
                assert_ends(self, receiver, data, CLEAN)
                task.result()
            self.assert_status(process, 0)
            self.assertEqual((process.out, process.err), (b"", ""))

        names = transports.available()
        self.check_each(check, [(left, right) for left in names for right in names])

    def test_a_reset_of_either_side_resets_the_other_and_is_status_6(self):
        for order in 1, -1:
            process, *peers = self.join()
            sender, receiver = peers[::order]
            sender.send(b"part")
            self.assertEqual(receiver.read(4), b"part")
            sender.reset()
            assert_ends(self, receiver, b"", RESET)
            self.assert_fails(process, 6, "reset")

    def test_a_second_side_that_refuses_resets_the_first(self):
        first, port = self.serve(), self.free_port()
        process = self.start(first.target, "relay", f"{net.LOOPBACK}:{port}")
        self.assertEqual(net.read_to_end(first.accept()), (b"", "reset"))
        self.assert_fails(process, 1, port, "refused")

    def test_a_signal_resets_both(self):
        process, first, second = self.join()
        first.send(b"x")
        second.read(1)
        process.signal(signal.SIGTERM)
        for peer in first, second:
            assert_ends(self, peer, b"", RESET)
        self.assert_status(process, -signal.SIGTERM)

    def test_an_idle_timeout_is_status_4(self):
        process, first, _ = self.join(TCP, TCP, "--idle-timeout", "100ms")
        assert_ends(self, first, b"", RESET)
        self.assert_fails(process, 4, "idle timeout")

    def test_addresses_of_two_words_and_a_spare_target(self):
        first, second = self.serve(net.sends(b"hello")), self.serve(net.read_all)
        process = self.aerelay(net.LOOPBACK, first.port, "relay",
                               f"{net.LOOPBACK}:{self.free_port()}", second.target)
        self.assertEqual((process.status, second.result()), (0, b"hello"))

    def test_wait_retries_each_side(self):
        ports = [self.free_port(), self.free_port()]
        process = self.start("-v", "--wait", "20s", f"{net.LOOPBACK}:{ports[0]}",
                             "relay", f"{net.LOOPBACK}:{ports[1]}")
        process.wait_err(f"{ports[0]}.*refused")
        self.serve(net.sends(b"hello"), ports[0])
        process.wait_err(f"{ports[1]}.*refused")
        self.assertEqual(self.serve(net.read_all, ports[1]).result(), b"hello")
        self.assert_status(process, 0)

    def test_a_proxy_serves_the_side_that_is_a_host(self):
        proxy = proxies.fake(self, "5", net.read_all)
        first = self.serve(net.sends(b"hello"), self.tmp / "sock")
        process = self.aerelay(*proxy.options, first.target, "relay", "localhost:80")
        self.assertEqual((process.status, proxy.result()), (0, b"hello"))


class Datagrams(Case):
    def test_they_become_frames_and_end_a_second_after_the_stream(self):
        def check(order):
            udp, tcp = datagrams.Server(self, datagrams.echo), self.serve()
            first, second = [f"udp://{net.LOOPBACK}:{udp.port}", f"tcp://{tcp.target}"][::order]
            process = self.start(first, "relay", second)
            frames = b"\0\3one\0\0\0\5three"
            self.assertEqual(net.exchange(tcp.accept(), frames), frames)
            self.assert_status(process, 0)

        self.check_each(check, [(1,), (-1,)])

    def test_between_two_datagram_sockets_they_keep_their_bounds(self):
        left, right = datagrams.bound(self), datagrams.bound(self)
        port = self.free_port()
        process = self.start("-v", "-u", "-p", port, net.LOOPBACK, left.getsockname()[1],
                             "relay", net.LOOPBACK, right.getsockname()[1])
        process.wait_err("succeeded")
        sent = [b"one", b"", payload(9000), b"four"]
        with datagrams.paused(process):
            for datagram in sent:
                left.sendto(datagram, (net.LOOPBACK, port))
        self.assertEqual(datagrams.receive(right, len(sent)), sent)


class Exec(Case):
    def run_command(self, script, transport=TCP):
        target = Target(self, transport)
        process = self.start(*target.options, target.address, "exec", "--", "sh", "-c", script)
        return process, target.accept()

    def test_the_command_has_the_connection(self):
        process, peer = self.run_command('tr a-z A-Z; echo "$AERELAY_PEER_ADDR"')
        peer.send(b"hello\n")
        peer.finish()
        assert_ends(self, peer, f"HELLO\n{net.LOOPBACK}\n".encode(), CLEAN)
        self.assert_status(process, 0)

    def test_a_failure_resets_the_peer_and_gives_the_status(self):
        def check(transport, ending, status):
            process, peer = self.run_command(f"echo part; {ending}", transport)
            assert_ends(self, peer, b"part\n", RESET)
            self.assert_fails(process, status, "sh")

        self.check_each(check, [(transport, *row) for transport in transports.available(TCP, TLS)
                                for row in [("exit 42", 42), ("kill -9 $$", 137)]])

    def test_a_failure_after_a_half_close_still_gives_the_status(self):
        process, peer = self.run_command("exec >&-; cat >/dev/null; exit 7")
        assert_ends(self, peer, b"", CLEAN)
        peer.finish()
        self.assert_fails(process, 7, "status 7")

    def test_a_command_that_cannot_be_run(self):
        for command, status in ("./missing", 127), (self.file("plain"), 126):
            server = self.serve()
            process = self.start(server.target, "exec", "--", command)
            self.assertEqual(net.read_to_end(server.accept()), (b"", "reset"))
            self.assert_fails(process, status, "can't run")

    def test_it_gets_no_descriptor_that_aerelay_inherited(self):
        for options in [], ["--pty"]:
            server = self.serve(net.read_all)
            script = "if (true >&7) 2>/dev/null; then echo open; else echo closed; fi"
            process = self.start_in_shell('exec "$@" 7>extra', *options, server.target,
                                          "exec", "--", "sh", "-c", script)
            self.assertEqual((server.result().strip(), process.wait()), (b"closed", 0))

    def test_without_a_connection_the_command_is_not_run(self):
        process = self.aerelay(net.LOOPBACK, self.free_port(), "exec", "--", "touch", "ran")
        self.assert_fails(process, 1, "refused")
        self.assertFalse((self.tmp / "ran").exists())


class Grammar(Case):
    def test_after_a_lone_host_the_words_are_services(self):
        proxy = proxies.fake(self, "connect", net.sends(b""))
        for index, (word, port) in enumerate([("echo", 7), ("exec", 512)]):
            self.assert_status(self.aerelay(*proxy.options, "localhost", word), 0)
            self.assertEqual(proxy.requests[index].port, port)

    def test_mistakes(self):
        for words, cause in [("localhost:1 relay", "needs a target"),
                             ("localhost:1 exec cat", "needs --"),
                             ("localhost:1 echo", "unexpected word"),
                             ("localhost:1 relay localhost:2 -- cat", "unexpected command"),
                             ("--tls localhost:1 relay localhost:2", "which side"),
                             ("--max-conns 2 localhost:1 relay localhost:2", "without -l"),
                             ("-x localhost ./a relay ./b", "can't reach"),
                             ("-x localhost ./a relay udp://localhost:1", "can't reach")]:
            with self.subTest(words):
                self.assert_fails(self.aerelay(*words.split()), 2, cause)
