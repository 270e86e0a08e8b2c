"""Ptys that stand in for serial lines, and programs on aerelay's own ptys."""

import contextlib
import functools
import os
import select
import socket
import subprocess
import sys
import tempfile
import termios
from pathlib import Path

from .build import missing_peer
from .waiting import PATIENCE


class Port:
    """A terminal's descriptor with a socket's recv and sendall, for the helpers in net."""

    def __init__(self, fd):
        self.fd = fd
        os.set_blocking(fd, False)

    def _wait(self, readers, writers):
        if not any(select.select(readers, writers, [], PATIENCE)):
            raise socket.timeout("the terminal stayed silent or full")

    def recv(self, size):
        self._wait([self.fd], [])
        return os.read(self.fd, size)

    def sendall(self, data):
        rest = memoryview(data)
        while rest:
            self._wait([], [self.fd])
            with contextlib.suppress(BlockingIOError):
                rest = rest[os.write(self.fd, rest):]

    def close(self):
        if self.fd is not None:
            os.close(self.fd)
        self.fd = None


class Device:
    """What is at the far end of a serial line: its .port, and the .path and .address of the line.

    The path has colons, as those under /dev/serial/by-path do.
    """

    def __init__(self, case):
        self._case = case
        self.path = Path(tempfile.mkdtemp(dir=case.tmp)) / "pci-0000:00:14.0-usb-0:1:1.0"
        self.address = f"serial:{self.path},115200"
        self.plug_in()

    def plug_in(self):
        master, slave = os.openpty()
        self.port = self._case.closing(Port(master))
        self.line = self._case.closing(Port(slave))
        self.path.symlink_to(os.ttyname(slave))

    def unplug(self):
        self.path.unlink()
        self.port.close()

    def modes(self):
        return termios.tcgetattr(self.line.fd)

    def wait_raw(self, process):
        """A new pty echoes and translates what comes before aerelay has set it up."""
        process.wait_for(lambda: not self.modes()[3] & termios.ICANON, "a raw line")


def open_link(case, process, link):
    """Open a pty of aerelay's as a program would, once it is there."""
    path = case.tmp / link
    process.wait_for(path.exists, f"the link {link}")
    return case.closing(Port(os.open(path, os.O_RDWR | os.O_NOCTTY)))


@functools.lru_cache(maxsize=None)
def need_pyserial():
    """A Python that can import it; a distribution's package is only for its own."""
    for python in sys.executable, "/usr/bin/python3":
        if os.path.exists(python) and subprocess.run([python, "-c", "import serial"],
                                                     capture_output=True).returncode == 0:
            return python
    return missing_peer("pyserial")
