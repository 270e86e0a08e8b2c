"""--wait when connecting and in a relay."""

import os
import time

from support import net, ports, tls
from support.case import Case
from support.data import MIB, payload


class Connect(Case):
    def test_it_uses_up_neither_stdin_nor_a_one_shot_listener(self):
        data, port = payload(MIB), self.free_port()
        stdin = self.closing(open(self.file("data", data), "rb"))
        client = self.start("-vN", "--wait", "forever", net.LOOPBACK, port, stdin=stdin)
        client.wait_err("waiting: .*refused")
        self.assertEqual(os.lseek(stdin.fileno(), 0, os.SEEK_CUR), 0)
        listener = self.aerelay("-l", net.LOOPBACK, port)
        self.assert_status(client, 0)
        self.assert_same(listener.out, data)
        self.assertEqual(client.err.count("waiting"), 1)

    def test_it_ends_with_the_last_cause(self):
        started = time.monotonic()
        self.assert_fails(self.aerelay("--wait", "200ms", net.LOOPBACK, self.free_port()), 1,
                          "refused")
        self.assertGreaterEqual(time.monotonic() - started, 0.2)

    def test_it_cuts_a_silent_try_short(self):
        self.assert_fails(self.aerelay("--wait", "1ms", net.LOOPBACK, ports.silent_port(self)), 4,
                          "timed out after 1s")

    def test_max_time_ends_a_pause(self):
        self.assert_fails(self.aerelay("--wait", "forever", "--max-time", "100ms", "./missing"), 4,
                          "--max-time")

    def test_an_open_connection_is_never_tried_again(self):
        server = self.serve(lambda sock: (sock.recv(1), net.reset(sock)))
        self.assert_status(self.aerelay("--wait", "forever", server.target, stdin=b"x"), 6)
        self.assertEqual(len(server.sessions), 1)

    def test_usage(self):
        for words in (["-u", "127.0.0.1:1"], ["-l", "127.0.0.1:0"], ["-l", "127.0.0.1:0", "echo"],
                      ["-ul", "127.0.0.1:0", "relay", "127.0.0.1:1"]):
            self.assert_fails(self.aerelay("--wait", "1", *words), 2, "--wait")


class Handshake(tls.TlsCase):
    def test_a_failed_one_is_tried_again(self):
        server = self.serve()
        client = self.start("--wait", "forever", *tls.trust(), f"tls://{server.target}", stdin=b"x")
        server.accept().close()
        self.assertEqual(self.accept_tls(server).recv(1), b"x")
        self.assertEqual(client.err, "")


class Relay(Case):
    def held_client(self, *options, targets=1):
        self.port = self.free_port(targets)
        self.relay = self.listen("-v", *options, "relay",
                                 *(f"{net.LOOPBACK}:{self.port + n}" for n in range(targets)))
        client = self.connect(self.relay.port)
        client.sendall(b"early")
        self.relay.wait_err("refused", count=targets)
        return client

    def test_a_client_is_held_until_any_target_is_up(self):
        client = self.held_client("--wait", "forever", "--workers", 2, targets=2)
        self.serve(net.echo, self.port + 1)
        self.assertEqual(net.exchange(client, b" and late"), b"early and late")

    def test_a_client_is_reset_when_the_wait_is_over(self):
        client = self.held_client("--wait", "200ms")
        self.assertEqual(net.read_to_end(client), (b"", "reset"))

    def test_a_client_that_resets_frees_its_place(self):
        net.reset(self.held_client("--wait", "forever", "--max-conns", 1))
        client = self.connect(self.relay.port)
        self.relay.wait_err("Connection received", count=2)
        self.serve(net.echo, self.port)
        self.assert_echoes(client)

    def test_a_held_client_does_not_hold_up_the_exit(self):
        client = self.held_client("--wait", "forever", "--drain", "0")
        self.assertEqual(self.relay.stop(), 0)
        self.assertEqual(net.read_to_end(client), (b"", "reset"))
