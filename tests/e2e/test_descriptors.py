"""Many clients, and too few descriptors for them."""

import resource

from support import build, isolation, net, procfs
from support.case import Case
from support.data import MIB, payload
from support.waiting import Background

FD_SETSIZE = 1024


class Exhaustion(Case):
    def crowd(self, *mode):
        process = isolation.start_with_ulimit(self, "-n 32", *mode)
        return process, [self.connect(process.port) for _ in range(40)]

    def assert_waits_and_recovers(self, *mode):
        process, clients = self.crowd(*mode)
        process.wait_err(r".+", count=2)
        self.assertTrue(procfs.is_idle(process))
        for client in clients:
            self.assertEqual(net.exchange(client, b"ping"), b"ping")
        self.assert_echoes(self.connect(process.port))
        self.assertEqual(len(process.err.splitlines()), 2, process.err)

    def test_echo_logs_once_waits_and_recovers(self):
        self.assert_waits_and_recovers("echo")

    def test_a_relay_logs_once_waits_and_recovers(self):
        self.assert_waits_and_recovers("relay", self.serve(net.echo).target)

    def test_bulk_streams_do_without_spare_descriptors(self):
        data = payload(MIB)
        _, clients = self.crowd("relay", self.serve(net.echo).target)
        for task in [Background(net.exchange, client, data) for client in clients]:
            self.assert_same(task.result(), data)

    def test_descriptors_taken_by_the_parent_are_allowed_for(self):
        taken = [self.closing(open("/dev/null")).fileno() for _ in range(12)]
        process = self.start_in_shell('ulimit -n 40 && exec "$@"', "-l", "127.0.0.1:0", "relay",
                                      self.serve(net.echo).target, pass_fds=taken)
        for client in [self.connect(process.port) for _ in range(40)]:
            self.assertEqual(net.exchange(client, b"ping"), b"ping")

    def test_the_soft_limit_is_raised(self):
        process = isolation.start_with_ulimit(self, "-Sn 32", "echo")
        for _ in range(100):
            self.assert_echoes(self.connect(process.port))


class PastFdSetsize(Case):
    COUNT = FD_SETSIZE + 50

    def setUp(self):
        super().setUp()
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        build.need(hard >= 2 * FD_SETSIZE, "the hard limit on descriptors is too low")
        resource.setrlimit(resource.RLIMIT_NOFILE, (2 * FD_SETSIZE, hard))
        self.process = self.listen("echo")

    def test_all_clients_are_served_at_once(self):
        build.need(build.event_loop() != "select", "select stops at FD_SETSIZE")
        for _ in range(self.COUNT):
            self.assert_echoes(self.connect(self.process.port))

    def test_the_server_outlasts_them_whatever_its_event_loop(self):
        port = self.process.port
        first, *others = [self.connect(port) for _ in range(self.COUNT)]
        self.assert_echoes(first)
        for client in others:
            client.close()
        self.assert_echoes(self.connect(port))
