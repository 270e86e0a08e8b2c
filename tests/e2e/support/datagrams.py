"""Datagram sockets for the far side of a test. Addresses are those of the net module."""

import contextlib
import itertools
import select
import signal
import socket

from . import net, procfs
from .waiting import Background, wait_until

LARGEST = 65507
EDGE_SIZES = (0, 1, 1473, 9000, LARGEST)
ROOM = 1 << 17

_unix_names = itertools.count()


def _make_room(sock):
    """The BSDs' default buffers are smaller than the largest datagram."""
    for option in socket.SO_SNDBUF, socket.SO_RCVBUF:
        sock.setsockopt(socket.SOL_SOCKET, option, 2 * ROOM)
    return sock


def bound(case, address=0):
    return _make_room(case.closing(net.bind(address, socket.SOCK_DGRAM)))


def client(case, address, source=None):
    """A connected UDP socket, which hears replies only if they come from `address`."""
    return _make_room(case.connect(address, kind=socket.SOCK_DGRAM, source=source))


def unix_client(case, path):
    """A connected Unix socket with a name of its own, without which it could get no reply."""
    sock = bound(case, case.tmp / f"client-{next(_unix_names)}")
    sock.connect(str(path))
    return sock


def receive(sock, count):
    return [sock.recv(ROOM) for _ in range(count)]


def ask(sock, data):
    sock.send(data)
    return sock.recv(ROOM)


def is_silent(sock, seconds=0.2):
    return not select.select([sock], [], [], seconds)[0]


def is_answered(sock):
    """One short try, for conditions to wait on. The answer is consumed."""
    try:
        sock.send(b"anyone?")
        return not is_silent(sock, 0.1) and bool(sock.recv(ROOM))
    except ConnectionRefusedError:
        return False


@contextlib.contextmanager
def paused(process):
    """Keep a process stopped, so that it finds all that was sent meanwhile in one batch."""
    process.signal(signal.SIGSTOP)
    try:
        wait_until(lambda: procfs.state(process) == "T", f"{process} to stop")
        yield
    finally:
        process.signal(signal.SIGCONT)


class Server:
    """A bound .socket, with a .target for aerelay's command line and, for UDP, a .port.

    With `answer`, a thread replies to each datagram with answer(data, sender).
    """

    def __init__(self, case, answer=None, address=0):
        self.socket = bound(case, address)
        if self.socket.family == socket.AF_UNIX:
            self.target = f"unixgram:{address}"
        else:
            host, self.port = self.socket.getsockname()[:2]
            self.target = "udp://" + (f"[{host}]" if ":" in host else host) + f":{self.port}"
        if answer:
            Background(self._serve, answer)

    def take(self):
        """The next datagram and its sender."""
        return self.socket.recvfrom(ROOM)

    def _serve(self, answer):
        while True:
            with contextlib.suppress(socket.timeout, ConnectionError, FileNotFoundError):
                data, sender = self.take()
                self.socket.sendto(answer(data, sender), sender)


def echo(data, _sender):
    return data


def tell_sender(_data, sender):
    """An answer that tells a relay's flows apart, since each has a source of its own."""
    return repr(sender).encode()
