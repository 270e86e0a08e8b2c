"""Echo mode."""

from support import flow, net
from support.case import Case
from support.data import MIB, payload
from support.waiting import Background


class Echo(Case):
    def test_everything_comes_back_before_the_end(self):
        data = payload(16 * MIB)
        self.assert_same(net.exchange(self.connect(self.listen("echo").port), data), data)

    def test_a_client_that_sends_nothing_gets_a_clean_end(self):
        self.assertEqual(net.exchange(self.connect(self.listen("echo").port), b""), b"")

    def test_many_clients_each_get_their_own_bytes(self):
        port = self.listen("echo").port
        clients = [self.connect(port) for _ in range(100)]
        for number, client in enumerate(clients):
            client.sendall(payload(1000, number))
        for number, client in enumerate(clients):
            self.assert_same(net.read_exactly(client, 1000), payload(1000, number))

    def test_a_client_that_does_not_read_is_held_back_and_loses_nothing(self):
        data = payload(MIB) * 64
        port = self.listen("echo").port
        greedy = self.connect(port)
        rest = flow.send_until_stalled(greedy, data)
        self.assertGreater(len(rest), 0)
        self.assert_echoes(self.connect(port))
        Background(net.send_and_shut, greedy, rest)
        self.assert_same(net.read_all(greedy), data)

    def test_a_reset_touches_no_other_client(self):
        port = self.listen("echo").port
        bystander, breaker = self.connect(port), self.connect(port)
        flow.send_until_stalled(breaker, bytes(64 * MIB))
        net.reset(breaker)
        data = payload(MIB)
        self.assert_same(net.exchange(bystander, data), data)

    def test_prints_one_line_and_nothing_on_stdout(self):
        process = self.listen("echo")
        net.exchange(self.connect(process.port), b"ping")
        self.assertEqual(process.stop(), 0)
        self.assertEqual(len(process.err.splitlines()), 1, process.err)
        self.assertEqual(process.out, b"")

    def test_quiet_drops_the_start_up_line(self):
        port = self.free_port()
        process = self.start("--quiet", "-l", net.LOOPBACK, port, "echo")
        process.wait_for(lambda: net.accepts(port), "a listener")
        self.assertEqual(process.stop(), 0)
        self.assertEqual(process.err, "")
