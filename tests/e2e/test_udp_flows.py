"""The flows of a UDP relay: one per client, expiring, capped."""

import socket

from support import datagrams, net, procfs
from support.build import is_sanitized, need_ipv6, need_linux
from support.case import Case
from support.data import MIB
from support.datagrams import ask, is_answered
from support.resolver import Resolver
from support.serving import stats_report, wait_totals
from support.waiting import holds_for


class FlowCase(Case):
    def relay(self, *args, answer=datagrams.tell_sender):
        self.target = datagrams.Server(self, answer)
        return self.listen("-u", "--json", *args, "relay", self.target.target)


class Flows(FlowCase):
    def test_each_client_has_one_flow_of_its_own(self):
        relay = self.relay()
        clients = [datagrams.client(self, relay.port) for _ in range(100)]
        flows = [ask(client, b"?") for client in clients]
        self.assertEqual(len(set(flows)), 100)
        self.assertEqual([ask(client, b"?") for client in clients], flows)
        wait_totals(relay, active=100, accepted=100)

    def test_target_may_reply_many_times_in_one_batch(self):
        relay = self.relay(answer=None)
        client = datagrams.client(self, relay.port)
        client.send(b"subscribe")
        _, flow = self.target.take()
        replies = [b"%03d" % number for number in range(100)] + [b"", b"longer", b"end"]
        with datagrams.paused(relay):
            for reply in replies:
                self.target.socket.sendto(reply, flow)
        self.assertEqual(datagrams.receive(client, len(replies)), replies)

    def test_only_the_target_is_heard_on_a_flow(self):
        client = datagrams.client(self, self.relay(answer=None).port)
        client.send(b"x")
        _, flow = self.target.take()
        datagrams.bound(self).sendto(b"stranger", flow)
        self.target.socket.sendto(b"target", flow)
        self.assertEqual(client.recv(100), b"target")

    def test_u_covers_the_target_too(self):
        target = datagrams.Server(self, datagrams.echo)
        relay = self.listen("-u", "relay", net.LOOPBACK, target.port)
        self.assert_echoes(datagrams.client(self, relay.port))

    def test_ipv4_client_reaches_an_ipv6_target(self):
        need_ipv6()
        target = datagrams.Server(self, datagrams.echo, ("::1", 0))
        self.assert_echoes(datagrams.client(self, self.listen("-u", "relay", target.target).port))

    def test_bare_port_before_a_loopback_target_is_loopback_only(self):
        need_linux()
        relay = self.start("-lu", 0, "relay", datagrams.Server(self, datagrams.echo).target)
        self.assert_echoes(datagrams.client(self, relay.port))
        with self.assertRaises(ConnectionRefusedError):
            ask(datagrams.client(self, ("127.0.0.2", relay.port)), b"x")

    def test_v_reports_the_end_of_a_flow(self):
        target = datagrams.Server(self, lambda _data, _sender: bytes(321))
        relay = self.listen("-uv", "--idle-timeout", "500ms", "relay", target.target)
        client = datagrams.client(self, relay.port)
        ask(client, bytes(123))
        relay.wait_err(rf"{client.getsockname()[1]}\b.*{target.port}\b.*\b123\b.*\b321\b")


class Expiry(FlowCase):
    def test_quiet_flow_expires_and_frees_its_socket(self):
        relay = self.relay("--idle-timeout", "400ms")
        client = datagrams.client(self, relay.port)
        before = procfs.socket_count(relay)
        ask(client, b"?")
        wait_totals(relay, active=0, accepted=1)
        self.assertEqual(procfs.socket_count(relay), before)
        ask(client, b"?")
        wait_totals(relay, accepted=2)

    def test_traffic_in_either_direction_keeps_a_flow_while_another_expires(self):
        relay = self.relay("--idle-timeout", "1s", answer=None)
        talker, hearer, quiet = (datagrams.client(self, relay.port) for _ in range(3))
        flows = {}
        for client in talker, hearer, quiet:
            client.send(b"open")
            flows[client] = self.target.take()[1]

        def both_work():
            talker.send(b"up")
            self.target.socket.sendto(b"down", flows[hearer])
            return (self.target.take(), hearer.recv(100)) == ((b"up", flows[talker]), b"down")

        self.assertTrue(holds_for(both_work, 1.3))
        wait_totals(relay, active=2, accepted=3)


class Cap(FlowCase):
    def flood(self, relay, active, count):
        """Send from new sources, in steps that the listener's buffer can hold."""
        for number in range(count):
            source = f"127.1.{number // 250}.{number % 250 + 1}"
            with net.connect(relay.port, socket.SOCK_DGRAM, source) as newcomer:
                newcomer.send(b"flood")
            if number % 50 == 0:
                ask(active, b"?")

    def test_new_source_at_the_cap_is_dropped_and_counted(self):
        relay = self.relay("--max-conns", 2)
        first, second, third = (datagrams.client(self, relay.port) for _ in range(3))
        flows = [ask(first, b"?"), ask(second, b"?")]
        third.send(b"?")
        self.assertEqual([ask(first, b"?"), ask(second, b"?")], flows)
        self.assertTrue(datagrams.is_silent(third))
        wait_totals(relay, active=2, dropped=1)

    def test_new_source_displaces_the_quiet_flow_and_not_the_busy_one(self):
        relay = self.relay("--max-conns", 2)
        busy, quiet, newcomer = (datagrams.client(self, relay.port) for _ in range(3))
        flow = ask(busy, b"?")
        ask(quiet, b"?")

        def admitted():
            self.assertEqual(ask(busy, b"?"), flow)
            return is_answered(newcomer)

        relay.wait_for(admitted, "room for the newcomer")
        self.assertEqual(ask(busy, b"?"), flow)
        wait_totals(relay, active=2, accepted=3)

    def test_flood_of_sources_stays_within_the_default_cap(self):
        need_linux()
        relay = self.relay()
        active = datagrams.client(self, relay.port)
        flow = ask(active, b"?")
        sockets, memory = procfs.socket_count(relay), procfs.rss(relay)
        self.flood(relay, active, 4500)
        self.assertEqual(ask(active, b"?"), flow)
        self.assertLessEqual(procfs.socket_count(relay) - sockets, 4095)
        self.assertLessEqual(stats_report(relay)[-1]["active"], 4096)
        if not is_sanitized():
            self.assertLess(procfs.rss(relay) - memory, 8 * MIB)

    def test_flood_under_a_low_descriptor_limit_spares_the_active_client(self):
        need_linux()
        target = datagrams.Server(self, datagrams.tell_sender)
        relay = self.start_in_shell('ulimit -n 64; exec "$@"', "--json", "-lu", "127.0.0.1:0",
                                    "relay", target.target)
        active = datagrams.client(self, relay.port)
        flow = ask(active, b"?")
        self.flood(relay, active, 300)
        self.assertEqual(ask(active, b"?"), flow)
        self.assertLess(len(relay.err.splitlines()), 10, relay.err)
        self.assertGreater(stats_report(relay)[-1]["dropped"], 0)


