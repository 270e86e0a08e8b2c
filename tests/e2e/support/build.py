"""What the build under test can do and what the machine has. Each need_* skips the test if not."""

import fcntl
import functools
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from unittest import SkipTest

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("AERELAY_BUILD", SOURCE))
AERELAY = str(BUILD / "aerelay")


@functools.cache
def _version_field(label):
    text = subprocess.run([AERELAY, "--version"], capture_output=True, text=True, check=True).stdout
    return dict(line.split(": ", 1) for line in text.splitlines()[1:])[label]


@functools.cache
def _binary():
    return Path(AERELAY).read_bytes()


def event_loop():
    """One of epoll, select, kqueue and evport."""
    return _version_field("event loop")


def has_tls():
    return _version_field("TLS") != "none"


@functools.cache
def has_thread_sanitizer():
    return b"__tsan_init" in _binary()


def is_sanitized():
    """Whether a sanitizer's runtime distorts memory figures and adds threads."""
    return b"__asan_init" in _binary() or has_thread_sanitizer()


def is_static():
    """Whether the binary names no dynamic loader, whose path would follow the ELF headers."""
    head = _binary()[:4096]
    return head.startswith(b"\x7fELF") and b"/ld" not in head


def need(condition, reason):
    if not condition:
        raise SkipTest(reason)


def need_tls():
    need(has_tls(), "built without TLS")


def need_root():
    need(os.geteuid() == 0, "needs root")


def need_linux():
    need(sys.platform == "linux", "needs Linux")


def need_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        raise SkipTest("no IPv6 loopback") from None


def missing_peer(name):
    """Skip the test; in CI, where every peer must be installed, fail it."""
    raise (AssertionError if os.environ.get("CI") == "true" else SkipTest)(f"{name} is missing")


def need_program(name):
    """The path of a peer program."""
    search = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/usr/local/sbin"])
    return shutil.which(name, path=search) or missing_peer(name)


def make_variable(name, default=""):
    """The words of CC, CFLAGS, LDFLAGS or LIBS, which the Makefile exports."""
    return shlex.split(os.environ.get(name) or default)


def run_tool(*argv, cwd=None):
    """Run a set-up command, which must succeed, and return its output."""
    done = subprocess.run([str(word) for word in argv], cwd=cwd, stdin=subprocess.DEVNULL,
                          capture_output=True, text=True)
    if done.returncode != 0:
        raise AssertionError(f"{shlex.join(done.args)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def once_per_run(name, fill):
    """A directory that all tests of a run share. The first to ask calls fill(directory)."""
    directory = Path(os.environ["AERELAY_TEST_CACHE"]) / name
    directory.mkdir(exist_ok=True)
    with open(directory / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / ".filled").exists():
            fill(directory)
            (directory / ".filled").touch()
    return directory


def preload(name):
    """The library for LD_PRELOAD that NAME.c in this folder compiles to."""
    def compile_into(directory):
        # Without CFLAGS: the library must not need a sanitizer's runtime.
        run_tool(*make_variable("CC", "cc"), "-shared", "-fPIC", "-o", directory / f"{name}.so",
                 Path(__file__).with_name(f"{name}.c"), "-ldl")

    need_linux()
    need(not is_static(), f"a static binary cannot load {name}")
    return once_per_run(name, compile_into) / f"{name}.so"
