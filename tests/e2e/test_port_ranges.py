"""Echo, relay and exec on a range of ports."""

from support import datagrams, net
from support.case import Case
from support.flow import is_quiet
from support.resolver import Resolver
from support.serving import Configured, first_line, is_served, named, rule, stats_report
from support.tls import TlsCase, client_context, server_options, trust


def span(first, count):
    return f"{first}-{first + count - 1}"


class Ranges(Case):
    def start_range(self, count, *args, host=f"{net.LOOPBACK}:", **options):
        first = self.free_port(count)
        process = self.start("-l", f"{host}{span(first, count)}", *args, **options)
        process.wait_err("Listening on")
        return process, range(first, first + count)

    def named_targets(self, count):
        """The first port of servers that say their offset."""
        first = self.free_port(count)
        for offset in range(count):
            self.serve(named(str(offset)), first + offset)
        return first


class Serving(Ranges):
    def test_ports_are_mapped_one_to_one_under_one_start_up_line(self):
        target = f"{net.LOOPBACK}:{span(self.named_targets(3), 3)}"
        process, ports = self.start_range(3, "relay", target)
        self.assertEqual([first_line(port) for port in ports], ["0", "1", "2"])
        self.assertEqual(process.err,
                         f"Listening on 127.0.0.1 {span(ports[0], 3)} (relay to {target})\n")

    def test_single_port_takes_all_and_stands_in_for_each_that_is_down(self):
        first = self.free_port(3)
        self.serve(named("own"), first + 1)
        _, ports = self.start_range(3, "relay", f"{net.LOOPBACK}:{span(first, 3)}",
                                    self.serve(named("spare")).target)
        self.assertEqual([first_line(port) for port in ports], ["spare", "own", "spare"])

    def test_echo_and_exec(self):
        for words in ["echo"], ["exec", "--", "cat"]:
            for port in self.start_range(3, *words)[1]:
                self.assertEqual(net.exchange(self.connect(port), b"ping"), b"ping")

    def test_datagrams(self):
        first = self.free_port(3)
        targets = [datagrams.bound(self, first + offset) for offset in range(3)]
        _, ports = self.start_range(3, "-u", "relay", net.LOOPBACK, span(first, 3))
        for port, target in zip(ports, targets):
            client = datagrams.client(self, port)
            client.send(b"ping")
            data, sender = target.recvfrom(100)
            target.sendto(data.upper(), sender)
            self.assertEqual(client.recv(100), b"PING")
        for port in self.start_range(3, "-u", "echo")[1]:
            self.assertEqual(datagrams.ask(datagrams.client(self, port), b"ping"), b"ping")

    def test_bare_range_stays_private_and_its_target_is_looked_up_once(self):
        resolver = Resolver(self)
        resolver.set("db.test", net.LOOPBACK)
        process, ports = self.start_range(20, "relay", "db.test:1", host="")
        self.assertIn(f"write :{span(ports[0], 20)} to publish it", process.err)
        self.assertEqual(resolver.lookups(), ["db.test"])
        self.assertTrue(net.accepts(ports[-1]))
        self.assertFalse(net.accepts(("127.0.0.2", ports[-1])))

    def test_port_that_is_taken_fails_the_start(self):
        first = self.free_port(3)
        self.serve(address=first + 2)
        process = self.aerelay("-l", f"{net.LOOPBACK}:{span(first, 3)}", "echo")
        self.assert_fails(process, 1, f":{first + 2}", "in use")
        self.assertNotIn("Listening", process.err)


class Limit(Ranges):
    def test_max_conns_is_for_all_ports_together(self):
        _, ports = self.start_range(3, "--max-conns", 2, "echo")
        served = [self.connect(port) for port in ports[:2]]
        for client in served:
            self.assert_echoes(client)
        waiting = self.connect(ports[2])
        waiting.sendall(b"ping")
        self.assertTrue(is_quiet(waiting, 0.2))
        served[0].close()
        self.assertEqual(net.read_exactly(waiting, 4), b"ping")

    def test_so_it_is_for_flows(self):
        target = datagrams.bound(self)
        _, ports = self.start_range(2, "-u", "--max-conns", 1, "relay", *target.getsockname())
        datagrams.client(self, ports[0]).send(b"first")
        self.assertEqual(target.recv(100), b"first")
        datagrams.client(self, ports[1]).send(b"second")
        self.assertTrue(datagrams.is_silent(target))

    def test_clients_from_before_a_reload_count_in_the_range_that_has_their_port(self):
        first = self.free_port(3)
        server = Configured(self, [rule(span(first, 2), "echo")])
        old = self.connect(first + 1)
        self.assert_echoes(old)
        server.reload([rule(span(first + 1, 2), "--max-conns 1 echo")])
        waiting = self.connect(first + 2)
        waiting.sendall(b"ping")
        self.assertTrue(is_quiet(waiting, 0.2))
        old.close()
        self.assertEqual(net.read_exactly(waiting, 4), b"ping")


