"""SIGTERM and its drain, SIGINT and SIGHUP."""

import os
import signal
import time
from pathlib import Path

from support import build, flow, isolation, links, net
from support.case import Case
from support.data import MIB, payload
from support.terminal import CTRL_C, Terminal
from support.waiting import holds_for, wait_until


class Drain(Case):
    def start_draining(self, *args):
        relay = links.Relay(self, *args)
        client, backend = relay.pair()
        relay.process.signal(signal.SIGTERM)
        wait_until(lambda: not net.accepts(relay.port), "the listener to close")
        return relay.process, client, backend

    def test_a_server_without_clients_exits_at_once(self):
        process = self.listen("--drain", "1h", "echo")
        process.signal(signal.SIGTERM)
        self.assert_status(process, 0)

    def test_open_connections_finish_and_then_it_exits(self):
        process = links.echo_relay(self, "--drain", "1h")
        client = self.connect(process.port)
        self.assert_echoes(client)
        process.signal(signal.SIGTERM)
        wait_until(lambda: not net.accepts(process.port), "the listener to close")
        data = payload(4 * MIB)
        self.assert_same(net.exchange(client, data), data)
        self.assert_status(process, 0)

    def test_it_drains_by_default(self):
        process, _, _ = self.start_draining()
        self.assertTrue(holds_for(process.running, 0.5), str(process))

    def test_it_ends_after_its_time(self):
        started = time.monotonic()
        process, client, _ = self.start_draining("--drain", "300ms")
        self.assertEqual(net.read_to_end(client)[0], b"")
        self.assert_status(process, 0)
        self.assertGreaterEqual(time.monotonic() - started, 0.3)

    def test_zero_does_not_wait(self):
        process, _, _ = self.start_draining("--drain", 0)
        self.assert_status(process, 0)

    def test_a_second_signal_ends_it(self):
        process, _, _ = self.start_draining("--drain", "1h")
        process.signal(signal.SIGTERM)
        self.assert_status(process, 0)

    def test_a_stream_that_it_cuts_short_does_not_end_cleanly(self):
        _, client, backend = self.start_draining("--drain", "300ms")
        self.assertRaises(ConnectionError, flow.send_forever, backend)
        self.assertEqual(net.read_to_end(client)[1], "reset")


class Interruption(Case):
    def test_ctrl_c_ends_a_connection_so_that_a_script_stops_too(self):
        terminal = Terminal(self)
        process, peer = links.connecting(self, stdin=terminal.slave, **terminal.controlling())
        terminal.type(b"line\n")
        net.read_through(peer)
        terminal.type(CTRL_C)
        self.assert_status(process, -signal.SIGINT)

    def test_an_interrupted_download_is_not_status_0(self):
        process, peer = links.connecting(self)
        peer.sendall(b"part")
        process.wait_out(b"part")
        self.assertNotEqual(process.stop(), 0)

    def test_sighup_does_not_end_a_server_or_its_connections(self):
        for process in self.listen("echo"), links.echo_relay(self):
            client = self.connect(process.port)
            self.assert_echoes(client)
            process.signal(signal.SIGHUP)
            self.assert_echoes(client)
            self.assert_echoes(self.connect(process.port))

    def test_sighup_ends_a_connection(self):
        process, _ = links.connecting(self)
        process.signal(signal.SIGHUP)
        self.assertNotEqual(process.wait(), 0)

    def test_a_transfer_survives_being_stopped_and_continued(self):
        process, peer = links.connecting(self)
        process.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        net.send_and_shut(peer, b"meanwhile")
        process.signal(signal.SIGCONT)
        self.assert_status(process, 0)
        self.assertEqual(process.out, b"meanwhile")

    def test_a_server_dies_of_sigint_so_that_a_script_stops_too(self):
        process = self.listen("echo")
        process.signal(signal.SIGINT)
        self.assert_status(process, -signal.SIGINT)


class AsInit(Case):
    """The kernel drops a signal to process 1 unless it has a handler."""

    def assert_ended_by(self, number, *mode):
        parent = isolation.start_unshared(self, ["--pid", "--mount-proc", "--kill-child"],
                                          "-l", "127.0.0.1:0", *mode)
        self.addCleanup(parent.signal, signal.SIGKILL)
        parent.wait_err("Listening on")
        children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children")
        build.need(children.exists(), "the kernel does not list children")
        os.kill(int(children.read_text()), number)
        self.assertIn(parent.wait(), (0, 128 + number), str(parent))

    def test_sigterm_ends_a_listener(self):
        self.assert_ended_by(signal.SIGTERM)

    def test_sigint_ends_a_listener(self):
        self.assert_ended_by(signal.SIGINT)

    def test_sigterm_ends_a_server(self):
        self.assert_ended_by(signal.SIGTERM, "echo")

    def test_sigint_ends_a_server(self):
        self.assert_ended_by(signal.SIGINT, "echo")