class TargetTrouble(FlowCase):
    def test_refusal_is_counted_and_the_client_gets_through_once_the_target_is_up(self):
        port = self.free_port()
        relay = self.listen("-u", "--json", "relay", net.LOOPBACK, port)
        client = datagrams.client(self, relay.port)
        client.send(b"refused")
        relay.wait_for(lambda: (total := stats_report(relay)[-1])["dropped"] + total["failed"],
                       "a count of the refusal")
        self.assertTrue(procfs.is_idle(relay))
        datagrams.Server(self, datagrams.echo, port)
        relay.wait_for(lambda: is_answered(client), "an answer")

    def test_refusal_affects_only_its_flow(self):
        relay = self.relay(answer=None)
        welcome, refused = (datagrams.client(self, relay.port) for _ in range(2))
        welcome.send(b"open")
        _, flow = self.target.take()
        self.target.socket.connect(flow)  # The kernel now refuses every other source.
        for _ in range(5):
            refused.send(b"knock")
            welcome.send(b"still here")
            self.assertEqual(self.target.take(), (b"still here", flow))

    def test_datagrams_sent_during_a_slow_lookup_arrive_in_order(self):
        target = datagrams.Server(self)
        Resolver(self).set("slow.test", net.LOOPBACK, delay=0.3)
        client = datagrams.client(self, self.listen("-u", "relay", "slow.test", target.port).port)
        batch = [b"one", b"", b"three"]
        for data in batch:
            client.send(data)
        self.assertEqual(datagrams.receive(target.socket, 3), batch)

    def test_new_flows_follow_a_changed_address_and_open_ones_stay(self):
        port, resolver = self.free_port(), Resolver(self)
        datagrams.Server(self, lambda _data, _sender: b"old", port)
        datagrams.Server(self, lambda _data, _sender: b"new", ("127.0.0.2", port))
        resolver.set("moving.test", net.LOOPBACK)
        relay = self.listen("-u", "relay", "moving.test", port)
        early = datagrams.client(self, relay.port)
        self.assertEqual(ask(early, b"?"), b"old")
        resolver.set("moving.test", "127.0.0.2")
        relay.wait_for(lambda: ask(datagrams.client(self, relay.port), b"?") == b"new", "a move")
        self.assertEqual(ask(early, b"?"), b"old")

    def test_relay_outlives_a_name_that_does_not_resolve_yet(self):
        target, resolver = datagrams.Server(self, datagrams.echo), Resolver(self)
        relay = self.listen("-u", "relay", "late.test", target.port)
        client = datagrams.client(self, relay.port)
        client.send(b"lost")
        relay.wait_err(r"(?s)late\.test.*late\.test")
        resolver.set("late.test", net.LOOPBACK)
        relay.wait_for(lambda: is_answered(client), "an answer")

    def test_round_robin_spreads_flows_and_each_stays_with_its_target(self):
        targets = [datagrams.Server(self, lambda _data, _sender, name=name: name).target
                   for name in (b"a", b"b")]
        relay = self.listen("-u", "--balance", "round-robin", "relay", *targets)
        clients = [datagrams.client(self, relay.port) for _ in range(4)]
        answers = [ask(client, b"?") + ask(client, b"?") for client in clients]
        self.assertEqual(answers, [b"aa", b"bb", b"aa", b"bb"])

    def test_client_of_a_refusing_target_moves_to_the_next(self):
        alive = datagrams.Server(self, datagrams.echo)
        relay = self.listen("-u", "relay", f"127.0.0.1:{self.free_port()}", alive.target)
        client = datagrams.client(self, relay.port)
        relay.wait_for(lambda: is_answered(client), "an answer from the second target")

    def test_target_that_never_replies_gets_its_clients_back_once_it_is_up(self):
        port, standby = self.free_port(), datagrams.Server(self)
        relay = self.listen("-u", "relay", f"127.0.0.1:{port}", standby.target)
        datagrams.client(self, relay.port).send(b"refused")
        relay.wait_err("refused")
        primary = datagrams.Server(self, address=port)

        def new_client_reaches_primary():
            with net.connect(relay.port, socket.SOCK_DGRAM) as client:
                client.send(b"hits:1|c")
            return not datagrams.is_silent(primary.socket) and primary.take()

        relay.wait_for(lambda: all(new_client_reaches_primary() for _ in range(3)),
                       "three new clients in a row at the first target")
