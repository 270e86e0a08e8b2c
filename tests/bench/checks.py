"""Measurements of -z. They are workloads as workloads.py describes them."""

import contextlib
import os
import select
import shutil
import signal
import socket
import time

from network import LOOPBACK
from processes import Failure, Process, pinned

FIRST_PORT, LAST_PORT = 7100, 65535
NO_OUTPUT = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]


def listen(port, backlog=1):
    return socket.create_server((LOOPBACK, port), backlog=backlog)


def expect_client(listener):
    if not select.select([listener], [], [], 0)[0]:
        raise Failure("passed without connecting to the open port")
    listener.accept()[0].close()


def time_check(stage, contender, words, status):
    started = time.monotonic()
    with Process(contender.command(stage, words), {stage.relay_core}) as check:
        check.wait(status)
        return time.monotonic() - started


def silent_ports(count, timeout):
    """Ports that drop every SYN, because their backlog is full."""
    def measure(stage, contender, seconds):
        ports = range(FIRST_PORT, FIRST_PORT + count)
        with contextlib.ExitStack() as stack:
            for port in ports:
                stack.enter_context(listen(port, backlog=0))
                stack.enter_context(socket.create_connection((LOOPBACK, port)))
            elapsed = time_check(stage, contender, ["-w", timeout, LOOPBACK, *ports], status=1)
        if elapsed < timeout:
            raise Failure(f"gave up after {elapsed:.2f} s")
        return {"time": elapsed}
    return measure


def all_ports(stage, contender, seconds):
    """Only the last is open, so that stopping at the first open one saves nothing."""
    with listen(LAST_PORT) as listener:
        elapsed = time_check(stage, contender, [LOOPBACK, f"1-{LAST_PORT}"], status=0)
        expect_client(listener)
    return {"time": elapsed}


def time_bare_run(command, env):
    """Without Process, whose own cost would dilute a difference in so short a run."""
    started = time.monotonic()
    pid = os.posix_spawn(command[0], command, env, file_actions=NO_OUTPUT)
    try:
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except BaseException:
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        raise
    if status:
        raise Failure(f"status {status}")
    return time.monotonic() - started


def median_run(stage, contender, words, seconds, env, after_each=lambda: None):
    """The median time from start to exit."""
    program, *words = map(str, contender.command(stage, words))
    command = [shutil.which(program), *words]
    times = []
    end = time.monotonic() + seconds
    with pinned({stage.relay_core}):
        while not times or time.monotonic() < end:
            times.append(time_bare_run(command, env))
            after_each()
    return {"time": sorted(times)[len(times) // 2]}


def single_port(stage, contender, seconds):
    with listen(FIRST_PORT) as listener:
        return median_run(stage, contender, [LOOPBACK, FIRST_PORT], seconds, {},
                          lambda: expect_client(listener))


def ready_service(server):
    """`server` is one of services.py. It may listen before it is ready."""
    def measure(stage, contender, seconds):
        with server(stage) as (url, env):
            time_bare_run([stage.aerelay, "-z", "--wait", "10s", url], env)
            return median_run(stage, contender, [url], seconds, env)
    return measure


def greet_clients_until(moment, opened):
    """Serves `opened`, which maps listeners to the time they opened. Yields each one's delay."""
    while opened or moment:
        timeout = moment and max(0, moment - time.monotonic())
        ready = select.select(opened, [], [], timeout)[0]
        if not ready:
            return
        now = time.monotonic()
        for listener in ready:
            yield now - opened.pop(listener)
            with listener, listener.accept()[0] as client:
                client.send(b"ready\n")


def late_servers(first, last, count=16):
    """`count` runs of --wait, whose servers come up between `first` and `last` seconds after they
    start. The figure is the longest time from a server's listen to its first client."""
    def measure(stage, contender, seconds):
        with contextlib.ExitStack() as stack:
            checks, moments, opened, delays = [], {}, {}, []
            for index in range(count):
                port = FIRST_PORT + index
                command = contender.command(stage, ["--wait", last + 5, LOOPBACK, port])
                checks.append(stack.enter_context(Process(command, {stage.relay_core})))
                moments[port] = time.monotonic() + first + (last - first) * index / (count - 1)
            for check, (port, moment) in zip(checks, moments.items()):
                delays += greet_clients_until(moment, opened)
                if check.has_exited():
                    raise Failure(f"ended before its server came up: {check.last_error()}")
                opened[stack.enter_context(listen(port))] = time.monotonic()
            delays += greet_clients_until(None, opened)
            for check in checks:
                check.wait()
        return {"time": max(delays)}
    return measure
