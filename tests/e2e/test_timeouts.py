"""--connect-timeout, --idle-timeout, --max-time, --keepalive, -w and -q."""

import os
import socket
import time
from pathlib import Path

from support import build, flow, links, net, ports
from support.case import Case
from support.data import MIB
from support.process import PIPE
from support.waiting import holds_for, wait_until

TIMEOUT = 4


def trickles(sock, seconds):
    """Send a byte every few milliseconds for that long."""
    return holds_for(lambda: sock.send(b"."), seconds)


class TimedCase(Case):
    def assert_ends_after(self, seconds, *args, **options):
        """Run aerelay, which must take at least that long."""
        started = time.monotonic()
        process = self.aerelay(*args, **options)
        self.assertGreaterEqual(time.monotonic() - started, seconds, str(process))
        return process


class Connecting(TimedCase):
    def assert_gives_up(self, option):
        port = ports.silent_port(self)
        process = self.assert_ends_after(0.3, option, "300ms", net.LOOPBACK, port)
        self.assert_fails(process, TIMEOUT, port, "time")

    def test_connect_timeout_limits_it(self):
        self.assert_gives_up("--connect-timeout")

    def test_w_limits_it(self):
        self.assert_gives_up("-w")

    def test_max_time_limits_it(self):
        port = ports.silent_port(self)
        self.assert_fails(self.aerelay("--max-time", "200ms", net.LOOPBACK, port), TIMEOUT)

    def test_connect_timeout_does_not_limit_the_connection(self):
        process, _ = links.connecting(self, "--connect-timeout", "500ms")
        self.assertTrue(holds_for(process.running, 0.8), str(process))

    def test_a_relay_resets_the_client_of_a_target_that_never_answers(self):
        process = self.listen("--connect-timeout", "200ms", "relay", net.LOOPBACK,
                              ports.silent_port(self))
        self.assertEqual(net.read_to_end(self.connect(process.port)), (b"", "reset"))


class Silence(TimedCase):
    def test_w_ends_a_silent_connection_with_status_0(self):
        process = self.assert_ends_after(0.5, "-w", "0.5", self.serve().target, stdin=PIPE)
        self.assert_status(process, 0)

    def test_w_is_status_4_when_input_is_left_unsent(self):
        process = self.aerelay("-w", "0.5", self.serve().target, stdin=bytes(32 * MIB))
        self.assert_fails(process, TIMEOUT)

    def test_w_is_status_4_when_input_is_left_unacknowledged(self):
        process = self.aerelay("-w", "0.5", self.serve().target, stdin=bytes(MIB))
        self.assert_fails(process, TIMEOUT)

    def test_w_does_not_limit_the_wait_for_a_client(self):
        process = self.listen("-w", "100ms")
        self.assertTrue(holds_for(process.running, 0.4), str(process))
        self.connect(process.port)
        self.assert_status(process, 0)

    def assert_traffic_postpones(self, option, status):
        process, peer = links.connecting(self, option, "500ms")
        trickles(peer, 0.9)
        peer.sendall(b"end")
        self.assert_status(process, status)
        self.assertTrue(process.out.endswith(b"end"))

    def test_traffic_postpones_w(self):
        self.assert_traffic_postpones("-w", 0)

    def test_traffic_postpones_q(self):
        self.assert_traffic_postpones("-q", 0)

    def test_traffic_postpones_idle_timeout(self):
        self.assert_traffic_postpones("--idle-timeout", TIMEOUT)

    def test_q_counts_from_the_end_of_stdin(self):
        process, _ = links.connecting(self, "-q", "100ms", stdin=PIPE)
        self.assertTrue(holds_for(process.running, 0.4), str(process))
        process.stdin.close()
        self.assert_status(process, 0)

    def test_q_counts_from_the_delivery_of_stdin(self):
        process, peer = links.connecting(self, "-q", "100ms", stdin=bytes(MIB))
        self.assertTrue(holds_for(process.running, 0.4), str(process))
        self.assertEqual(len(net.read_all(peer)), MIB)
        self.assert_status(process, 0)

    def test_idle_timeout_is_status_4(self):
        server = self.serve()
        process = self.assert_ends_after(0.2, "--idle-timeout", "200ms", server.target)
        self.assert_fails(process, TIMEOUT, server.port)

    def test_a_relay_resets_the_silent_client_but_not_the_one_that_only_receives(self):
        relay = links.Relay(self, "--idle-timeout", "500ms")
        silent_pair = relay.pair()
        receiver, backend = relay.pair()
        trickles(backend, 1)
        net.send_and_shut(backend, b"end")
        self.assertTrue(net.read_all(receiver).endswith(b"end"))
        for sock in silent_pair:
            self.assertEqual(net.read_to_end(sock), (b"", "reset"))

    def test_a_relay_resets_a_half_closed_connection_that_is_silent(self):
        client, _ = links.Relay(self, "--idle-timeout", "500ms").pair()
        client.shutdown(socket.SHUT_WR)
        self.assertEqual(net.read_to_end(client), (b"", "reset"))

    def test_a_stream_that_idle_timeout_cuts_short_does_not_end_cleanly(self):
        client, backend = links.Relay(self, "--idle-timeout", "500ms").pair()
        self.assertRaises(ConnectionError, flow.send_forever, backend)
        self.assertEqual(net.read_to_end(client)[1], "reset")

    def test_echo_resets_a_silent_client_and_goes_on(self):
        process = self.listen("--idle-timeout", "500ms", "echo")
        self.assertEqual(net.read_to_end(self.connect(process.port)), (b"", "reset"))
        self.assert_echoes(self.connect(process.port))

    def test_timers_do_not_keep_a_finished_process_alive(self):
        timers = [f"--{name}=1h" for name in ("idle-timeout", "connect-timeout", "max-time",
                                              "stats")]
        process = self.start(*timers, "-w1h", "-q1h", self.serve(net.sends(b"hello")).target)
        self.assert_status(process, 0)


