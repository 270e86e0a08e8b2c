"""Relay mode over TCP: data, half-closes, resets and backpressure."""

import contextlib
import random
import socket
import statistics
import time

from support import build, datagrams, flow, links, net, procfs
from support.case import Case
from support.data import KIB, MIB, payload
from support.waiting import PATIENCE, Background, wait_until


class EitherDirection:
    """What holds whichever side sends. A subclass says which one does."""

    def setUp(self):
        super().setUp()
        self.relay = links.Relay(self)
        self.sender, self.receiver = self.ends(*self.relay.pair())

    def assert_others_are_served(self):
        client, backend = self.relay.pair()
        client.sendall(b"ping")
        self.assertEqual(net.read_exactly(backend, 4), b"ping")

    def test_the_answer_may_come_long_after_a_half_close(self):
        request, answer = payload(4 * MIB, 1), payload(4 * MIB, 2)
        asking = Background(net.exchange, self.sender, request)
        self.assert_same(net.read_all(self.receiver), request)
        self.assertTrue(procfs.is_idle(self.relay.process, 1))
        net.send_and_shut(self.receiver, answer)
        self.assert_same(asking.result(), answer)

    def test_a_reset_arrives_as_a_reset_after_the_bytes_before_it(self):
        bystander, backend = self.relay.pair()
        self.sender.sendall(payload(KIB))
        net.reset(self.sender)
        self.assertEqual(net.read_to_end(self.receiver), (payload(KIB), "reset"))
        net.send_and_shut(backend, b"undisturbed")
        self.assertEqual(net.read_all(bystander), b"undisturbed")

    def send_ahead_of_the_receiver(self):
        """Send more than the receiver's kernel takes, so that the rest waits in the relay."""
        data = payload(256 * KIB)
        self.sender.sendall(data)
        flow.wait_acknowledged(self.sender)
        return data

    def test_a_reset_waits_for_a_slow_receiver(self):
        data = self.send_ahead_of_the_receiver()
        net.reset(self.sender)
        self.assertTrue(procfs.is_idle(self.relay.process))
        received, ending = net.read_to_end(self.receiver)
        self.assert_same(received, data)
        self.assertEqual(ending, "reset")

    def test_a_sender_that_ignores_the_greeting_and_leaves_loses_nothing(self):
        self.receiver.sendall(b"greeting")
        data = self.send_ahead_of_the_receiver()
        self.sender.close()
        self.receiver.sendall(b"more that nobody reads")
        self.assertTrue(procfs.is_idle(self.relay.process))
        self.assert_same(net.read_to_end(self.receiver)[0], data)

    def test_a_receiver_that_leaves_stops_the_sender(self):
        self.receiver.close()
        self.assertRaises(ConnectionError, flow.send_forever, self.sender)
        self.assert_others_are_served()

    def test_a_stalled_receiver_that_resets_stops_the_sender(self):
        flow.send_until_stalled(self.sender, bytes(64 * MIB))
        net.reset(self.receiver)
        self.assertRaises(ConnectionError, flow.send_forever, self.sender)

    def test_a_stalled_receiver_costs_no_memory_and_loses_nothing(self):
        data = payload(MIB) * 64
        before = procfs.rss(self.relay.process)
        rest = flow.send_until_stalled(self.sender, data)
        self.assertGreater(len(rest), 0)
        self.assertLess(procfs.rss(self.relay.process) - before, 16 * MIB)
        self.assertTrue(procfs.is_idle(self.relay.process))
        self.assert_others_are_served()
        Background(net.send_and_shut, self.sender, rest)
        self.assert_same(net.read_all(self.receiver), data)

    def test_a_stall_leaves_the_other_direction_open(self):
        flow.send_until_stalled(self.sender, bytes(64 * MIB))
        self.receiver.sendall(b"stop")
        self.assertEqual(net.read_exactly(self.sender, 4), b"stop")

    def test_bytes_stuck_in_a_broken_connection_never_reach_another(self):
        before = procfs.socket_count(self.relay.process)
        flow.send_until_stalled(self.sender, bytes(64 * MIB))
        net.reset(self.receiver)
        net.reset(self.sender)
        wait_until(lambda: procfs.socket_count(self.relay.process) == before - 2, "the teardown")
        sender, receiver = self.ends(*self.relay.pair())
        data = payload(4 * MIB)
        Background(net.send_and_shut, sender, data)
        self.assert_same(net.read_all(receiver), data)

    def test_an_urgent_byte_neither_stalls_nor_ends_the_stream(self):
        head, tail = payload(2 * MIB, 1), payload(2 * MIB, 2)
        reading = Background(net.read_all, self.receiver)
        self.sender.sendall(head)
        self.sender.send(b"!", socket.MSG_OOB)
        net.send_and_shut(self.sender, tail)
        received = reading.result()
        urgent = b"!" * (len(received) - len(head + tail))
        self.assert_same(received, head + urgent + tail)

    def test_an_urgent_byte_on_an_idle_connection_causes_no_spin(self):
        self.sender.send(b"!", socket.MSG_OOB)
        self.assertTrue(procfs.is_idle(self.relay.process))
        net.send_and_shut(self.sender, b"after")
        self.assertIn(net.read_all(self.receiver), (b"after", b"!after"))

    def test_a_second_small_write_does_not_wait_for_a_delayed_ack(self):
        def round_trip():
            started = time.monotonic()
            for source, sink in [(self.sender, self.receiver)] * 2 + [(self.receiver, self.sender)]:
                source.sendall(b"x")
                net.read_exactly(sink, 1)
            return time.monotonic() - started

        for sock in self.sender, self.receiver:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        lower_quartile = statistics.quantiles(round_trip() for _ in range(100))[0]
        self.assertLess(lower_quartile, 0.035)


