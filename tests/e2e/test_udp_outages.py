"""Datagrams when the rule changes, an address is not served, or the system differs."""

import contextlib
import socket
from pathlib import Path

from support import build, datagrams, net, network
from support.case import Case
from support.datagrams import ask, is_answered
from support.resolver import Resolver
from support.serving import Configured, rule, wait_totals

NAME = "service.test"

UNREACHABLE = "No route to host|Host is unreachable"  # as glibc and musl put it


class Reloading(Case):
    def setUp(self):
        super().setUp()
        self.port = self.free_port()
        self.old = datagrams.Server(self, datagrams.tell_sender).target
        self.new = datagrams.Server(self, lambda _data, _sender: b"new").target
        self.server = Configured(self, [rule(self.port, "-u relay", self.old)], "--json")
        self.client = datagrams.client(self, self.port)
        self.flow = ask(self.client, b"?")

    def reload(self, *words):
        self.server.reload([rule(self.port, "-u", *words)])

    def test_a_new_deny_ends_the_flows_that_it_covers_and_no_others(self):
        build.need_linux()
        other = datagrams.client(self, self.port, source="127.0.0.2")
        flow = ask(other, b"?")
        self.reload("--deny", net.LOOPBACK, "relay", self.old)
        self.client.send(b"?")
        self.assertEqual(ask(other, b"?"), flow)
        wait_totals(self.server.process, active=1, denied=1)
        self.assertTrue(datagrams.is_silent(self.client, 0))

    def test_a_flow_follows_a_changed_target(self):
        self.reload("relay", self.new)
        self.assertEqual(ask(self.client, b"?"), b"new")

    def test_a_flow_follows_a_target_that_is_now_preferred(self):
        self.reload("relay", self.new, self.old)
        self.assertEqual(ask(self.client, b"?"), b"new")

    def test_a_flow_follows_a_changed_source(self):
        build.need_linux()
        self.reload("-s 127.0.0.2 relay", self.old)
        self.assertIn(b"127.0.0.2", ask(self.client, b"?"))

    def test_a_flow_ends_when_its_rule_becomes_an_echo(self):
        self.reload("echo")
        self.assert_echoes(self.client)
        wait_totals(self.server.process, active=0)

    def test_a_flow_outlasts_reloads_that_leave_its_way_alone(self):
        for words in (["relay", self.old], ["--deny 192.0.2.0/24 relay", self.old, self.new],
                      ["--balance round-robin relay", self.new, self.old]):
            self.reload(*words)
            self.assertEqual(ask(self.client, b"?"), self.flow)

    def test_what_waited_for_a_lookup_goes_to_the_new_target(self):
        resolver, port = Resolver(self), self.free_port()
        resolver.set(NAME, net.LOOPBACK, delay=3600)
        server = Configured(self, [rule(port, "-u relay", NAME, 9)], name="second")
        client = datagrams.client(self, port)
        client.send(b"?")
        server.process.wait_for(resolver.lookups, "the lookup")
        server.reload([rule(port, "-u relay", self.new)])
        self.assertEqual(client.recv(100), b"new")


class Unreachable(Case):
    """The first address has a host behind it that ICMP calls unreachable."""

    def setUp(self):
        network.private_loopback()
        super().setUp()
        build.run_tool(build.need_program("nft"),
                       "table inet dead { chain input { type filter hook input priority 0; "
                       "udp dport 7001 reject with icmpx host-unreachable; }; }")

    def test_a_relay_fails_over(self):
        alive = datagrams.Server(self, datagrams.echo)
        for host in net.LOOPBACK, "[::1]":
            relay = self.listen("-u", "relay", f"{host}:7001", alive.target)
            client = datagrams.client(self, relay.port)
            relay.wait_for(lambda: is_answered(client), "an answer from the second target")
            relay.wait_err(UNREACHABLE)

    def test_a_check_and_a_client_fail(self):
        for options in ["--check"], []:
            process = self.start(*options, "udp://127.0.0.1:7001", stdin=b"x")
            self.assert_fails(process, 1)
            self.assertRegex(process.err, UNREACHABLE)


