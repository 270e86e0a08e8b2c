"""-z with one try: targets, ranges, URLs, results and the command that follows."""

import os
import signal
import time

from support import isolation, net, ports, procfs, proxies
from support.build import AERELAY, need_ipv6, need_program
from support.checks import CheckCase
from support.process import PIPE
from support.resolver import Resolver
from support.waiting import Background


class OneTarget(CheckCase):
    def test_open_port_passes_and_is_sent_nothing(self):
        server = self.serve(net.read_all)
        self.assert_passes(net.LOOPBACK, server.port, stdin=b"not for the server")
        self.assertEqual(server.result(), b"")

    def test_greeting_is_not_printed(self):
        self.assert_passes("--hold", "20s", self.serve(net.sends(b"hello")).target)

    def test_failure_of_a_line_that_nc_would_take_is_silent(self):
        check = self.aerelay("-z", "-w1", net.LOOPBACK, self.free_port())
        self.assertEqual((check.status, check.out, check.err), (1, b"", ""))

    def test_failure_with_a_long_option_names_address_and_cause(self):
        port = self.free_port()
        self.assert_check_fails(["--numeric", net.LOOPBACK, port], net.LOOPBACK, port, "refused")

    def test_timeout_is_status_1(self):
        port = ports.silent_port(self)
        for option in "--timeout", "--connect-timeout", "--max-time":
            with self.subTest(option):
                self.assert_check_fails([option, "100ms", net.LOOPBACK, port], port)

    def test_unknown_name_is_status_1(self):
        Resolver(self)
        self.assert_check_fails(["--timeout", 20, "unknown.test:80"], "unknown.test")

    def test_any_address_of_a_name_is_enough(self):
        Resolver(self).set("db.test", "127.0.0.2", "127.0.0.1")
        self.assert_passes("db.test", self.serve().port)

    def test_ipv6(self):
        need_ipv6()
        server = self.serve(address=("::1", 0))
        self.assert_passes(server.target)
        self.assert_passes("::1", server.port)

    def test_unix_socket(self):
        self.serve(address=self.tmp / "live")
        net.bind(self.tmp / "dead").close()
        self.assert_passes("-U", "live")
        self.assert_check_fails(["--unix", "dead"], "dead", "refused")
        self.assert_check_fails(["--unix", "missing"], "missing", "No such file")


class SeveralTargets(CheckCase):
    def test_all_must_pass(self):
        first, second, closed = self.serve().port, self.serve().port, self.free_port()
        self.assert_passes(net.LOOPBACK, first, second)
        self.assert_check_fails(["--numeric", net.LOOPBACK, first, closed, second], closed)

    def test_protocols_mix(self):
        self.assert_passes(self.open_target(), self.serve(address=self.tmp / "sock").target,
                           f"tcp://{self.open_target()}")

    def test_each_failure_gets_its_line(self):
        closed = [self.free_port(), self.free_port()]
        check = self.aerelay("-z", "--numeric", net.LOOPBACK, *closed)
        self.assertRegex(check.err, rf"\A.*{closed[0]}.*refused\n.*{closed[1]}.*refused\n\Z")

    def test_any_is_content_with_one(self):
        self.assert_passes("--any", self.closed_target(), self.open_target())
        self.assert_status(self.aerelay("-z", "--any", self.closed_target(), self.closed_target()),
                           1)

    def test_any_does_not_wait_for_the_others(self):
        self.assert_passes("--any", "-w", "1h", net.LOOPBACK, ports.silent_port(self),
                           self.serve().port)

    def test_silent_ports_are_tried_at_once(self):
        silent = [Background(ports.silent_port, self) for _ in range(50)]
        silent = [task.result() for task in silent]
        started = time.monotonic()
        self.assert_status(self.aerelay("-z", "-w", "500ms", net.LOOPBACK, *silent), 1)
        self.assertLess(time.monotonic() - started, 5)

    def test_slow_lookup_holds_up_no_other_target(self):
        Resolver(self).set("slow.test", net.LOOPBACK, delay=60)
        port = self.serve().port
        self.assert_passes("--any", f"slow.test:{port}", f"localhost:{port}")

    def test_more_targets_than_descriptors(self):
        check = self.start_in_shell('ulimit -n 32 && exec "$@"', "-z", "--hold", "20ms",
                                    *[self.open_target()] * 100)
        self.assert_status(check, 0)

    def test_verbose_lines_come_in_the_order_given(self):
        order = [ports.silent_port(self), self.serve().port, self.free_port()]
        check = self.aerelay("-zv", "-w", "500ms", net.LOOPBACK, *order)
        self.assertRegex(check.err, r"\A.*{}.*timed out.*\n.*{}.*succeeded!.*\n.*{}.*refused.*\n\Z"
                         .format(*order))


