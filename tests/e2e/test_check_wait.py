"""-z --wait: retrying, giving up, and the status line."""

import signal
import time

from support import datagrams, net, ports, procfs
from support.checks import CheckCase
from support.resolver import Resolver
from support.terminal import Terminal
from support.waiting import holds_for, wait_until


class WaitCase(CheckCase):
    def waiting(self, *args, **options):
        """A check that has had time to fail a first try."""
        check = self.start("-z", "--wait", "forever", *args, **options)
        self.assertTrue(holds_for(check.running, 0.3), str(check))
        return check

    def unready_server(self):
        """Answers each client with its .reply, and hangs up."""
        server = self.serve(lambda sock: sock.sendall(server.reply))
        server.reply = b""
        return server

    def wait_tries(self, check, server, count):
        check.wait_for(lambda: len(server.sessions) >= count, f"{count} tries")


class Retries(WaitCase):
    def test_ready_target_passes_at_once(self):
        self.assert_passes("--wait", "1h", self.open_target())

    def test_refused_port(self):
        port = self.free_port()
        check = self.waiting(net.LOOPBACK, port, "--", "echo", "up")
        self.serve(address=port)
        self.assert_status(check, 0)
        self.assertEqual((check.out, check.err), (b"up\n", ""))

    def test_missing_socket_file(self):
        check = self.waiting("unix:late")
        self.serve(address=self.tmp / "late")
        self.assert_status(check, 0)

    def test_name_that_does_not_resolve_yet_and_then_moves(self):
        resolver = Resolver(self)
        check = self.waiting("db.test", self.serve().port)
        resolver.set("db.test", "127.0.0.2")
        seen = len(resolver.lookups())
        check.wait_for(lambda: len(resolver.lookups()) > seen + 1, "more lookups")
        resolver.set("db.test", net.LOOPBACK)
        self.assert_status(check, 0)

    def test_port_that_accepts_and_closes(self):
        server = self.unready_server()
        check = self.waiting("--hold", "20s", server.target)
        self.wait_tries(check, server, 3)
        server.reply = b"hello"
        self.assert_status(check, 0)

    def test_connection_is_held_by_default(self):
        status, (result,) = self.results("--wait", "20s", self.open_target())
        self.assertEqual(status, 0)
        self.assertGreaterEqual(result["ms"], 99)

    def test_hold_0_takes_a_hang_up_as_success(self):
        self.assert_passes("--wait", "20s", "--hold", 0, self.unready_server().target)

    def test_wrong_reply_counts_for_nothing_in_the_next_try(self):
        server = self.unready_server()
        server.reply = b"NG PO"
        check = self.waiting("--expect", "PONG", server.target)
        self.wait_tries(check, server, 3)
        server.reply = b"PONG"
        self.assert_status(check, 0)

    def test_silent_try_ends_at_w(self):
        server = self.serve(net.read_all)
        self.wait_tries(self.waiting("-w", "50ms", "--expect", "PONG", server.target), server, 3)

    def test_silent_try_ends_by_default(self):
        server = self.serve(net.read_all)
        self.wait_tries(self.waiting("--expect", "PONG", server.target), server, 2)

    def test_target_that_has_passed_is_left_alone(self):
        ready, late = self.serve(net.sends(b"hello")), self.unready_server()
        check = self.waiting("--expect", "hello", ready.target, late.target)
        self.wait_tries(check, late, 4)
        late.reply = b"hello"
        self.assert_status(check, 0)
        self.assertEqual(len(ready.sessions), 1)

    def test_any_ends_with_the_first(self):
        port = self.free_port()
        check = self.waiting("--any", net.LOOPBACK, self.free_port(), port)
        self.serve(address=port)
        self.assert_status(check, 0)

    def test_range_is_tried_again(self):
        first = self.free_port(3)
        check = self.waiting(net.LOOPBACK, f"{first}-{first + 2}")
        self.serve(address=first + 1)
        self.assert_status(check, 0)

    def test_closed_waits_for_the_listener_to_go(self):
        server = self.serve(net.sends(b""), self.free_port())
        check = self.waiting("--closed", server.target)
        server.close()
        self.assert_status(check, 0)

    def test_v_logs_what_it_waits_for_where_there_is_no_terminal(self):
        process = self.start("-zv", "--wait", "forever", net.LOOPBACK, self.free_port())
        process.wait_err("waiting.*refused")

    def test_a_short_wait_leaves_a_silent_udp_port_the_time_to_pass(self):
        port = datagrams.bound(self).getsockname()[1]
        self.assert_status(self.start("-zu", "--wait", 1, net.LOOPBACK, port), 0)


