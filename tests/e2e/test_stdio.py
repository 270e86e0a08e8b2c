"""Whatever stdin, stdout and stderr are: files, pipes, sockets, terminals, closed or broken."""

import collections
import fcntl
import os
import shutil
import signal
import socket
import tempfile
from pathlib import Path

from support import build, flow, links, net, procfs
from support.case import Case
from support.data import KIB, MIB, payload
from support.process import PIPE
from support.terminal import Terminal
from support.waiting import PATIENCE, Background, wait_until

# The two ends of a channel, as binary files. The far end of /dev/null is None.
Channel = collections.namedtuple("Channel", "ours theirs")
INPUT, OUTPUT = "rb", "wb"
NOBODY = 65534


def opposite(mode):
    return INPUT if mode == OUTPUT else OUTPUT


class StdioCase(Case):
    """Each channel method takes the mode in which aerelay uses it."""

    def open(self, what, mode):
        return self.closing(open(what, mode, buffering=0))

    def ends(self, reader, writer, mode):
        ends = self.open(reader, INPUT), self.open(writer, OUTPUT)
        return Channel(*ends) if mode == OUTPUT else Channel(*reversed(ends))

    def fresh_path(self):
        return Path(tempfile.mkdtemp(dir=self.tmp)) / "stdio"

    def pipe(self, mode):
        return self.ends(*os.pipe(), mode)

    def nonblocking_pipe(self, mode):
        channel = self.pipe(mode)
        os.set_blocking(channel.theirs.fileno(), False)
        return channel

    def fifo(self, mode):
        os.mkfifo(path := self.fresh_path())
        reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(reader, True)
        return self.ends(reader, path, mode)

    def socket(self, mode):
        return self.ends(*(sock.detach() for sock in socket.socketpair()), mode)

    def socket_pair(self):
        """Ours has a timeout; theirs is blocking, as an inherited socket would be."""
        ours, theirs = map(self.closing, socket.socketpair())
        ours.settimeout(PATIENCE)
        return ours, theirs

    def terminal(self, mode):
        terminal = Terminal(self, raw=True)
        return Channel(self.open(os.dup(terminal.master), opposite(mode)),
                       self.open(os.dup(terminal.slave), mode))

    def regular_file(self, mode):
        (path := self.fresh_path()).touch()
        return Channel(self.open(path, opposite(mode)), self.open(path, mode))

    def appended_file(self, mode):
        channel = self.regular_file(mode)
        fcntl.fcntl(channel.theirs, fcntl.F_SETFL, os.O_APPEND)
        return channel

    def null(self, mode):
        return Channel(None, self.open(os.devnull, mode))


def flags(*channels):
    return [fcntl.fcntl(channel.theirs, fcntl.F_GETFL) for channel in channels]


class Pairings(StdioCase):
    """Each test pairs one kind of stdin with every kind of stdout."""

    def check_pairing(self, source, sink):
        sent = payload(150 * KIB, 1) if source.ours else b""
        reply = payload(150 * KIB, 2)
        if source.ours:
            feeding = Background(source.ours.write, sent)
            if source.ours.seekable():
                feeding.result()
        before = flags(source, sink)
        process, peer = links.connecting(self, stdin=source.theirs, stdout=sink.theirs)
        self.assert_same(net.read_exactly(peer, len(sent)), sent)
        replying = Background(peer.sendall, reply)
        if sink.ours:
            if sink.ours.seekable():
                wait_until(lambda: os.fstat(sink.ours.fileno()).st_size >= len(reply), "the output")
            self.assert_same(flow.read_descriptor(sink.ours, len(reply)), reply)
        self.assertEqual(flags(source, sink), before)
        if source.ours and not source.ours.isatty():
            source.ours.close()
        replying.result()
        self.assertEqual(net.exchange(peer, b""), b"")
        self.assert_status(process, 0)

    def check_every_stdout(self, source):
        for sink in (self.regular_file, self.appended_file, self.null, self.pipe,
                     self.nonblocking_pipe, self.fifo, self.socket, self.terminal):
            with self.subTest(stdout=sink.__name__):
                self.check_pairing(source(INPUT), sink(OUTPUT))

    def test_file(self):
        self.check_every_stdout(self.regular_file)

    def test_file_in_append_mode(self):
        self.check_every_stdout(self.appended_file)

    def test_dev_null(self):
        self.check_every_stdout(self.null)

    def test_pipe(self):
        self.check_every_stdout(self.pipe)

    def test_nonblocking_pipe(self):
        self.check_every_stdout(self.nonblocking_pipe)

    def test_fifo(self):
        self.check_every_stdout(self.fifo)

    def test_socket(self):
        self.check_every_stdout(self.socket)

    def test_terminal(self):
        self.check_every_stdout(self.terminal)


