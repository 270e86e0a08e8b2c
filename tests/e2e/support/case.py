"""The base class of the end-to-end tests."""

import contextlib
import shutil
import tempfile
import unittest
from pathlib import Path

from . import net, ports
from .build import AERELAY
from .data import first_difference
from .process import Process
from .waiting import PATIENCE, Background


class Case(unittest.TestCase):
    """Whatever a test gets from these methods is closed, stopped or removed when it ends.

    Arguments of commands may be numbers and paths. Keyword options are those of Process.
    Commands run in .tmp, the test's own directory, with .env added to their environment.
    """

    def setUp(self):
        self.tmp = Path(tempfile.mkdtemp(prefix="aerelay-"))
        self.addCleanup(shutil.rmtree, self.tmp)
        self.env = {}
        self._processes = contextlib.ExitStack()
        self.addCleanup(self._processes.close)

    def closing(self, thing):
        """Close it at the end, before processes are stopped, so that none has to drain."""
        self.addCleanup(thing.close)
        return thing

    def file(self, name, content=b""):
        """Write bytes or text to a file in .tmp and return its path."""
        path = self.tmp / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def spawn(self, *argv, env=None, **options):
        """Start any program. A crash or a sanitizer report from it fails the test."""
        process = Process(argv, env={**self.env, **(env or {})}, **{"cwd": self.tmp, **options})
        self._processes.callback(process.finish)
        return process

    def start(self, *args, **options):
        """Start aerelay."""
        return self.spawn(AERELAY, *args, **options)

    def start_in_shell(self, script, *args, shell="sh", **options):
        """Start a shell script in which "$@" is aerelay with these arguments."""
        return self.spawn(shell, "-c", script, shell, AERELAY, *args, **options)

    def aerelay(self, *args, **options):
        """Run aerelay to its end."""
        process = self.start(*args, **options)
        process.wait()
        return process

    def listen(self, *args, **options):
        """Start `aerelay -l 127.0.0.1:0 ARGS` and wait until it listens on its .port."""
        process = self.start("-l", f"{net.LOOPBACK}:0", *args, **options)
        self.assertGreater(process.port, 0)
        return process

    def serve(self, handler=None, address=0):
        """A net.Server."""
        return self.closing(net.Server(handler, address))

    def connect(self, address, **options):
        """A socket from net.connect."""
        return self.closing(net.connect(address, **options))

    def free_port(self, count=1):
        return ports.free_port(self, count)

    def check_each(self, check, rows):
        """Call check(*row) for all rows at once, so that their waits overlap. Each is a subtest."""
        tasks = [(row, Background(check, *row)) for row in rows]
        self.assertTrue(tasks)
        for row, task in tasks:
            with self.subTest(" ".join(str(getattr(item, "__name__", item)) for item in row)):
                task.result(3 * PATIENCE)

    def assert_status(self, process, status):
        """Wait for the exit and check its status."""
        self.assertEqual(process.wait(), status, str(process))

    def assert_fails(self, process, status, *words):
        """Check the status, and that one line besides the start-up line came, with these words."""
        self.assert_status(process, status)
        lines = [line for line in process.err.splitlines() if "Listening on" not in line]
        self.assertEqual(len(lines), 1, str(process))
        for word in words:
            self.assertIn(str(word), lines[0])

    def assert_same(self, got, expected):
        """Compare bytes without printing megabytes."""
        if got != expected:
            at = first_difference(got, expected)
            self.fail(f"got {len(got)} bytes, expected {len(expected)}; from offset {at}: "
                      f"{got[at:at + 40]} instead of {expected[at:at + 40]}")

    def assert_echoes(self, sock, data=b"ping"):
        """Check that a small message comes back on an open connection."""
        sock.sendall(data)
        self.assert_same(net.read_exactly(sock, len(data)), data)