class Ranges(CheckCase):
    def setUp(self):
        super().setUp()
        self.first = self.free_port(40)

    def span(self, low, high):
        return f"{self.first + low}-{self.first + high}"

    def test_passes_if_any_port_is_open_and_includes_both_ends(self):
        self.serve(address=self.first + 5)
        for low, high, status in (0, 9, 0), (5, 9, 0), (0, 5, 0), (5, 5, 0), (0, 4, 1), (6, 9, 1):
            with self.subTest(low=low, high=high):
                self.assert_status(self.aerelay("-z", net.LOOPBACK, self.span(low, high)), status)

    def test_is_one_target_among_others(self):
        self.serve(address=self.first)
        self.assert_passes(net.LOOPBACK, self.serve().port, self.span(0, 3))
        self.assert_check_fails(["--numeric", net.LOOPBACK, self.span(0, 3), self.span(4, 7)],
                                self.span(4, 7))

    def test_may_follow_a_colon(self):
        self.serve(address=self.first + 1)
        self.assert_passes(f"{net.LOOPBACK}:{self.span(0, 3)}")

    def test_verbose_lists_every_open_port_in_order(self):
        opened = [self.serve(address=self.first + offset).port for offset in (0, 17, 39)]
        check = self.aerelay("-zv", net.LOOPBACK, self.span(0, 39))
        found = [line.split()[3] for line in check.err.splitlines() if "succeeded!" in line]
        self.assertEqual(found, [str(port) for port in opened])

    def test_name_is_looked_up_once(self):
        resolver = Resolver(self)
        resolver.set("db.test", net.LOOPBACK)
        self.assert_status(self.aerelay("-z", "db.test", self.span(0, 39)), 1)
        self.assertEqual(resolver.lookups(), ["db.test"])

    def test_no_port_of_an_empty_host_is_open(self):
        """Among them are the ports that the check's own sockets use, and could connect to."""
        script = f'{need_program("ip")} link set lo up && ulimit -n 256 && exec "$@"'
        check = isolation.start_unshared(self, ["--net", "sh", "-c", script, "sh"],
                                         "-z", "--numeric", net.LOOPBACK, "1-65535")
        check.wait(timeout=80)
        self.assert_fails(check, 1, "1-65535")


class Closed(CheckCase):
    def test_passes_when_nothing_listens(self):
        self.assert_passes("--closed", self.closed_target(), "unix:missing")

    def test_fails_on_a_listener(self):
        port = self.serve().port
        self.assert_check_fails(["--closed", net.LOOPBACK, self.free_port(), port], port)

    def test_range_must_be_closed_throughout(self):
        first = self.free_port(4)
        arguments = ["--closed", net.LOOPBACK, f"{first}-{first + 3}"]
        self.assert_passes(*arguments)
        self.serve(address=first + 2)
        self.assert_check_fails(arguments)

    def test_any_is_content_with_one(self):
        self.assert_passes("--closed", "--any", self.open_target(), self.closed_target())

    def test_unknown_name_proves_nothing(self):
        Resolver(self)
        self.assert_check_fails(["--closed", "misspelt.test:80"], "misspelt.test")


class Urls(CheckCase):
    def test_host_and_port_are_taken_from_any_url(self):
        for form in ("postgres://user@{}/db", "redis://:pass@{}/0", "http://{}", "amqp://{}?a=b:1",
                     "http://{}/a@b:1/c#d", "http://{}#top", "mysql://user:p%40ss@{}/db?ssl=1",
                     "postgresql+psycopg://u:p@ss@{}/db"):
            with self.subTest(form):
                self.assert_passes("--send", "", form.format(self.open_target()))

    def test_ipv6_host(self):
        need_ipv6()
        self.assert_passes(f"nats://user@{self.serve(address=('::1', 0)).target}/db")

    def test_scheme_gives_the_port(self):
        Resolver(self)
        proxy = proxies.fake(self, "5")
        self.assert_passes(*proxy.options, "ws://web.test/path")
        self.assertEqual(proxy.requests, [proxies.Request("web.test", 80)])

    def test_password_is_never_shown(self):
        closing = self.serve(net.sends(b"")).target
        for target in closing, self.closed_target(), f"{net.LOOPBACK}:99999":
            for option in "--verbose", "--json":
                check = self.aerelay("-z", option, f"postgres://user:hunter2@{target}/db")
                self.assertIn(target.split(":")[1], check.out.decode() + check.err)
                self.assertNotIn("hunter2", check.out.decode() + check.err)


