"""Name lookup, and the attempts across a name's addresses."""

import signal
import time

from support import build, net, ports, procfs
from support.case import Case
from support.resolver import Resolver
from support.waiting import wait_until

NAME = "service.test"
FOREVER = 3600


class LookupCase(Case):
    def setUp(self):
        super().setUp()
        self.resolver = Resolver(self)
        self.port = self.free_port()

    def greet_at(self, host):
        """A server on this test's port that tells its clients which host they have reached."""
        return self.serve(net.sends(host.encode()), (host, self.port))


class Connecting(LookupCase):
    def assert_reaches(self, host, *args):
        process = self.aerelay(*args, NAME, self.port)
        self.assert_status(process, 0)
        self.assertEqual(process.out, host.encode())

    def greet_in_both_families(self, *order):
        build.need_ipv6()
        self.resolver.set(NAME, *order)
        for host in order:
            self.greet_at(host)

    def test_the_first_address_is_preferred(self):
        self.greet_in_both_families("::1", "127.0.0.1")
        self.assert_reaches("::1")

    def test_4_picks_ipv4(self):
        self.greet_in_both_families("::1", "127.0.0.1")
        self.assert_reaches("127.0.0.1", "-4")

    def test_6_picks_ipv6(self):
        self.greet_in_both_families("127.0.0.1", "::1")
        self.assert_reaches("::1", "-6")

    def test_an_address_that_refuses_is_passed_over(self):
        self.resolver.set(NAME, "::1", "127.0.0.2", "127.0.0.1")
        self.greet_at("127.0.0.1")
        self.assert_reaches("127.0.0.1")

    def test_an_address_that_hangs_is_overtaken(self):
        build.need_ipv6()
        self.resolver.set(NAME, "::1", "127.0.0.1")
        ports.silent_port(self, ("::1", self.port))
        self.greet_at("127.0.0.1")
        self.assert_reaches("127.0.0.1", "--connect-timeout", "3s")

    def test_all_addresses_share_one_deadline(self):
        hosts = [f"127.0.0.{number}" for number in range(1, 7)]
        for host in hosts:
            ports.silent_port(self, (host, self.port))
        self.resolver.set(NAME, *hosts)
        started = time.monotonic()
        self.assert_fails(self.aerelay("--connect-timeout", "700ms", NAME, self.port), 4, NAME)
        self.assertLess(time.monotonic() - started, 0.7 * len(hosts))

    def test_refusal_by_every_address_is_one_line_and_status_1(self):
        self.resolver.set(NAME, "127.0.0.1", "127.0.0.2")
        self.assert_fails(self.aerelay(NAME, self.port), 1, NAME, "refused")

    def test_an_unknown_name_is_status_3(self):
        self.assert_fails(self.aerelay(NAME, self.port), 3, NAME)

    def test_n_forbids_the_lookup(self):
        self.resolver.set(NAME, "127.0.0.1")
        process = self.aerelay("-n", NAME, self.port)
        self.assert_fails(process, 3, NAME, "-n")
        self.assertEqual(self.resolver.lookups(), [])

    def test_the_timeout_covers_the_lookup_and_the_exit_does_not_wait_for_it(self):
        self.resolver.set(NAME, "127.0.0.1", delay=FOREVER)
        self.assert_fails(self.aerelay("--connect-timeout", "200ms", NAME, self.port), 4, NAME)


class Listening(LookupCase):
    def test_a_name_is_listened_on_at_its_address(self):
        self.resolver.set(NAME, "127.0.0.2")
        port = self.start("-l", NAME, 0, "echo").port
        self.assert_echoes(self.connect(("127.0.0.2", port)))

    def test_an_unknown_name_is_status_3(self):
        self.assert_fails(self.aerelay("-l", NAME, 0), 3, NAME)


