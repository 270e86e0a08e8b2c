"""A relay with several targets."""

import time

from support import flow, net, ports
from support.case import Case
from support.data import MIB, payload
from support.resolver import Resolver
from support.serving import (Configured, first_line, is_served, named, read_line, rule,
                             wait_totals)

ROUND_ROBIN = ("--balance", "round-robin")
SKIPPED_SECONDS = 3


class BalanceCase(Case):
    def live(self, names):
        return [self.serve(named(name)).target for name in names]

    def dead(self):
        return f"{net.LOOPBACK}:{self.free_port()}"

    def revive(self, target, name):
        return self.serve(named(name), int(target.rpartition(":")[2]))

    def answers(self, port, count):
        return "".join(first_line(port) for _ in range(count))


class Order(BalanceCase):
    def test_failover_is_the_default_and_stays_with_the_first(self):
        for options in [], ["--balance", "failover"]:
            port = self.listen(*options, "relay", *self.live("ab")).port
            self.assertEqual(self.answers(port, 4), "aaaa")

    def test_round_robin_takes_turns(self):
        port = self.listen(*ROUND_ROBIN, "relay", *self.live("abc")).port
        self.assertEqual(self.answers(port, 7), "abcabca")

    def test_round_robin_takes_turns_across_workers(self):
        port = self.listen(*ROUND_ROBIN, "--workers", 3, "relay", *self.live("ab")).port
        self.assertEqual(self.answers(port, 20), "ab" * 10)

    def test_round_robin_shares_a_dead_targets_turns_evenly(self):
        port = self.listen(*ROUND_ROBIN, "relay", self.dead(), *self.live("ab")).port
        self.assertAlmostEqual(self.answers(port, 60).count("a"), 30, delta=4)

    def test_targets_may_be_of_different_kinds(self):
        unix = self.serve(named("u"), self.tmp / "sock").target
        port = self.listen(*ROUND_ROBIN, "relay", unix, *self.live("t")).port
        self.assertEqual(self.answers(port, 2), "ut")

    def test_bad_use(self):
        for words in ["random", "relay", *self.live("ab")], ["failover", "echo"]:
            self.assert_fails(self.start("-l", "127.0.0.1:0", "--balance", *words), 2, "--balance")


class Failover(BalanceCase):
    def test_client_that_has_already_sent_everything_notices_nothing(self):
        relay = self.listen("--json", "relay", self.dead(), "unix:missing", *self.live("c"))
        data = payload(MIB)
        self.assert_same(net.exchange(self.connect(relay.port), data), b"c\n" + data)
        wait_totals(relay, accepted=1, active=0, failed=0)

    def test_name_that_does_not_resolve_is_passed_over(self):
        Resolver(self)
        port = self.listen("relay", "nowhere.test:1", *self.live("b")).port
        self.assertEqual(first_line(port), "b")

    def test_target_that_never_answers_is_passed_over(self):
        port = self.listen("--connect-timeout", "1s", "relay",
                           f"{net.LOOPBACK}:{ports.silent_port(self)}", *self.live("b")).port
        self.assertEqual(self.answers(port, 2), "bb")

    def test_dead_target_is_logged_skipped_for_a_while_and_tried_again(self):
        first = self.dead()
        relay = self.listen("relay", first, *self.live("b"))
        started = time.monotonic()
        self.assertEqual(first_line(relay.port), "b")
        revived = self.revive(first, "a")
        relay.wait_err(f"{revived.port}.*refused")
        relay.wait_for(lambda: first_line(relay.port) == "a", "the first target's return")
        self.assertGreater(time.monotonic() - started, SKIPPED_SECONDS / 2)
        self.assertEqual(self.answers(relay.port, 3), "aaa")

    def test_reload_does_not_forget_that_a_target_is_dead(self):
        first, port = self.dead(), self.free_port()
        rules = [rule(port, "relay", first, *self.live("b"))]
        server = Configured(self, rules)
        started = time.monotonic()
        first_line(port)
        self.revive(first, "a")
        server.reload(rules)
        self.assertTrue(first_line(port) == "b" or time.monotonic() - started > SKIPPED_SECONDS / 2)

    def test_when_all_are_dead_the_first_to_return_serves_at_once(self):
        targets = [self.dead(), self.dead()]
        relay = self.listen("--json", "relay", *targets)
        self.assertFalse(is_served(relay.port))
        wait_totals(relay, failed=1)
        self.revive(targets[1], "b")
        self.assertEqual(first_line(relay.port), "b")

    def test_death_of_a_target_leaves_the_others_clients_alone(self):
        doomed = self.serve(named("a"))
        port = self.listen(*ROUND_ROBIN, "relay", doomed.target, *self.live("b")).port
        first_line(port)
        client = self.connect(port)
        self.assertEqual(read_line(client), "b")
        doomed.close()
        self.assertEqual(self.answers(port, 4), "bbbb")
        self.assert_echoes(client)

    def test_bytes_that_reached_one_target_are_not_replayed_to_the_next(self):
        first, second = self.serve(), self.serve()
        client = self.connect(self.listen("relay", first.target, second.target).port)
        client.sendall(b"pay\n")
        backend = first.accept()
        read_line(backend)
        net.reset(backend)
        self.assertEqual(net.read_to_end(client), (b"", "reset"))
        self.assertTrue(flow.is_quiet(second.socket, 0.1))
