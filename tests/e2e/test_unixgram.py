"""Unix datagram sockets in every mode."""

import socket
import stat

from support import datagrams, procfs
from support.build import need_linux
from support.case import Case
from support.data import payload
from support.serving import stats_report


class UnixgramCase(Case):
    def setUp(self):
        super().setUp()
        self.path = self.tmp / "socket"

    def listen_on_path(self, *args, **options):
        process = self.start("-v", "-l", f"unixgram:{self.path}", *args, **options)
        process.wait_err("Listening on")
        return process

    def unnamed_client(self):
        return self.connect(self.path, kind=socket.SOCK_DGRAM)

    def assert_boundaries_kept(self, process, client):
        for size in datagrams.EDGE_SIZES:
            self.assert_same(datagrams.ask(client, payload(size)), payload(size))
        batch = [payload(100, seed) for seed in range(8)]
        with datagrams.paused(process):
            for data in batch:
                client.send(data)
        self.assertEqual(datagrams.receive(client, len(batch)), batch)


class Connect(UnixgramCase):
    def test_client_hears_replies_and_leaves_no_file(self):
        datagrams.Server(self, datagrams.echo, self.path)
        for address in [f"unixgram:{self.path}"], ["-uU", self.path]:
            with self.subTest(address):
                client = self.aerelay("-W1", "-q20", *address, stdin=b"hi",
                                      env={"TMPDIR": self.tmp})
                self.assertEqual((client.status, client.out), (0, b"hi"))
                self.assertEqual(list(self.tmp.iterdir()), [self.path])

    def test_slow_receiver_gets_every_line(self):
        server = datagrams.Server(self, address=self.path)
        lines = [b"%05d\n" % number for number in range(3000)]
        client = self.start("--lines", "-w0", server.target, stdin=b"".join(lines))
        self.assertFalse(datagrams.is_silent(server.socket, 20))
        self.assertTrue(procfs.is_idle(client))
        self.assertEqual(datagrams.receive(server.socket, len(lines)), lines)
        self.assert_status(client, 0)

    def test_missing_socket_is_status_1(self):
        self.assert_fails(self.start(f"unixgram:{self.path}", stdin=b"x"), 1, self.path)


class Listen(UnixgramCase):
    def test_named_sender_gets_stdin(self):
        listener = self.listen_on_path(stdin=b"reply")
        self.assertEqual(datagrams.ask(datagrams.unix_client(self, self.path), b"hello"), b"reply")
        listener.wait_out(b"hello")

    def test_k_hears_senders_without_a_name(self):
        listener = self.listen_on_path("-k")
        for word in b"one ", b"two":
            self.unnamed_client().send(word)
        listener.wait_out(b"one two")

    def test_dead_socket_is_replaced_given_its_mode_and_removed_at_exit(self):
        datagrams.bound(self, self.path).close()
        listener = self.listen_on_path("-W1", "--unix-mode", "620")
        self.assertEqual(stat.S_IMODE(self.path.stat().st_mode), 0o620)
        self.unnamed_client().send(b"x")
        self.assert_status(listener, 0)
        self.assertFalse(self.path.exists())

    def test_live_socket_is_left_alone(self):
        owner = datagrams.bound(self, self.path)
        self.assert_fails(self.start("-l", f"unixgram:{self.path}"), 1, self.path)
        self.unnamed_client().send(b"still mine")
        self.assertEqual(owner.recv(100), b"still mine")


class Echo(UnixgramCase):
    def test_boundaries_are_kept(self):
        server = self.listen_on_path("echo")
        self.assert_boundaries_kept(server, datagrams.unix_client(self, self.path))

    def test_abstract_name(self):
        need_linux()
        self.start("-l", f"unixgram:@{self.path}", "echo").wait_err("Listening on")
        self.assert_echoes(datagrams.unix_client(self, f"\0{self.path}"))

    def test_clients_that_cannot_be_answered_hold_up_nobody(self):
        server = self.listen_on_path("--json", "echo")
        deaf = datagrams.bound(self, self.tmp / "deaf")
        self.unnamed_client().send(b"nameless")
        for _ in range(40):
            deaf.sendto(b"never read", str(self.path))
        self.assert_echoes(datagrams.unix_client(self, self.path))
        self.assertGreater(stats_report(server)[-1]["dropped"], 0)
        self.assertTrue(procfs.is_idle(server))


class Relay(UnixgramCase):
    def test_unix_clients_reach_a_udp_target(self):
        relay = self.listen_on_path("relay", datagrams.Server(self, datagrams.echo).target)
        for _ in range(2):
            self.assert_boundaries_kept(relay, datagrams.unix_client(self, self.path))

    def test_udp_clients_reach_a_unix_target(self):
        relay = self.listen("-u", "relay", datagrams.Server(self, datagrams.echo, self.path).target)
        for _ in range(2):
            self.assert_boundaries_kept(relay, datagrams.client(self, relay.port))

    def test_senders_without_a_name_are_forwarded(self):
        target = datagrams.Server(self)
        self.listen_on_path("relay", target.target)
        for message in b"<13>one", b"<13>two":
            self.unnamed_client().send(message)
            self.assertEqual(target.take()[0], message)

    def test_datagram_too_large_for_udp_is_dropped_and_not_cut(self):
        target = datagrams.Server(self)
        relay = self.listen_on_path("--json", "relay", target.target)
        client = datagrams.unix_client(self, self.path)
        for data in bytes(datagrams.LARGEST + 1), bytes(100_000), b"fits":
            client.send(data)
        self.assert_same(target.take()[0], b"fits")
        self.assertEqual(stats_report(relay)[-1]["dropped"], 2)

    def test_client_gets_through_after_the_target_restarts(self):
        first = datagrams.Server(self, address=self.path)
        relay = self.listen("-u", "relay", first.target)
        client = datagrams.client(self, relay.port)
        client.send(b"before")
        first.take()
        first.socket.close()
        self.path.unlink()
        datagrams.Server(self, datagrams.echo, self.path)
        relay.wait_for(lambda: datagrams.is_answered(client), "an answer")