class Input(StdioCase):
    def assert_uploads(self, stdin, expected):
        server = self.serve(net.read_all)
        self.assert_status(self.start("-N", server.target, stdin=stdin), 0)
        self.assert_same(server.result(), expected)

    def test_a_file_is_sent_from_its_current_offset_and_consumed(self):
        data = payload(MIB)
        file = self.open(self.file("input", data), INPUT)
        file.seek(1000)
        self.assert_uploads(file, data[1000:])
        self.assertEqual(file.tell(), len(data))

    def test_a_file_that_claims_to_be_empty_is_sent_whole(self):
        build.need_linux()
        self.assert_uploads(self.open("/proc/version", INPUT), Path("/proc/version").read_bytes())

    def test_a_fifo_whose_writer_has_already_left_ends(self):
        fifo = self.fifo(INPUT)
        fifo.ours.write(b"early")
        fifo.ours.close()
        self.assert_uploads(fifo.theirs, b"early")

    def test_an_unreadable_stdin_is_status_6(self):
        directory = os.open(self.tmp, os.O_RDONLY)
        self.addCleanup(os.close, directory)
        process, _ = links.connecting(self, "-N", stdin=directory)
        self.assert_fails(process, 6, "directory")

    def test_endless_input_for_a_stalled_peer_costs_neither_memory_nor_cpu(self):
        process, peer = links.connecting(self, stdin=self.open("/dev/zero", INPUT))
        net.read_exactly(peer, 1)
        before = procfs.rss(process)
        wait_until(lambda: procfs.is_idle(process), "the sender to rest")
        self.assertLess(procfs.rss(process) - before, 16 * MIB)

    def test_one_socket_may_be_both_stdin_and_stdout(self):
        ours, theirs = self.socket_pair()
        process = self.start("-N", self.serve(net.echo).target, stdin=theirs, stdout=theirs)
        data = payload(4 * MIB)
        self.assert_same(net.exchange(ours, data), data)
        self.assert_status(process, 0)

    def test_pipes_of_another_user_work(self):
        build.need_root()
        self.tmp.chmod(0o755)
        data = payload(4 * MIB)
        process = self.spawn(shutil.copy(build.AERELAY, self.tmp), "-N",
                             self.serve(net.echo).target, stdin=data, user=NOBODY)
        self.assert_status(process, 0)
        self.assert_same(process.out, data)

    def test_a_listener_in_the_background_of_a_terminal_is_not_stopped(self):
        terminal = Terminal(self)
        shell = self.start_in_shell("""set -m; "$@" & trap 'kill -KILL $!' TERM; wait $!""",
                                    "-l", "127.0.0.1:0", stdin=terminal.slave,
                                    **terminal.controlling())
        terminal.type(b"meant for the shell\n")
        client = self.connect(shell.port)
        client.sendall(b"hello")
        shell.wait_out(b"hello")
        self.assertTrue(flow.is_quiet(client))
        client.close()
        self.assert_status(shell, 0)


class Output(StdioCase):
    def test_append_mode_keeps_what_the_file_held(self):
        data, path = payload(4 * MIB), self.file("output", b"kept")
        server = self.serve(net.sends(data))
        self.assert_status(self.start_in_shell('exec "$@" >>output', server.target), 0)
        self.assert_same(path.read_bytes(), b"kept" + data)

    def test_a_file_is_shared_with_the_commands_around(self):
        data = payload(4 * MIB)
        script = '{ printf before; "$@"; printf after; } >output'
        self.assert_status(self.start_in_shell(script, self.serve(net.sends(data)).target), 0)
        self.assert_same((self.tmp / "output").read_bytes(), b"before" + data + b"after")

    def test_the_peers_end_reaches_a_socket_on_stdout_as_a_half_close(self):
        ours, theirs = self.socket_pair()
        process, peer = links.connecting(self, "--await-input", stdin=theirs, stdout=theirs)
        net.send_and_shut(peer, b"hello")
        self.assertEqual(net.read_all(ours), b"hello")
        net.send_and_shut(ours, b"late")
        self.assertEqual(net.read_all(peer), b"late")
        self.assert_status(process, 0)

    def test_flags_are_unchanged_after_sigkill(self):
        for kind in self.pipe, self.fifo, self.socket, self.terminal:
            with self.subTest(kind.__name__):
                source, sink = kind(INPUT), kind(OUTPUT)
                before = flags(source, sink)
                process, peer = links.connecting(self, "-v", stdin=source.theirs,
                                                 stdout=sink.theirs, stderr=sink.theirs)
                source.ours.write(b"?")
                net.read_exactly(peer, 1)
                process.signal(signal.SIGKILL)
                process.wait()
                self.assertEqual(flags(source, sink), before)

    def test_a_reader_that_leaves_ends_an_endless_download(self):
        process = self.start(self.serve(flow.send_forever).target, stdin=PIPE, stdout=PIPE)
        flow.read_descriptor(process.stdout, 1)
        process.stdout.close()
        self.assert_status(process, 6)

    def test_a_reader_that_leaves_while_all_is_full_ends_it(self):
        process, peer = links.connecting(self, stdin=PIPE, stdout=PIPE)
        flow.send_until_stalled(peer, bytes(64 * MIB))
        process.stdout.close()
        self.assert_fails(process, 6, "stdout")

    def test_a_full_disk_is_status_6(self):
        build.need(os.path.exists("/dev/full"), "no /dev/full")
        process = self.start(self.serve(net.sends(b"hello")).target,
                             stdout=self.open("/dev/full", OUTPUT))
        self.assert_fails(process, 6, "No space left")

    def test_a_file_size_limit_is_status_6(self):
        process = self.start_in_shell('ulimit -f 1000; exec "$@" >output',
                                      self.serve(flow.send_forever).target)
        self.assert_fails(process, 6, "too large")


