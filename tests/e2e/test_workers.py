"""--workers and --busy-poll."""

import os
import signal

from support import datagrams, flow, isolation, links, net, procfs, tls
from support.build import need_linux
from support.case import Case
from support.certs import identity
from support.data import KIB, payload
from support.serving import Configured, first_line, named, rule, stats_report, wait_totals
from support.tls import TlsCase
from support.waiting import Background, wait_until

WORKERS = ("--workers", 4)


def in_parallel(count, function):
    """The results of function(0), function(1) and so on, each run on a thread of its own."""
    return [task.result(60) for task in [Background(function, n) for n in range(count)]]


def thread_count(process):
    return int(procfs.status_field(process, "Threads")[0])


class Workers(Case):
    def test_each_worker_is_a_thread(self):
        need_linux()
        two, five = (self.listen("--workers", count, "echo") for count in (2, 5))
        for server in two, five:
            self.assert_echoes(self.connect(server.port))
        wait_until(lambda: thread_count(five) - thread_count(two) == 3, "three more threads")

    def test_streams_are_intact_and_totals_exact(self):
        relay, data = links.echo_relay(self, "--json", *WORKERS), payload(100 * KIB)

        def visit(number):
            for _ in range(20):
                with net.connect(relay.port) as client:
                    self.assert_same(net.exchange(client, data[number:]), data[number:])
            return 20 * len(data[number:])

        size = sum(in_parallel(8, visit))
        wait_totals(relay, accepted=160, active=0, failed=0, bytes_in=size, bytes_out=size)
        self.assertTrue(procfs.is_idle(relay))

    def test_max_conns_is_shared_and_a_freed_place_is_seen_by_all(self):
        server = self.listen("--json", "--max-conns", 3, *WORKERS, "echo")
        with datagrams.paused(server):
            clients = [self.connect(server.port) for _ in range(40)]
        wait_totals(server, accepted=3)
        self.assertTrue(procfs.is_idle(server))
        self.assertEqual(stats_report(server)[-1]["accepted"], 3)
        self.assertEqual(in_parallel(40, lambda n: net.exchange(clients[n], b"x")), [b"x"] * 40)

    def test_crowd_under_a_low_descriptor_limit_is_served_in_turn(self):
        port = isolation.start_with_ulimit(self, "-n 64", *WORKERS, "relay",
                                           self.serve(net.echo).target).port
        clients = [self.connect(port) for _ in range(60)]
        self.assertEqual(in_parallel(60, lambda n: net.exchange(clients[n], b"x")), [b"x"] * 60)

    def test_unix_listener_is_shared(self):
        self.start("-l", "unix:sock", *WORKERS, "echo").wait_err("Listening on")
        replies = in_parallel(20, lambda _: net.exchange(self.connect(self.tmp / "sock"), b"x"))
        self.assertEqual(replies, [b"x"] * 20)

    def test_udp_client_keeps_one_flow_through_reloads(self):
        port, target = self.free_port(), datagrams.Server(self, datagrams.tell_sender)
        rules = [rule(port, "-u relay", target.target)]
        server = Configured(self, rules, *WORKERS)
        clients = [datagrams.client(self, port) for _ in range(20)]
        flows = [datagrams.ask(client, b"?") for client in clients]
        for count in range(4):
            server.reload([f"-l unixgram:other{n} echo" for n in range(count)] + rules)
            self.assertEqual([datagrams.ask(client, b"?") for client in clients], flows)

    def test_reload_reaches_every_worker(self):
        port = self.free_port()
        old, new = (rule(port, "relay", self.serve(named(name)).target) for name in ("old", "new"))
        server = Configured(self, [old], *WORKERS)
        server.reload([new])
        server.reload([new])
        self.assertEqual(set(in_parallel(40, lambda _: first_line(port))), {"new"})
        server.reload([])
        wait_until(lambda: not net.accepts(port), "the listener to close")

    def test_drain_waits_for_the_clients_of_every_worker(self):
        server = self.listen("--drain", "1h", *WORKERS, "echo")
        clients = in_parallel(20, lambda _: self.connect(server.port))
        for client in clients:
            self.assert_echoes(client)
        server.signal(signal.SIGTERM)
        wait_until(lambda: not net.accepts(server.port), "the listener to close")
        for client in clients:
            self.assertEqual(net.exchange(client, b"bye"), b"bye")
        self.assert_status(server, 0)

    def test_max_time_ends_busy_workers(self):
        server = self.listen("--max-time", "1s", *WORKERS, "relay",
                             self.serve(flow.send_forever).target)
        for _ in range(4):
            Background(flow.discard, self.connect(server.port))
        self.assert_status(server, 4)

    def test_bad_use(self):
        for text in "0", "-1", "many", "2x", "1000000":
            self.assert_fails(self.start("-l", "127.0.0.1:0", "--workers", text, "echo"), 2, text)
        self.assert_fails(self.start("-l", "127.0.0.1:0", *WORKERS), 2, "--workers")


class WithTls(TlsCase):
    def test_handshakes_go_on_while_certificates_are_reloaded(self):
        """The reload hangs on a FIFO. Clients from before it shake hands only after it, when the
        old rule would be gone if they didn't hold it. It follows the files too, in time."""
        old, new = identity("server"), identity("server2")
        cert, key = (self.file(path.name, path.read_bytes()) for path in (old.cert, old.key))
        server = self.listen_tls("-v", *WORKERS, "echo", credentials=["--cert", cert, "--key", key],
                                 env={"MALLOC_PERTURB_": 165})
        early = [self.connect(server.port) for _ in range(8)]
        server.wait_err("Connection received", len(early))

        def name_served(sock):
            client = tls.Connection(sock, tls.client_context(), server_hostname="localhost")
            self.assert_echoes(client)
            return client.peer_name()

        cert.write_bytes(new.cert.read_bytes())
        key.unlink()
        os.mkfifo(key)
        server.signal(signal.SIGHUP)
        with open(key, "wb") as fifo:
            self.assertEqual(name_served(self.connect(server.port)), "server")
            self.file("key.new", new.key.read_bytes()).replace(key)
            fifo.write(new.key.read_bytes())
        wait_until(lambda: name_served(self.connect(server.port)) == "server2", "the reload")
        self.assertLessEqual({name_served(sock) for sock in early}, {"server", "server2"})


class BusyPoll(Case):
    def test_it_spins_after_traffic_and_still_obeys_signals(self):
        server = self.listen("--busy-poll", "1s", "echo")
        client = self.connect(server.port)
        spent = procfs.cpu_seconds(server)
        self.assert_echoes(client)
        server.wait_for(lambda: procfs.cpu_seconds(server) > spent + 0.05, "time spent spinning")
        client.close()
        server.signal(signal.SIGTERM)
        self.assert_status(server, 0)

    def test_it_sleeps_once_its_time_is_over(self):
        relay = links.echo_relay(self, "--busy-poll", "200us", "--workers", 2)
        client = self.connect(relay.port)
        for seed in range(100):
            self.assert_echoes(client, payload(64, seed))
        self.assertTrue(procfs.is_idle(relay))
        self.assert_echoes(client)

    def test_timers_fire_while_it_spins(self):
        server = self.listen("--busy-poll", "1s", "--idle-timeout", "50ms", "echo")
        self.assertFalse(flow.is_quiet(self.connect(server.port), 0.9))
