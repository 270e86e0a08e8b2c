"""A dump whose reader has stalled holds up the dumped traffic, and nothing else."""

import json
import re
import signal

from support import datagrams, flow, net, procfs, tls
from support.build import is_sanitized, need_tls
from support.case import Case
from support.data import KIB, MIB, payload
from support.process import DEVNULL, PIPE
from support.serving import is_served, rule
from support.waiting import Background, wait_until


class StalledStderr(Case):
    def stalled(self, dumped, *args):
        """A server whose stderr nobody reads, and the ports of a dumped and a plain rule."""
        port = self.free_port(2)
        rules = self.file(f"rules-{port}",
                          f"{rule(port, '--hexdump', dumped)}\n{rule(port + 1, 'echo')}\n")
        server = self.start("--config", rules, "--json", *args, stderr=PIPE)
        wait_until(lambda: is_served(port + 1), "the server")
        return server, port, port + 1

    def flood(self, port):
        client = self.connect(port)
        Background(flow.discard, client)
        self.assertTrue(flow.send_until_stalled(client, bytes(256 * MIB)))

    def dumped(self, text, direction):
        events = map(json.loads, text.splitlines())
        return b"".join(bytes.fromhex(event["hex"]) for event in events
                        if event["event"] == "data" and event["direction"] == direction)

    def test_other_rules_timers_and_signals_go_on(self):
        def check(workers):
            server, dumped, plain = self.stalled("--idle-timeout 0.2 echo", "--workers", workers)
            for _ in range(8):
                client = self.connect(dumped)
                client.setblocking(False)
                client.send(bytes(MIB))
            self.flood(dumped)
            for _ in range(4):
                self.assert_echoes(self.connect(plain))
            self.assertEqual(net.read_to_end(self.connect(dumped)), (b"", "reset"))
            if not is_sanitized():
                self.assertLess(procfs.rss(server), 32 * MIB)
            server.signal(signal.SIGINT)
            self.assert_status(server, -signal.SIGINT)

        self.check_each(check, [(1,), (3,)])

    def test_no_byte_of_a_stream_is_lost(self):
        server, dumped, plain = self.stalled(f"relay {self.serve(net.echo).target}")
        data = payload(MIB)
        exchange = Background(net.exchange, self.connect(dumped), data)
        wait_until(lambda: procfs.is_idle(server, 0.2), "a pause")
        self.assert_echoes(self.connect(plain))
        output = Background(server.stderr.read)
        self.assert_same(exchange.result(), data)
        server.stop()
        for direction in "in", "out":
            self.assert_same(self.dumped(output.result(), direction), data)

    def test_datagrams_wait_and_all_that_pass_are_dumped(self):
        def check(job):
            server, dumped, plain = self.stalled(f"-u {job}")
            client, passed = datagrams.client(self, dumped), []
            while not passed or not datagrams.is_silent(client, 0.3):
                if passed:
                    client.recv(datagrams.ROOM)
                passed.append(payload(30 * KIB, len(passed)))
                client.send(passed[-1])
                self.assertLess(len(passed), 200)
            self.assert_echoes(self.connect(plain))
            self.assertTrue(procfs.is_idle(server))
            output = Background(server.stderr.read)
            self.assertEqual(client.recv(datagrams.ROOM), passed[-1])
            server.stop()
            for direction in "in", "out":
                self.assert_same(self.dumped(output.result(), direction), b"".join(passed))

        target = datagrams.Server(self, datagrams.echo).target
        self.check_each(check, [("echo",), (f"relay {target}",)])

    def test_an_end_that_tls_has_already_read_is_not_forgotten(self):
        need_tls()
        port = self.free_port(2)
        options = " ".join(map(str, tls.server_options()))
        rules = self.file("rules", f"-l tls://{net.LOOPBACK}:{port} {options} --hexdump echo\n"
                                   f"{rule(port + 1, '--hexdump', 'echo')}\n")
        server = self.start("--config", rules, stderr=PIPE)
        wait_until(lambda: is_served(port + 1), "the server")
        self.flood(port + 1)
        client = tls.Connection(self.connect(port), tls.client_context(),
                                server_hostname="localhost")
        client.state.write(b"last")  # It leaves with the close_notify, and no FIN follows.
        client.shutdown()
        self.assertEqual(net.read_exactly(client, 4), b"last")
        wait_until(lambda: procfs.is_idle(server), "a pause")
        output = Background(server.stderr.read)
        self.assertEqual(client.read_to_end(), (b"", "close_notify"))
        server.stop()
        output.result()

    def test_max_time_holds_in_every_mode(self):
        def check(*words):
            process = self.start("--hexdump", "--max-time", "0.3", *words, self.serve(
                flow.send_forever).target, stderr=flow.full_pipe(self), stdout=DEVNULL)
            self.assertNotEqual(process.wait(), 0)

        self.check_each(check, [("-d",), ("-z", "--expect", "never")])

    def test_a_check_waits_for_its_dump(self):
        check = self.start("-z", "--hexdump", "--expect", "end",
                           self.serve(net.sends(bytes(MIB // 2) + b"end")).target, stderr=PIPE)
        wait_until(lambda: procfs.is_idle(check, 0.2), "a pause")
        rows = re.findall(rb"^< .*\|(.*)\|$", check.stderr.read(), re.MULTILINE)
        self.assert_status(check, 0)
        self.assertEqual(len(b"".join(rows)), MIB // 2 + 3)