class SeveralAddresses(Case):
    def setUp(self):
        super().setUp()
        build.need_ipv6()
        self.port = self.free_port()
        Resolver(self).set(NAME, "::1", "127.0.0.2", net.LOOPBACK)
        self.target = f"udp://{NAME}:{self.port}"

    def server(self, host, answer=datagrams.echo):
        return datagrams.Server(self, answer, (host, self.port))

    def test_a_flow_moves_on_and_sends_everything_again_in_order(self):
        server = self.server(net.LOOPBACK, answer=None)
        relay = self.listen("-u", "--json", "relay", self.target)
        client = datagrams.client(self, relay.port)
        batch = [b"one", b"", b"three", b"four"]
        with datagrams.paused(relay):
            for data in batch:
                client.send(data)
        taken = [server.take() for _ in batch]
        self.assertEqual([data for data, _ in taken], batch)
        server.socket.sendto(b"reply", taken[0][1])
        self.assertEqual(client.recv(100), b"reply")
        wait_totals(relay, accepted=1, active=1, failed=0, dropped=0)

    def test_a_client_reaches_a_server_that_has_only_ipv6(self):
        self.server("::1")
        process = self.aerelay("-W1", self.target, stdin=b"hello")
        self.assertEqual((process.status, process.out), (0, b"hello"), process)

    def test_a_client_that_leaves_at_once_reaches_it_too(self):
        server = self.server("::1", answer=None)
        self.assert_status(self.start("-w0", "-p", self.free_port(), self.target, stdin=b"hit"), 0)
        self.assertEqual(server.take()[0], b"hit")

    def test_a_check_reaches_it(self):
        self.server("::1")
        self.assert_status(self.start("-z", "--send", "hi", "--expect", "hi", self.target), 0)
        self.assert_status(self.start("-z", "--closed", self.target), 1)

    def test_a_refusal_by_all_is_reported(self):
        self.assert_fails(self.start(self.target, stdin=b"x"), 1, "refused")
        self.assert_fails(self.start("--check", self.target), 1, "refused")
        relay = self.listen("-u", "relay", self.target)
        datagrams.client(self, relay.port).send(b"x")
        relay.wait_err("refused")

    def test_an_address_that_has_replied_is_not_left(self):
        first, second = self.server("127.0.0.2", answer=None), self.server("::1", answer=None)
        relay = self.listen("-u", "relay", self.target)
        client = datagrams.client(self, relay.port)
        client.send(b"once")
        first.socket.sendto(*first.take())
        self.assertEqual(client.recv(100), b"once")
        first.socket.close()
        client.send(b"twice")
        relay.wait_err("refused")
        self.assertTrue(datagrams.is_silent(second.socket, 0))


class LateRefusal(Case):
    def test_a_missing_neighbour_moves_a_client_a_check_and_a_flow_on(self):
        network.private_loopback()
        with network.far_host():
            datagrams.Server(self, datagrams.echo, (network.FAR_HOST, 7001))
        build.run_tool("ip", "ntable", "change", "name", "arp_cache", "dev", "near", "retrans", 50)
        Resolver(self).set(NAME, "192.0.2.9", network.FAR_HOST)
        target = f"udp://{NAME}:7001"
        client = self.start("-W1", "-w5", target, stdin=b"hello")
        check = self.start("-z", "--send", "hi", "--expect", "hi", target)
        self.assert_echoes(datagrams.client(self, self.listen("-u", "relay", target).port))
        self.assertEqual((client.wait(), client.out, check.wait()), (0, b"hello", 0))


