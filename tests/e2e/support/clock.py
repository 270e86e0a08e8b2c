"""A fake calendar, so that no test waits for a certificate to expire."""

import os

from .build import preload


class Clock:
    """The time of day of every process that the test starts from now on."""

    def __init__(self, case):
        self._file = case.file("clock")
        case.env.update(LD_PRELOAD=preload("fake_clock"), FAKE_CLOCK=self._file)

    def set_ahead(self, seconds):
        """Changes reach running processes."""
        os.truncate(self._file, seconds)
