"""A UDP listener on stdin and stdout."""

import socket

from support import datagrams, net, procfs
from support.build import need_ipv6, need_linux
from support.case import Case
from support.data import payload
from support.process import PIPE
from support.waiting import holds_for


class FirstSender(Case):
    def test_datagrams_of_every_size_reach_stdout(self):
        listener = self.listen("-u")
        client = datagrams.client(self, listener.port)
        expected = b""
        for size in datagrams.EDGE_SIZES:
            client.send(payload(size, size))
            expected += payload(size, size)
            listener.wait_out(expected)
        self.assert_same(listener.out, expected)

    def test_stdin_waits_for_the_first_sender_and_goes_to_it(self):
        listener = self.listen("-u", stdin=b"welcome")
        self.assertTrue(procfs.is_idle(listener))
        self.assertEqual(datagrams.ask(datagrams.client(self, listener.port), b"hi"), b"welcome")

    def test_lines_of_stdin_are_datagrams(self):
        listener = self.listen("-u", "--lines", stdin=b"one\ntwo\n")
        client = datagrams.client(self, listener.port)
        client.send(b"hi")
        self.assertEqual(datagrams.receive(client, 2), [b"one\n", b"two\n"])

    def test_other_senders_are_not_heard_even_in_the_first_batch(self):
        listener = self.listen("-u")
        first, second = (datagrams.client(self, listener.port) for _ in range(2))
        with datagrams.paused(listener):
            first.send(b"one ")
            second.send(b"stranger ")
            first.send(b"two")
        listener.wait_out(b"two")
        self.assertEqual(listener.out, b"one two")

    def test_ended_stdin_does_not_end_the_listener(self):
        listener = self.listen("-u")
        datagrams.client(self, listener.port).send(b"first")
        listener.wait_out(b"first")
        self.assertTrue(holds_for(listener.running, 1.3))

    def test_w_limits_silence_but_not_the_wait_for_a_sender(self):
        listener = self.listen("-u", "-w", "100ms")
        self.assertTrue(holds_for(listener.running, 0.3))
        datagrams.client(self, listener.port).send(b"only")
        self.assert_status(listener, 0)
        self.assertEqual(listener.out, b"only")

    def test_max_time_limits_the_wait_for_a_sender(self):
        self.assert_fails(self.listen("-u", "--max-time", "200ms"), 4)

    def test_W_ends_after_that_many_datagrams(self):
        listener = self.listen("-u", "-W", 2)
        client = datagrams.client(self, listener.port)
        with datagrams.paused(listener):
            for data in b"one", b"two", b"three":
                client.send(data)
        self.assert_status(listener, 0)
        self.assertEqual(listener.out, b"onetwo")

    def test_v_names_the_sender(self):
        listener = self.listen("-unv")
        client = datagrams.client(self, listener.port)
        client.send(b"x")
        listener.wait_err(f"Connection received on 127.0.0.1 {client.getsockname()[1]}")

    def test_wildcard_listener_replies_from_the_address_asked(self):
        need_linux()
        listener = self.start("-lu", ":0", stdin=b"reply")
        client = datagrams.client(self, ("127.0.0.2", listener.port))
        self.assertEqual(datagrams.ask(client, b"x"), b"reply")

    def test_dropping_a_second_sender_is_told(self):
        process = self.listen("-u")
        for _ in range(2):
            datagrams.client(self, process.port).send(b"hello")
        process.wait_err("dropping.*-k")


class EverySender(Case):
    def test_k_hears_every_sender(self):
        listener = self.listen("-uk")
        for word in b"one ", b"two ", b"three":
            datagrams.client(self, listener.port).send(word)
            listener.wait_out(word)
        self.assertEqual(listener.out, b"one two three")

    def test_k_hears_both_families_on_one_port(self):
        need_ipv6()
        listener = self.start("-luk", ":0")
        for host in net.LOOPBACK, "::1":
            datagrams.client(self, (host, listener.port)).send(host.encode())
            listener.wait_out(host.encode())

    def test_k_survives_a_reply_to_a_sender_that_has_left(self):
        listener = self.listen("-uk", stdin=PIPE)
        with datagrams.client(self, listener.port) as gone:
            gone.send(b"first")
        listener.wait_out(b"first")
        listener.write(b"too late")
        self.assertTrue(procfs.is_idle(listener))
        datagrams.client(self, listener.port).send(b"second")
        listener.wait_out(b"second")

    def test_W_does_not_end_k_as_in_nc(self):
        listener = self.listen("-uk", "-W", 2)
        client = datagrams.client(self, listener.port)
        with datagrams.paused(listener):
            for word in b"a", b"b", b"c":
                client.send(word)
        listener.wait_out(b"abc")


class Binding(Case):
    def test_port_in_use_is_status_1(self):
        port = self.listen("-u").port
        self.assert_fails(self.start("-lu", net.LOOPBACK, port), 1, port, "in use")

    def test_port_cannot_be_shared_by_a_later_socket(self):
        port = self.listen("-u").port
        later = self.closing(socket.socket(type=socket.SOCK_DGRAM))
        later.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with self.assertRaisesRegex(OSError, "in use"):
            later.bind((net.LOOPBACK, port))
