"""Reverse tunnels: two from the front to the back, which last through all reloads, and one whose
own two processes keep restarting."""

import collections
import random
import secrets
import signal
import threading

import clients
from support import build, net
from support.data import MIB
from support.serving import Configured, rule
from support.waiting import Background, wait_until

TRIM_SECONDS = 10  # until an agent has closed its surplus spares
RESTARTS = 8
VISITORS = 4


class Tunnels:
    """A call restarts the hub and the agent in turn, gently or not, while clients come. Each of
    them must get all of its bytes back, or else some and an error."""

    def __init__(self, case, ports, hub_ports, options):
        self._case, self._ports = case, ports
        self._lasting, restarting = (f"tunnel://{net.LOOPBACK}:{hub_ports[name]}"
                                     for name in ("lasting", "restarting"))
        self._rules = {"hub": rule(ports["restarting"], "--psk key relay", restarting),
                       "agent": f"-l {restarting} --psk key echo"}
        self._workers, self._random = options.workers, random.Random(options.seed)
        case.file("key", secrets.token_hex(32))

    def front_rules(self):
        """Without TLS, the same routes lead straight to their ends."""
        origin = self._case.origin.target
        words = {"tunnel": f"--psk key relay {self._lasting}/echo",
                 "tunnel-origin": f"--psk key relay {self._lasting}/origin"}
        plain = {"tunnel": "echo", "tunnel-origin": f"relay {origin}"}
        return [rule(self._ports[route], text)
                for route, text in (words if build.has_tls() else plain).items()]

    def back_rules(self):
        return [f"-l {self._lasting}/echo --psk key echo",
                f"-l {self._lasting}/origin --psk key relay {self._case.origin.target}"
                ] if build.has_tls() else []

    def _start(self, name):
        return Configured(self._case, [self._rules[name]], "--drain", "0.2", "--workers",
                          self._workers, name=name).process

    def _visit(self, data):
        """Whether it got to the end."""
        try:
            sock = net.connect(self._ports["restarting"])
        except ConnectionError:
            return False
        with sock:
            sender = Background(net.send_and_shut, sock, data)
            got, ending = net.read_to_end(sock)
            try:
                sender.result()
            except OSError:
                ending = "reset"  # The send has taken the error, which leaves an EOF for the read.
        if got != (data if ending == "eof" else data[:len(got)]):
            raise AssertionError(f"{len(got)} of {len(data)} bytes, then {ending}; or wrong ones")
        return ending == "eof"

    def _keep_visiting(self, seed, is_over, counts):
        choices = random.Random(seed)
        while not is_over.wait(0.01):
            counts[self._visit(bytes(clients.POOL[:round((4 * MIB) ** choices.random())]))] += 1

    def __call__(self):
        ends = {name: self._start(name) for name in self._rules}
        is_over, counts = threading.Event(), [collections.Counter() for _ in range(VISITORS)]
        visitors = [Background(self._keep_visiting, self._random.random(), is_over, count)
                    for count in counts]

        def await_service():
            before = [count[True] for count in counts]
            wait_until(lambda: all(count[True] > old or not visitor.is_alive() for
                                   count, old, visitor in zip(counts, before, visitors)),
                       "every client to be served again")

        for name in [*ends] * (RESTARTS // 2):
            await_service()
            number = self._random.choice([signal.SIGKILL, signal.SIGTERM])
            ends[name].signal(number)
            self._case.assert_status(ends[name], 0 if number == signal.SIGTERM else -number)
            ends[name] = self._start(name)
        await_service()
        is_over.set()
        for visitor in visitors:
            visitor.result()
        for process in ends.values():
            self._case.assertEqual(process.stop(), 0)
        total = sum(counts, collections.Counter())
        return (f"{RESTARTS} restarts of a tunnel's ends; {total[True]:,} clients served, "
                f"{total[False]:,} refused or reset, none misled")
