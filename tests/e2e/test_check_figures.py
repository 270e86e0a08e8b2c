"""Where a check's time went, --repeat, and when a check is silent."""

import json
import signal
import socket
import time

from support import net, tls
from support.process import PIPE
from support.resolver import Resolver
from support.scripts import HEAD, ScriptCase, script

PHASES = ["lookup_ms", "connect_ms", "tls_ms", "reply_ms"]
OK = b"HTTP/1.1 200 OK\r\n\r\n"


def pause(seconds):
    return lambda _sock: time.sleep(seconds)


class Timings(ScriptCase):
    def test_each_delay_shows_in_its_own_phase(self):
        tls.need_tls()
        Resolver(self).set("server.test", net.LOOPBACK, delay=0.1)
        answer = tls.serving(script(HEAD, pause(0.1), OK), tls.server_context())
        server = self.serve(
            lambda sock: (sock.recv(1, socket.MSG_PEEK), time.sleep(0.1), answer(sock)))
        status, (result,) = self.results(*tls.trust(), f"https://u:p@server.test:{server.port}/a?b")
        self.assertEqual(status, 0)
        for phase in "lookup_ms", "tls_ms", "reply_ms":
            self.assertGreaterEqual(result[phase], 100, phase)
        self.assertLessEqual(sum(result[phase] for phase in PHASES), result["ms"])
        self.assertEqual((result["days_left"], result["reply"], result["url"]),
                         (29, "200 OK", f"https://server.test:{server.port}/a"))

    def test_a_phase_that_never_began_is_null(self):
        Resolver(self)
        _, results = self.results("missing.test:1", self.closed_target(), self.open_target(),
                                  self.scripted("http://HOST", b"nonsense").url)
        self.assertEqual([[name for name in [*PHASES, "days_left"] if result[name] is not None]
                          for result in results],
                         [PHASES[:1], PHASES[:2], PHASES[:2], [*PHASES[:2], "reply_ms"]])

    def test_verbose_has_them_too_unless_nc_would_take_the_line(self):
        server = self.scripted("http://HOST", OK)
        self.assertRegex(self.aerelay("-zv", server.url).err,
                         r'succeeded! -- lookup_ms=\S+ connect_ms=\S+ reply_ms=\S+ reply="200 OK"')
        self.assertRegex(self.aerelay("-zv", net.LOOPBACK, server.port).err, r"succeeded!\n$")


class Silence(ScriptCase):
    def test_only_a_line_that_nc_would_take_is_silent(self):
        host, port = net.LOOPBACK, self.free_port(2)
        for words in [host, port], ["-nw1", host, f"{port}-{port + 1}"], ["-U", "missing"]:
            check = self.aerelay("-z", *words)
            self.assertEqual((check.status, check.err), (1, ""))
        for words in ([f"{host}:{port}"], [f"http://{host}:{port}"], [f"tcp://{host}", port],
                      ["-w", "1s", host, port], ["./missing"], ["unix:missing"],
                      [host, port, "--", "true"], ["--ipv4", host, port]):
            self.assert_check_fails(words, "failed")


class Repeat(ScriptCase):
    def flaky(self, *replies):
        replies = list(replies)
        return "http://" + self.serve(lambda sock: script(HEAD, replies.pop(0))(sock)).target + "/x"

    def test_a_line_each_time_and_a_summary(self):
        url = self.flaky(OK, b"HTTP/1.1 503 Busy\r\n\r\n", OK, OK)
        check = self.aerelay("-z", "--repeat", 4, "--interval", "1ms", url)
        self.assertEqual((check.status, check.out), (1, b""))
        *lines, summary = check.err.splitlines()
        self.assertEqual([line.split()[:3] for line in lines],
                         [[url, "failed" if n == 2 else "ok", f"seq={n}"] for n in range(1, 5)])
        self.assertRegex(lines[1], "reply_ms=.*: GET /x: 503 Busy$")
        self.assertRegex(summary, r": 4 checked, 1 failed, 25% loss; min \S+ ms, median \S+ ms, "
                                  r"p99 \S+ ms, max \S+ ms$")

    def test_the_summary_agrees_with_the_rounds(self):
        targets = [self.open_target(), self.closed_target()]
        status, results = self.results("--repeat", 101, "--interval", "1ms", *targets)
        *rounds, up, down = results
        times = sorted(each["ms"] for each in rounds if each["target"] == targets[0])
        self.assertEqual((status, len(times), up["ok"], up["min_ms"], up["max_ms"]),
                         (1, 101, True, times[0], times[100]))
        for name, exact in ("median_ms", times[50]), ("p99_ms", times[99]):
            self.assertAlmostEqual(up[name], exact, delta=exact / 200)
        self.assertEqual((down["event"], down["failed"], down["loss_percent"], down["min_ms"]),
                         ("summary", 101, 100, None))

    def test_the_interval_is_a_second(self):
        started = time.monotonic()
        check = self.aerelay("-z", "--quiet", "--repeat", 2, self.open_target())
        self.assertGreaterEqual(time.monotonic() - started, 1)
        self.assert_fails(check, 0, "2 checked, 0 failed, 0% loss")

    def test_a_signal_ends_it_with_the_summary(self):
        for number, target, status in [(signal.SIGINT, self.open_target(), 0),
                                       (signal.SIGTERM, self.closed_target(), 1)]:
            check = self.start("-z", "--json", "--repeat", "forever", "--interval", "1h", target)
            check.wait_out(b'"seq":1')
            check.signal(number)
            self.assert_status(check, status)
            self.assertEqual(json.loads(check.out.splitlines()[-1])["checks"], 1)

    def test_no_finished_check_is_no_success(self):
        check = self.aerelay("-z", "--repeat", "forever", "--max-time", "100ms",
                             f"http://{self.open_target()}")
        self.assert_fails(check, 1, "0 checked")

    def test_it_stops_when_stdout_is_gone(self):
        check = self.start("-z", "--json", "--repeat", "forever", "--interval", "1ms",
                           self.open_target(), stdout=PIPE)
        check.stdout.close()
        self.assert_fails(check, 6, "stdout")

    def test_usage(self):
        for words in ["0"], ["-1"], ["2", "--wait", "1"], ["2", "--any"], ["2", "--", "true"]:
            self.assert_fails(self.aerelay("-z", self.closed_target(), "--repeat", *words), 2,
                              "--repeat")
