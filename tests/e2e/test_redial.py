"""Relay and exec without -l that open their sides again: with -k, and in a config file."""

import os
import signal
import time
import urllib.request

from support import net, procfs, serving
from support.case import Case
from support.devices import Device, open_link
from support.waiting import holds_for


class RedialCase(Case):
    def assert_passes(self, sender, receiver, data=b"ping"):
        sender.sendall(data)
        self.assertEqual(net.read_exactly(receiver, len(data)), data)


class KeepOpen(RedialCase):
    def test_a_virtual_serial_port_outlasts_the_network(self):
        port = self.free_port()
        process = self.start("--json", "-k", "pty:link", "relay", f"{net.LOOPBACK}:{port}")
        program = open_link(self, process, "link")
        program.sendall(b"early")
        process.wait_for(lambda: serving.stats_report(process)[-1]["failed"] >= 3, "three tries")
        server = self.serve(address=port)
        peer = server.accept()
        self.assertEqual(net.read_exactly(peer, 5), b"early")
        peer.sendall(b"unread")
        self.assertEqual(net.exchange(peer, b""), b"")
        program.sendall(b"between")
        peer = server.accept()
        self.assertEqual(net.read_exactly(peer, 7), b"between")
        self.assertEqual(net.read_exactly(program, 6), b"unread")
        self.assertTrue(procfs.is_idle(process))
        events = [line["event"] for line in process.json_lines() if line["event"] != "stats"]
        self.assertEqual(events[:3], ["down", "up", "down"])
        process.signal(signal.SIGTERM)
        self.assertEqual(net.read_to_end(peer), (b"", "reset"))
        self.assert_status(process, 0)
        self.assertEqual(os.listdir(self.tmp), [])

    def test_a_device_that_is_unplugged_is_opened_again(self):
        device, server = Device(self), self.serve()
        process = self.start("-k", device.address, "relay", server.target)
        peer = server.accept()
        self.assert_passes(device.port, peer)
        device.unplug()
        self.assertEqual(net.read_to_end(peer), (b"", "reset"))
        process.wait_err("No such file or directory; trying again")
        device.plug_in()
        self.assert_passes(server.accept(), device.port)

    def test_the_pause_grows_and_brief_connections_are_not_logged_each(self):
        server = self.serve(lambda sock: (net.read_to_end(sock), time.monotonic())[1])
        process = self.start("-k", server.target, "exec", "--", "false")
        self.assertGreaterEqual(server.result(5) - server.result(4), 0.4)
        self.assertEqual([line.rpartition("false: ")[2] for line in process.err.splitlines()],
                         ["connected", "exited with status 1; trying again"])

    def test_a_drain_lets_the_connection_finish_and_dials_no_more(self):
        left, right = self.serve(), self.serve()
        process = self.start("-k", "--drain", "forever", left.target, "relay", right.target)
        first, second = left.accept(), right.accept()
        self.assert_passes(first, second)
        process.signal(signal.SIGTERM)
        self.assertTrue(holds_for(process.running, 0.7))
        net.send_and_shut(first, b"last")
        self.assertEqual(net.exchange(second, b""), b"last")
        self.assert_status(process, 0)

    def test_metrics_know_the_connection(self):
        process = self.start("-k", "--json", "--metrics", f"{net.LOOPBACK}:0",
                             "pty:a", "relay", "pty:b")
        self.assert_passes(open_link(self, process, "a"), open_link(self, process, "b"))
        [port] = process.wait_for(lambda: [line["port"] for line in process.json_lines()
                                           if line["event"] == "metrics"], "the port")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for path in "metrics", "connections":
            with opener.open(f"http://{net.LOOPBACK}:{port}/{path}") as reply:
                page = reply.read()
            self.assertIn(b"pty:a -> pty:b", page)
        self.assertIn(b'"peer":"device"', page)

    def test_a_drain_needs_it(self):
        process = self.aerelay("--drain", 1, "localhost:1", "relay", "localhost:2")
        self.assert_fails(process, 2, "-k")


class Config(RedialCase):
    def test_a_reload_keeps_what_is_unchanged_and_ends_the_rest(self):
        kept, old, new, removed = (self.serve() for _ in range(4))
        same = f"{kept.target} exec -- cat"
        anchor = serving.rule(0, "echo")
        server = serving.Configured(self, [same, f"pty:link relay {old.target}", anchor,
                                           f"{removed.target} exec -- cat"])
        program = open_link(self, server.process, "link")
        kept_peer, old_peer, removed_peer = kept.accept(), old.accept(), removed.accept()
        self.assert_passes(program, old_peer)
        self.assert_echoes(removed_peer)
        server.reload_fails([f"pty:other relay {new.target}", serving.rule(kept.port, "echo")],
                            "nothing changed")
        self.assert_passes(old_peer, program)
        server.reload([f"pty:link relay {new.target}", same])
        for peer in old_peer, removed_peer:
            self.assertEqual(net.read_to_end(peer), (b"", "reset"))
        self.assert_passes(program, new.accept())
        self.assert_echoes(kept_peer)
        self.assertFalse((self.tmp / "other").is_symlink())
        net.reset(kept_peer)
        self.assert_echoes(kept.accept())

    def test_rules_may_dial_one_address_and_each_has_its_stats(self):
        server = self.serve()
        rules = "".join(f"{server.target} exec -- {command}\n" for command in ("cat", "tee"))
        process = self.start("--json", "--workers", 2, "--config", self.file("rules", rules))
        for _ in range(2):
            self.assert_echoes(server.accept())
        serving.wait_totals(process, active=2, bytes_in=8, bytes_out=8)
        self.assertEqual([line.get("rule") for line in serving.stats_report(process)],
                         [f"{server.target} -> cat", f"{server.target} -> tee", None])

    def test_a_faulty_first_address_is_named_as_the_cause(self):
        for address, cause in ("serial:/dev/ttyS0", "a rate"), ("localhost:70000", "port"):
            config = self.file("rules", f"{address} relay localhost:1\n")
            self.assert_fails(self.aerelay("--config", config), 2, "rules:1", cause)