class MaxTime(TimedCase):
    def test_ends_a_busy_connection(self):
        server = self.serve(flow.discard)
        process = self.assert_ends_after(0.2, "--max-time", "200ms", server.target,
                                         stdin=self.closing(open("/dev/zero")))
        self.assert_fails(process, TIMEOUT)

    def test_ends_a_download_that_nobody_reads(self):
        process = self.start("--max-time", "300ms", self.serve(flow.send_forever).target,
                             stdout=PIPE)
        self.assert_fails(process, TIMEOUT)

    def test_includes_the_wait_for_a_client(self):
        process = self.assert_ends_after(0.2, "--max-time", "200ms", "-l", "127.0.0.1:0")
        self.assert_fails(process, TIMEOUT)

    def test_ends_a_server_that_has_clients(self):
        process = self.listen("--max-time", "1s", "--drain", "1h", "echo")
        self.connect(process.port)
        self.assert_fails(process, TIMEOUT)


class Keepalive(Case):
    KEEPALIVE_TIMER = 2

    def seconds_to_probe(self, far_end):
        """When the kernel will probe from aerelay's end of a connection, or None if never."""
        build.need_linux()
        wanted = [f"{address[1]:04X}" for address in (far_end.getpeername(), far_end.getsockname())]
        for row in map(str.split, Path("/proc/net/tcp").read_text().splitlines()):
            if [field[-4:] for field in row[1:3]] == wanted:
                timer, ticks = (int(field, 16) for field in row[5].split(":"))
                return ticks / os.sysconf("SC_CLK_TCK") if timer == self.KEEPALIVE_TIMER else None
        return None

    def assert_probes_after(self, seconds, far_end):
        left = wait_until(lambda: self.seconds_to_probe(far_end), "a keepalive timer")
        self.assertTrue(seconds - 15 < left <= seconds, left)

    def test_default_is_30_seconds(self):
        self.assert_probes_after(30, links.connecting(self)[1])

    def test_covers_both_legs_of_a_relay(self):
        for far_end in links.Relay(self, "--keepalive", "10m").pair():
            self.assert_probes_after(600, far_end)

    def test_zero_turns_it_off(self):
        process, peer = links.connecting(self, "--keepalive", 0)
        peer.sendall(b"hello")
        process.wait_out(b"hello")
        self.assertIsNone(self.seconds_to_probe(peer))