class Pauses(WaitCase):
    def test_early_tries_are_quick_whatever_the_interval(self):
        server = self.unready_server()
        self.wait_tries(self.waiting("--interval", "1h", "--expect", "x", server.target), server, 4)

    def test_interval_is_the_longest_pause(self):
        """At the default interval, this many tries would outlast the harness's patience."""
        server = self.unready_server()
        self.wait_tries(self.waiting("--interval", "1ms", "--expect", "x", server.target), server,
                        300)

    def test_waiting_neither_spins_nor_leaks(self):
        check = self.waiting(self.closed_target(), self.unready_server().target, "--expect", "x")
        self.assertTrue(procfs.is_idle(check, 1))
        self.assertLess(procfs.socket_count(check), 5)


class GivingUp(WaitCase):
    def test_names_the_last_error_of_each_target_that_failed(self):
        Resolver(self)
        ready, refused = self.serve(net.sends(b"PONG")), self.free_port()
        loading = self.serve(net.sends(b"LOADING"))
        check = self.aerelay("-z", "--wait", "1s", "--expect", "PONG", f"{net.LOOPBACK}:{refused}",
                             ready.target, "unknown.test:80", loading.target, "--", "echo", "ran")
        self.assertEqual((check.status, check.out), (1, b""))
        self.assertRegex(check.err, rf"(?s){refused}[^\n]*refused.*unknown\.test.*LOADING")
        self.assertNotIn(str(ready.port), check.err)

    def test_comes_no_sooner_than_asked(self):
        started = time.monotonic()
        self.assert_check_fails(["--wait", "500ms", self.closed_target()], "refused")
        self.assertGreaterEqual(time.monotonic() - started, 0.5)

    def test_cuts_a_try_short(self):
        port = ports.silent_port(self)
        self.assert_check_fails(["--wait", "200ms", "-w", "1h", net.LOOPBACK, port], port)

    def test_json_has_one_result_for_each_target(self):
        status, results = self.results("--wait", "1s", self.closed_target(), self.open_target())
        self.assertEqual((status, [result["ok"] for result in results]), (1, [False, True]))

    def test_signal_ends_the_wait_without_the_command(self):
        for number in signal.SIGINT, signal.SIGTERM:
            check = self.waiting(self.closed_target(), "--", "echo", "ran")
            check.signal(number)
            self.assertIn(check.wait(), (-number, 128 + number))
            self.assertEqual(check.out, b"")


class StatusLine(WaitCase):
    def test_shows_what_is_still_missing_and_why_and_is_erased(self):
        terminal = Terminal(self)
        first, second = self.free_port(), self.free_port()
        check = self.waiting(net.LOOPBACK, first, second, stderr=terminal.slave)
        terminal.wait_screen(rf"{first}.*refused")
        self.serve(address=first)
        wait_until(lambda: str(first) not in "".join(terminal.screen()), "the first to go")
        terminal.wait_screen(rf"{second}.*refused")
        self.serve(address=second)
        self.assert_status(check, 0)
        self.assertNotIn("refused", "".join(terminal.screen()))

    def test_fits_a_narrow_terminal(self):
        terminal = Terminal(self, columns=30)
        self.waiting(self.closed_target(), self.closed_target(), stderr=terminal.slave)
        terminal.wait_screen("(?i)waiting")
        (line,) = terminal.screen()
        self.assertLess(len(line), 30)

    def test_gives_way_to_the_last_error(self):
        terminal = Terminal(self)
        self.aerelay("-z", "--wait", "600ms", self.closed_target(), stderr=terminal.slave)
        (line,) = terminal.screen()
        self.assertRegex(line, "^aerelay: .*refused")