class Upload(EitherDirection, Case):
    def ends(self, client, backend):
        return client, backend


class Download(EitherDirection, Case):
    def ends(self, client, backend):
        return backend, client


class Forwarding(Case):
    def test_target_as_two_words(self):
        process = self.listen("relay", net.LOOPBACK, self.serve(net.echo).port)
        self.assert_echoes(self.connect(process.port))

    def test_ipv4_client_to_ipv6_target(self):
        build.need_ipv6()
        process = self.listen("relay", self.serve(net.echo, ("::1", 0)).target)
        self.assert_echoes(self.connect(process.port))

    def test_a_client_may_send_and_leave_before_the_target_is_connected(self):
        server = self.serve(net.read_all)
        port = self.listen("relay", server.target).port
        with net.connect(port) as client:
            client.sendall(b"fire and forget")
        self.assertEqual(server.result(), b"fire and forget")

    def test_a_target_that_answers_and_resets_at_once_is_heard(self):
        def turn_away(backend):
            backend.sendall(b"go away")
            net.reset(backend)

        port = self.listen("relay", self.serve(turn_away).target).port
        for _ in range(50):
            with socket.socket() as client:
                # Waiting for the connect could consume the reset, and the answer with it.
                client.setblocking(False)
                client.connect_ex((net.LOOPBACK, port))
                client.settimeout(PATIENCE)
                self.assertEqual(net.read_to_end(client), (b"go away", "reset"))

    def test_an_unreachable_target_resets_clients_until_it_is_up(self):
        target = self.free_port()
        process = self.listen("relay", net.LOOPBACK, target)
        with self.assertRaises(ConnectionResetError):
            self.connect(process.port).recv(1)
        process.wait_err(rf"{target}.*refused")
        self.serve(net.echo, target)
        self.assert_echoes(self.connect(process.port))

    def test_concurrent_streams_of_mixed_write_sizes_stay_intact(self):
        def converse(client, seed):
            rng = random.Random(seed)
            pieces = [rng.randbytes(int(2 ** rng.uniform(0, 20))) for _ in range(24)]
            for piece in pieces:
                sending = Background(client.sendall, piece)
                self.assert_same(net.read_exactly(client, len(piece)), piece)
                sending.result()
            self.assert_same(net.exchange(client, b"".join(pieces)), b"".join(pieces))

        port = links.echo_relay(self).port
        for task in [Background(converse, self.connect(port), seed) for seed in range(12)]:
            task.result()

    def test_a_bulk_stream_does_not_starve_a_small_one(self):
        """The relay wakes up to a backlog of bulk data and then one small message. Its hex dump
        shows in which order it read them."""
        relay = links.Relay(self, "--hexdump", "--json")
        (bulk_client, bulk_backend), (client, backend) = relay.pair(), relay.pair()
        with datagrams.paused(relay.process):
            bulk_client.sendall(bytes(MIB))
            client.sendall(b"ping")
        net.read_exactly(bulk_backend, MIB)
        net.read_exactly(backend, 4)
        backend.sendall(b"done")
        relay.process.wait_err(b"done".hex())
        dump = [line["hex"] for line in relay.process.json_lines() if line.get("direction") == "in"]
        bulk_bytes_before = len("".join(dump[:dump.index(b"ping".hex())])) // 2
        self.assertLessEqual(bulk_bytes_before, MIB // 2)

    def test_no_way_of_ending_leaves_a_socket_behind(self):
        def half_close(sock):
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_WR)

        relay = links.Relay(self)
        before = procfs.socket_count(relay.process)
        rng = random.Random(1)
        for _ in range(100):
            sockets = list(relay.pair())
            rng.shuffle(sockets)
            for sock in sockets:
                sock.sendall(bytes(rng.choice([0, 1, 50 * KIB])))
            rng.choice([half_close, lambda _: None])(rng.choice(sockets))
            for sock in sockets:
                rng.choice([net.reset, socket.socket.close])(sock)
        wait_until(lambda: procfs.socket_count(relay.process) == before, "all sockets to be closed")

    def test_a_relay_to_itself_is_refused(self):
        port = self.free_port()
        for words in ([port, f"localhost:{port}"], [f":{port}", f"127.0.0.9:{port}"],
                      ["unix:sock", "unix:sock"]):
            self.assert_fails(self.aerelay("-l", words[0], "relay", words[1]), 2, "itself")
