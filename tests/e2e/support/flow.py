"""Ways to fill, watch and pace a stream."""

import fcntl
import os
import select
import struct
import termios

from .build import need_linux
from .waiting import wait_until


def send_until_stalled(sock, data):
    """Send until the far side has taken nothing for a while. Returns what is left of the data."""
    rest = memoryview(data)
    while rest and select.select([], [sock], [], 0.2)[1]:
        rest = rest[sock.send(rest):]
    return rest


def send_forever(sock):
    """A handler that sends until the connection breaks."""
    while True:
        sock.sendall(bytes(1 << 16))


def discard(sock):
    """A handler that reads to the end and keeps nothing."""
    while sock.recv(1 << 18):
        pass


def unacknowledged(sock):
    """How many of the bytes sent the other kernel has not yet taken."""
    need_linux()
    return struct.unpack("i", fcntl.ioctl(sock, termios.TIOCOUTQ, bytes(4)))[0]


def wait_acknowledged(sock):
    wait_until(lambda: unacknowledged(sock) == 0, "an empty send queue")


def is_quiet(source, seconds=0.3):
    """Whether neither data nor an end comes from a socket or pipe for that long."""
    return not select.select([source], [], [], seconds)[0]


def read_descriptor(source, size):
    """Read that many bytes from a pipe, terminal or socket, or fewer if it ends first."""
    data = bytearray()
    while len(data) < size:
        wait_until(lambda: not is_quiet(source, 1), f"more than {len(data)} of {size} bytes")
        chunk = os.read(source.fileno(), size - len(data))
        if not chunk:
            break
        data += chunk
    return bytes(data)


def full_pipe(case):
    """The writing end of a blocking pipe that has no room left."""
    reader, writer = os.pipe()
    case.addCleanup(os.close, reader)
    case.addCleanup(os.close, writer)
    os.set_blocking(writer, False)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    return writer
