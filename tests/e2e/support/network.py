"""A network of the test's own."""

import contextlib
import ctypes
import os
from pathlib import Path

from .build import need, need_linux, need_program, run_tool

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
NEAR_HOST, FAR_HOST = "192.0.2.1", "192.0.2.2"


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


def _call(function, *args):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*args) != 0:
        raise OSError(ctypes.get_errno(), f"{function} failed")


@contextlib.contextmanager
def far_host():
    """After private_loopback: sockets made in this block are on FAR_HOST, in a second namespace
    across a veth pair."""
    ip = need_program("ip")

    def bring_up(device, host):
        run_tool(ip, "address", "add", f"{host}/24", "dev", device)
        run_tool(ip, "link", "set", device, "up")

    with open("/proc/thread-self/ns/net") as near:
        _call("unshare", CLONE_NEWNET)
        try:
            run_tool(ip, "link", "add", "name", "far", "type", "veth", "peer", "name", "near",
                     "netns", f"/proc/{os.getpid()}/fd/{near.fileno()}")
            bring_up("far", FAR_HOST)
            yield
        finally:
            _call("setns", near.fileno(), CLONE_NEWNET)
    bring_up("near", NEAR_HOST)


def drop_packets(sock):
    """After private_loopback: lose every further packet of this socket's TCP connection."""
    ports = sock.getsockname()[1], sock.getpeername()[1]
    rules = "".join(f"tcp sport {a} tcp dport {b} drop; " for a, b in (ports, ports[::-1]))
    run_tool(need_program("nft"), f"table ip dead_{ports[0]}_{ports[1]} {{ chain input {{ "
                                  f"type filter hook input priority 0; {rules}}}; }}")
