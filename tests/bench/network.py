"""The network namespaces in which rows run. Nothing outside them is changed or reached."""

import contextlib
import dataclasses
import os
import subprocess
import sys
import time
from pathlib import Path

from processes import Failure, call_libc

CLONE_NEWNET = 0x40000000
ISOLATED = "AERELAY_BENCH_ISOLATED"
LOOPBACK = "127.0.0.1"


def isolate():
    """Runs this program anew in an empty network namespace, where it may make further ones."""
    if os.environ.pop(ISOLATED, None):
        return
    as_root = ["--user", "--map-root-user"] if os.geteuid() else []
    os.execvpe("unshare", ["unshare", "--net", *as_root, sys.executable, "-B", *sys.argv],
               {**os.environ, ISOLATED: "1"})


def ip(*commands):
    done = subprocess.run(["ip", "-batch", "-"], input="\n".join(commands) + "\n", text=True,
                          capture_output=True)
    if done.returncode:
        raise Failure(f"ip: {done.stderr.strip().splitlines()[0]}")


def current_namespace():
    return open("/proc/self/ns/net", "rb")


@contextlib.contextmanager
def entered(namespace):
    with current_namespace() as before:
        call_libc("setns", namespace.fileno(), CLONE_NEWNET)
        try:
            yield
        finally:
            call_libc("setns", before.fileno(), CLONE_NEWNET)


def enter_new_namespace(congestion):
    call_libc("unshare", CLONE_NEWNET)
    # Without TIME_WAIT and remembered metrics, no contender inherits anything from the last.
    settings = {"tcp_congestion_control": congestion, "tcp_max_tw_buckets": 0,
                "tcp_no_metrics_save": 1}
    for name, value in settings.items():
        try:
            Path("/proc/sys/net/ipv4", name).write_text(str(value))
        except OSError as error:
            raise Failure(f"can't set net.ipv4.{name} to {value}: {error.strerror}") from error
    ip("link set lo up")
    return current_namespace()


@dataclasses.dataclass
class Network:
    """This process and the load live at `load_host`, contenders at `relay_host`."""

    relay_namespace: object
    relay_host: str = LOOPBACK
    load_host: str = LOOPBACK

    def at_relay(self):
        return entered(self.relay_namespace)


@contextlib.contextmanager
def loopback(congestion="reno"):
    with enter_new_namespace(congestion) as namespace:
        yield Network(namespace)


def bbr_loopback():
    return loopback("bbr")


@contextlib.contextmanager
def veth_pair():
    with enter_new_namespace("reno") as far, enter_new_namespace("reno"):
        network = Network(far, relay_host="192.0.2.2", load_host="192.0.2.1")
        ip("link add load mtu 1500 type veth peer name relay mtu 1500",
           f"link set relay netns /proc/{os.getpid()}/fd/{far.fileno()}",
           f"address add {network.load_host}/24 dev load", "link set load up")
        with network.at_relay():
            ip(f"address add {network.relay_host}/24 dev relay", "link set relay up")
        yield network


def await_listener(process, address):
    """Watches rather than connects, because some contenders serve only their first client.
    Part of a word is enough: HAProxy binds a Unix socket under a longer name and renames it."""
    names = str(address), f"0.0.0.0:{address.port} "
    while not any(map(subprocess.check_output(["ss", "-Hlntux"], text=True).count, names)):
        if process.has_exited():
            raise Failure(f"did not start: {process.last_error()}")
        time.sleep(0.002)
