"""Stdin that has not ended when the peer does, or when -w, -W or --expect is satisfied."""

import itertools
import shutil
import socket

from support import build, flow, transports
from support.case import Case
from support.process import PIPE
from support.terminal import CTRL_D, Terminal
from support.transports import CLEAN, RESET, TCP, Producer, assert_ends, connecting, listening
from support.waiting import Background, holds_for

MODES = connecting, listening
PIPELINE, FIFO = 'cat gate | "$@"', 'exec "$@" <gate'
GOALS = ("-W", 1), ("--expect", "ready")
# In the test's session, a program that another thread is just starting would hold the pipe for a
# moment, and pass for its producer.
UNFED_PIPE = {"stdin": PIPE, "start_new_session": True}


class AfterThePeersEof(Case):
    def greet_and_finish(self, process, peer):
        peer.send(b"ready")
        peer.finish()
        process.wait_out(b"ready")

    def assert_waits(self, process, peer, finish_stdin):
        self.greet_and_finish(process, peer)
        rest = Background(assert_ends, self, peer, b"late\n", CLEAN)
        self.assertTrue(holds_for(rest.is_alive, 0.3), f"it left: {process}")
        finish_stdin(b"late\n")
        rest.result()
        self.assert_status(process, 0)

    def assert_waits_for(self, script, shell="sh", mode=connecting, transport=TCP):
        producer = Producer(self, script, shell)
        self.assert_waits(*mode(self, transport, start=producer.start), producer.finish)

    def test_a_pipeline_is_waited_for(self):
        self.check_each(self.assert_waits_for,
                        itertools.product([PIPELINE], ["sh"], MODES, transports.available()))

    def test_a_fifo_is_waited_for(self):
        self.assert_waits_for(FIFO)

    def test_a_process_substitution_is_waited_for(self):
        bash = build.need_program("bash")
        self.check_each(self.assert_waits_for, [('exec "$@" < <(cat gate)', bash),
                                                ('"$@" < <(cat gate); exit', bash),
                                                ('exec cat gate > >("$@")', bash)])

    def test_a_producer_is_waited_for_while_its_stdout_is_redirected(self):
        self.assert_waits_for('{ { read -r word; } <gate >/dev/null; echo "$word"; } | "$@"')

    def test_a_producer_in_another_session_or_process_group_is_waited_for(self):
        build.need_linux()
        self.check_each(self.assert_waits_for, [
            ['setsid cat gate | "$@"'], ['cat gate | setsid -w "$@"'],
            ['timeout 60 cat gate | "$@"'], ['cat gate | timeout 60 "$@"']])

    def test_a_producer_of_another_user_is_waited_for(self):
        build.need_linux()
        build.need_root()
        self.tmp.chmod(0o755)
        copy = shutil.copy(build.AERELAY, self.tmp)
        as_nobody = f"{build.need_program('setpriv')} --reuid 65534 --regid 65534 --clear-groups"
        self.check_each(self.assert_waits_for, [
            [f'shift; cat gate | (cd /; exec {as_nobody} {copy} "$@")'],
            [f'{as_nobody} cat <gate | "$@"']])

    def test_a_socket_is_waited_for(self):
        ours, theirs = map(self.closing, socket.socketpair())
        self.assert_waits(*connecting(self, TCP, stdin=theirs),
                          lambda data: (ours.sendall(data), ours.close()))

    def test_any_pipe_is_waited_for_if_an_option_says_that_input_will_end(self):
        def check(mode, *options):
            process, peer = mode(self, TCP, *options, stdin=PIPE)
            self.assert_waits(process, peer,
                              lambda data: (process.write(data), process.stdin.close()))

        self.check_each(check, [(connecting, "-N"), (connecting, "-q", 0), (connecting, "-q", 60),
                                (connecting, "--await-input"), (listening, "--await-input")])

    def test_a_client_with_N_waits_even_for_a_terminal(self):
        terminal = Terminal(self)
        self.assert_waits(*connecting(self, TCP, "-N", stdin=terminal.slave),
                          lambda data: terminal.type(data + CTRL_D))

    def test_a_pipe_that_nothing_feeds_is_left(self):
        """As under ssh, whose server holds the pipe and starts a shell."""
        def check(mode, transport, script):
            process, peer = mode(self, transport, **UNFED_PIPE,
                                 start=lambda *args, **options:
                                 self.start_in_shell(script, *args, **options))
            self.greet_and_finish(process, peer)
            assert_ends(self, peer, b"", CLEAN)
            self.assert_status(process, 0)

        build.need_linux()
        self.check_each(check, itertools.product(MODES, transports.available(),
                                                 ['exec "$@"', '"$@" | cat']))

    def test_two_aerelays_deliver_a_late_line(self):
        listener = self.listen(stdin=b"ready\n")
        producer = Producer(self)
        client = producer.start("-N", "127.0.0.1", listener.port)
        client.wait_out(b"ready\n")
        self.assertTrue(holds_for(listener.running, 0.3), str(listener))
        producer.finish(b"x\n")
        self.assertEqual((client.wait(), listener.wait(), listener.out), (0, 0, b"x\n"))

    def test_keep_open_waits_for_a_producer_too(self):
        producer = Producer(self, 'exec "$@" < <(cat gate)', build.need_program("bash"))
        process, client = listening(self, TCP, "-k", start=producer.start)
        self.greet_and_finish(process, client)
        self.assertTrue(flow.is_quiet(client.raw))
        producer.finish(b"late")
        assert_ends(self, client, b"late", CLEAN)

    def test_a_client_that_gives_way_before_stdin_has_ended_is_reset(self):
        producer = Producer(self, FIFO)
        process, first = listening(self, TCP, "-k", start=producer.start)
        producer.input.write(b"part")
        self.greet_and_finish(process, first)
        self.connect(process.port).sendall(b"next")
        assert_ends(self, first, b"part", RESET)
        process.wait_out(b"next")