class Denied(Case):
    def test_their_bytes_are_no_traffic(self):
        build.need_linux()
        for mode in ["echo"], ["relay", datagrams.Server(self, datagrams.echo).target]:
            server = self.listen("-u", "--json", "--deny", "127.0.0.2", *mode)
            datagrams.client(self, server.port, source="127.0.0.2").send(bytes(1000))
            self.assert_echoes(datagrams.client(self, server.port), b"ping")
            wait_totals(server, denied=1, bytes_in=4)

    def test_they_hold_no_timeout_off(self):
        def check(has_timed_out, *args):
            def is_over():
                with contextlib.suppress(ConnectionRefusedError):
                    stranger.send(b"noise")
                return has_timed_out(listener)

            listener = self.listen("-u", "--deny", "127.0.0.2", *args)
            datagrams.client(self, listener.port).send(b"first")
            listener.wait_out(b"first")
            stranger = datagrams.client(self, listener.port, source="127.0.0.2")
            listener.wait_for(is_over, "the timeout")
            self.assertEqual(listener.out, b"first")

        build.need_linux()
        self.check_each(check, [
            (lambda process: "idle timeout" in process.err, "-k", "--idle-timeout", "400ms"),
            (lambda process: process.status == 0, "-w", "400ms")])


class Systems(Case):
    def test_a_kernel_without_udp_segment_merges_no_datagrams(self):
        target = datagrams.Server(self)
        relay = self.listen("-u", "relay", target.target,
                            env={"LD_PRELOAD": build.preload("old_kernel")})
        client = datagrams.client(self, relay.port)
        batch = [b"%02d" % number for number in range(10)]
        with datagrams.paused(relay):
            for data in batch:
                client.send(data)
        self.assertEqual(target.take()[0], batch[0])
        self.assertEqual(datagrams.receive(target.socket, 9), batch[1:])

    def test_an_inherited_socket_of_both_families_answers_a_broadcast(self):
        network.private_loopback()
        inherited = self.closing(socket.socket(socket.AF_INET6, socket.SOCK_DGRAM))
        inherited.bind(("::", 7001))
        self.start("-l", f"fd:{inherited.fileno()}", "echo", pass_fds=[inherited.fileno()]).port
        client = datagrams.bound(self)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        for host, source in ("127.255.255.255", net.LOOPBACK), ("127.0.0.2", "127.0.0.2"):
            client.sendto(b"anyone?", (host, 7001))
            self.assertEqual(client.recvfrom(100), (b"anyone?", (source, 7001)))

    def test_a_source_address_leaves_the_choice_of_port_to_the_connect(self):
        network.private_loopback()
        targets = [self.serve(net.echo, port).target for port in (7001, 7002, 7003)]
        Path("/proc/sys/net/ipv4/ip_local_port_range").write_text("40000 40003")
        relay = self.start("-l", "unix:front", "-s", "127.0.0.2", "--balance", "round-robin",
                           "relay", *targets)
        relay.wait_err("Listening on")
        for _ in range(12):
            self.assert_echoes(self.connect(self.tmp / "front"))


class UnixSource(Case):
    def setUp(self):
        super().setUp()
        self.target = datagrams.Server(self, datagrams.tell_sender, self.tmp / "server").target

    def assert_is_answered_as(self, source, name):
        process = self.aerelay("-W1", "-s", source, self.target, stdin=b"?")
        self.assertEqual((process.status, process.out), (0, repr(name).encode()), process)

    def test_it_can_be_run_twice_and_leaves_no_file(self):
        path = self.tmp / "client"
        datagrams.bound(self, path).close()
        for _ in range(2):
            self.assert_is_answered_as(path, str(path))
            self.assertFalse(path.exists())

    def test_it_takes_an_abstract_name(self):
        build.need_linux()
        for prefix in "@", "unix:@", "unixgram:@":
            self.assert_is_answered_as(prefix + self.tmp.name, b"\0" + self.tmp.name.encode())

    def test_it_replaces_neither_a_file_nor_a_live_socket(self):
        datagrams.bound(self, self.tmp / "live")
        for path, cause in (self.file("notes", "text"), "exists"), (self.tmp / "live", "in use"):
            self.assert_fails(self.start("-s", path, self.target, stdin=b"?"), 1, cause)
            self.assertTrue(path.exists())
