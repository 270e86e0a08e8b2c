"""fd:N, and the example units for systemd."""

import configparser
import shlex
import shutil
import socket

from support import datagrams, net
from support.build import AERELAY, SOURCE, need, need_ipv6, need_linux
from support.case import Case

EXAMPLES = SOURCE / "man/systemd"


class Inherited(Case):
    def start_on(self, sock, *args, **options):
        return self.start("-l", f"fd:{sock.fileno()}", *args, pass_fds=[sock.fileno()], **options)

    def test_clients_that_came_before_the_start_or_between_two_runs_are_served(self):
        listener = self.serve()
        for _ in range(2):
            client = self.connect(listener.port)
            server = self.start_on(listener.socket, "echo")
            self.assertEqual(net.exchange(client, b"early"), b"early")
            self.assertEqual(server.stop(), 0)

    def test_listen_mode_takes_one_client(self):
        listener = self.serve()
        process = self.start_on(listener.socket, stdin=b"hello")
        self.assertEqual(net.exchange(self.connect(listener.port), b""), b"hello")
        self.assert_status(process, 0)

    def test_unix_socket_is_not_removed_at_exit(self):
        path = self.tmp / "sock"
        server = self.start_on(self.serve(address=path).socket, "echo")
        self.assertEqual(net.exchange(self.connect(path), b"ping"), b"ping")
        server.stop()
        self.assertTrue(path.is_socket())

    def test_datagram_socket_serves_echo_and_relay(self):
        for mode in ["echo"], ["relay", datagrams.Server(self, datagrams.echo).target]:
            sock = datagrams.bound(self)
            self.start_on(sock, "-u", *mode)
            self.assert_echoes(datagrams.client(self, sock.getsockname()))

    def test_dual_stack_datagram_socket_replies_from_the_ipv4_address_asked(self):
        need_linux()
        need_ipv6()
        sock = self.closing(socket.socket(socket.AF_INET6, socket.SOCK_DGRAM))
        sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        sock.bind(("::", 0))
        self.start_on(sock, "-u", "echo").wait_err("Listening on")
        self.assert_echoes(datagrams.client(self, ("127.0.0.2", sock.getsockname()[1])))

    def test_socket_of_the_wrong_kind_is_refused(self):
        for sock, words in [(datagrams.bound(self), ["exec", "--", "cat"]),
                            (self.serve().socket, ["-u", "echo"]),
                            (self.closing(socket.socket()), ["echo"])]:
            self.assert_fails(self.start_on(sock, *words), 1, f"fd:{sock.fileno()}")

    def test_number_of_a_socket_that_was_not_inherited_is_refused(self):
        for number in range(3, 16):
            with self.subTest(number):
                rules = self.file("rules.conf", f"-l unix:own echo\n-l fd:{number} echo\n")
                self.assert_fails(self.start("--max-time", 2, "--config", rules), 1, f"fd:{number}")

    def test_systemds_own_launcher_passes_fd_3(self):
        need(shutil.which("systemd-socket-activate"), "needs systemd")
        port = self.free_port()
        launcher = self.spawn("systemd-socket-activate", "-l", f"{net.LOOPBACK}:{port}", AERELAY,
                              "-l", "fd:3", "echo")
        launcher.wait_err("Listening on")
        self.assert_echoes(self.connect(port))


class Examples(Case):
    def test_service_starts_a_valid_command_with_a_valid_config(self):
        unit = configparser.ConfigParser(strict=False, interpolation=None)
        unit.read(EXAMPLES / "aerelay.service")
        _, *words = shlex.split(unit["Service"]["ExecStart"])
        words[words.index("/etc/aerelay.conf")] = EXAMPLES / "aerelay.conf"
        self.assert_status(self.start("--dry-run", *words), 0)
