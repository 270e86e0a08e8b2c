"""--sni: many names on one port."""

import resource
import signal
import socket
import struct
import time

from support import datagrams, flow, net, tls
from support.build import event_loop, need, need_program
from support.case import Case
from support.certs import identity
from support.data import KIB, MIB, payload
from support.serving import Configured, named, read_line, rule, stats_report, wait_totals
from support.tls import TlsCase
from support.waiting import wait_until


def vector(width, data):
    return len(data).to_bytes(width, "big") + data


def hello(name=None, padding=0, record_size=16384):
    """A ClientHello whose name follows that much padding."""
    extensions = struct.pack(">H", 21) + vector(2, bytes(padding))
    if name is not None:
        extensions += b"\0\0" + vector(2, vector(2, b"\0" + vector(2, name.encode())))
    message = b"\1" + vector(3, b"\3\3" + bytes(32) + vector(1, b"") + vector(2, b"\x13\1")
                             + vector(1, b"\0") + vector(2, extensions))
    return b"".join(b"\x16\3\1" + vector(2, message[at:at + record_size])
                    for at in range(0, len(message), record_size))


class Routing:
    def setUp(self):
        super().setUp()
        self.port = self.free_port()
        self.targets = {}

    def route(self, label, *words):
        """A rule whose target says the label, and echoes."""
        if label not in self.targets:
            self.targets[label] = self.serve(named(label)).target
        return rule(self.port, *words, "relay", self.targets[label])

    def ask(self, first_bytes, **options):
        client = self.connect(self.port, **options)
        client.sendall(first_bytes)
        return client

    def assert_gets(self, client, label, sent):
        self.assertEqual(read_line(client), label)
        self.assert_same(net.read_exactly(client, len(sent)), sent)

    def assert_routes(self, first_bytes, label):
        self.assert_gets(self.ask(first_bytes), label, first_bytes)


class Names(Routing, Case):
    def setUp(self):
        super().setUp()
        self.rules = [self.route("wild", "--sni '*.Example.test'"), self.route("default"),
                      self.route("git", "--sni git.example.test --sni GIT.other.test.")]
        self.server = Configured(self, self.rules, "--json")

    def test_a_rule_with_a_name_may_lead_to_datagrams(self):
        target = datagrams.Server(self, datagrams.echo).target
        self.server.reload([rule(self.port, "--sni udp.test --lines relay", target)])
        sent = hello("udp.test") + b"\n"
        self.assert_same(net.read_exactly(self.ask(sent), len(sent)), sent)

    def test_which_rule_gets_a_name(self):
        for name, label in [("git.example.test", "git"), ("Git.EXAMPLE.test.", "git"),
                            ("git.other.test", "git"), ("www.example.test", "wild"),
                            ("a.b.example.test", "default"), ("example.test", "default"),
                            (".example.test", "default"), ("git.example.test\0", "default"),
                            ("xgit.other.test", "default"), ("x" * 300, "default"),
                            ("", "default"), (None, "default")]:
            with self.subTest(name):
                self.assert_routes(hello(name), label)

    def test_other_protocols_go_to_the_default_with_their_bytes(self):
        whole = hello("git.example.test")
        for data in [b"SSH-2.0-x\r\n", b"G", b"\x16\x09", b"\x16\3\1\0\0", b"\x16\3\1\xff\xff",
                     whole[:5] + b"\2" + whole[6:], payload(100 * KIB)]:
            self.assert_routes(data, "default")

    def test_hello_in_many_segments_and_records(self):
        data = hello("git.example.test", record_size=3)
        client = self.connect(self.port)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for at in range(len(data)):
            client.sendall(data[at:at + 1])
            time.sleep(0.001)  # keeps the segments apart
        self.assert_gets(client, "git", data)

    def test_limits_of_a_hello(self):
        room = 64 * KIB - (len(hello("git.example.test")) - 9)
        self.assert_routes(hello("git.example.test", room), "git")
        self.assert_routes(hello("git.example.test", room, record_size=6), "git")
        self.assert_routes(hello("git.example.test", room + 1), "default")
        self.assert_routes(hello("git.example.test", room, record_size=1), "default")

    def test_silent_clients_get_the_default_and_hold_up_nobody(self):
        part = hello("git.example.test")[:20]
        silent, stalled = self.connect(self.port), self.ask(part)
        started = time.monotonic()
        self.assert_routes(hello("git.example.test"), "git")
        self.assertEqual(read_line(silent), "default")
        self.assertGreater(time.monotonic() - started, 1)
        self.assert_gets(stalled, "default", part)

    def test_half_close_before_the_name_is_passed_on(self):
        self.assertEqual(net.exchange(self.connect(self.port), b"\x16\3"), b"default\n\x16\3")

    def test_bulk_follows_the_hello_intact(self):
        data = hello("git.example.test") + payload(8 * MIB)
        self.assert_same(net.exchange(self.connect(self.port), data), b"git\n" + data)

    def test_stats_are_for_each_rule_and_outlast_a_reload(self):
        data = hello("git.other.test")
        for _ in range(2):
            self.assert_routes(data, "git")
            self.server.reload(self.rules[::-1])
        address = f"{net.LOOPBACK}:{self.port}"
        wait_totals(self.server.process, bytes_in=2 * len(data) + 2 * len(b"ping"))
        lines = {line.get("rule"): line for line in stats_report(self.server.process)}
        self.assertEqual([lines[address + name]["accepted"]
                          for name in (" git.example.test", " *.example.test", "")], [2, 0, 0])

    def test_reload_changes_routes_and_keeps_clients(self):
        data = hello("git.example.test")
        bridged, undecided = self.ask(data), self.ask(data[:9])
        self.assert_gets(bridged, "git", data)
        self.server.reload(self.rules[:2])
        undecided.sendall(data[9:])
        self.assert_gets(undecided, "wild", data)
        for rules, label in (self.rules[1:2], "default"), (self.rules[2:], "git"):
            self.server.reload(rules)
            self.assert_routes(data, label)
        self.assert_echoes(bridged)

    def half_asked(self, data):
        """A client that the server has accepted, since it has served a later one."""
        client = self.ask(data[:9])
        self.assert_routes(data, "git")
        return client

    def test_client_that_is_saying_its_name_outlives_the_address(self):
        data = hello("git.example.test")
        client = self.half_asked(data)
        self.server.reload([])
        client.sendall(data[9:])
        self.assert_gets(client, "git", data)

    def test_drain_waits_for_it_too(self):
        self.server.reload(self.rules[2:])
        data = hello("git.example.test")
        client = self.ask(data[:9])
        self.assertEqual(net.read_to_end(self.ask(b"x"))[0], b"")
        self.server.process.signal(signal.SIGTERM)
        wait_until(lambda: not net.accepts(self.port), "the listener to close")
        self.assertEqual(net.exchange(client, data[9:]), b"git\n" + data)
        self.assert_status(self.server.process, 0)


