"""pty: addresses."""

import os
import signal
import time

from support import build, net, procfs, serving
from support.case import Case
from support.data import payload
from support.devices import need_pyserial, open_link
from support.waiting import Background


class NullModem(Case):
    def setUp(self):
        super().setUp()
        self.process = self.start("pty:a", "relay", "pty:b")
        self.process.wait_for((self.tmp / "b").exists, "the links")

    def test_it_is_raw_and_programs_come_and_go(self):
        data = bytes(range(256)) + payload(200_000)
        for names in "ab", "ba":
            sender, receiver = (open_link(self, self.process, name) for name in names)
            task = Background(sender.sendall, data)
            self.assert_same(net.read_exactly(receiver, len(data)), data)
            task.result()
            sender.close()
            receiver.close()
            self.assertTrue(procfs.is_idle(self.process, 0.3))

    def test_pyserial_on_one_end_and_socat_on_the_other(self):
        self.spawn(build.need_program("socat"), "./b,rawer", "PIPE")
        script = ("import serial; port = serial.Serial('a', 115200, timeout=20, exclusive=True);"
                  "data = bytes(range(256)); port.write(data); assert port.read(256) == data")
        self.assert_status(self.spawn(need_pyserial(), "-c", script), 0)

    def test_a_live_link_is_not_replaced(self):
        target = os.readlink(self.tmp / "a")
        self.assert_fails(self.aerelay("pty:a"), 1, "can't make pty:a", "not a stale link")
        self.assert_status(self.aerelay("--dry-run", "pty:a"), 0)
        self.assertEqual(os.readlink(self.tmp / "a"), target)

    def test_only_its_own_links_are_removed_at_a_signal(self):
        (self.tmp / "b").unlink()
        (self.tmp / "b").symlink_to("elsewhere")
        self.process.signal(signal.SIGTERM)
        self.assert_status(self.process, -signal.SIGTERM)
        self.assertEqual(os.listdir(self.tmp), ["b"])


class Link(Case):
    def assert_replaced(self):
        before = os.readlink(self.tmp / "link")
        process = self.start("pty:link")
        process.wait_for(lambda: any(os.path.realpath(self.tmp / "link") == name != before
                                     for name in procfs.descriptors(process).values()), "its link")

    def test_a_link_to_nothing_is_replaced(self):
        (self.tmp / "link").symlink_to("/dev/pts/none")
        self.assert_replaced()

    def test_a_link_to_a_younger_pty_is_replaced(self):
        ends = os.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        (self.tmp / "link").symlink_to(os.ttyname(ends[1]))
        os.utime(self.tmp / "link", (time.time() - 60,) * 2, follow_symlinks=False)
        self.assert_replaced()

    def test_nothing_else_is_replaced(self):
        self.file("plain", "precious")
        (self.tmp / "link").symlink_to("plain")
        for name in "plain", "link":
            self.assert_fails(self.aerelay(f"pty:{name}"), 1, "not a stale link")
            self.assertEqual((self.tmp / name).read_text(), "precious")

    def test_a_failure_leaves_no_link(self):
        self.assert_fails(self.aerelay("pty:a", "relay", "pty:missing/b"), 1, "No such file")
        self.assert_fails(self.aerelay("pty:a", "relay", "pty:a"), 1, "in use")
        self.assertEqual(os.listdir(self.tmp), [])

    def test_mistakes(self):
        self.assert_fails(self.aerelay("pty:"), 2, "needs the path")
        self.assert_fails(self.aerelay("pty:a,raw"), 2, "no settings")


class Network(Case):
    def test_the_exit_waits_until_a_program_has_read_everything(self):
        server = self.serve(net.sends(b"last words"))
        process = self.start("pty:link", "relay", server.target)
        server.result()
        self.assertTrue(procfs.is_idle(process, 1.3))
        self.assertEqual(net.read_exactly(open_link(self, process, "link"), 10), b"last words")
        self.assert_status(process, 0)
        self.assertEqual(os.listdir(self.tmp), [])

    def test_a_program_keeps_it_across_clients_and_reloads(self):
        port = self.free_port()
        rules = [serving.rule(port, "relay", "pty:link")]
        server = serving.Configured(self, rules)
        program = open_link(self, server.process, "link")
        for word in b"one", b"two":
            program.sendall(word)
            client = self.connect(port)
            self.assertEqual(net.read_exactly(client, 3), word)
            client.sendall(word)
            self.assertEqual(net.read_exactly(program, 3), word)
            net.reset(client)
            server.reload(rules)
        server.reload([])
        server.process.wait_for(lambda: not (self.tmp / "link").is_symlink(), "the link to go")
