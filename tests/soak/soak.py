"""The two servers under test, their reloads, and the verdict.

Clients reach a front aerelay, most of whose rules relay to a back aerelay that echoes.
"""

import collections
import contextlib
import itertools
import time
import unittest

import clients
import load
import outages
from burst import Burst
from support import build, net, procfs
from support.case import Case
from support.data import KIB, MIB
from support.network import private_loopback
from support.serving import Configured, rule, stats_report, wait_totals
from support.waiting import Background, holds_for, wait_until
from tunnel import TRIM_SECONDS, Tunnels

ROUTES = ("tcp", "unix", "proxied", "tls", "paced", "echo", "exec", "origin", "udp", "passing",
          "named", "tunnel", "tunnel-origin", "restarting")
BACK_PORTS = ("tcp", "proxied", "tls", "udp", "dead", "lasting", "restarting")
RELOAD_PAUSE = 0.25
HANG_SECONDS = 120
WARM_UP_SHARE = 0.25
MEMORY_SLACK = 2 * MIB
MEMORY_DRIFT = 1.1
STEADY_SECONDS = TRIM_SECONDS + 1
TROUBLE_PAUSE = 45
BURSTS_ALONE = 3


class Usage(collections.namedtuple("Usage", "descriptors memory")):
    def __str__(self):
        return f"{self.descriptors} descriptors, {self.memory // KIB} KiB"


def is_steady(process):
    count = len(procfs.descriptors(process))
    return holds_for(lambda: len(procfs.descriptors(process)) == count, STEADY_SECONDS)


def repeat(trouble, title, end):
    """At once, and again for as long as a pause fits in before the end."""
    while True:
        print(f"{title}: {trouble()}", flush=True)
        if time.monotonic() + 2 * TROUBLE_PAUSE > end:
            return
        time.sleep(TROUBLE_PAUSE)


