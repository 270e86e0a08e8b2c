"""Unix stream sockets: their addresses, their files, and relays to and from them."""

import contextlib
import os
import signal
import socket
import stat

from support import build, net, procfs
from support.case import Case
from support.data import MIB, payload
from support.waiting import holds_for, wait_until


class UnixCase(Case):
    def setUp(self):
        super().setUp()
        self.path = self.tmp / "sock"

    def listen_at_path(self, *args, **options):
        process = self.start("-v", "-l", f"unix:{self.path}", *args, **options)
        process.wait_err("Listening on")
        return process

    def abstract_name(self):
        build.need_linux()
        return f"aerelay-test-{os.getpid()}"


class Addresses(UnixCase):
    def test_every_form_of_a_path_connects(self):
        self.serve(net.sends(b"hello"), self.path)
        for words in [f"unix:{self.path}"], ["unix:sock"], ["-U", "sock"], [self.path], ["./sock"]:
            with self.subTest(words):
                self.assertEqual(self.aerelay(*words).out, b"hello")

    def test_bundled_flags_listen_for_one_client_after_another(self):
        process = self.start("-lkU", "sock")
        process.wait_for(lambda: net.accepts(self.path), "a listener")
        net.send_and_shut(self.connect(self.path), b"second")
        process.wait_out(b"second")

    def test_an_abstract_name_is_dialled_with_its_exact_length(self):
        server = self.serve(net.sends(b"hello"), "\0" + self.abstract_name())
        self.assertEqual(self.aerelay(server.target).out, b"hello")

    def test_an_abstract_name_is_bound_with_its_exact_length(self):
        self.start("-l", f"unix:@{self.abstract_name()}", "echo").wait_err("Listening on")
        self.assert_echoes(self.connect("\0" + self.abstract_name()))
        self.assertEqual(os.listdir(self.tmp), [])

    def test_a_path_that_is_too_long_is_an_error_and_is_not_shortened(self):
        for mode in [], ["-l"]:
            process = self.aerelay(*mode, "unix:" + "x" * 200)
            self.assert_fails(process, 2, "long")
        self.assertEqual(os.listdir(self.tmp), [])

    def test_a_missing_socket_is_status_1(self):
        self.assert_fails(self.aerelay(self.path), 1, self.path, "No such file")


class SocketFile(UnixCase):
    def test_a_dead_socket_is_replaced(self):
        net.bind(self.path).close()
        self.listen_at_path("echo")
        self.assert_echoes(self.connect(self.path))

    def test_a_live_socket_is_left_alone(self):
        self.serve(net.echo, self.path)
        self.assert_fails(self.aerelay("-l", self.path, "echo"), 1, self.path)
        self.assert_echoes(self.connect(self.path))

    def test_a_live_datagram_socket_is_left_alone(self):
        self.closing(net.bind(self.path, socket.SOCK_DGRAM))
        inode = self.path.stat().st_ino
        self.assert_fails(self.aerelay("-l", self.path, "echo"), 1, self.path)
        self.assertEqual(self.path.stat().st_ino, inode)

    def test_a_regular_file_is_left_alone(self):
        self.path.write_text("precious")
        self.assert_fails(self.aerelay("-l", self.path, "echo"), 1, self.path)
        self.assertEqual(self.path.read_text(), "precious")

    def test_it_is_removed_after_the_only_client(self):
        process = self.listen_at_path()
        net.exchange(self.connect(self.path), b"hello")
        self.assert_status(process, 0)
        self.assertFalse(self.path.exists())

    def test_it_is_removed_on_a_signal(self):
        for mode in [], ["echo"]:
            for number in signal.SIGTERM, signal.SIGINT:
                with self.subTest(mode=mode, signal=number):
                    process = self.listen_at_path(*mode)
                    process.signal(number)
                    process.wait()
                    self.assertFalse(self.path.exists())

    def test_a_successors_socket_is_not_removed(self):
        process = self.listen_at_path("echo")
        self.path.unlink()
        self.serve(net.echo, self.path)
        process.stop()
        self.assert_echoes(self.connect(self.path))

    def test_permissions_follow_the_umask(self):
        self.listen_at_path("echo", umask=0o027)
        self.assertEqual(stat.S_IMODE(self.path.stat().st_mode), 0o750)

    def test_unix_mode_overrides_the_umask(self):
        self.listen_at_path("--unix-mode", "660", "echo", umask=0o077)
        self.assertEqual(stat.S_IMODE(self.path.stat().st_mode), 0o660)


class FullBacklog(UnixCase):
    """On Linux a connect then fails with EAGAIN, and the socket polls as if it were connected."""

    def setUp(self):
        super().setUp()
        build.need_linux()
        self.server = self.serve(address=self.path)
        self.server.socket.listen(0)
        self.waiting = 0
        with contextlib.suppress(BlockingIOError):
            while self.connect(self.path):
                self.waiting += 1

    def test_the_connect_succeeds_once_there_is_room(self):
        process = self.start("-N", self.path, stdin=b"hello")
        self.assertTrue(holds_for(process.running, 0.2), str(process))
        wait_until(lambda: procfs.is_idle(process), "a calm wait")
        for _ in range(self.waiting):
            self.server.accept()
        self.assertEqual(net.read_all(self.server.accept()), b"hello")

    def test_the_connect_times_out(self):
        self.assert_fails(self.aerelay("--connect-timeout", "200ms", self.path), 4, self.path)

    def test_the_socket_is_not_taken_for_dead(self):
        self.assert_fails(self.aerelay("-l", self.path), 1, self.path)


class Transfer(UnixCase):
    def assert_carries_bulk(self, address):
        data = payload(8 * MIB)
        self.assert_same(net.exchange(self.connect(address), data), data)

    def test_connect(self):
        data = payload(8 * MIB)
        stdin = self.closing(open(self.file("input", data)))
        process = self.aerelay("-N", self.serve(net.echo, self.path).target, stdin=stdin)
        self.assert_status(process, 0)
        self.assert_same(process.out, data)

    def test_q0_does_not_wait_for_the_peer_to_read(self):
        server = self.serve(address=self.path)
        self.assert_status(self.start("-q", 0, self.path, stdin=b"hello"), 0)
        self.assertEqual(net.read_all(server.accept()), b"hello")

    def test_echo(self):
        self.listen_at_path("echo")
        self.assert_carries_bulk(self.path)

    def test_relay_from_tcp(self):
        self.assert_carries_bulk(self.listen("relay", self.serve(net.echo, self.path).target).port)

    def test_relay_to_tcp_with_U_for_the_listener_only(self):
        self.start("-lU", "sock", "relay", self.serve(net.echo).target).wait_err("Listening on")
        self.assert_carries_bulk(self.path)

    def test_relay_between_two(self):
        self.listen_at_path("relay", self.serve(net.echo, self.tmp / "target").target)
        self.assert_carries_bulk(self.path)

    def test_a_reset_reaches_a_unix_client_as_a_close_after_the_data(self):
        server = self.serve()
        self.listen_at_path("relay", server.target)
        client = self.connect(self.path)
        client.sendall(b"?")
        backend = server.accept()
        net.read_exactly(backend, 1)
        backend.sendall(b"last words")
        net.reset(backend)
        self.assertEqual(net.read_all(client), b"last words")

    def test_a_missing_target_resets_the_client(self):
        port = self.listen("relay", self.path).port
        with self.assertRaises(ConnectionResetError):
            self.connect(port).recv(1)
