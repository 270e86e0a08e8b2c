"""A child process whose output is collected as it comes."""

import contextlib
import json
import os
import re
import select
import shlex
import signal
import subprocess

from . import procfs
from .build import has_thread_sanitizer
from .waiting import PATIENCE, Background, holds_for, wait_until

# What stdin, stdout and stderr may be, besides a descriptor, a file or a socket:
CAPTURE = object()            # output, collected into .out or .err
PIPE = subprocess.PIPE        # an unbuffered pipe that the test works, as .stdin, .stdout, .stderr
DEVNULL = subprocess.DEVNULL

SANITIZER_STATUS = 99
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|: runtime error: ")
CRASHES = {-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT, -signal.SIGILL, -signal.SIGFPE}
LISTENING = r"Listening on (\S+) (\d+)\b"


def _environment(extra):
    """Make any sanitizer finding fatal, so that it shows even when stderr is not collected."""
    env = {**os.environ, "LC_ALL": "C", **(extra or {})}
    for name, options in [("ASAN_OPTIONS", "verify_asan_link_order=0"),
                          ("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1"),
                          ("TSAN_OPTIONS", "halt_on_error=1:atexit_sleep_ms=0")]:
        env[name] = f"{options}:exitcode={SANITIZER_STATUS}:{env.get(name, '')}"
    return {name: str(value) for name, value in env.items()}


def _collect(pipe, into):
    with pipe:
        while chunk := pipe.read(1 << 18):
            into.extend(chunk)


def _write_all(pipe, data):
    rest = memoryview(data)
    while rest:
        rest = rest[pipe.write(rest):]


def _feed(pipe, data):
    with pipe, contextlib.suppress(BrokenPipeError):
        _write_all(pipe, data)


def _fed_pipe(data):
    """A pipe's reading end. The data starts to arrive before the child does, since a stdin that has
    nothing ready may be taken for an idle one."""
    reader, writer = os.pipe()
    head = os.write(writer, data[:select.PIPE_BUF])
    Background(_feed, open(writer, "wb", buffering=0), memoryview(data)[head:])
    return reader


class Process:
    """Bytes given as stdin are fed through a pipe, which is then closed. `env` adds to the
    environment. Other options go to subprocess.Popen."""

    def __init__(self, argv, stdin=DEVNULL, stdout=CAPTURE, stderr=CAPTURE, env=None, **options):
        self.argv = [str(word) for word in argv]
        fed = isinstance(stdin, bytes)
        stdin = _fed_pipe(stdin) if fed else stdin
        self._child = child = subprocess.Popen(
            self.argv, bufsize=0, env=_environment(env), stdin=stdin,
            stdout=PIPE if stdout is CAPTURE else stdout,
            stderr=PIPE if stderr is CAPTURE else stderr, **options)
        self.pid = child.pid
        self.stdin, self.stdout, self.stderr = child.stdin, child.stdout, child.stderr
        self._out, self._err = bytearray(), bytearray()
        streams = [(stdout, child.stdout, self._out), (stderr, child.stderr, self._err)]
        self._collectors = [Background(_collect, pipe, into)
                            for wanted, pipe, into in streams if wanted is CAPTURE]
        if fed:
            os.close(stdin)

    def __str__(self):
        state = "running" if self.running() else f"status {self.status}"
        return f"`{shlex.join(self.argv)}` ({state}), stderr:\n{self.err[-6000:]}"

    @property
    def out(self):
        """The bytes of stdout so far."""
        return bytes(self._out)

    @property
    def err(self):
        """The text of stderr so far."""
        return bytes(self._err).decode(errors="replace")

    @property
    def status(self):
        """The exit status, minus the signal's number if one killed it, None while it runs."""
        return self._child.poll()

    @property
    def port(self):
        """The port of the first `Listening on HOST PORT` line, once it has come."""
        return int(self.wait_err(LISTENING)[2])

    def running(self):
        return self.status is None

    def write(self, data):
        """Write to stdin, which must be a PIPE."""
        _write_all(self.stdin, data)

    def signal(self, number):
        if has_thread_sanitizer():
            # Its runtime can lose a signal that comes just before a thread first blocks.
            holds_for(lambda: self.running() and procfs.state(self) not in "ST", 1)
        self._child.send_signal(number)

    def json_lines(self):
        """The JSON objects among the complete lines of stderr so far."""
        return [json.loads(line) for line in self.err.split("\n")[:-1] if line.startswith("{")]

    def wait_for(self, condition, what, timeout=PATIENCE):
        """Like wait_until, but fails as soon as the process has ended without it."""
        def check():
            ended = not self.running() and not any(c.is_alive() for c in self._collectors)
            value = condition()
            if ended and not value:
                raise AssertionError(f"never saw {what} from {self}")
            return value

        return wait_until(check, lambda: f"{what} from {self}", timeout)

    def wait_err(self, pattern, count=1, timeout=PATIENCE):
        """Wait for the count-th match of a regular expression in stderr's complete lines."""
        def matches():
            lines = self.err.rpartition("\n")[0]
            return list(re.finditer(pattern, lines, re.MULTILINE))[count - 1:]

        return self.wait_for(matches, repr(pattern), timeout)[0]

    def wait_out(self, data, timeout=PATIENCE):
        """Wait until stdout contains these bytes."""
        self.wait_for(lambda: data in self._out, repr(data[:80]), timeout)

    def wait(self, timeout=PATIENCE):
        """Wait for the exit and for the rest of the output. Returns the status."""
        wait_until(lambda: not self.running(), lambda: f"the exit of {self}", timeout)
        for collector in self._collectors:
            collector.join(2)  # A grandchild may keep the pipe open.
        return self.status

    def stop(self):
        """End it with SIGTERM, so that leak checks run, and return the status.

        The signal is repeated to cut a drain short. One that does not exit is killed, and fails.
        """
        for timeout in 0.3, 1, PATIENCE:
            self._child.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(timeout)
                return self.wait()
        self._child.kill()
        self.wait()
        raise AssertionError(f"SIGTERM did not end {self}")

    def finish(self):
        """Stop it, and fail if it crashed or a sanitizer spoke."""
        self.stop()
        if self.status in CRASHES | {SANITIZER_STATUS} or SANITIZER_REPORT.search(self.err):
            raise AssertionError(f"crash or sanitizer report: {self}")
