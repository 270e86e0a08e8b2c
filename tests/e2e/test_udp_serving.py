"""UDP echo and relay: what goes in comes out, to the right client."""

import signal
import socket
import struct

from support import datagrams, net, procfs
from support.build import need_ipv6, need_linux
from support.case import Case
from support.data import payload
from support.network import private_loopback
from support.serving import wait_totals
from support.waiting import holds_for


class Boundaries:
    """What echo and a relay to an echo server have in common. self.mode() gives the words."""

    def start_server(self, *args, address="127.0.0.1:0"):
        return self.start("-l", f"udp://{address}", *args, *self.mode())

    def assert_batch_returns(self, sizes):
        server = self.start_server()
        client = datagrams.client(self, server.port)
        batch = [payload(size, seed) for seed, size in enumerate(sizes)]
        with datagrams.paused(server):
            for data in batch:
                client.send(data)
        self.assertEqual(datagrams.receive(client, len(batch)), batch)
        self.assertEqual(datagrams.ask(client, b"next"), b"next")

    def test_several_clients_get_their_own_replies_in_every_size(self):
        port = self.start_server().port
        clients = [datagrams.client(self, port) for _ in range(3)]
        for size in datagrams.EDGE_SIZES:
            for seed, client in enumerate(clients):
                self.assert_same(datagrams.ask(client, payload(size, seed)), payload(size, seed))

    def test_run_of_equal_sizes_longer_than_64(self):
        self.assert_batch_returns([64] * 150)

    def test_run_of_equal_sizes_larger_than_64_kib(self):
        self.assert_batch_returns([9000] * 9)

    def test_runs_broken_by_shorter_longer_and_empty_datagrams(self):
        self.assert_batch_returns([500, 500, 20, 500, 500, 900, 900, 0, 0, 0, 900, 1, 1, 0, 7, 6])

    def test_run_of_datagrams_larger_than_the_mtu(self):
        private_loopback(mtu=1500)
        self.assert_batch_returns([1473] * 8 + [1472] * 8 + [9000] * 3)

    def test_interleaved_clients_in_one_batch_are_kept_apart(self):
        server = self.start_server()
        clients = [datagrams.client(self, server.port) for _ in range(4)]
        with datagrams.paused(server):
            for turn in range(60):
                clients[turn // 3 % 4].send(b"%04d" % turn)
        for turn in range(60):
            self.assertEqual(clients[turn // 3 % 4].recv(100), b"%04d" % turn)

    def test_segments_sent_in_one_call_stay_separate(self):
        need_linux()
        udp_segment = 103
        client = datagrams.client(self, self.start_server().port)
        parts = [payload(1000, seed) for seed in range(40)] + [b"tail"]
        client.sendmsg([b"".join(parts)], [(socket.SOL_UDP, udp_segment, struct.pack("H", 1000))])
        self.assertEqual(datagrams.receive(client, len(parts)), parts)

    def test_one_client_asking_two_addresses_is_answered_from_each(self):
        need_linux()
        server = self.start_server(address=":0")
        client, port = datagrams.bound(self), server.port
        hosts = ["127.0.0.2", "127.0.0.2", "127.0.0.3", "127.0.0.2", "127.0.0.1"]
        with datagrams.paused(server):
            for host in hosts:
                client.sendto(host.encode(), (host, port))
        self.assertCountEqual([client.recvfrom(100) for _ in hosts],
                              [(host.encode(), (host, port)) for host in hosts])

    def test_wildcard_serves_both_families_on_one_port(self):
        need_ipv6()
        port = self.start_server(address=":0").port
        for host in net.LOOPBACK, "::1":
            client = datagrams.client(self, (host, port))
            for size in datagrams.EDGE_SIZES:
                self.assert_same(datagrams.ask(client, payload(size)), payload(size))

    def test_client_that_left_before_its_reply_disturbs_nobody(self):
        server = self.start_server()
        stays = datagrams.client(self, server.port)
        with datagrams.paused(server):
            with datagrams.client(self, server.port) as leaves:
                leaves.send(b"gone")
            stays.send(b"here")
        self.assertEqual(stays.recv(100), b"here")
        self.assertTrue(procfs.is_idle(server))

    def test_stats_count_bytes_exactly(self):
        server = self.start_server("--json", "--stats", "1h")
        client = datagrams.client(self, server.port)
        for size in 0, 10, 2000:
            datagrams.ask(client, bytes(size))
        wait_totals(server, bytes_in=2010, bytes_out=2010, dropped=0)

    def test_sigterm_does_not_wait_for_quiet_clients_to_expire(self):
        server = self.start_server("--drain", "200ms")
        self.assert_echoes(datagrams.client(self, server.port))
        server.signal(signal.SIGTERM)
        self.assert_status(server, 0)


class Relay(Boundaries, Case):
    def mode(self):
        return "relay", datagrams.Server(self, datagrams.echo).target

    def test_a_drain_waits_for_a_reply_that_is_due(self):
        target = datagrams.bound(self)
        server = self.listen("-u", "--drain", "1h", "relay", net.LOOPBACK, target.getsockname()[1])
        client = datagrams.client(self, server.port)
        client.send(b"question")
        _, flow = target.recvfrom(100)
        server.signal(signal.SIGTERM)
        self.assertTrue(holds_for(server.running, 1))
        target.sendto(b"answer", flow)
        self.assertEqual(client.recv(100), b"answer")
        self.assert_status(server, 0)


class Echo(Boundaries, Case):
    def mode(self):
        return ["echo"]

    def test_source_port_below_1024_gets_no_answer(self):
        private_loopback()
        server = self.start_server("--json")
        low, high = datagrams.bound(self, 1023), datagrams.bound(self, 1024)
        for sock in low, high:
            sock.sendto(b"ping", (net.LOOPBACK, server.port))
        self.assertEqual(high.recv(100), b"ping")
        self.assertTrue(datagrams.is_silent(low))
        wait_totals(server, dropped=1)

    def test_own_address_gets_no_answer(self):
        private_loopback()
        raw = self.closing(socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_UDP))
        for address in "127.0.0.1:0", ":0":
            with self.subTest(address):
                server = self.start_server("--json", address=address)
                header = struct.pack("!4H", server.port, server.port, 8 + 4, 0)
                raw.sendto(header + b"loop", (net.LOOPBACK, 0))
                self.assert_echoes(datagrams.client(self, server.port), b"x")
                wait_totals(server, dropped=1, bytes_out=1)

    def test_same_port_on_another_host_is_answered(self):
        need_linux()
        port = self.start_server().port
        client = datagrams.bound(self, ("127.0.0.2", port))
        client.sendto(b"ping", (net.LOOPBACK, port))
        self.assertEqual(client.recv(100), b"ping")
