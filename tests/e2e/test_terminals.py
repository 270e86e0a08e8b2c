"""--raw, for the user's terminal, and --pty, for a command's."""

import resource
import signal
import socket
import termios

from support import net, procfs
from support.case import Case
from support.data import payload
from support.devices import Device
from support.terminal import CTRL_C, Terminal

ESCAPE = b"\x1d"


class Raw(Case):
    def start_raw(self, address, *args):
        terminal = Terminal(self, echo=True)
        terminal.before = termios.tcgetattr(terminal.slave)
        process = self.start("--raw", *args, address, stdin=terminal.slave, stdout=terminal.slave,
                             **terminal.controlling())
        process.wait_for(lambda: not self.is_restored(terminal), "a raw terminal")
        return process, terminal

    def is_restored(self, terminal):
        return termios.tcgetattr(terminal.slave) == terminal.before

    def test_every_key_passes_until_the_escape(self):
        server = self.serve()
        process, terminal = self.start_raw(server.target)
        peer = server.accept()
        keys = bytes(range(256)).replace(ESCAPE, b"")
        terminal.type(keys)
        self.assertEqual(net.read_exactly(peer, len(keys)), keys)
        peer.sendall(b"a\nb")
        terminal.wait_shown(b"b")
        terminal.type(b"last" + ESCAPE + b"not this")
        self.assertEqual(net.read_to_end(peer), (b"last", "eof"))
        self.assert_status(process, 0)
        self.assertEqual(terminal.shown(), b"a\nb")
        self.assertTrue(self.is_restored(terminal))

    def test_with_a_serial_line(self):
        device = Device(self)
        process, terminal = self.start_raw(device.address)
        terminal.type(CTRL_C + ESCAPE)
        self.assertEqual(net.read_exactly(device.port, 1), CTRL_C)
        self.assert_status(process, 0)
        self.assertTrue(self.is_restored(terminal))

    def test_it_is_restored_at_every_kind_of_exit(self):
        def check(ending, status):
            server = self.serve()
            process, terminal = self.start_raw(server.target)
            peer = server.accept()
            if callable(ending):
                ending(peer)
            else:
                process.signal(ending)
            self.assert_status(process, status)
            self.assertTrue(self.is_restored(terminal))

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signals = [signal.SIGTERM, signal.SIGHUP, signal.SIGALRM, signal.SIGXCPU]
        for row in [(socket.socket.close, 0), (net.reset, 6), *[(n, -n) for n in signals]]:
            with self.subTest(row):
                check(*row)

    def test_log_lines_start_at_the_left_edge(self):
        server = self.serve()
        terminal = Terminal(self)
        self.start("--raw", "--hexdump", server.target, stdin=terminal.slave, stderr=terminal.slave)
        server.accept().sendall(b"x" * 20)
        terminal.wait_screen(r"(?s)78 78.*\n.*78 78")
        self.assertNotRegex(terminal.shown(), rb"[^\r]\n")

    def test_it_needs_a_terminal(self):
        self.assert_fails(self.aerelay("--raw", "localhost:1"), 2, "needs a terminal")
        self.assert_fails(self.aerelay("--raw", "-d", "localhost:1"), 2, "can't be combined")


class CommandOnPty(Case):
    def run_script(self, script):
        self.process = self.listen("--pty", "exec", "--", "sh", "-c", script)
        return self.connect(self.process.port)

    def test_it_is_the_controlling_terminal_and_all_three_descriptors(self):
        client = self.run_script("test -t 0 && stty size </dev/tty && echo error >&2")
        self.assertEqual(net.read_to_end(client), (b"24 80\r\nerror\r\n", "eof"))

    def test_ctrl_c_interrupts_and_a_failure_is_a_reset(self):
        client = self.run_script("stty -echo; echo ready; exec sleep 60")
        net.read_through(client)
        client.sendall(CTRL_C)
        self.assertEqual(net.read_to_end(client), (b"", "reset"))
        self.process.wait_err("killed by signal 2")

    def test_the_clients_eof_ends_its_input_also_within_a_line(self):
        for text in b"", b"one\n", b"one\ntwo":
            client = self.run_script("stty -echo; echo ready; wc -c")
            net.read_through(client)
            self.assertEqual(int(net.exchange(client, text)), len(text))

    def test_every_reader_gets_the_clients_eof(self):
        client = self.run_script("stty -echo; echo ready; cat; cat; wc -c")
        net.read_through(client)
        self.assertEqual(net.exchange(client, b"one\n").split(), [b"one", b"0"])

    def test_all_of_a_long_output_arrives(self):
        data = payload(500_000)
        client = self.run_script(f"stty raw; cat {self.file('data', data)}")
        self.assert_same(net.read_all(client), data)

    def test_input_that_nobody_will_read_is_dropped(self):
        client = self.run_script("stty raw -echo; echo ready; head -c 1 >/dev/null")
        net.read_through(client)
        client.send(payload(200_000))
        self.assertEqual(net.read_to_end(client)[0], b"")
        self.assertTrue(procfs.is_idle(self.process))

    def test_a_reset_hangs_up_before_the_input_ends(self):
        client = self.run_script("echo $$; cat >part && touch whole")
        pid = int(net.read_through(client))
        net.reset(client)
        self.process.wait_for(lambda: procfs.has_ended(pid), "the command to end")
        self.assertFalse((self.tmp / "whole").exists())

    def test_without_listening_and_with_a_missing_command(self):
        server = self.serve(net.read_to_end)
        process = self.aerelay("--pty", server.target, "exec", "--", "sh", "-c", "tty; exit 3")
        self.assert_fails(process, 3, "status 3")
        self.assertRegex(server.result()[0], rb"^/dev/.*\r\n$")
        self.assert_fails(self.aerelay("--pty", server.target, "exec", "--", "./no"), 127, "./no")
