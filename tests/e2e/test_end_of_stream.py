"""The end-of-stream table: each way for a connection to end, over every pair of transports.

A receiver sees a clean end only if its sender ended cleanly and all of it was passed on. Any other
ending reaches it as a reset, after the bytes that came before.
"""

import collections
import functools
import os
import secrets
import signal
import socket
import sys

from support import build, flow, net, transports, tunnels
from support.case import Case
from support.data import KIB, MIB, payload
from support.process import PIPE
from support.transports import CLEAN, RESET, TCP, TLS, UNIX, assert_ends

LISTENER_STDIO, CLIENT_STDIO, COMMAND, ECHO = "stdio(-l)", "stdio", "command", "echo"
STDIO = LISTENER_STDIO, CLIENT_STDIO
# The end of a tunnel that gets an event's signal or timer.
HUB, AGENT = "hub", "agent"
LAST = payload(8 * KIB)


class Stdio:
    """Stdin and stdout as a transports.Peer. Stdout can only be closed; the status tells why."""

    can_see_reset = False

    def __init__(self, process):
        self._process = process
        self.send, self.finish = process.write, process.stdin.close

    def read(self, size):
        return flow.read_descriptor(self._process.stdout, size)

    def read_to_end(self):
        return self.read(MIB), CLEAN


class Command:
    """A command as a transports.Peer. Its reset is to die before its stdin has ended."""

    SCRIPT = """cd "$0"; exec 3<&0
                { cat <&3 && touch saw-eof; } >input &
                cat output; . ./last-step"""
    can_see_reset = True

    def __init__(self, case):
        self._case = case
        self._directory = transports.new_directory(case)
        self.words = ["exec", "--", "sh", "-c", self.SCRIPT, self._directory]
        for name in "input", "output":
            os.mkfifo(self._directory / name)

    def attach(self):
        self._input = self._case.closing(open(self._directory / "input", "rb", buffering=0))
        self._output = self._case.closing(open(self._directory / "output", "wb", buffering=0))

    def send(self, data):
        self._output.write(data)

    def read(self, size):
        return flow.read_descriptor(self._input, size)

    def finish(self, last_step="exec >&-; wait"):
        (self._directory / "last-step").write_text(last_step)
        self._output.close()

    def read_to_end(self):
        return self.read(MIB), CLEAN if (self._directory / "saw-eof").exists() else RESET


# With echo, the right end is the left one.
Link = collections.namedtuple("Link", "process left right")


def open_link(case, left, right, options):
    if right in STDIO:
        start = transports.listening if right == LISTENER_STDIO else transports.connecting
        process, peer = start(case, left, "-N", *options, stdin=PIPE, stdout=PIPE)
        return Link(process, peer, Stdio(process))
    options = ["--drain", 0, *options]
    if right == ECHO:
        process, client = transports.listening(case, left, *options, "echo")
        return Link(process, client, client)
    if right == COMMAND:
        command = Command(case)
        process, client = transports.listening(case, left, *options, *command.words)
        command.attach()
        return Link(process, client, command)
    return Link(*transports.relaying(case, left, right, *options))


def open_tunnel(case, left, right, options, subject):
    """The left end is a hub's client, and the right end is its agent's."""
    key = transports.new_directory(case) / "key"
    key.write_text(secrets.token_hex(32))
    hub_options, agent_options = (["--psk", key, "--drain", 0, *(options if end == subject else [])]
                                  for end in (HUB, AGENT))
    listener = transports.Listener(case, left)
    hub = case.start(*listener.words, *hub_options, "relay", f"tunnel://{net.LOOPBACK}:0")
    words = ["-l", f"tunnel://{net.LOOPBACK}:{hub.wait_err(tunnels.WAITING)[1]}", *agent_options]
    if right == ECHO:
        agent = case.start(*words, "echo")
        client = far_end = listener.connect(hub)
    elif right == COMMAND:
        far_end = Command(case)
        agent = case.start(*words, *far_end.words)
        client = listener.connect(hub)
        far_end.attach()
    else:
        target = transports.Target(case, right)
        agent = case.start(*words, *target.options, "relay", target.address)
        client = listener.connect(hub)
        far_end = target.accept()
    return Link(hub if subject == HUB else agent, client, far_end)


def finishes(sender, _receiver):
    sender.finish()


def resets(sender, receiver):
    if sender.transport == UNIX:
        receiver.send(b"never read")
    sender.reset()


def omits_close_notify(sender, _receiver):
    sender.raw.shutdown(socket.SHUT_WR)


def runs(last_step):
    return lambda command, _receiver: command.finish(last_step)


