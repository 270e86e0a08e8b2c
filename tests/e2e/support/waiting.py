"""Waiting for conditions and for background threads, always with a limit."""

import threading
import time

# Seconds to wait for something that must happen. Only a failing test waits this long.
PATIENCE = 20


def wait_until(condition, what, timeout=PATIENCE):
    """Return the first true value of condition(). `what` is a text, or a function giving one."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(0.005)
    return value


def holds_for(condition, seconds):
    """Whether condition() stays true that long: the way to show that something does not happen."""
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return True
        time.sleep(0.01)
    return False


class Background(threading.Thread):
    """function(*args) on a thread that starts at once."""

    def __init__(self, function, *args):
        super().__init__(daemon=True)
        self._call = lambda: function(*args)
        self._value = self._error = None
        self.start()

    def run(self):
        try:
            self._value = self._call()
        except Exception as error:
            self._error = error

    def result(self, timeout=PATIENCE):
        """Wait, then return what the function returned or raise what it raised."""
        self.join(timeout)
        if self.is_alive():
            raise AssertionError(f"a background task is still running after {timeout} s")
        if self._error:
            raise self._error
        return self._value
