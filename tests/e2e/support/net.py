"""Blocking sockets for the far side of a test.

An address is a port on 127.0.0.1, a (host, port) pair, or the path of a Unix socket.
"""

import contextlib
import socket
import struct

from .waiting import PATIENCE, Background, wait_until

LOOPBACK = "127.0.0.1"


def _endpoint(address):
    if isinstance(address, int):
        address = (LOOPBACK, address)
    if isinstance(address, tuple):
        return socket.AF_INET6 if ":" in address[0] else socket.AF_INET, address
    return socket.AF_UNIX, str(address)


@contextlib.contextmanager
def _new_socket(address, kind):
    """Yield a socket that suits the address, and close it only if setting it up fails."""
    family, endpoint = _endpoint(address)
    sock = socket.socket(family, kind)
    sock.settimeout(PATIENCE)
    try:
        yield sock, endpoint
    except OSError:
        sock.close()
        raise


class _ResetEarly(socket.socket):
    """A socket whose reset came before connect had returned, and was reported there."""

    def recv(self, *args):
        if data := super().recv(*args):
            return data
        raise ConnectionResetError


def connect(address, kind=socket.SOCK_STREAM, source=None):
    """A connected socket. `source` is a local host to connect from."""
    with _new_socket(address, kind) as (sock, endpoint):
        if source:
            sock.bind((source, 0))
        try:
            sock.connect(endpoint)
        except ConnectionResetError:
            sock = _ResetEarly(fileno=sock.detach())
            sock.settimeout(PATIENCE)
    return sock


def bind(address=0, kind=socket.SOCK_STREAM):
    with _new_socket(address, kind) as (sock, endpoint):
        if kind == socket.SOCK_STREAM:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind(endpoint)
    return sock


def accepts(address):
    """Whether a connection succeeds. The listener sees it as a client."""
    try:
        connect(address).close()
    except (ConnectionRefusedError, FileNotFoundError):
        return False
    return True


def _chunks(sock):
    return iter(lambda: sock.recv(1 << 18), b"")


def read_all(sock):
    """Everything up to a clean EOF."""
    return b"".join(_chunks(sock))


def read_to_end(sock):
    """Everything that comes, and how it ended: "eof" or "reset"."""
    data = bytearray()
    try:
        for chunk in _chunks(sock):
            data += chunk
    except ConnectionResetError:
        return bytes(data), "reset"
    return bytes(data), "eof"


def read_exactly(sock, size):
    data = bytearray()
    while len(data) < size:
        chunk = sock.recv(min(size - len(data), 1 << 18))
        if not chunk:
            raise AssertionError(f"EOF after {len(data)} of {size} bytes: {bytes(data[:80])}")
        data += chunk
    return bytes(data)


def read_through(sock, end=b"\n"):
    """The bytes up to and including `end`, and not one more."""
    data = b""
    while not data.endswith(end):
        data += read_exactly(sock, 1)
    return data


def send_and_shut(sock, data):
    sock.sendall(data)
    sock.shutdown(socket.SHUT_WR)


def exchange(sock, data):
    """Send and half-close, while reading everything up to EOF."""
    sender = Background(send_and_shut, sock, data)
    reply = read_all(sock)
    sender.result()
    return reply


def reset(sock):
    """Close with a TCP reset."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


def echo(sock):
    """A handler that sends everything back."""
    for chunk in _chunks(sock):
        sock.sendall(chunk)


def sends(data):
    """A handler that sends these bytes and closes."""
    return lambda sock: sock.sendall(data)


class Server:
    """A stream listener with a .port, and a .target to put on aerelay's command line.

    With a handler, each client gets a thread that calls handler(socket) and then closes the
    socket. Without one, the test takes clients with accept().
    """

    def __init__(self, handler=None, address=0):
        self.socket = bind(address)
        self.socket.listen(1024)
        self.sessions = []
        self._clients = []
        self._closing = False
        name = self.socket.getsockname()
        if self.socket.family == socket.AF_UNIX:
            self.target = "unix:" + str(address).replace("\0", "@")
        else:
            host, self.port = name[:2]
            self.target = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self._acceptor = Background(self._serve, handler) if handler else None

    def accept(self):
        client, _ = self.socket.accept()
        client.settimeout(PATIENCE)
        self._clients.append(client)
        return client

    def result(self, index=0):
        """What the handler returned for the index-th client, once it has."""
        wait_until(lambda: len(self.sessions) > index, f"client {index} of {self.target}")
        return self.sessions[index].result()

    def close(self):
        """Stop listening and hang up on every client."""
        self._closing = True
        self._hang_up(self.socket)
        if self._acceptor:
            self._acceptor.join(1)
        for sock in [self.socket, *self._clients]:
            self._hang_up(sock)
            sock.close()

    @staticmethod
    def _hang_up(sock):
        """Unlike close, this wakes a thread that is blocked on the socket."""
        with contextlib.suppress(OSError):
            sock.shutdown(socket.SHUT_RDWR)

    def _serve(self, handler):
        def session(client):
            with client:
                return handler(client)

        while not self._closing:
            with contextlib.suppress(socket.timeout, ConnectionAbortedError):
                self.sessions.append(Background(session, self.accept()))
