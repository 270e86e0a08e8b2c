"""--stats, --json and SIGUSR1."""

import signal

from support import links, net
from support.case import Case
from support.data import MIB
from support.process import PIPE

JSON = ("--json", "--stats", "1h")


def stats_lines(process):
    return [line for line in process.json_lines() if line["event"] == "stats"]


class Stats(Case):
    def assert_has(self, line, **expected):
        self.assertEqual({name: line[name] for name in expected}, expected)

    def ask(self, process):
        """The line that SIGUSR1 prints."""
        seen = len(stats_lines(process))
        process.signal(signal.SIGUSR1)
        return process.wait_for(lambda: stats_lines(process)[seen:], "a line of stats")[0]

    def test_a_relay_counts_bytes_from_and_to_its_clients(self):
        def answer(backend):
            net.read_all(backend)
            backend.sendall(bytes(5 * MIB))

        process = self.listen(*JSON, "relay", self.serve(answer).target)
        for size in 100, 3 * MIB:
            net.exchange(self.connect(process.port), bytes(size))
        self.assertEqual(process.stop(), 0)
        self.assert_has(stats_lines(process)[-1], accepted=2, active=0, failed=0,
                        bytes_in=100 + 3 * MIB, bytes_out=10 * MIB)

    def test_echo_counts_both_directions(self):
        process = self.listen(*JSON, "echo")
        net.exchange(self.connect(process.port), bytes(MIB))
        self.assert_has(self.ask(process), bytes_in=MIB, bytes_out=MIB)

    def test_connect_counts_bytes_from_and_to_the_peer_at_exit(self):
        stdin = self.closing(open(self.file("input", bytes(2 * MIB))))
        process, peer = links.connecting(self, *JSON, stdin=stdin)
        net.exchange(peer, bytes(MIB))
        self.assert_status(process, 0)
        self.assert_has(stats_lines(process)[-1], bytes_in=MIB, bytes_out=2 * MIB)
        self.assertEqual(len(process.out), MIB)

    def test_open_connections_are_counted_as_they_run(self):
        process = self.listen(*JSON, "echo")
        clients = [self.connect(process.port) for _ in range(3)]
        for client in clients:
            self.assert_echoes(client, b"ping")
        self.assert_has(self.ask(process), accepted=3, active=3, bytes_in=12)
        clients[0].close()
        process.wait_for(lambda: self.ask(process)["active"] == 2, "one connection less")

    def test_an_unreachable_target_counts_as_failed(self):
        process = self.listen(*JSON, "relay", net.LOOPBACK, self.free_port())
        with self.assertRaises(ConnectionResetError):
            self.connect(process.port).recv(1)
        self.assert_has(self.ask(process), accepted=1, active=0, failed=1)

    def test_lines_come_by_themselves_with_a_rising_time(self):
        process = self.listen("--json", "--stats", "50ms", "echo")
        process.wait_for(lambda: len(stats_lines(process)) >= 4, "four lines of stats")
        times = [line["time"] for line in stats_lines(process)]
        self.assertEqual(times, sorted(times))
        self.assertLess(times[0], times[-1])

    def test_text_lines_have_totals_and_rates_and_stay_off_stdout(self):
        process = self.listen("--stats", "50ms", "echo")
        self.assert_echoes(self.connect(process.port), bytes(777))
        process.wait_err(r"\b777 ?B.*/s", count=2)
        self.assertEqual(process.out, b"")

    def test_sigusr1_prints_a_line_without_stats_and_the_transfer_goes_on(self):
        process, peer = links.connecting(self, stdin=PIPE)
        process.write(bytes(777))
        net.read_exactly(peer, 777)
        process.signal(signal.SIGUSR1)
        process.wait_err(r"\b777\b")
        peer.sendall(b"still there")
        process.wait_out(b"still there")

    def test_sigusr1_works_while_waiting_for_a_client(self):
        self.assert_has(self.ask(self.listen("--json")), accepted=0, bytes_in=0)

    def test_a_failed_run_prints_its_stats_too(self):
        process = self.aerelay(*JSON, net.LOOPBACK, self.free_port())
        self.assert_status(process, 1)
        self.assert_has(stats_lines(process)[-1], failed=1)

    def test_json_escapes_what_it_quotes(self):
        name = 'quote" backslash\\ tab\t'
        process = self.aerelay("--json", f"unix:{name}")
        self.assert_status(process, 1)
        self.assertIn(name, " ".join(map(str, process.json_lines()[-1].values())))