class InConfig(Ranges):
    def test_reload_moves_the_range_and_keeps_its_clients(self):
        first, target = self.free_port(4), f"relay {net.LOOPBACK}:{span(self.named_targets(3), 3)}"
        server = Configured(self, [rule(span(first, 3), target)])
        clients = [self.connect(first + offset) for offset in range(3)]
        for client in clients:
            net.read_through(client)
        server.reload([rule(span(first + 1, 3), target)])
        server.process.wait_err("reloaded")
        self.assertFalse(net.accepts(first))
        self.assertEqual([first_line(first + offset) for offset in (1, 2, 3)], ["0", "1", "2"])
        for client in clients:
            self.assert_echoes(client)
        self.assertEqual(server.process.err.count("Listening on 127.0.0.1"), 2)
        self.assertIn(f"Listening on 127.0.0.1 {span(first + 1, 3)} ", server.process.err)

    def test_reload_binds_all_ports_or_none(self):
        first = self.free_port(4)
        self.serve(address=first + 3)
        server = Configured(self, [rule(span(first, 2), "echo")])
        server.reload_fails([rule(span(first, 4), "echo")], f"nothing changed.*:{first + 3}")
        self.assertEqual([is_served(first + offset) for offset in range(3)], [True, True, False])

    def test_each_range_has_one_line_of_stats(self):
        first = self.free_port(6)
        names = span(first, 3), span(first + 3, 2), first + 5
        server = Configured(self, [rule(name, "echo") for name in names], "--json")
        for port in range(first, first + 6):
            self.assert_echoes(self.connect(port))
        self.assertEqual([(line.get("rule"), line["active"], line["bytes_in"])
                          for line in stats_report(server.process)],
                         [(f"127.0.0.1:{names[0]}", 3, 12), (f"127.0.0.1:{names[1]}", 2, 8),
                          (f"127.0.0.1:{names[2]}", 1, 4), (None, 6, 24)])
        self.assertEqual({line["rate_in"] for line in stats_report(server.process)}, {0})


class OverTls(Ranges, TlsCase):
    def test_both_sides(self):
        _, back = self.start_range(3, *server_options(), "--tls", "echo")
        _, ports = self.start_range(3, *trust(), "relay", f"tls://127.0.0.1:{span(back[0], 3)}")
        for port in ports:
            self.assertEqual(net.exchange(self.connect(port), b"ping"), b"ping")

    def test_all_ports_share_one_context(self):
        """Only the context that issued a ticket can read it."""
        _, ports = self.start_range(2, *server_options(), "--tls", "echo")
        context = client_context()
        first = self.connect_tls(ports[0], context)
        self.assert_echoes(first)
        second = self.connect_tls(ports[1], context, first.state.session)
        self.assertTrue(second.state.session_reused)

    def test_one_port_may_be_shared_with_a_rule_for_a_name(self):
        first = self.free_port(2)
        Configured(self, [rule(span(first, 2), "--tls", *server_options(), "exec -- echo any"),
                          rule(first + 1, "--tls --sni localhost", *server_options(),
                               "exec -- echo named")]).process.wait_err("Listening", 2)
        self.assertEqual([net.read_through(self.connect_tls(port)) for port in (first, first + 1)],
                         [b"any\n", b"named\n"])

    def test_throwaway_pin_is_printed_once(self):
        process, _ = self.start_range(3, "--tls", "echo")
        process.stop()
        self.assertEqual(process.err.count("--pin"), 1)


class Usage(Case):
    def test_mistakes(self):
        for line, words in (("-l 8000-8010 relay db.test:9000-9011", "12 ports"),
                            ("-l 8000-8001 relay a.test:1-2 b.test:1-3", "b.test:1-3"),
                            ("-l 8000 relay db.test:9000-9001", "same length"),
                            ("-l unix:sock relay db.test:9000-9001", "same length"),
                            ("-l 8000-8010", "echo, relay or exec"),
                            ("-l 8010-8000 echo", "upwards"),
                            ("-l 0-5 echo", "port 0"),
                            ("-l 1-10001 echo", "too many rules"),
                            ("-l 8000-8010 relay 127.0.0.1:8005", "itself"),
                            ("-l 8000-8010 relay pty:link", "can't share"),
                            ("-l 1-2 --psk key relay tunnel://:7000", "can't share"),
                            ("-l 1-2 -x gw.test:1-2 relay db.test:1", "only for"),
                            ("-p 1-2 db.test 1", "only for"),
                            ("--metrics 1-2 -l 3 echo", "only for"),
                            ("a.test:1 relay db.test:1-2", "only for")):
            with self.subTest(line):
                self.assert_fails(self.aerelay("--dry-run", "-n", *line.split()), 2, words)

    def dry_run(self, *rules):
        return self.aerelay("--dry-run", "--config", self.file("rules", "\n".join(rules)))

    def test_each_port_counts_towards_the_limit_on_rules(self):
        self.assert_status(self.dry_run("-l 1-9999 echo", "-l 10000 echo"), 0)
        self.assert_fails(self.dry_run("-l 1-9999 echo", "-l 10000-10001 echo"), 2, "rules:2",
                          "too many rules")

    def test_ranges_that_overlap(self):
        self.assert_fails(self.dry_run("-l 8000-8010 echo", "-l 8010-8020 echo"), 2, "rules:2",
                          "8010", "line 1")
        self.assert_status(self.dry_run("-l 8000-8010 echo", "-ul 8000-8010 echo"), 0)
