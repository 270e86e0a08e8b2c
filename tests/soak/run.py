#!/usr/bin/env python3
"""Keep aerelay under mixed load on loopback, with slow readers, aborts and reloads.

Meanwhile TLS handshakes come in a burst, the resolver goes out, peers vanish, and both ends of a
reverse tunnel restart.
It passes if no byte is wrong, no client hangs or is cut off, and memory and descriptors end where
they began. It needs Linux's /proc, and two descriptors for each connection.
"""

import argparse
import os
import resource
import signal
import sys
import tempfile
import unittest
from pathlib import Path

FEWEST_CONNECTIONS = 100
SPARE_DESCRIPTORS = 1000


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=".", help="the directory that holds aerelay")
    parser.add_argument("--seconds", type=int, default=600, help="time under load (default 600)")
    parser.add_argument("--connections", type=int, default=9000,
                        help="clients at once (default 9000)")
    parser.add_argument("--workers", type=int, default=2, help="aerelay's threads (default 2)")
    parser.add_argument("--seed", type=int, default=1, help="for the clients' choices (default 1)")
    parser.add_argument("--handshakes", type=int,
                        help="in a burst (default a third of the connections)")
    parser.add_argument("--burst-alone", action="store_true",
                        help="only time an open connection during bursts, with no other load")
    options = parser.parse_args()
    options.handshakes = options.handshakes or options.connections // 3
    if options.seconds < 1 or options.connections < FEWEST_CONNECTIONS:
        parser.error(f"it takes at least one second and {FEWEST_CONNECTIONS} connections")
    return options


def raise_descriptor_limit(connections):
    needed = 2 * connections + SPARE_DESCRIPTORS
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < needed:
        sys.exit(f"{connections} connections need {needed} descriptors, and the limit is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def main():
    options = parse_options()
    raise_descriptor_limit(options.handshakes if options.burst_alone else options.connections)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.dont_write_bytecode = True
    # The end-to-end harness reads the variable when it is imported.
    os.environ["AERELAY_BUILD"] = str(options.build.resolve())
    sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
    from soak import BurstAlone, Soak

    soak = (BurstAlone if options.burst_alone else Soak)(options)
    cache = tempfile.TemporaryDirectory(prefix="aerelay-soak-")
    soak.addCleanup(cache.cleanup)
    os.environ["AERELAY_TEST_CACHE"] = cache.name
    try:
        result = unittest.TextTestRunner(verbosity=0).run(soak)
    finally:
        soak.doCleanups()
    return 0 if result.wasSuccessful() and not result.skipped else 1


if __name__ == "__main__":
    sys.exit(main())
