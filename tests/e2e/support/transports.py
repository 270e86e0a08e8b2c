"""TCP, TLS and Unix sockets behind one interface, for tests of what must hold over all three."""

import os
import select
import socket
import tempfile
from pathlib import Path

from . import net, tls
from .build import has_tls
from .waiting import PATIENCE

TCP, TLS, UNIX = "TCP", "TLS", "Unix"

# How a stream ends for its receiver. BARE is an EOF without close_notify.
CLEAN, RESET, BARE = "clean", "reset", "bare"


def available(*wanted):
    """Those of these transports, or of all, that the build has."""
    return [name for name in wanted or (TCP, TLS, UNIX) if name != TLS or has_tls()]


def new_directory(case):
    return Path(tempfile.mkdtemp(dir=case.tmp))


class Peer:
    """The test's end of a connection with aerelay: a .stream over the socket .raw."""

    def __init__(self, transport, raw, stream):
        self.transport, self.raw, self.stream = transport, raw, stream
        self.can_see_reset = transport != UNIX
        if transport != UNIX:
            raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, data):
        self.stream.sendall(data)

    def read(self, size):
        return net.read_exactly(self.stream, size)

    def finish(self):
        """End this direction cleanly."""
        self.stream.shutdown(socket.SHUT_WR)

    def reset(self):
        """A Unix socket resets only by closing with input unread, so some must be on its way."""
        if self.transport == UNIX:
            select.select([self.raw], [], [], PATIENCE)
        net.reset(self.raw)

    def read_to_end(self):
        """Everything that still comes, and CLEAN, RESET or BARE."""
        if self.transport == TLS:
            data, ending = self.stream.read_to_end()
            return data, {"close_notify": CLEAN, "reset": RESET, "eof": BARE}[ending]
        data, ending = net.read_to_end(self.stream)
        return data, {"eof": CLEAN, "reset": RESET}[ending]


def assert_ends(case, peer, data, ending):
    """Check the rest of a stream. A peer that can't be shown a reset must just see an end."""
    got, seen = peer.read_to_end()
    case.assert_same(got, data)
    if ending != RESET or peer.can_see_reset:
        case.assertEqual(seen, ending)


class Target:
    """A server for aerelay to connect to, with these .options and this .address."""

    def __init__(self, case, transport, host=net.LOOPBACK):
        self._transport = transport
        self.server = case.serve(
            address=new_directory(case) / "sock" if transport == UNIX else (host, 0))
        self.options = tls.trust() if transport == TLS else []
        self.address = ("tls://" if transport == TLS else "") + self.server.target

    def accept(self):
        stream = raw = self.server.accept()
        if self._transport == TLS:
            stream = tls.Connection(raw, tls.server_context(), server_side=True)
        return Peer(self._transport, raw, stream)


class Listener:
    """The .words that make aerelay listen, and clients for the process that was given them."""

    def __init__(self, case, transport):
        self._case, self._transport = case, transport
        self._path = new_directory(case) / "sock"
        self.words = {TCP: lambda: ["-l", f"{net.LOOPBACK}:0"],
                      TLS: lambda: [*tls.server_options(), "-l", f"tls://{net.LOOPBACK}:0"],
                      UNIX: lambda: ["-l", f"unix:{self._path}"]}[transport]()

    def _try_unix(self):
        try:
            return self._case.connect(self._path)
        except (ConnectionRefusedError, FileNotFoundError):
            return None

    def connect(self, process):
        stream = raw = (process.wait_for(self._try_unix, "a listener") if self._transport == UNIX
                        else self._case.connect(process.port))
        if self._transport == TLS:
            stream = tls.Connection(raw, tls.client_context(), server_hostname="localhost")
        return Peer(self._transport, raw, stream)


def connecting(case, transport, *args, start=None, **options):
    """aerelay as a client, and its Peer. `start` stands in for case.start."""
    target = Target(case, transport)
    process = (start or case.start)(*target.options, *args, target.address, **options)
    return process, target.accept()


def listening(case, transport, *args, start=None, **options):
    """aerelay as a listener or a server, and its first client."""
    listener = Listener(case, transport)
    process = (start or case.start)(*listener.words, *args, **options)
    return process, listener.connect(process)


def relaying(case, left, right, *args):
    """A relay, its client and its back end."""
    target = Target(case, right)
    process, client = listening(case, left, *args, *target.options, "relay", target.address)
    return process, client, target.accept()


class Producer:
    """A program that feeds aerelay's stdin with what the test writes to .input.

    In the shell script, "$@" is aerelay and `gate` is a FIFO. Pass .start as `start` above.
    """

    def __init__(self, case, script='cat gate | "$@"', shell="sh"):
        self._case, self._script, self._shell = case, script, shell
        self.directory = new_directory(case)
        self.input = None
        os.mkfifo(self.directory / "gate")

    def start(self, *args, **options):
        process = self._case.start_in_shell(self._script, *args, shell=self._shell,
                                            cwd=self.directory, **options)
        self.input = self._case.closing(open(self.directory / "gate", "wb", buffering=0))
        return process

    def finish(self, data):
        self.input.write(data)
        self.input.close()