class Soak(Case):
    def __init__(self, options):
        super().__init__()
        self.options = options
        self.reloads = 0

    def reserve(self, names):
        return dict(zip(names, itertools.count(self.free_port(len(names)))))

    def back_rules(self):
        options = {"tcp": "", "proxied": "--accept-proxy", "udp": "-u",
                   "tls": "--tls" if build.has_tls() else ""}
        return [rule(self.back_ports[name], words, "echo") for name, words in options.items()] + [
            "-l unix:back echo", *self.more_rules["back"]]

    def front_rules(self, turn):
        """The rules differ from turn to turn, and one of them comes and goes."""
        to = {name: f"{net.LOOPBACK}:{port}" for name, port in self.back_ports.items()}
        balance = ("failover", "round-robin")[turn % 2]
        words = {"tcp": f"--balance {balance} relay {to['dead']} {to['tcp']} unix:back",
                 "unix": f"--idle-timeout {3600 + turn} relay unix:back",
                 "proxied": f"--send-proxy v{1 + turn % 2} relay {to['proxied']}",
                 # Its handshakes queue behind those of a burst.
                 "tls": f"--connect-timeout {HANG_SECONDS} "
                        f"{'--insecure relay tls://' if build.has_tls() else 'relay '}{to['tls']}",
                 "paced": f"--rate 8M relay {to['tcp']}",
                 "named": f"relay {outages.NAME}:{self.back_ports['tcp']}",
                 "echo": "--allow 127.0.0.0/8 echo",
                 "exec": "exec -- cat",
                 "origin": f"relay {self.origin.target}",
                 "udp": f"-u --idle-timeout 2s relay {to['udp']}"}
        if turn % 3:
            words["passing"] = "echo"
        return [*(rule(self.ports[route], text) for route, text in words.items()),
                *self.more_rules["front"]]

    def plan_troubles(self, has_own_network):
        """What befalls the servers in each round, and the rules that this takes."""
        outage = outages.ResolverOutage(self)
        self.troubles = [lambda: outage(self.ports["named"])]
        self.more_rules = {"front": [], "back": []}
        tunnels = Tunnels(self, self.ports, self.back_ports, self.options)
        self.more_rules["front"] += tunnels.front_rules()
        self.more_rules["back"] += tunnels.back_rules()
        if build.has_tls():
            self.troubles.append(tunnels)
            self.troubles.append(Burst(self, self.options.handshakes))
            self.more_rules["back"] += self.troubles[-1].rules
        if has_own_network:
            self.troubles.append(outages.VanishedPeers(self))
            self.more_rules["front"] += self.troubles[-1].rules
        else:
            print("no peer will vanish: that needs a network namespace")

    def setUp(self):
        build.need_linux()
        has_own_network = False
        with contextlib.suppress(unittest.SkipTest):
            private_loopback()  # So as not to use up the machine's ephemeral ports.
            has_own_network = True
        super().setUp()
        self.ports, self.back_ports = self.reserve(ROUTES), self.reserve(BACK_PORTS)
        self.origin = self.serve(clients.origin)
        self.plan_troubles(has_own_network)
        flags = "--json", "--workers", self.options.workers
        self.back = Configured(self, self.back_rules(), *flags, name="back")
        self.front = Configured(self, self.front_rules(0), *flags, name="front")
        self.servers = {"front": self.front.process, "back": self.back.process}

    def reload(self, turn):
        self.back.reload(self.back_rules())
        self.front.reload(self.front_rules(turn))

    def reload_until(self, condition, what, crowds, timeout=HANG_SECONDS):
        """Keep reloading, now and then with a bad file, and fail as soon as a crowd has."""
        def is_done():
            if any(crowd.process.exitcode for crowd in crowds):
                self.fail(f"a client failed\n{self.front.process}\n{self.back.process}")
            return condition()

        def reloaded_to_the_end():
            self.reloads += 1
            self.reload(self.reloads)
            if self.reloads % 5 == 0:
                mistake = f"--mistake-{self.reloads}"
                self.front.reload_fails([rule(0, "echo"), rule(0, mistake, "echo")], mistake)
            time.sleep(RELOAD_PAUSE)
            return is_done()

        wait_until(reloaded_to_the_end, what, timeout)

    def is_crowded(self):
        return stats_report(self.front.process)[-1]["active"] >= 0.95 * self.options.connections

    def run_round(self, title, seconds):
        """The time counts from when the clients have arrived."""
        crowds = [load.Crowd(groups, self.ports, f"{self.options.seed} {title}")
                  for groups in load.mix(self.options.connections)]
        for crowd in crowds:
            self.addCleanup(crowd.process.kill)
        self.reload_until(self.is_crowded, "the clients to arrive", crowds)
        print(f"{title}: the clients have arrived", flush=True)
        end = time.monotonic() + seconds
        troubles = [Background(repeat, trouble, title, end) for trouble in self.troubles]

        def is_over():
            ended = [trouble.result() for trouble in troubles if not trouble.is_alive()]
            return len(ended) == len(troubles) and time.monotonic() > end

        self.reload_until(is_over, "the end", crowds, seconds + HANG_SECONDS)
        for crowd in crowds:
            crowd.stop()
        self.reload_until(lambda: all(crowd.process.exitcode == 0 for crowd in crowds),
                          "the clients to finish", crowds)
        counts = collections.Counter()
        for crowd in crowds:
            counts.update(crowd.final_counts())
        print(f"{title}, {seconds:g} s:", ", ".join(f"{n:,} {name}" for name, n in counts.items()),
              flush=True)
        self.assertTrue(all(counts.values()), "a kind of client never finished a visit")
        self.assertLess(counts["datagrams lost"], counts["datagrams returned"] / 100)

    def at_rest(self):
        """Each server's descriptors and memory, with the first rules and no client left."""
        self.reload(0)
        usage = {}
        for name, process in self.servers.items():
            wait_totals(process, active=0)
            process.wait_for(lambda: is_steady(process), "a steady number of descriptors",
                             HANG_SECONDS)
            usage[name] = Usage(len(procfs.descriptors(process)), procfs.rss(process))
        return usage

    def runTest(self):
        # An allocator keeps what the peak needed, so memory is compared with a warm server's.
        cold = self.at_rest()
        self.run_round("warm-up", self.options.seconds * WARM_UP_SHARE)
        warm = self.at_rest()
        self.run_round("soak", self.options.seconds * (1 - WARM_UP_SHARE))
        end = self.at_rest()
        print(f"{self.reloads} reloads")
        for name in self.servers:
            print(f"{name}: cold {cold[name]}; warm {warm[name]}; end {end[name]}", flush=True)
        for name, process in self.servers.items():
            self.assertEqual(end[name].descriptors, cold[name].descriptors, f"{name}'s descriptors")
            if not build.is_sanitized():
                self.assertLess(end[name].memory, warm[name].memory * MEMORY_DRIFT + MEMORY_SLACK,
                                f"{name}'s memory")
            self.assertEqual(process.stop(), 0)


class BurstAlone(Case):
    """With no other load, the round trips show what the handshakes alone cost."""

    def __init__(self, options):
        super().__init__()
        self.options = options

    def runTest(self):
        build.need_tls()
        burst = Burst(self, self.options.handshakes)
        Configured(self, burst.rules, "--workers", self.options.workers)
        for _ in range(BURSTS_ALONE):
            print(burst(), flush=True)
