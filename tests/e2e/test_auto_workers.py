"""--workers auto, which is the default."""

import os
import signal
import threading
from types import SimpleNamespace

from support import build, net, procfs
from support.case import Case
from support.data import KIB, payload
from support.process import DEVNULL
from support.serving import wait_totals
from support.tls import TlsCase, trust
from support.waiting import Background, holds_for


def threads(process):
    return set(os.listdir(f"/proc/{process.pid}/task"))


def need_two_cores():
    build.need_linux()
    build.need(len(os.sched_getaffinity(0)) > 1, "needs two cores")


class LightLoad(Case):
    def assert_no_thread_is_added(self, *options):
        need_two_cores()
        server = self.listen(*options, "echo")
        clients = [self.connect(server.port) for _ in range(8)]
        before = threads(server)

        def chat():
            for client in clients:
                self.assert_echoes(client)
            return threads(server) == before

        self.assertTrue(holds_for(chat, 0.5))

    def test_it_adds_no_thread(self):
        self.assert_no_thread_is_added()

    def test_nor_does_spinning(self):
        self.assert_no_thread_is_added("--busy-poll", "1s")


class Saturation(TlsCase):
    """The server has as much TLS to do as its four floods together, and so is the bottleneck."""

    def setUp(self):
        need_two_cores()
        super().setUp()
        self.is_over = threading.Event()
        self.addCleanup(self.is_over.set)

    def start_streams(self, *options, cores=None):
        """Returns four more streams, which check their bytes."""
        self.server = self.listen_tls("--json", *options, "echo",
                                      preexec_fn=cores and (lambda: os.sched_setaffinity(0, cores)))
        clients = [self.connect_tls(self.server.port) for _ in range(4)]
        zeros = self.closing(open("/dev/zero", "rb"))
        self.before = threads(self.server)
        self.floods = [self.start(*trust(), f"tls://{net.LOOPBACK}:{self.server.port}",
                                  stdin=zeros, stdout=DEVNULL) for _ in range(4)]
        return [Background(self.converse, client) for client in clients]

    def converse(self, client):
        data = payload(20 * KIB)
        while not self.is_over.is_set():
            self.assert_echoes(client, data)
        return net.exchange(client, b"bye")

    def wait_for_work_on_a_new_thread(self):
        self.server.wait_for(lambda: any(
            procfs.cpu_seconds(SimpleNamespace(pid=f"{self.server.pid}/task/{thread}")) > 0.01
            for thread in threads(self.server) - self.before), "a new thread at work")

    def test_open_streams_move_to_a_new_thread_intact(self):
        streams = self.start_streams()
        self.wait_for_work_on_a_new_thread()
        self.is_over.set()
        self.assertEqual([stream.result() for stream in streams], [b"bye"] * 4)
        for flood in self.floods:
            self.assertTrue(flood.running())
            flood.stop()
        wait_totals(self.server, accepted=8, active=0)
        self.assertLess(len(threads(self.server) - self.before), len(os.sched_getaffinity(0)))

    def test_exit_ends_the_streams_of_every_thread(self):
        self.start_streams("--drain", 0)
        self.wait_for_work_on_a_new_thread()
        self.server.signal(signal.SIGTERM)
        self.assert_status(self.server, 0)

    def test_one_core_gets_one_thread(self):
        self.start_streams(cores={min(os.sched_getaffinity(0))})
        self.assertTrue(holds_for(lambda: threads(self.server) == self.before, 0.5))
