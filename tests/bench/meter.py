"""Reads the CPU time and memory of process trees, and the idle time of cores."""

import collections
import contextlib
import os
import time
from pathlib import Path

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
CPUCLOCK_SCHED = 2


def process_tree(roots):
    pids = list(roots)
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                children = Path(f"/proc/{pid}/task/{thread}/children").read_text()
                pids.extend(int(child) for child in children.split())
    return pids


def process_cpu_seconds(pid):
    """All threads, dead ones too, to the nanosecond; reaped children to the clock tick."""
    own = time.clock_gettime(~pid << 3 | CPUCLOCK_SCHED)  # as clock_getcpuclockid makes it
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return own + (int(fields[13]) + int(fields[14])) / TICKS_PER_SECOND


def tree_cpu_seconds(roots):
    """Reads again if a child was reaped meanwhile: it would count twice or not at all."""
    while True:
        pids = process_tree(roots)
        with contextlib.suppress(OSError):
            seconds = sum(process_cpu_seconds(pid) for pid in pids)
            if pids == process_tree(roots):
                return seconds


def tree_memory(roots):
    """Bytes by the fields of smaps_rollup, such as Rss and Pss_Anon."""
    total = collections.Counter()
    for pid in process_tree(roots):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()[1:]:
                name, kibibytes, _ = line.split()
                total[name.rstrip(":")] += int(kibibytes) * 1024
    return total


def idle_seconds(cores):
    names = {f"cpu{core}" for core in cores}
    lines = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    return sum(int(f[4]) + int(f[5]) for f in lines if f[0] in names) / TICKS_PER_SECOND


class CoreWatch:
    """Tells how many seconds `cores` have worked since it was made, for whatever process."""

    def __init__(self, cores):
        self.cores = cores
        self.started = time.monotonic()
        self.idle = idle_seconds(cores)

    def busy_seconds(self):
        available = (time.monotonic() - self.started) * len(self.cores)
        return max(0, available - (idle_seconds(self.cores) - self.idle))
