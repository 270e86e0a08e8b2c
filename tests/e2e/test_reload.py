"""SIGHUP with --config."""

import re
import signal
import stat

from support import datagrams, flow, net, peers, procfs
from support.build import need_linux, need_program
from support.case import Case
from support.data import MIB, payload
from support.serving import (Configured, first_line, is_served, named, read_line, rule,
                             stats_report, wait_totals)
from support.tls import TlsCase, server_options
from support.waiting import Background, holds_for, wait_until


class ReloadCase(Case):
    def setUp(self):
        super().setUp()
        self.port = self.free_port(2)
        self.other_port = self.port + 1

    def relay_to(self, name, *words):
        """A rule for .port, with a new target that tells its name."""
        return rule(self.port, *words, "relay", self.serve(named(name)).target)

    def open_client(self):
        client = self.connect(self.port)
        read_line(client)
        return client


class Changes(ReloadCase):
    def test_added_rule_serves_and_is_announced(self):
        server = Configured(self, [rule(self.port, "echo")])
        server.reload([rule(self.port, "echo"), rule(self.other_port, "echo")])
        self.assert_echoes(self.connect(self.other_port))
        server.process.wait_err(rf"Listening on \S+ {self.other_port}\b")

    def test_removed_rule_stops_listening_and_its_clients_go_on(self):
        server = Configured(self, [self.relay_to("old"), "-l unix:sock exec -- cat"])
        clients = [self.open_client(), self.connect(self.tmp / "sock")]
        self.assert_echoes(clients[1])
        server.reload([])
        self.assertFalse(net.accepts(self.port))
        self.assertFalse((self.tmp / "sock").exists())
        for client in clients:
            self.assertEqual(net.exchange(client, b"still here"), b"still here")

    def test_new_target_is_for_new_clients_only(self):
        server = Configured(self, [self.relay_to("old")])
        client = self.open_client()
        server.reload([self.relay_to("new")])
        self.assertEqual(first_line(self.port), "new")
        self.assert_echoes(client)

    def test_mode_may_change_on_one_port(self):
        server = Configured(self, [self.relay_to("relay")])
        server.reload([rule(self.port, "exec -- echo exec")])
        self.assertEqual(first_line(self.port), "exec")
        server.reload([rule(self.port, "echo")])
        self.assert_echoes(self.connect(self.port))

    def test_address_may_be_spelt_another_way(self):
        server = Configured(self, [rule(self.port, "echo")])
        for spelling in f"127.0.0.1 {self.port}", f"tcp://127.0.0.1:{self.port}":
            server.reload([f"-l {spelling} echo"])
            self.assert_echoes(self.connect(self.port))

    def test_bare_port_stops_being_public_when_its_rule_turns_private(self):
        need_linux()
        server = Configured(self, [f"-l {self.port} echo"])
        server.reload([f"-l {self.port} exec -- echo private"])
        self.assertEqual(first_line(self.port), "private")
        self.assertFalse(net.accepts(("127.0.0.2", self.port)))

    def test_port_may_move_between_one_address_and_all(self):
        need_linux()
        server = Configured(self, [rule(self.port, "echo"), rule(self.port, "-u echo")])
        for host, is_public in ("", True), (net.LOOPBACK, False):
            server.reload([f"-l {scheme}://{host}:{self.port} echo" for scheme in ("tcp", "udp")])
            for client in self.connect(self.port), datagrams.client(self, self.port):
                self.assert_echoes(client)
            self.assertEqual(net.accepts(("127.0.0.2", self.port)), is_public)

    def test_new_deny_shuts_out_new_clients_only(self):
        server = Configured(self, [self.relay_to("old")])
        client = self.open_client()
        server.reload([self.relay_to("new", "--deny 127.0.0.1")])
        self.assertFalse(is_served(self.port))
        self.assert_echoes(client)

    def test_new_unix_mode_takes_effect(self):
        server = Configured(self, ["-l unix:sock --unix-mode 666 echo"])
        server.reload(["-l unix:sock --unix-mode 600 echo"])
        self.assertEqual(stat.S_IMODE((self.tmp / "sock").stat().st_mode), 0o600)

    def test_open_clients_count_against_the_new_limit_and_waiting_ones_are_kept(self):
        server = Configured(self, [self.relay_to("first", "--max-conns 1")])
        self.open_client()
        waiting = self.connect(self.port)
        server.reload([self.relay_to("second", "--max-conns 1")])
        self.assertTrue(flow.is_quiet(waiting))
        server.reload([self.relay_to("third", "--max-conns 2")])
        self.assertEqual(read_line(waiting), "third")

    def test_last_of_a_burst_of_reloads_wins(self):
        server = Configured(self, [rule(self.port, "exec -- echo start")])
        for number in range(50):
            server.offer([rule(self.port, "exec -- echo", number)])
        server.process.wait_for(lambda: first_line(self.port) == "49", "the last file")