def by_sender(side, act, ending, case, link, right):
    """One side sends its last bytes and acts. After a clean end the other may still answer."""
    sender, receiver = (link.left, link.right) if side == "left" else (link.right, link.left)
    sender.send(LAST)
    act(sender, receiver)
    assert_ends(case, receiver, LAST, ending)
    if act is finishes and right != ECHO:
        receiver.send(b"answer")
        receiver.finish()
        assert_ends(case, sender, b"answer", CLEAN)
    elif ending == CLEAN and right in STDIO:
        receiver.finish()


def by_aerelay(number, case, link, right):
    """aerelay gets this signal, or with None a timer ends the connection. Both sides are reset."""
    if number:
        link.process.signal(number)
    assert_ends(case, link.left, b"", RESET)
    # Only Linux can kill a command ahead of the end of a pipe whose writer has been killed.
    if right != ECHO and (sys.platform == "linux" or (number, right) != (signal.SIGKILL, COMMAND)):
        assert_ends(case, link.right, b"", RESET)


def from_left(act, ending):
    return functools.partial(by_sender, "left", act, ending)


def from_right(act, ending):
    return functools.partial(by_sender, "right", act, ending)


def both_reset(number=None):
    return functools.partial(by_aerelay, number)


SOCKETS = (TCP, TLS, UNIX)
RESETTERS = SOCKETS if sys.platform == "linux" else (TCP, TLS)
RECEIVERS = (*SOCKETS, *STDIO, COMMAND)
ALL = (*RECEIVERS, ECHO)
BARE_EOF = ["--tls-bare-eof"]

# `status` is that of a run with stdin and stdout.
Event = collections.namedtuple("Event", "play lefts rights status options", defaults=(None, ()))
TABLE = {
    "left_ends_cleanly": Event(from_left(finishes, CLEAN), SOCKETS, ALL, 0),
    "right_ends_cleanly": Event(from_right(finishes, CLEAN), SOCKETS, RECEIVERS, 0),
    "left_resets": Event(from_left(resets, RESET), RESETTERS, RECEIVERS, 6),
    "right_resets": Event(from_right(resets, RESET), SOCKETS, RESETTERS),
    "left_omits_close_notify": Event(from_left(omits_close_notify, RESET), [TLS], ALL, 6),
    "right_omits_close_notify": Event(from_right(omits_close_notify, RESET), SOCKETS, [TLS]),
    "left_may_omit_close_notify":
        Event(from_left(omits_close_notify, CLEAN), [TLS], ALL, 0, BARE_EOF),
    "right_may_omit_close_notify":
        Event(from_right(omits_close_notify, CLEAN), SOCKETS, [TLS], None, BARE_EOF),
    "idle_timeout": Event(both_reset(), SOCKETS, ALL, 4, ["--idle-timeout", "1500ms"]),
    "sigint": Event(both_reset(signal.SIGINT), SOCKETS, ALL, -signal.SIGINT),
    "sigterm": Event(both_reset(signal.SIGTERM), SOCKETS, ALL, -signal.SIGTERM),
    "sigkill": Event(both_reset(signal.SIGKILL), SOCKETS, ALL, -signal.SIGKILL),
    "command_succeeds": Event(from_right(runs("exit 0"), CLEAN), SOCKETS, [COMMAND]),
    "command_fails": Event(from_right(runs("exit 3"), RESET), SOCKETS, [COMMAND]),
    "command_is_killed": Event(from_right(runs("kill -KILL $$"), RESET), SOCKETS, [COMMAND]),
}


class Table(Case):
    def check_pair(self, event, left, right, subject=None):
        link = (open_tunnel(self, left, right, event.options, subject) if subject
                else open_link(self, left, right, event.options))
        for sender, receiver in (link.left, link.right), (link.right, link.left):
            sender.send(b"first")
            self.assertEqual(receiver.read(5), b"first")
        event.play(self, link, right)
        if right in STDIO:
            self.assert_status(link.process, event.status)

    def check_event(self, event):
        pairs = [(left, right) for left in transports.available(*event.lefts)
                 for right in transports.available(*event.rights)]
        build.need(pairs, "built without TLS")
        self.check_each(functools.partial(self.check_pair, event), pairs)

    def check_event_through_tunnel(self, event):
        """A hub has only the left end and an agent only the right, so each is varied alone."""
        build.need_tls()
        cases = [(left, event.rights[0], HUB) for left in event.lefts]
        # An echo is the agent's answer, which no relay passes to a client that has failed.
        left_out = (*STDIO, ECHO) if event.lefts == [TLS] else STDIO
        cases += [(event.lefts[0], right, AGENT) for right in event.rights if right not in left_out]
        if event.options == BARE_EOF:
            cases = [case for case in cases if (case[2] == HUB) == (event.lefts == [TLS])]
        self.check_each(functools.partial(self.check_pair, event), cases)


for name, row in TABLE.items():
    setattr(Table, f"test_{name}", functools.partialmethod(Table.check_event, row))
    setattr(Table, f"test_{name}_through_a_tunnel",
            functools.partialmethod(Table.check_event_through_tunnel, row))