class AfterTheGoal(Case):
    """-W or --expect is met."""

    def rows(self):
        return [(transport, *goal) for transport in transports.available() for goal in GOALS]

    def assert_ends_with(self, process, peer, data, ending, status):
        assert_ends(self, peer, data, ending)
        peer.raw.close()
        self.assert_status(process, status)

    def test_delayed_lines_are_all_sent(self):
        def check(transport, *goal):
            process, peer = connecting(self, transport, "-i", "200ms", *goal, stdin=b"a\nb\nc\n")
            self.assertEqual(peer.read(2), b"a\n")
            peer.send(b"ready")
            self.assert_ends_with(process, peer, b"b\nc\n", CLEAN, 0)

        self.check_each(check, self.rows())

    def test_a_pipeline_may_still_finish(self):
        def check(transport, *goal):
            producer = Producer(self)
            process, peer = connecting(self, transport, *goal, start=producer.start)
            peer.send(b"ready")
            process.wait_out(b"ready")
            self.assertTrue(flow.is_quiet(peer.raw))
            producer.finish(b"late")
            self.assert_ends_with(process, peer, b"late", CLEAN, 0)

        self.check_each(check, self.rows())

    def test_input_that_does_not_end_in_time_is_a_reset_and_status_4(self):
        def check(transport, *goal):
            producer = Producer(self, FIFO)
            process, peer = connecting(self, transport, "-i", "1h", *goal, start=producer.start)
            producer.input.write(b"a\nb\n" if goal == GOALS[0] else b"a\n")
            self.assertEqual(peer.read(2), b"a\n")
            peer.send(b"ready")
            self.assert_ends_with(process, peer, b"", RESET, 4)

        self.check_each(check, self.rows())

    def test_a_pipe_that_nothing_feeds_is_not_waited_for(self):
        def check(given, ending, transport, *goal):
            process, peer = connecting(self, transport, "--max-time", 4, *goal, **UNFED_PIPE)
            process.write(given)
            self.assertEqual(peer.read(len(given)), given)
            peer.send(b"ready")
            self.assert_ends_with(process, peer, b"", ending, 0)

        build.need_linux()
        self.check_each(check, [(*case, *row) for case in [(b"", CLEAN), (b"part", RESET)]
                                for row in self.rows()])


class AfterSilence(Case):
    """-w expires."""

    def check_all(self, check, *variants):
        self.check_each(check, itertools.product(MODES, transports.available(), *variants))

    def test_a_silent_producer_is_a_reset_and_status_4(self):
        def check(mode, transport, script):
            producer = Producer(self, script)
            process, peer = mode(self, transport, "-w", 1, start=producer.start)
            producer.input.write(b"part")
            assert_ends(self, peer, b"part", RESET)
            producer.input.close()
            self.assert_status(process, 4)

        build.need_linux()
        self.check_all(check, [PIPELINE, FIFO])

    def test_a_pipe_that_nothing_feeds_is_status_0_and_clean_only_if_it_gave_nothing(self):
        def check(mode, transport, given):
            process, peer = mode(self, transport, "-w", 1, **UNFED_PIPE)
            process.write(given)
            assert_ends(self, peer, given, RESET if given else CLEAN)
            peer.raw.close()
            self.assert_status(process, 0)

        build.need_linux()
        self.check_all(check, [b"", b"part"])

    def test_a_terminal_ends_cleanly(self):
        terminal = Terminal(self)
        terminal.type(b"typed\n")
        process, peer = connecting(self, TCP, "-w", "500ms", stdin=terminal.slave)
        assert_ends(self, peer, b"typed\n", CLEAN)
        self.assert_status(process, 0)
