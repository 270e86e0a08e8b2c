"""Crowds of clients that come again and again until they are told to stop."""

import asyncio
import collections
import itertools
import multiprocessing
import random
import socket
import sys

import clients

ARRIVALS_AT_ONCE = 256

# How many clients of one kind are there at once, and the routes among which they choose.
Group = collections.namedtuple("Group", "count behaviour routes kind",
                               defaults=[socket.SOCK_STREAM])
ECHOING = ("tcp", "unix", "proxied", "tls", "paced", "echo", "named", "tunnel")
BUSY = [Group(4, clients.bulk, (*ECHOING, "exec")),
        Group(12, clients.read_slowly, (*ECHOING, "exec")),
        Group(8, clients.abort, (*ECHOING, "exec")),
        Group(4, clients.download, ("origin", "tunnel-origin")),
        Group(4, clients.exchange_datagrams, ("udp",), socket.SOCK_DGRAM)]


def mix(connections):
    """The groups of each crowd. Those who chat are so many that they would slow the others."""
    return [BUSY, [Group(connections - sum(group.count for group in BUSY), clients.chat, ECHOING)]]


class Crowd:
    """Groups of clients in a .process of their own, which fails at the first wrong thing."""

    def __init__(self, groups, ports, seed):
        context = multiprocessing.get_context("spawn")
        self._groups, self._ports, self._seed = groups, ports, seed
        self._stop, self._results = context.Event(), context.SimpleQueue()
        self._is_over, self._sleepers = False, set()
        self.counts = collections.Counter({group.behaviour.__name__: 0 for group in groups})
        process = context.Process(target=self._work, daemon=True)
        process.start()
        self.process = process

    def stop(self):
        """Let each client finish its visit."""
        self._stop.set()

    def final_counts(self):
        """Visits by kind, and what the clients have counted, once the process has ended well."""
        return self._results.get()

    def is_over(self):
        return self._is_over

    async def rest(self, seconds):
        """Sleep, unless or until the crowd is stopped."""
        wake = asyncio.Event()
        alarm = asyncio.get_running_loop().call_later(0 if self._is_over else seconds, wake.set)
        self._sleepers.add(wake)
        await wake.wait()
        self._sleepers.remove(wake)
        alarm.cancel()

    async def _watch_for_stop(self):
        while not self._stop.is_set():
            await asyncio.sleep(0.1)
        self._is_over = True
        for wake in self._sleepers:
            wake.set()

    def _work(self):
        try:
            asyncio.run(self._gather())
        except AssertionError as error:
            sys.exit(str(error))
        self._results.put(self.counts)

    async def _gather(self):
        numbers, self.door = itertools.count(), asyncio.Semaphore(ARRIVALS_AT_ONCE)
        await asyncio.gather(self._watch_for_stop(),
                             *(self._client(group, next(numbers))
                               for group in self._groups for _ in range(group.count)))

    async def _client(self, group, number):
        name = group.behaviour.__name__
        choices = random.Random(f"{self._seed} {name} {number}")
        while not self.is_over():
            route = choices.choice(group.routes)
            try:
                async with clients.Visit(self, choices, self._ports[route], group.kind) as visit:
                    await group.behaviour(visit)
            except (AssertionError, OSError) as error:
                raise AssertionError(f"client {number} ({name} over {route}): {error}") from error
            self.counts[name] += 1
            await self.rest(choices.uniform(0, 0.05))
