"""A relay while its resolver is silent or failing."""

from support import net
from support.case import Case
from support.resolver import Resolver
from support.serving import first_line, is_served, named
from support.waiting import holds_for, wait_until

NAME = "service.test"


class Outage(Case):
    def start_relay(self, *args):
        self.resolver = Resolver(self)
        self.resolver.set(NAME, net.LOOPBACK)
        self.target_port = self.serve(named("old")).port
        self.port = self.listen(*args, "relay", NAME, self.target_port).port
        self.assertEqual(first_line(self.port), "old")

    def assert_served_through_a_lookup(self):
        def served_until_asked():
            self.assertEqual(first_line(self.port), "old")
            return len(self.resolver.lookups()) > lookups

        lookups = len(self.resolver.lookups())
        wait_until(served_until_asked, "another lookup")
        self.assertTrue(holds_for(lambda: first_line(self.port) == "old", 0.1))

    def test_a_silent_resolver_leaves_the_last_answer_and_is_asked_once(self):
        self.start_relay()
        self.resolver.set(NAME, "127.0.0.2", delay=3600)
        self.assert_served_through_a_lookup()
        self.assertEqual(len(self.resolver.lookups()), 2)

    def test_a_temporary_failure_leaves_the_last_answer_until_there_is_a_new_one(self):
        self.start_relay()
        self.resolver.fail_for_now(NAME)
        self.assert_served_through_a_lookup()
        self.serve(named("new"), ("127.0.0.2", self.target_port))
        self.resolver.set(NAME, "127.0.0.2", delay=0.4)
        wait_until(lambda: first_line(self.port) == "new", "the late answer to be used")

    def test_workers_that_never_asked_know_the_answer(self):
        self.start_relay("--workers", 4)
        self.resolver.fail_for_now(NAME)
        self.assert_served_through_a_lookup()

    def test_no_such_name_is_an_answer_that_an_outage_does_not_undo(self):
        self.start_relay()
        self.resolver.set(NAME)
        wait_until(lambda: not is_served(self.port), "the name to be gone")
        self.resolver.fail_for_now(NAME)
        self.assertFalse(is_served(self.port))
