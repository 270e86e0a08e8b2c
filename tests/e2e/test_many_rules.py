"""Rules don't harm each other: reserves of descriptors, large reloads, and ports that move."""

import resource
import signal
import socket
import threading

from support import build, datagrams, flow, net, network, procfs
from support.case import Case
from support.serving import Configured, first_line, named, rule, stats_report
from support.waiting import PATIENCE, Background, wait_until


def limit_descriptors(count):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))}


class Reserves(Case):
    """Of 128 descriptors about 100 are for clients, and so 8 are reserved for each rule."""

    def setUp(self):
        super().setUp()
        self.ports = [self.free_port() for _ in range(3)]
        target = datagrams.Server(self, datagrams.echo).target
        self.rules = [rule(self.ports[0], "echo"), rule(self.ports[1], "echo"),
                      rule(self.ports[2], "-u relay", target)]
        self.server = Configured(self, self.rules, "--json", **limit_descriptors(128))
        self.server.process.wait_err("Listening on", 3)

    def fill_first_rule(self):
        for _ in range(128):
            self.connect(self.ports[0])
        self.server.process.wait_err("have to wait")

    def assert_streams_are_served(self):
        for _ in range(6):
            self.assert_echoes(self.connect(self.ports[1]))

    def test_silent_clients_leave_room_for_streams_and_flows(self):
        self.fill_first_rule()
        self.assert_streams_are_served()
        for _ in range(6):
            self.assert_echoes(datagrams.client(self, self.ports[2]))
        self.assertGreater(stats_report(self.server.process)[0]["active"], 70)

    def test_flows_leave_room_for_streams(self):
        for _ in range(128):
            datagrams.client(self, self.ports[2]).send(b"x")
        self.server.process.wait_err("dropping the datagrams")
        self.assert_streams_are_served()

    def test_they_hold_after_reloads(self):
        for count in 1, 2, 3, 3, 3:
            self.server.reload(self.rules[:count])
        self.server.offer(self.rules)
        self.server.process.wait_err("reloaded", 12)  # each line has the word twice
        self.fill_first_rule()
        self.assert_streams_are_served()


class DiallersInACrowd(Case):
    def test_their_descriptors_are_kept_for_them_between_tries(self):
        port, far = self.free_port(), self.free_port()
        rules = [f"{net.LOOPBACK}:{far} relay {net.LOOPBACK}:{far}"] * 20
        server = Configured(self, [rule(port, "echo"), *rules], **limit_descriptors(128))
        for _ in range(128):
            self.connect(port)
        server.process.wait_err("have to wait")
        self.serve(net.read_to_end, far)
        server.process.wait_err(": connected", 20)
        self.assertNotIn("trying again", server.process.err.partition("have to wait")[2]
                         .replace("refused; trying again", ""))


class PortZero(Case):
    def test_rules_keep_their_ports_when_others_come_go_or_change(self):
        a, b, c, d = (rule(0, "exec -- echo", name) for name in "abcd")
        server = Configured(self, [a, b, c])
        ports = [int(server.process.wait_err(r"Listening on \S+ (\d+)", n)[1]) for n in (1, 2, 3)]
        for rules, names in ([a, b, c], "abc"), ([d, c, b, a], "abc"), ([c, a, b], "abc"), \
                            ([c, d, a], "adc"):
            server.reload(rules)
            self.assertEqual("".join(map(first_line, ports)), names)