class Limits(Routing, Case):
    def test_without_a_default_others_are_reset(self):
        server = self.start(*self.route("a", "--sni a.test").split(), "-v", "--json")
        server.wait_err("Listening on.*for a.test")
        for data in hello("b.test"), hello(), b"GET / HTTP/1.0\r\n\r\n":
            self.assertEqual(net.read_to_end(self.ask(data)), (b"", "reset"))
        server.wait_err("no rule for b.test")
        self.assert_routes(hello("a.test"), "a")
        wait_totals(server, denied=3, accepted=1)

    def test_each_rule_has_its_own_allow(self):
        Configured(self, [self.route("a", "--sni a.test --allow 192.0.2.1"), self.route("rest")])
        self.assertEqual(net.read_to_end(self.ask(hello("a.test"))), (b"", "reset"))
        self.assert_routes(hello("b.test"), "rest")

    def test_clients_of_a_full_rule_wait_and_hold_up_no_other(self):
        Configured(self, [self.route("a", "--sni a.test --max-conns 1"), self.route("rest")])
        data = hello("a.test")
        current = self.ask(data)
        self.assert_gets(current, "a", data)
        waiting = [self.ask(data) for _ in range(3)]
        self.assert_routes(hello("b.test"), "rest")
        self.assertTrue(flow.is_quiet(waiting[0], 0.1))
        for client in waiting:
            current.close()
            self.assert_gets(current := client, "a", data)

    def test_clients_without_a_name_yet_count_against_the_descriptors(self):
        other = self.free_port()
        config = self.file("rules", f"{self.route('a', '--sni a.test')}\n{rule(other, 'echo')}")
        server = self.start_in_shell('ulimit -n 128 && exec "$@"', "--config", config)
        server.wait_err("Listening on", 2)
        crowd = [self.connect(self.port) for _ in range(120)]
        server.wait_err("have to wait")
        for _ in range(6):
            self.assert_echoes(self.connect(other))
        for client in crowd:
            client.close()
        self.assert_routes(hello("a.test"), "a")

    def test_they_are_bounded_whatever_the_descriptors(self):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        need(hard >= 2048 and event_loop() != "select", "needs many descriptors")
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, hard))
        server = Configured(self, [self.route("a", "--sni a.test")])
        with datagrams.paused(server.process):
            for _ in range(1030):
                self.connect(self.port)
        server.process.wait_err("have yet to say their name")

    def test_name_follows_a_proxy_header(self):
        Configured(self, [self.route(label, "--accept-proxy", words)
                          for label, words in [("a", "--sni a.test"), ("rest", "")]])
        for name, label in ("a.test", "a"), ("b.test", "rest"):
            client = self.ask(b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n" + hello(name))
            self.assert_gets(client, label, hello(name))

    def test_workers_get_the_bytes_that_were_read(self):
        Configured(self, [self.route("a", "--sni a.test")], "--workers", 2)
        for _ in range(4):
            self.assert_routes(hello("a.test"), "a")

    def test_ten_thousand_names(self):
        rules = [self.route("ab"[n % 2], f"--sni n{n}.test") for n in range(10000)]
        server = Configured(self, rules)
        for number in 0, 4999, 9999:
            self.assert_routes(hello(f"n{number}.test"), "ab"[number % 2])
        server.reload(rules[:0:-1])
        self.assert_routes(hello("n9998.test"), "a")
        self.assertEqual(net.read_to_end(self.ask(hello("n0.test"))), (b"", "reset"))


class BadUse(Case):
    def check(self, lines, *words):
        config = self.file("rules", "\n".join(f"-l {line} echo" for line in lines))
        self.assert_fails(self.start("--dry-run", "--config", config), 2, *words)

    def test_rules_that_cannot_share(self):
        self.check([":1 --sni a.test", ":1 --sni b.test", "tcp://:1 --sni A.test."],
                   "rules:3", "a.test", "line 1")
        self.check([":1 --sni a.test --sni a.test"], "rules:1", "twice")
        self.check([":1 --sni a.test", ":1", ":1"], "rules:3", "line 2")
        self.check([":1 --sni a.test", "127.0.0.1:1 --sni b.test"], "rules:2", "line 1", "hosts")
        self.check([":1 --sni a.test", ":1 --accept-proxy"], "rules:2", "line 1", "--accept-proxy")
        for option in "--ttl", "--min-ttl":
            self.check([":1", f":1 --sni a.test {option} 255"], "rules:2", "line 1", option)

    def test_words_that_are_no_names(self):
        for word in "*", "a.*.test", "*a.test", "a..test", "a.test:443", "192.0.2.1", "*.", "":
            self.check([f":1 --sni '{word}'"], "--sni")
        self.check(["udp://:1 --sni a.test"], "--sni", "datagrams")
        self.assert_fails(self.start("--sni", "a.test", "127.0.0.1:1"), 2, "--sni")


class RealTls(Routing, TlsCase):
    def terminating(self, label, name, *words):
        line = self.route(label, "--sni", name, *tls.server_options(), *words)
        return line.replace("-l ", "-l tls://")

    def open(self, name, context, session=None):
        return tls.Connection(self.connect(self.port), context, server_hostname=name,
                              session=session)

    def test_ticket_of_one_rule_does_not_resume_on_another(self):
        Configured(self, [self.terminating("open", "localhost"),
                          self.terminating("twin", "twin.test"),
                          self.terminating("closed", "server.test", "--client-ca",
                                           identity("ca").cert)])
        for version in tls.VERSIONS:
            context = tls.client_context(ca=None, version=version)

            def visit(name, session=None):
                client = self.open(name, context, session)
                return read_line(client), client.state.session_reused, client.state.session

            self.assertEqual(visit("localhost", visit("localhost")[2])[:2], ("open", True))
            self.assertEqual(visit("twin.test", visit("localhost")[2])[:2], ("twin", False))
            session = visit("localhost")[2]
            with self.assertRaises(OSError):
                visit("server.test", session)
        self.assertEqual(read_line(self.open("server.test", tls.client_context("client"))),
                         "closed")

    def start_web(self):
        def page(text):
            def handler(sock):
                net.read_through(sock, b"\r\n\r\n")
                sock.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(text), text))
            return handler

        Configured(self, [
            rule(self.port, "--sni server.test relay",
                 self.serve_tls(page(b"passed"), name="server2").target),
            rule(self.port, "--sni localhost", *tls.server_options(), "relay",
                 self.serve(page(b"ended")).target).replace("-l ", "-l tls://"),
            rule(self.port, "relay", self.serve(page(b"plain")).target)])

    def test_curl(self):
        self.start_web()
        for url, text in [("https://server.test", b"passed"), ("https://localhost", b"ended"),
                          ("http://server.test", b"plain")]:
            curl = self.spawn(need_program("curl"), "-qsS", "--noproxy", "*", "--connect-to",
                              f"::{net.LOOPBACK}:{self.port}", "--cacert", identity("ca").cert, url)
            self.assert_status(curl, 0)
            self.assertEqual(curl.out, text)

    def test_openssl(self):
        self.start_web()
        for name, subject in ("server.test", "server2"), ("localhost", "server"):
            client = self.spawn(need_program("openssl"), "s_client", "-connect",
                                f"{net.LOOPBACK}:{self.port}", "-servername", name, "-ign_eof",
                                stdin=b"GET / HTTP/1.0\r\n\r\n")
            client.wait()
            self.assertRegex(client.out.decode(), rf"subject=CN ?= ?{subject}\n(?s:.*)200 OK")