class Tls(ReloadCase, TlsCase):
    def test_port_may_change_to_tls_while_a_plain_client_goes_on(self):
        server = Configured(self, [self.relay_to("plain")])
        client = self.open_client()
        server.reload([rule(self.port, "--tls", *server_options(), "echo")])
        self.assert_echoes(self.connect_tls(self.port))
        self.assert_echoes(client)

    def test_missing_certificate_changes_nothing(self):
        server = Configured(self, [self.relay_to("old")])
        server.reload_fails([self.relay_to("new"), rule(0, "--tls --cert missing.pem echo")],
                            r"rules\.conf:2.*missing\.pem")
        self.assertEqual(first_line(self.port), "old")


class Continuity(ReloadCase):
    def test_rule_on_port_zero_keeps_its_port(self):
        server = Configured(self, [rule(0, "echo")])
        server.reload([rule(self.port, "echo"), rule(0, "echo")])
        self.assert_echoes(self.connect(server.process.port))

    def test_inherited_listener_is_kept(self):
        inherited = self.serve()
        fd = inherited.socket.fileno()
        server = Configured(self, [f"-l fd:{fd} echo"], pass_fds=[fd])
        server.reload([f"-l fd:{fd} exec -- echo new"])
        self.assertEqual(first_line(inherited.port), "new")

    def test_inherited_listener_can_be_left_out_and_named_again(self):
        inherited = self.serve()
        fd = inherited.socket.fileno()
        server = Configured(self, [f"-l fd:{fd} echo"], pass_fds=[fd])
        server.reload([])
        server.reload([f"-l fd:{fd} echo"])
        self.assert_echoes(self.connect(inherited.port))

    def test_counters_go_on_and_the_total_keeps_those_of_removed_rules(self):
        rules = [rule(self.port, "echo"), rule(self.other_port, "echo")]
        server = Configured(self, rules, "--json")
        kept, removed = self.connect(self.port), self.connect(self.other_port)
        for client in kept, removed:
            self.assert_echoes(client, bytes(1000))
        server.reload(rules[:1])
        for client in kept, removed:
            net.exchange(client, bytes(1000))
        self.assertEqual(wait_totals(server.process, active=0)["bytes_in"] // 1000, 4)
        self.assertEqual(stats_report(server.process)[0]["bytes_in"], 2000)

    def test_bulk_stream_is_intact_after_many_reloads(self):
        rules = [self.relay_to("target")]
        server, data = Configured(self, rules), payload(MIB)
        client = self.open_client()
        for _ in range(20):
            sender = Background(client.sendall, data)
            server.reload(rules)
            self.assert_same(net.read_exactly(client, MIB), data)
            sender.result()

    def test_client_that_is_still_being_set_up_outlives_its_rule(self):
        server = Configured(self, [self.relay_to("old", "--accept-proxy")], "--json")
        client = self.connect(self.port)
        wait_totals(server.process, active=1)
        server.reload([])
        client.sendall(b"PROXY UNKNOWN\r\n")
        self.assertEqual(read_line(client), "old")

    def test_udp_rule_may_be_removed_and_added_again(self):
        rules = [rule(self.port, "-u relay", datagrams.Server(self, datagrams.echo).target)]
        server = Configured(self, rules)
        client = datagrams.client(self, self.port)
        self.assert_echoes(client)
        server.reload([])
        self.assertFalse(datagrams.is_answered(datagrams.client(self, self.port)))
        server.reload(rules)
        self.assert_echoes(client)

    def test_udp_port_may_change_between_echo_and_relay(self):
        target = datagrams.Server(self, lambda _data, _sender: b"target")
        server = Configured(self, [rule(self.port, "-u echo")])
        for words, answer in [(f"relay {target.target}", b"target"), ("echo", b"?")]:
            server.reload([rule(self.port, "-u", words)])
            self.assertEqual(datagrams.ask(datagrams.client(self, self.port), b"?"), answer)

    def test_reloads_leave_no_descriptor_behind(self):
        rules = [self.relay_to("target"), rule(self.port, "-u echo")]
        server = Configured(self, rules)
        before = len(procfs.descriptors(server.process))
        for turn in range(30):
            server.reload(rules[:turn % 3])
        server.offer(rules)
        wait_until(lambda: len(procfs.descriptors(server.process)) == before, "the first count")

    def test_reload_during_the_drain_opens_nothing(self):
        rules = [self.relay_to("target")]
        server = Configured(self, rules, "--drain", "1h")
        client = self.open_client()
        server.process.signal(signal.SIGTERM)
        wait_until(lambda: not net.accepts(self.port), "the listener to close")
        server.offer(rules)
        self.assertTrue(holds_for(lambda: not net.accepts(self.port), 0.2))
        net.exchange(client, b"bye")
        self.assert_status(server.process, 0)

    def test_drain_waits_for_clients_of_a_removed_rule(self):
        server = Configured(self, [self.relay_to("target")], "--drain", "1h")
        client = self.open_client()
        server.reload([])
        server.process.signal(signal.SIGTERM)
        self.assertTrue(holds_for(server.process.running, 0.2))
        self.assertEqual(net.exchange(client, b"bye"), b"bye")
        self.assert_status(server.process, 0)


class AllOrNothing(ReloadCase):
    def setUp(self):
        super().setUp()
        self.server = Configured(self, [self.relay_to("old"), "-l unix:kept --unix-mode 600 echo"])
        self.changes = [self.relay_to("new"), rule(self.other_port, "echo"), "-l unix:added echo"]

    def assert_unchanged_and_able_to_reload(self):
        self.assertEqual(first_line(self.port), "old")
        self.assert_echoes(self.connect(self.tmp / "kept"))
        self.assertEqual(stat.S_IMODE((self.tmp / "kept").stat().st_mode), 0o600)
        self.assertFalse(net.accepts(self.other_port))
        self.assertFalse((self.tmp / "added").exists())
        self.server.reload(self.changes)
        self.assertEqual(first_line(self.port), "new")

    def test_error_in_the_last_line(self):
        self.server.reload_fails([*self.changes, "-l unix:x --bogus echo"], r"conf:4.*--bogus")
        self.assert_unchanged_and_able_to_reload()

    def test_port_that_cannot_be_bound(self):
        taken = self.serve().port
        self.server.reload_fails([*self.changes, "-l unix:kept --unix-mode 666 echo",
                                  rule(taken, "echo")], rf"conf:5.*{taken}.*in use")
        self.assert_unchanged_and_able_to_reload()

    def test_open_listener_named_twice(self):
        self.server.reload_fails([*self.changes, rule(self.port, "echo")], r"conf:4")
        self.assert_unchanged_and_able_to_reload()

    def test_file_that_has_gone(self):
        self.server.path.unlink()
        self.server.process.signal(signal.SIGHUP)
        self.server.process.wait_err(r"rules\.conf.*No such file")
        self.assert_unchanged_and_able_to_reload()

    def test_file_that_an_editor_has_just_emptied(self):
        self.server.reload_fails([], r"rules\.conf")
        self.assert_unchanged_and_able_to_reload()


class UnderLoad(ReloadCase):
    """wrk reconnects every few requests. Each target is a relay before one nginx, so that it can
    be watched and killed on its own."""

    CONNECTIONS = 8

    def start_load(self, workers):
        self.file("page", payload(2000))
        nginx = peers.nginx(self, directives="keepalive_requests 10;")
        self.targets = [self.listen("--json", "relay", net.LOOPBACK, nginx) for _ in range(2)]
        self.rule = rule(self.port, "--balance round-robin relay",
                         *(f"{net.LOOPBACK}:{target.port}" for target in self.targets))
        self.server = Configured(self, [self.rule], "--workers", workers)
        self.wrk = self.spawn(need_program("wrk"), "-t1", f"-c{self.CONNECTIONS}", "-d80s",
                              "--timeout", "80s", f"http://{net.LOOPBACK}:{self.port}/page")
        for target in self.targets:
            self.wait_for_load(target)

    def wait_for_load(self, target):
        goal = stats_report(target)[-1]["accepted"] + 10 * self.CONNECTIONS
        target.wait_for(lambda: stats_report(target)[-1]["accepted"] > goal, "more connections")

    def reload(self, count):
        for turn in range(count):
            self.server.reload([f"{self.rule} --idle-timeout {100 + turn}"])

    def lost_requests(self):
        self.wrk.signal(signal.SIGINT)
        self.assert_status(self.wrk, 0)
        report = self.wrk.out.decode()
        self.assertRegex(report, r"[1-9]\d+ requests in")
        return sum(map(int, re.findall(r"(?:connect|read|write|timeout|responses:) (\d+)", report)))

    def test_100_reloads_lose_no_request(self):
        self.start_load(workers=1)
        self.reload(100)
        self.assertEqual(self.lost_requests(), 0)

    def test_100_reloads_of_two_workers_lose_no_request(self):
        self.start_load(workers=2)
        self.reload(100)
        self.assertEqual(self.lost_requests(), 0)

    def test_death_of_a_target_among_100_reloads_loses_only_its_requests(self):
        self.start_load(workers=1)
        doomed, survivor = self.targets
        self.reload(50)
        # With the relay paused, no client can reach the target a second time while it dies.
        with datagrams.paused(self.server.process):
            doomed.signal(signal.SIGKILL)
            doomed.wait()
        self.reload(50)
        self.wait_for_load(survivor)
        self.assertLessEqual(self.lost_requests(), self.CONNECTIONS)