class FullStdout(StdioCase):
    """A stdout that nobody reads stops only its own direction."""

    def assert_stays_responsive(self, kind):
        process, peer = links.connecting(self, stdin=PIPE, stdout=kind(OUTPUT).theirs)
        flow.send_until_stalled(peer, bytes(64 * MIB))
        process.write(b"ping")
        self.assertEqual(net.read_exactly(peer, 4), b"ping")
        self.assertNotEqual(process.stop(), 0)

    def test_pipe(self):
        self.assert_stays_responsive(self.pipe)

    def test_fifo(self):
        self.assert_stays_responsive(self.fifo)

    def test_socket(self):
        self.assert_stays_responsive(self.socket)

    def test_terminal(self):
        self.assert_stays_responsive(self.terminal)

    def test_the_exit_waits_for_a_slow_reader(self):
        for kind in self.pipe, self.fifo, self.socket, self.terminal:
            with self.subTest(kind.__name__):
                data, sink = payload(2 * MIB), kind(OUTPUT)
                process = self.start(self.serve(net.sends(data)).target, stdout=sink.theirs)
                wait_until(lambda: procfs.is_idle(process, 0.1), "a pause")
                self.assert_same(flow.read_descriptor(sink.ours, len(data)), data)
                self.assert_status(process, 0)


class Closed(Case):
    def download(self, redirections):
        """Returns stdout, after checking that the pause in the middle of a download is calm."""
        server = self.serve()
        process = self.start_in_shell(f'exec "$@" {redirections}', "-v", server.target)
        peer = server.accept()
        peer.sendall(payload(MIB))
        wait_until(lambda: procfs.is_idle(process, 0.25), "the process to rest")
        standard = [kind for fd, kind in procfs.descriptors(process).items() if fd <= 2]
        self.assertFalse([kind for kind in standard if kind.startswith(("socket", "anon_inode"))])
        self.assertEqual(net.exchange(peer, b"end"), b"")
        self.assert_status(process, 0)
        return process.out

    def assert_complete(self, redirections):
        self.assert_same(self.download(redirections), payload(MIB) + b"end")

    def test_stdin_on_dev_null(self):
        self.assert_complete("</dev/null")

    def test_stdin_closed(self):
        self.assert_complete("<&-")

    def test_stdin_write_only(self):
        self.assert_complete("0>/dev/null")

    def test_stdin_on_the_writing_end_of_a_pipe(self):
        self.assert_complete("0>&2")

    def test_stderr_closed(self):
        self.assert_complete("2>&-")

    def test_stdout_closed(self):
        self.assertEqual(self.download(">&-"), b"")

    def test_all_closed(self):
        self.assertEqual(self.download("<&- >&- 2>&-"), b"")


class BrokenStderr(Case):
    def start_talkative_relay(self, stderr):
        port = self.free_port()
        process = self.start("-v", "--stats", "10ms", "-l", net.LOOPBACK, port,
                             "relay", self.serve(net.echo).target, stderr=stderr)
        process.wait_for(lambda: net.accepts(port), "a listener")
        return process, port

    def assert_goes_on(self, process, port):
        for _ in range(50):
            self.assertEqual(net.exchange(self.connect(port), b"ping"), b"ping")
        self.assertEqual(process.stop(), 0)

    def test_a_relay_goes_on_when_the_reader_leaves(self):
        process, port = self.start_talkative_relay(PIPE)
        process.stderr.close()
        self.assert_goes_on(process, port)

    def test_a_relay_goes_on_when_it_is_full(self):
        self.assert_goes_on(*self.start_talkative_relay(flow.full_pipe(self)))
