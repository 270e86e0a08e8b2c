"""Pseudo-terminals."""

import fcntl
import os
import select
import termios
import tty

from .waiting import wait_until

CTRL_C = b"\x03"
CTRL_D = b"\x04"


class Terminal:
    """Pass .slave to a process as stdin, stdout or stderr; the test plays the user.

    It does not echo. A raw one passes all bytes unchanged; otherwise input comes in lines.
    """

    def __init__(self, case, raw=False):
        self.master, self.slave = os.openpty()
        case.addCleanup(os.close, self.master)
        case.addCleanup(os.close, self.slave)
        self._shown = bytearray()
        if raw:
            tty.setraw(self.slave)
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
