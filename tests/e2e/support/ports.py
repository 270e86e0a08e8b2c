"""Ports for tests that cannot use port 0."""

import contextlib
import random
import select
import socket

from . import net

# Both this range and its twin lie below the ports that kernels hand out by themselves.
FIRST_PORT = 12000
SPAN = 10000


def _claim(port, held):
    """Other tests, also of other runs, keep off a port while its UDP twin is bound."""
    held.enter_context(net.bind(port + SPAN, socket.SOCK_DGRAM))
    for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
        net.bind(("0.0.0.0", port), kind).close()


def free_port(case, count=1):
    """The first of `count` consecutive ports, unused for TCP and UDP and reserved for this test."""
    for _ in range(100):
        first = FIRST_PORT + random.SystemRandom().randrange(SPAN - count)
        with contextlib.ExitStack() as held, contextlib.suppress(OSError):
            for port in range(first, first + count):
                _claim(port, held)
            case.addCleanup(held.pop_all().close)
            return first
    raise AssertionError("found no free port")


def silent_port(case, address=0):
    """A TCP port where a connect hangs, because the listener's backlog is full."""
    listener = case.closing(net.bind(address))
    listener.listen(0)
    for _ in range(256):
        filler = case.closing(socket.socket(listener.family))
        filler.setblocking(False)
        filler.connect_ex(listener.getsockname())
        if not select.select([], [filler], [], 0.1)[1]:
            return listener.getsockname()[1]
    raise AssertionError("the backlog never filled")
