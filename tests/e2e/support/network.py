"""A network of the test's own."""

import ctypes
import os
from pathlib import Path

from .build import need, need_linux, need_program, run_tool

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000


def private_loopback(mtu=65536):
    """Move this test, and all that it starts, to a namespace that has only a loopback interface
    and in which it is root. Call it before any thread or socket exists."""
    need_linux()
    ip = need_program("ip")
    maps = {"setgroups": "deny", "uid_map": f"0 {os.geteuid()} 1", "gid_map": f"0 {os.getegid()} 1"}
    need(ctypes.CDLL(None).unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0, "needs user namespaces")
    try:
        for name, content in maps.items():
            Path("/proc/self", name).write_text(content)
    except PermissionError:
        need(False, "user namespaces have no privileges here")
    run_tool(ip, "link", "set", "lo", "up", "mtu", mtu)