class Json(CheckCase):
    def test_results_come_in_the_order_given(self):
        targets = [f"{net.LOOPBACK}:{ports.silent_port(self)}", self.open_target(),
                   self.closed_target()]
        status, (silent, opened, closed) = self.results("-w", "500ms", *targets)
        self.assertEqual(status, 1)
        self.assertEqual([(result["target"], result["ok"]) for result in (silent, opened, closed)],
                         list(zip(targets, [False, True, False])))
        self.assertIn("timed out", silent["error"])
        self.assertIsNone(opened["error"])
        self.assertIn("refused", closed["error"])
        self.assertGreaterEqual(silent["ms"], 490)

    def test_range_is_one_result(self):
        first = self.free_port(3)
        self.serve(address=first + 1)
        status, results = self.results(net.LOOPBACK, f"{first}-{first + 2}")
        self.assertEqual((status, [result["ok"] for result in results]), (0, [True]))

    def test_target_is_escaped(self):
        _, (result,) = self.results('unix:a"b\\c\n')
        self.assertIn('a"b\\c\n', result["target"])

    def test_no_result_is_lost_to_a_slow_reader(self):
        check = self.start("-z", "--json", *[self.closed_target()] * 1500, stdout=PIPE)
        check.wait_for(lambda: procfs.is_idle(check, 0.2), "a pause")
        self.assertEqual(len(check.stdout.read().splitlines()), 1500)


class Command(CheckCase):
    def test_takes_over_the_process_with_its_arguments_and_status(self):
        check = self.aerelay("-z", self.open_target(), "--", "sh", "-c",
                             'echo "$$|$1|$2"; exit 7', "sh", "-v", "two words")
        self.assertEqual((check.status, check.out.decode()), (7, f"{check.pid}|-v|two words\n"))

    def test_is_not_run_after_a_failure(self):
        check = self.aerelay("-z", self.closed_target(), "--", "echo", "ran")
        self.assertEqual((check.status, check.out), (1, b""))

    def test_gets_all_of_stdin(self):
        self.assertEqual(self.aerelay("-z", self.open_target(), "--", "cat", stdin=b"input").out,
                         b"input")

    def test_follows_the_results(self):
        check = self.aerelay("-z", "--json", self.open_target(), "--", "echo", "ran")
        self.assertRegex(check.out, rb"\A\{.*\}\nran\n\Z")

    def test_that_is_missing_is_named(self):
        check = self.aerelay("-z", self.open_target(), "--", "./missing")
        self.assertNotEqual(check.status, 0)
        self.assertRegex(check.err, "missing.*No such file")

    def test_inherits_no_descriptors_and_no_signal_settings(self):
        port = self.serve(net.read_all).port
        check = self.start("-zv", "--any", "--json", f"localhost:{port}",
                           f"{net.LOOPBACK}:{ports.silent_port(self)}", "--", "cat", stdin=PIPE)
        check.write(b"running")
        check.wait_out(b"running")
        self.assertEqual(sorted(procfs.descriptors(check)), [0, 1, 2])
        standard_signals = (1 << signal.SIGSYS) - 1
        for field in "SigBlk", "SigIgn":
            self.assertEqual(int(procfs.status_field(check, field)[0], 16) & standard_signals, 0)

    def test_keeps_ignoring_a_signal_that_was_ignored(self):
        check = self.start_in_shell('trap "" HUP && exec "$@"', "-z", self.open_target(), "--",
                                    "sh", "-c", "kill -HUP $$; echo alive")
        self.assert_status(check, 0)
        self.assertEqual(check.out, b"alive\n")

    def test_is_looked_up_in_path(self):
        os.symlink(AERELAY, self.tmp / "next-step")
        check = self.aerelay("-z", self.open_target(), "--", "next-step", "--version",
                             env={"PATH": self.tmp})
        self.assertIn(b"event loop", check.out)


class Usage(CheckCase):
    def setUp(self):
        super().setUp()
        Resolver(self)

    def assert_rejected(self, line, *words):
        with self.subTest(line):
            self.assert_fails(self.aerelay("--dry-run", *line.split()), 2, *words)

    def test_no_target(self):
        self.assert_rejected("-z")

    def test_pairs_of_host_and_port(self):
        self.assert_rejected("-z db.test 5432 cache 6379", "cache")
        self.assert_rejected("-z db.test 5432 redis 6379")

    def test_malformed_range(self):
        for span in "0-5", "1-65536", "1-", "1-2-3", "1-x":
            self.assert_rejected(f"-z db.test {span}", span)

    def test_range_without_z(self):
        self.assert_rejected("db.test 80-81", "80-81")

    def test_url_without_a_known_port(self):
        self.assert_rejected("-z no-such-scheme://db.test/name", "port")

    def test_with_listen(self):
        self.assert_rejected("-zl 127.0.0.1:0")

    def test_options_of_a_check_need_z(self):
        for option in "--repeat 1", "--interval 1s", "--any", "--closed", "--hold 1s":
            self.assert_rejected(f"{option} db.test:80", option.split()[0])

    def test_options_without_effect(self):
        for option in "--interval 1s", "--progress", "--rate 1k", "--min-validity 1d":
            self.assert_rejected(f"-z {option} db.test:80", option.split()[0])

    def test_closed_port_cannot_talk(self):
        self.assert_rejected("-z --closed --expect ready db.test:80", "--closed")

    def test_malformed_text(self):
        for text in "\\", r"\q", r"\x4", r"\xg0":
            self.assert_rejected(f"-z --send {text} db.test:80", "--send")
        self.assert_rejected("-z --expect= db.test:80", "--expect")
