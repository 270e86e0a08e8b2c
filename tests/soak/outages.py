"""What fails around the servers while they are under load. A call returns a line about it."""

import itertools
import time

from support import net
from support.network import drop_packets
from support.resolver import Resolver
from support.serving import rule
from support.waiting import Background

NAME = "back.test"
SILENCE = 3
VANISHING = 4
PATIENCE = 60


class ResolverOutage:
    """The resolver of NAME is first silent, and then fails at once. Clients must not notice."""

    def __init__(self, case):
        self._resolver = Resolver(case)
        self._resolver.set(NAME, net.LOOPBACK)

    def _visit(self, port):
        with net.connect(port) as sock:
            sock.settimeout(PATIENCE)
            if net.exchange(sock, b"ping") != b"ping":
                raise AssertionError("a wrong echo in a resolver outage")

    def _outlast(self, port, seconds):
        """Visit for that long after aerelay has first met the resolver in its present state."""
        asked, end = len(self._resolver.lookups()), time.monotonic() + PATIENCE
        for visits in itertools.count(1):
            self._visit(port)
            if len(self._resolver.lookups()) > asked:
                end = min(end, time.monotonic() + seconds)
            if time.monotonic() > end:
                break
            time.sleep(0.02)
        if len(self._resolver.lookups()) == asked:
            raise AssertionError("the resolver was never asked")
        return visits

    def __call__(self, port):
        """`port` relays to an echo at NAME."""
        self._visit(port)
        self._resolver.set(NAME, "again", delay=SILENCE)
        visits = self._outlast(port, SILENCE)
        self._resolver.fail_for_now(NAME)
        visits += self._outlast(port, 1)
        self._resolver.set(NAME, net.LOOPBACK)
        return f"{visits:,} new clients served while the resolver was out"


class VanishedPeers:
    """Clients lose every further packet, half of them with bytes unacknowledged. Their targets must
    get a reset. It changes the network's settings, and so needs private_loopback."""

    def __init__(self, case):
        self._case, self._port, self._target = case, case.free_port(), case.serve()
        self.rules = [rule(self._port, "--keepalive 1 relay", self._target.target)]
        with open("/proc/sys/net/ipv4/tcp_keepalive_probes", "w") as probes:
            probes.write("3")

    def _vanish(self, unacknowledged):
        # It stays open, so that no later client gets the port whose packets are dropped.
        client = self._case.connect(self._port)
        backend = self._target.accept()
        backend.settimeout(PATIENCE)
        backend.sendall(b"?")
        net.read_exactly(client, 1)
        drop_packets(client)
        backend.sendall(unacknowledged)
        return Background(self._time_reset, backend)

    @staticmethod
    def _time_reset(backend):
        since = time.monotonic()
        with backend:
            if net.read_to_end(backend) != (b"", "reset"):
                raise AssertionError("a vanished client's target saw a clean end")
        return time.monotonic() - since

    def __call__(self):
        resets = [self._vanish(bytes(turn % 2 * 10000)) for turn in range(VANISHING)]
        slowest = max(reset.result(2 * PATIENCE) for reset in resets)
        return f"{VANISHING} vanished peers given up within {slowest:.1f} s"
