"""A network of the test's own."""

import contextlib
import ctypes
import os
from pathlib import Path

from .build import need, need_linux, need_program, run_tool

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
OWN_NAMESPACE = "/proc/thread-self/ns/net"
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


class Namespace:
    """After private_loopback: a further network namespace, or with `is_own` the current one."""

    def __init__(self, is_own=False):
        with open(OWN_NAMESPACE) as own:
            if not is_own:
                _call("unshare", CLONE_NEWNET)
            self._fd = os.open(OWN_NAMESPACE, os.O_RDONLY)
            _call("setns", own.fileno(), CLONE_NEWNET)
        with self.entered():
            run_tool(need_program("ip"), "link", "set", "lo", "up")

    @contextlib.contextmanager
    def entered(self):
        """Sockets and processes that are made in this block are in it."""
        with open(OWN_NAMESPACE) as own:
            _call("setns", self._fd, CLONE_NEWNET)
            try:
                yield
            finally:
                _call("setns", own.fileno(), CLONE_NEWNET)

    def join(self, host, other, other_host, device):
        """By a veth pair, whose ends both have the device's name."""
        ip = need_program("ip")
        with self.entered():
            run_tool(ip, "link", "add", "name", device, "type", "veth", "peer", "name", device,
                     "netns", f"/proc/{os.getpid()}/fd/{other._fd}")
        for namespace, address in (self, host), (other, other_host):
            with namespace.entered():
                run_tool(ip, "address", "add", f"{address}/24", "dev", device)
                run_tool(ip, "link", "set", device, "up")


def far_host():
    """After private_loopback: sockets made in this block are on FAR_HOST, in a second namespace
    across a veth pair."""
    far = Namespace()
    far.join(FAR_HOST, Namespace(is_own=True), NEAR_HOST, "near")
    return far.entered()


def drop_packets(sock):
    """After private_loopback: lose every further packet of this socket's TCP connection."""
    ports = sock.getsockname()[1], sock.getpeername()[1]
    rules = "".join(f"tcp sport {a} tcp dport {b} drop; " for a, b in (ports, ports[::-1]))
    run_tool(need_program("nft"), f"table ip dead_{ports[0]}_{ports[1]} {{ chain input {{ "
                                  f"type filter hook input priority 0; {rules}}}; }}")