class Relaying(LookupCase):
    def start_relay(self, *args):
        self.relay = self.listen(*args, "relay", NAME, self.port)

    def greeting(self):
        """What a new client is told, or None if it is reset."""
        try:
            with net.connect(self.relay.port) as client:
                return net.read_all(client)
        except ConnectionResetError:
            return None

    def wait_for_greeting(self, host):
        wait_until(lambda: self.greeting() == host.encode(), f"clients to reach {host}")

    def test_new_clients_follow_a_changed_address(self):
        self.start_relay()
        for host in "127.0.0.1", "127.0.0.2":
            self.greet_at(host)
            self.resolver.set(NAME, host)
            self.wait_for_greeting(host)

    def test_clients_are_reset_until_the_name_exists(self):
        self.greet_at("127.0.0.1")
        self.start_relay()
        self.assertIsNone(self.greeting())
        self.resolver.set(NAME, "127.0.0.1")
        self.wait_for_greeting("127.0.0.1")

    def test_a_slow_lookup_pauses_neither_open_connections_nor_the_exit(self):
        def provoke_lookup():
            net.accepts(self.relay.port)
            return len(self.resolver.lookups()) > lookups

        self.serve(net.echo, self.port)
        self.resolver.set(NAME, "127.0.0.1")
        self.start_relay()
        client = self.connect(self.relay.port)
        self.assert_echoes(client)
        lookups = len(self.resolver.lookups())
        self.resolver.set(NAME, "127.0.0.1", delay=FOREVER)
        wait_until(provoke_lookup, "another lookup")
        self.assert_echoes(client)
        self.assertEqual(self.relay.stop(), 0)

    def test_a_crowd_waits_for_a_slow_lookup_and_loses_nothing(self):
        self.serve(net.echo, self.port)
        self.resolver.set(NAME, "127.0.0.1", delay=0.3)
        self.start_relay()
        clients = [self.connect(self.relay.port) for _ in range(100)]
        for client in clients:
            net.send_and_shut(client, b"early")
        for client in clients:
            self.assertEqual(net.read_all(client), b"early")

    def test_an_answer_that_comes_after_its_client_has_timed_out_does_no_harm(self):
        self.greet_at("127.0.0.1")
        self.resolver.set(NAME, "127.0.0.1", delay=0.8)
        self.start_relay("--connect-timeout", "200ms")
        self.assertIsNone(self.greeting())
        self.resolver.set(NAME, "127.0.0.1")
        self.assertTrue(procfs.is_idle(self.relay, 0.8))
        self.wait_for_greeting("127.0.0.1")

    def test_the_attempt_that_lost_is_closed(self):
        ports.silent_port(self, ("127.0.0.2", self.port))
        self.greet_at("127.0.0.1")
        self.resolver.set(NAME, "127.0.0.2", "127.0.0.1")
        self.start_relay("--connect-timeout", "1h")
        before = procfs.socket_count(self.relay)
        self.assertEqual(self.greeting(), b"127.0.0.1")
        wait_until(lambda: procfs.socket_count(self.relay) == before, "all sockets to be closed")

    def test_a_failed_lookup_at_a_reload_does_not_publish_a_private_port(self):
        port = self.free_port()
        self.resolver.set("db", net.LOOPBACK)
        process = self.start("-l", port, "relay", "db", self.serve(net.echo).port)
        process.wait_err("loopback only")
        self.resolver.set("db")
        process.signal(signal.SIGHUP)
        process.wait_err("reloaded")
        self.resolver.set("db", net.LOOPBACK)
        self.assert_echoes(self.connect(port))
        self.assertFalse(net.accepts(("127.0.0.2", port)))

    def test_sighup_during_the_first_lookup_does_not_end_it(self):
        self.resolver.set("db", net.LOOPBACK, delay=0.5)
        process = self.start("-l", 0, "relay", "db:1")
        wait_until(self.resolver.lookups, "the lookup")
        process.signal(signal.SIGHUP)
        process.wait_err("reloaded")
