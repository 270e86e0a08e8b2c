"""What echo, relay and exec say on stderr about their clients."""

from support import links, net
from support.case import Case
from support.serving import is_served, wait_totals

DURATION = r"\d(us|ms| ?s)\b"


class ConnectionEnds(Case):
    def end_line(self, process, port):
        """The line about the end of the connection from this port."""
        return process.wait_err(rf"^.*\b{port}\b.*{DURATION}.*$")[0]

    def test_line_has_peer_target_bytes_and_duration(self):
        relay = self.listen("-v", "relay", (target := self.serve()).target)
        client = self.connect(relay.port)
        net.send_and_shut(client, bytes(123))
        net.exchange(target.accept(), bytes(321))
        line = self.end_line(relay, client.getsockname()[1])
        self.assertRegex(line, rf"127\.0\.0\.1.*{target.port}\b.*\b123\b.*\b321\b")

    def test_line_gives_the_reason(self):
        relay = links.Relay(self, "-v", "--idle-timeout", "1s")
        (aborted, backend), (silent, _) = relay.pair(), relay.pair()
        net.reset(backend)
        self.assertIn("reset", self.end_line(relay.process, aborted.getsockname()[1]))
        self.assertRegex(self.end_line(relay.process, silent.getsockname()[1]), "idle|silent")

    def test_every_mode_has_one_json_event_for_each_end(self):
        for mode in ["echo"], ["exec", "--", "cat"], ["relay", self.serve(net.echo).target]:
            server = self.listen("-v", "--json", "--workers", 2, *mode)
            for size in range(1, 11):
                net.exchange(self.connect(server.port), bytes(size))
            self.assertEqual(server.stop(), 0)
            ends = [line for line in server.json_lines() if "reason" in line]
            self.assertCountEqual([(line["bytes_in"], line["bytes_out"]) for line in ends],
                                  [(size, size) for size in range(1, 11)])

    def test_without_v_clients_come_and_go_in_silence(self):
        relay = links.echo_relay(self)
        net.exchange(self.connect(relay.port), b"ping")
        relay.stop()
        self.assertEqual(len(relay.err.splitlines()), 1, relay.err)


class RepeatedErrors(Case):
    def assert_limited(self, server, word):
        for _ in range(200):
            self.assertFalse(is_served(server.port, b"no header\n"))
        wait_totals(server, failed=200)
        server.stop()
        lines = [line for line in server.json_lines()[1:] if line["event"] != "stats"]
        self.assertLess(len(lines), 40, server.err)
        self.assertIn(word, lines[0]["message"])
        self.assertRegex(server.err, r"\d+ (more|similar)")

    def test_dead_target(self):
        relay = self.listen("--json", "relay", net.LOOPBACK, self.free_port())
        self.assert_limited(relay, "refused")

    def test_bad_clients(self):
        self.assert_limited(self.listen("--json", "--accept-proxy", "echo"), "PROXY")
