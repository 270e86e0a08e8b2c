"""Pseudo-terminals."""

import fcntl
import os
import re
import select
import struct
import termios
import tty

from .waiting import wait_until

CTRL_C = b"\x03"
CTRL_D = b"\x04"
ERASE_TO_END = "\x1b[K"


def _render(line):
    """What is left of a line in which each carriage return started to overwrite it."""
    visible = ""
    for stroke in line.split("\r"):
        text = stroke.replace(ERASE_TO_END, "")
        visible = text if ERASE_TO_END in stroke else text + visible[len(text):]
    return visible


class Terminal:
    """Pass .slave to a process as stdin, stdout or stderr; the test plays the user.

    A raw one passes all bytes unchanged; otherwise input comes in lines.
    """

    def __init__(self, case, raw=False, echo=False, columns=80):
        self.master, self.slave = os.openpty()
        case.addCleanup(os.close, self.master)
        case.addCleanup(os.close, self.slave)
        self._shown = bytearray()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        if raw:
            tty.setraw(self.slave)
        if not echo:
            modes = termios.tcgetattr(self.slave)
            modes[tty.LFLAG] &= ~termios.ECHO
            termios.tcsetattr(self.slave, termios.TCSANOW, modes)

    def controlling(self):
        """Process options that make this its controlling terminal, in a session of its own."""
        return {"start_new_session": True,
                "preexec_fn": lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)}

    def type(self, data):
        while data:
            data = data[os.write(self.master, data):]

    def shown(self):
        """All that has been written to the terminal so far."""
        while select.select([self.master], [], [], 0)[0]:
            self._shown += os.read(self.master, 1 << 16)
        return bytes(self._shown)

    def wait_shown(self, data):
        wait_until(lambda: data in self.shown(),
                   lambda: f"{data[:80]} on a terminal that shows {self.shown()[-400:]}")

    def screen(self):
        """The lines that a user sees now, without empty ones."""
        return list(filter(None, map(_render, self.shown().decode().split("\n"))))

    def wait_screen(self, pattern):
        """Wait for a regular expression to match what a user sees."""
        return wait_until(lambda: re.search(pattern, "\n".join(self.screen())),
                          lambda: f"{pattern!r} on a terminal that shows {self.screen()}")
