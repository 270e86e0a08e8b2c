"""--metrics, and the table of connections."""

import http.client
import json
import re
import signal
import ssl
import time

from support import datagrams, flow, links, net, procfs, tls
from support.build import need_program, run_tool
from support.case import Case
from support.certs import identity
from support.data import KIB, MIB
from support.resolver import Resolver
from support.serving import Configured, is_served, rule, stats_report
from support.tls import TlsCase
from support.tunnels import TunnelCase
from support.waiting import Background, wait_until

METRICS = "--metrics", "127.0.0.1:0"
SAMPLE = re.compile(r"^aerelay_(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'\w+="((?:\\.|[^"\\])*)"')


def name_of(sock):
    return "%s:%d" % sock.getsockname()


class Scraping(Case):
    def address(self, process):
        return int(process.wait_err(r"Metrics on \S+ (\d+)")[1])

    def ask(self, address, request):
        with net.connect(address) as sock:
            sock.sendall(request)
            response = http.client.HTTPResponse(sock)
            response.begin()
            return response.status, response.read().decode()

    def page(self, process, path):
        status, text = self.ask(self.address(process), f"GET {path} HTTP/1.1\r\n\r\n".encode())
        self.assertEqual(status, 200)
        return text

    def metrics(self, process):
        """The values by (name, label value, ...). No series may come twice."""
        samples = [((name, *(re.sub(r"\\(.)", r"\1", value) for value in LABEL.findall(labels))),
                    float(value))
                   for name, labels, value in SAMPLE.findall(self.page(process, "/metrics"))]
        self.assertEqual(len(samples), len(dict(samples)))
        return dict(samples)

    def wait_metrics(self, process, expected):
        wait_until(lambda: expected.items() <= self.metrics(process).items(),
                   lambda: f"{expected} in {self.metrics(process)}")

    def connections(self, process):
        return list(map(json.loads, self.page(process, "/connections").splitlines()))

    def wait_connection(self, process, client, **expected):
        def find():
            return [row for row in self.connections(process)
                    if {"peer": name_of(client), **expected}.items() <= row.items()]

        return wait_until(find, lambda: f"{expected} in {self.connections(process)}")[0]


class Metrics(Scraping):
    def test_counters_are_those_of_stats_across_workers_and_reloads(self):
        port, target = self.free_port(), self.serve(net.echo).target
        rules, name = [rule(port, "--deny 127.0.0.2 relay", target)], f"127.0.0.1:{port}"
        server = Configured(self, rules, *METRICS, "--json", "--workers", 3)
        kept = self.connect(port)
        self.assert_echoes(kept, b"1234")
        for _ in range(2):
            for _ in range(5):
                net.exchange(self.connect(port), bytes(100 * KIB))
            server.reload(rules)
        self.assertFalse(is_served(port, source="127.0.0.2"))
        expected = {"connections_active": 1, "connections_accepted_total": 11,
                    "connections_failed_total": 0, "connections_denied_total": 1,
                    "datagrams_dropped_total": 0, "received_bytes_total": 1000 * KIB + 4,
                    "sent_bytes_total": 1000 * KIB + 4}
        self.wait_metrics(server.process, {(key, name): value for key, value in expected.items()})
        stats = stats_report(server.process)[0]
        self.assertEqual([stats[key] for key in "active accepted failed denied dropped bytes_in "
                          "bytes_out".split()], list(expected.values()))
        metrics = self.metrics(server.process)
        self.assertEqual(metrics["connect_duration_seconds_count", name], 11)
        self.assertEqual(metrics["connect_duration_seconds_bucket", name, "+Inf"], 11)
        self.assertGreater(metrics["connect_duration_seconds_sum", name], 0)

    def test_targets_and_waits(self):
        down, up = f"127.0.0.1:{self.free_port()}", self.serve(net.echo).target
        server = self.listen(*METRICS, "--max-conns", 1, "relay", down, up, up)
        name = f"127.0.0.1:{server.port}"
        self.assert_echoes(self.connect(server.port))
        self.wait_metrics(server, {("target_up", name, down): 0, ("target_up", name, up): 1,
                                   ("max_conns_waits_total", name): 0})
        self.connect(server.port)
        self.wait_metrics(server, {("max_conns_waits_total", name): 1})

    def test_the_last_reload(self):
        rules = ["-l unix:a echo"]
        server = Configured(self, rules, *METRICS)
        start = self.metrics(server.process)
        self.assertEqual(start["last_reload_success", ], 1)
        server.reload_fails(["nonsense"], "reload failed")
        failed = self.metrics(server.process)
        self.assertEqual(failed["last_reload_success", ], 0)
        self.assertGreater(failed["last_reload_timestamp_seconds", ],
                           start["last_reload_timestamp_seconds", ])
        self.assertAlmostEqual(failed["last_reload_timestamp_seconds", ], time.time(), delta=600)
        server.reload(rules)
        self.wait_metrics(server.process, {("last_reload_success",): 1})

    def test_a_rule_that_comes_back_while_its_old_client_stays(self):
        server = Configured(self, ["-l unix:a echo"], *METRICS)
        self.assert_echoes(self.connect(self.tmp / "a"))
        for rules in [], ["-l unix:a echo"]:
            server.reload(rules)
            self.wait_metrics(server.process, {("connections_active", "unix:a"): 1})

    def test_no_credential_is_shown(self):
        proxy = self.serve()
        server = self.listen(*METRICS, "-x", proxy.target, "-P", "alice", "relay", "example.test:1",
                             env={"AERELAY_PROXY_PASSWORD": "hunter2"})
        self.wait_connection(server, self.connect(server.port), waits_for="handshake")
        self.assertNotRegex(self.page(server, "/metrics") + self.page(server, "/connections"),
                            "alice|hunter2")


class MetricsOfTls(Scraping, TlsCase):
    def test_promtool_accepts_every_kind_of_rule_and_name(self):
        port, target = self.free_port(3), self.serve(net.echo).target
        server = Configured(self, [
            f"-l tls://127.0.0.1:{port} {' '.join(map(str, tls.server_options()))} relay {target}",
            rule(port + 1, "--tls exec -- cat"), rule(port + 2, "-u relay udp://127.0.0.1:9"),
            f"""-l 'unix:a"b\\c é' relay {target}"""], *METRICS)
        self.assert_echoes(self.connect_tls(port))
        end = run_tool(need_program("openssl"), "x509", "-enddate", "-noout", "-in",
                       identity("server").cert)
        metrics = self.metrics(server.process)
        self.assertIn(("target_up", 'unix:a"b\\c é', target), metrics)
        expiry = metrics["certificate_expiry_timestamp_seconds", f"tls://127.0.0.1:{port}",
                         str(identity("server").cert)]
        self.assertEqual(expiry, ssl.cert_time_to_seconds(end.strip().partition("=")[2]))
        self.promtool(self.page(server.process, "/metrics"))
        odd = self.start(*METRICS, "-lU", "\udcff\n", "echo")
        self.promtool(self.page(odd, "/metrics"))

    def promtool(self, page):
        self.assert_status(self.spawn(need_program("promtool"), "check", "metrics",
                                      stdin=page.encode()), 0)

    def test_clients_of_a_shared_port(self):
        port = self.free_port()
        server = Configured(self, [rule(port, "--tls --sni localhost --max-conns 1",
                                        *tls.server_options(), "echo")], *METRICS).process
        name = f"tls://127.0.0.1:{port} localhost"
        self.assert_echoes(self.connect_tls(port))
        second = self.connect(port)
        context = tls.client_context()
        Background(lambda: tls.Connection(second, context, server_hostname="localhost"))
        self.wait_connection(server, second, rule=name, waits_for="max-conns")
        self.assertFalse(is_served(port, b"no name\n"))
        self.wait_metrics(server, {("max_conns_waits_total", name): 1,
                                   ("connections_denied_total", "none"): 1})


class MetricsOfTunnels(Scraping, TunnelCase):
    def test_spare_links_on_both_sides(self):
        def spare_links(process):
            return [value for (name, *_), value in self.metrics(process).items()
                    if name == "tunnel_spare_links"]

        hub = self.hub(*METRICS)
        self.assertEqual(spare_links(hub), [0])
        agent = self.agent(hub.url, *METRICS, "echo")
        wait_until(lambda: spare_links(hub) == spare_links(agent) != [0], "spare links")
        client = self.connect(hub.port)
        self.assert_echoes(client)
        self.wait_connection(agent, client, bytes_in=4)


class Connections(Scraping):
    def test_fields_and_slow_sides(self):
        relay = links.Relay(self, *METRICS, "--workers", 2)
        pairs = [relay.pair() for _ in range(3)]
        floods = [Background(flow.send_until_stalled, sock, bytes(64 * MIB))
                  for sock in (pairs[1][0], pairs[2][1])]
        row = self.wait_connection(relay.process, pairs[0][0], waits_for=None)
        self.assertLessEqual(row.pop("idle"), row.pop("age"))
        self.assertEqual(row, {"id": 1, "rule": f"127.0.0.1:{relay.port}", "waits_for": None,
                               "peer": name_of(pairs[0][0]), "target": relay.server.target,
                               "bytes_in": 0, "bytes_out": 1})
        for flood in floods:
            flood.result()
        self.wait_connection(relay.process, pairs[1][0], waits_for="slow target")
        self.wait_connection(relay.process, pairs[2][0], waits_for="slow client")
        self.assertEqual([row["id"] for row in self.connections(relay.process)], [1, 2, 3])
        for client, backend in pairs:
            net.reset(client)
            net.reset(backend)
        wait_until(lambda: not self.connections(relay.process), "an empty list")

    def test_waits_before_the_bridge(self):
        Resolver(self).set("slow.test", "127.0.0.1", delay=60)
        port = self.free_port(4)
        server = Configured(self, [rule(port, "relay slow.test:1"),
                                   rule(port + 1, f"--wait 1m relay 127.0.0.1:{port + 3}"),
                                   rule(port + 2, "--accept-proxy echo")], *METRICS).process
        for offset, (wait, target) in enumerate([
                ("lookup", "slow.test:1"), ("connect", f"127.0.0.1:{port + 3}"),
                ("handshake", None)]):
            self.wait_connection(server, self.connect(port + offset), waits_for=wait, target=target)

    def test_flows(self):
        target = datagrams.Server(self, datagrams.echo).target
        server = self.listen(*METRICS, "-u", "relay", target)
        client = datagrams.client(self, server.port)
        datagrams.ask(client, b"ping")
        self.wait_connection(server, client, target=target, bytes_in=4, bytes_out=4)

    def test_sigusr2_prints_a_table_in_any_mode(self):
        server = self.listen("--workers", 2, "echo")
        served = self.connect(server.port)
        self.assert_echoes(served)
        client, peer = links.connecting(self, "-d")
        for process, sock, rest in (server, served, "echo .* 4 B +4 B  -"), (client, peer, ".*"):
            process.signal(signal.SIGUSR2)
            process.wait_err(rf"ID +RULE +PEER +TARGET .*\n +1  \S+ +{name_of(sock)} +{rest}$")

    def test_sigusr2_with_json(self):
        server = self.listen("--json", "echo")
        self.assert_echoes(self.connect(server.port))
        server.signal(signal.SIGUSR2)
        server.wait_err('"event":"connection",.*"id":1,.*"bytes_in":4,.*"waits_for":null')


class Http(Scraping):
    def test_what_is_served(self):
        server = self.listen("--metrics", "unix:m", "echo")
        for request, status in [(b"GET /metrics?a=b HTTP/1.0\n\n", 200),
                                (b"GET /connections HTTP/1.1\r\nHost: a\r\n\r\n", 200),
                                (b"GET / HTTP/1.1\r\n\r\n", 404),
                                (b"GET /metrics/ HTTP/1.1\r\n\r\n", 404),
                                (b"POST /metrics HTTP/1.1\r\n\r\n" + bytes(50 * KIB), 404),
                                (b"\0\xff\r\n\r\n", 404),
                                (b"GET /metrics HTTP/1.1\r\nA: " + b"a" * 8 * KIB, 431)]:
            self.assertEqual(self.ask(self.tmp / "m", request)[0], status, request[:30])
        head = net.exchange(self.connect(self.tmp / "m"), b"HEAD /metrics HTTP/1.1\r\n\r\n")
        self.assertRegex(head, rb"\AHTTP/1.1 200 OK\r\n(.+\r\n)+\r\n\Z")
        server.stop()
        self.assertFalse((self.tmp / "m").exists())

    def test_a_bare_port_is_loopback(self):
        server = self.listen("--metrics", 0, "echo")
        self.assertIn("0100007F", procfs.listening_hosts(server, self.address(server)))
        self.assertNotIn("00000000", procfs.listening_hosts(server, self.address(server)))

    def test_addresses_that_are_refused(self):
        for address, status in [("udp://:1", 2), ("tls://:1", 2), ("nonsense", 2), ("fd:9", 1),
                                (self.serve().target, 1)]:
            self.assert_fails(self.start("--metrics", address, "-lU", "s", "echo"), status,
                              "--metrics")

    def test_a_dry_run_knows_of_missing_directories(self):
        for option, scheme, status in ("--metrics", "unix:", 1), ("--pcap", "", 2):
            dry_run = ["--dry-run", "-lU", "s", "echo", option]
            self.assert_fails(self.start(*dry_run, f"{scheme}missing/x"), status, option, "No such")
            self.assert_status(self.start(*dry_run, f"{scheme}x"), 0)
        self.assertEqual(list(self.tmp.iterdir()), [])

    def test_silent_and_stalled_scrapers_hold_nobody_up_and_are_dropped(self):
        rules = [f"-l unix:{number} relay 127.0.0.1:1" for number in range(400)]
        server = Configured(self, [*rules, "-l unix:echo echo"], "--metrics", "unix:m").process
        stalled = self.connect(self.tmp / "m")
        stalled.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        silent = [self.connect(self.tmp / "m") for _ in range(30)]
        self.assert_echoes(self.connect(self.tmp / "echo"))
        page = self.ask(self.tmp / "m", b"GET /metrics HTTP/1.1\r\n\r\n")[1]
        self.assertEqual(page.count("\naerelay_target_up{"), 400)
        self.assertTrue(procfs.is_idle(server))
        before = procfs.socket_count(server)
        for sock in silent:
            self.assertEqual(net.read_to_end(sock)[0], b"")
        wait_until(lambda: procfs.socket_count(server) <= before - 7, "the end of all scrapes")
        self.assertFalse(net.read_to_end(stalled)[0].endswith(b"\r\n0\r\n\r\n"))
