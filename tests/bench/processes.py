"""Starts, pins and ends the processes of one measurement, and bounds its time."""

import contextlib
import ctypes
import os
import signal
import subprocess
import tempfile

PR_SET_CHILD_SUBREAPER = 36


class Failure(Exception):
    """A contender could not do a row's work. The text goes into the report."""


def call_libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def adopt_orphans():
    """Lets Process.end wait for a forking server's children after their parent has gone."""
    call_libc("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


@contextlib.contextmanager
def pinned(cores):
    """Runs the body on `cores`; what it starts stays there."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextlib.contextmanager
def deadline(seconds):
    """Raises Failure in the body after `seconds`, wherever it is blocked."""
    def expire(*_):
        raise Failure(f"hung: not done after {seconds:.0f} s")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Process:
    """A command in a process group of its own, which leaving the `with` block kills."""

    def __init__(self, command, cores, **streams):
        self.errors = tempfile.TemporaryFile("a+b")
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, **streams}
        with pinned(cores):
            self.popen = subprocess.Popen([str(word) for word in command], stderr=self.errors,
                                          start_new_session=True, **streams)
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end()

    def has_exited(self):
        # Left unreaped, so that the group's id can't go to a stranger before end().
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def wait(self, expected=0):
        """Waits for the exit, and raises Failure unless the status is `expected`."""
        result = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        if result.si_code != os.CLD_EXITED:
            raise Failure(f"killed by signal {result.si_status}")
        if result.si_status != expected:
            raise Failure(f"status {result.si_status}: {self.last_error()}")

    def last_error(self):
        self.errors.seek(0)
        lines = self.errors.read().decode(errors="replace").strip().splitlines()
        return lines[-1][:200] if lines else "no message"

    def end(self):
        os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()
        with contextlib.suppress(ChildProcessError):
            while True:
                os.waitpid(-self.pid, 0)
        for stream in (self.errors, self.popen.stdin, self.popen.stdout):
            if stream:
                with contextlib.suppress(BrokenPipeError):
                    stream.close()
