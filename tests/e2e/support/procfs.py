"""Readings from Linux's /proc. Each skips the test on other systems."""

import contextlib
import os
import types
from pathlib import Path

from .build import need_linux
from .waiting import holds_for, wait_until


def _directory(process):
    need_linux()
    return Path(f"/proc/{process.pid}")


def _stat_fields(process):
    """The fields of stat from the third, the state, on."""
    return (_directory(process) / "stat").read_text().rpartition(")")[2].split()


def descriptors(process):
    """What each open descriptor is, such as {0: "/dev/null", 4: "socket:[123]"}."""
    found = {}
    for link in (_directory(process) / "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found[int(link.name)] = os.readlink(link)
    return found


def socket_count(process):
    return sum(kind.startswith("socket:") for kind in descriptors(process).values())


def status_field(process, name):
    """The words of one line of status, such as Threads or Uid."""
    lines = (_directory(process) / "status").read_text().splitlines()
    return dict(line.split(":", 1) for line in lines)[name].split()


def rss(process):
    """Resident memory in bytes."""
    return int(status_field(process, "VmRSS")[0]) * 1024


def state(process):
    """R running, S sleeping, T stopped, Z ended."""
    return _stat_fields(process)[0]


def cpu_seconds(process):
    user, system = _stat_fields(process)[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def is_idle(process, seconds=0.4):
    """Whether it uses next to no CPU for that long. Spinning shows even on a busy machine."""
    limit = cpu_seconds(process) + seconds / 8
    return holds_for(lambda: cpu_seconds(process) <= limit, seconds)


def _tcp_rows(process):
    tables = [_directory(process) / "net" / name for name in ("tcp", "tcp6")]
    return [line.split() for table in tables if table.exists()
            for line in table.read_text().splitlines()[1:]]


def listening_hosts(process, port):
    """The local addresses, in the kernel's hexadecimal, of TCP listeners on a port."""
    return [row[1].split(":")[0] for row in _tcp_rows(process)
            if row[1].endswith(f":{port:04X}") and row[3] == "0A"]


def far_end(process, sock):
    """The other end of a local TCP connection, as descriptors() names it while it is open."""
    ports = [f"{address[1]:04X}" for address in (sock.getpeername(), sock.getsockname())]
    return wait_until(lambda: [f"socket:[{row[9]}]" for row in _tcp_rows(process)
                               if [field[-4:] for field in row[1:3]] == ports], "its row")[0]


def has_ended(pid):
    """Also true for a process that nobody has reaped."""
    try:
        return state(types.SimpleNamespace(pid=pid)) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def tcp_socket_count(process):
    sockets = {f"socket:[{row[9]}]" for row in _tcp_rows(process)}
    return len(sockets.intersection(descriptors(process).values()))