class LargeReload(Case):
    COUNT = 9000

    def setUp(self):
        super().setUp()
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        build.need(hard > self.COUNT + 500 and build.event_loop() != "select",
                   "needs many descriptors")
        network.private_loopback()
        self.old, self.new = (self.serve(named(name), port).target
                              for name, port in [("old", 901), ("new", 902)])

    def rules(self, target, count=COUNT):
        return [rule(2000 + n, "relay", target) for n in range(count)]

    def start_server(self, rules):
        """What is logged goes to a file, which drops no line."""
        self.path, self.log = self.tmp / "rules", self.tmp / "log"
        self.path.write_text("\n".join(rules))
        with open(self.log, "wb") as log:
            self.server = self.start("--config", self.path, stderr=log)
        self.wait_log("Listening on", len(rules))

    def wait_log(self, text, count=1):
        self.server.wait_for(lambda: self.log.read_text().count(text) >= count, text, 60)

    def offer(self, rules):
        self.path.write_text("\n".join(rules))
        self.server.signal(signal.SIGHUP)

    def test_it_is_all_or_nothing_and_traffic_goes_on_meanwhile(self):
        self.start_server(self.rules(self.old, 1))
        client = self.connect(2000)
        self.assertEqual(net.read_through(client), b"old\n")
        self.offer([*self.rules(self.new), rule(901, "echo")])
        wait_until(lambda: self.assert_echoes(client) or "failed" in self.log.read_text(), "it")
        self.assertFalse(net.accepts(2001))
        self.assertEqual(first_line(2000), "old")
        for count, target in enumerate([self.old, self.new], 1):
            self.offer(self.rules(target))
            self.wait_log("reloaded", count)
        self.assertEqual({first_line(2000 + n) for n in (0, 4000, self.COUNT - 1)}, {"new"})
        self.server.signal(signal.SIGUSR1)
        self.wait_log("stats: ")
        self.assertEqual(self.log.read_text().count("stats for"), self.COUNT)
        self.assert_echoes(client)

    def test_the_memory_of_old_rules_goes_back(self):
        build.need(not build.is_sanitized() and not build.is_static(), "needs glibc's malloc")
        self.start_server(self.rules(self.old))
        before = procfs.rss(self.server)
        self.offer(self.rules(self.new))
        self.wait_log("reloaded")
        self.assertLess(procfs.rss(self.server), 1.3 * before)

    def test_drain_may_come_in_the_middle(self):
        self.start_server(self.rules(self.old, 1))
        self.offer(self.rules(self.new))
        wait_until(lambda: net.accepts(2001), "the first new listener")
        self.server.signal(signal.SIGTERM)
        self.assert_status(self.server, 0)


class MovingPort(Case):
    def setUp(self):
        super().setUp()
        network.private_loopback()
        self.tmp.chmod(0o755)
        self.is_over = threading.Event()
        self.addCleanup(self.is_over.set)

    def visit(self):
        count = 0
        while not self.is_over.is_set():
            with net.connect(7000) as client:
                self.assert_echoes(client)
            count += 1
        return count

    def move_under_load(self, *options):
        server = Configured(self, ["-l 127.0.0.1:7000 echo"], *options)
        visitors = [Background(self.visit) for _ in range(3)]
        for count, host in enumerate(["", "127.0.0.1", "0.0.0.0", ""], 1):
            server.offer([f"-l {host}:7000 echo"])
            server.process.wait_err("reloaded", count)
            self.assertEqual(net.accepts(("127.0.0.2", 7000)), host != "127.0.0.1")
        self.is_over.set()
        for visitor in visitors:
            self.assertGreater(visitor.result(), 0)

    def test_no_client_is_reset(self):
        self.move_under_load()

    def test_nor_one_that_waits_in_the_backlog(self):
        for port, old, new in (7000, net.LOOPBACK, ""), (7001, "", net.LOOPBACK):
            server = Configured(self, [f"-l {old}:{port} --max-conns 1 echo"], name=f"to{port}")
            first, waiting = self.connect(port), self.connect(port)
            self.assert_echoes(first)
            server.offer([f"-l {new}:{port} echo"])
            server.process.wait_err("reloaded")
            first.close()
            self.assert_echoes(waiting)

    def test_nor_one_whose_handshake_is_under_way(self):
        server = Configured(self, ["-l :7000 echo"])
        client = self.closing(socket.socket())
        client.settimeout(PATIENCE)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)  # holds its last ACK back
        client.connect((net.LOOPBACK, 7000))
        server.reload([rule(7000, "echo")])
        self.assert_echoes(client)

    def test_reload_that_fails_later_has_taken_no_client(self):
        self.serve(address=7001)
        server = Configured(self, ["-l :7000 echo"])
        visitor = Background(self.visit)
        server.reload_fails([rule(7000, "echo"), *(rule(n, "echo") for n in range(7100, 7400)),
                             rule(7001, "echo")], "7001.*in use")
        self.is_over.set()
        self.assertGreater(visitor.result(), 0)


class MovingPortAsUser(Case):
    def test_it_moves_and_the_client_in_its_backlog_stays(self):
        build.need_root()
        build.need_linux()
        self.tmp.chmod(0o755)
        port = self.free_port()
        server = Configured(self, [rule(port, "--max-conns 1 echo")], "--user", "nobody")
        first, waiting = self.connect(port), self.connect(port)
        self.assert_echoes(first)
        self.assertTrue(flow.is_quiet(waiting, 0.05))
        for count, host in enumerate(["0.0.0.0", net.LOOPBACK], 1):
            server.offer([f"-l {host}:{port} echo"])
            server.process.wait_err("reloaded", count)
            self.assert_echoes(waiting)
            self.assert_echoes(self.connect(port))
