"""Races aerelay against its peers. Linux only; needs two cores, unshare, ip and ss.

Everything runs in network namespaces of its own, the contender on one core and the load on
another. Beside each result: "relay" is the share of the time that the contender's processes ran,
"core" the share that anything ran on their core (much more than "relay" means that something
disturbed the run), and "load" the share that the load generator had work to do.

The status is 1 if aerelay failed at a row's work. A missed target is only reported.
"""

import argparse
import fnmatch
import os
import resource
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import machine
import network
import processes
import report
from race import race
from results import Results, split_page
from rows import ROWS
from stage import Stage
from standings import US


def make_parser():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="ROW", help="a name, a group such as tls, or a glob")
    add("--aerelay", type=Path, metavar="PATH", help="the program to measure")
    add("--load", type=Path, metavar="PATH", help="the load generator, built from *.c here")
    add("--only", type=lambda text: text.split(","), metavar="CONTENDER,...", help="names or globs")
    add("--seconds", type=float, default=0.25, help="of each measurement (default: %(default)s)")
    add("--rounds", type=int, default=11,
        help="interleaved; the median counts, and peers far behind drop out; "
             "0 measures nothing, to publish what --output holds (default: %(default)s)")
    add("--list", action="store_true", help="show the rows and their contenders")
    add("--output", type=Path, metavar="DIR",
        help="keep samples, table and chart here; what is not run again stays as it was")
    add("--publish", type=Path, metavar="DIR", help="put table and chart into DIR/performance.md")
    return parser


def select(items, patterns, what, also=""):
    """The items whose name matches a pattern, as it is or followed by `also`; all if none."""
    def matches(item, pattern):
        return any(fnmatch.fnmatchcase(item.name, glob) for glob in (pattern, pattern + also))

    for pattern in patterns or ():
        if not any(matches(item, pattern) for item in items):
            raise ValueError(f"no {what} matches {pattern}; see --list")
    return [item for item in items if any(matches(item, pattern) for pattern in patterns or "*")]


def make_plan(options):
    """The chosen rows, each with its chosen contenders."""
    rows = select(ROWS, options.patterns, "row", also="-*")
    chosen = select([each for row in rows for each in row.contenders], options.only, "contender")
    plan = [(row, [each for each in row.contenders if each in chosen]) for row in rows]
    return [(row, contenders) for row, contenders in plan if contenders]


def check_requirements(options):
    if not options.aerelay or not options.load:
        raise ValueError("--aerelay and --load are required")
    if options.seconds <= 0 or options.rounds < 0:
        raise ValueError("--seconds must be positive and --rounds can't be negative")
    if len(os.sched_getaffinity(0)) < 2:
        raise ValueError("the benchmark needs two cores")
    for program in ("unshare", "ip", "ss", "openssl", options.load.absolute()):
        if not shutil.which(program):
            raise ValueError(f"can't find the program {program}")
    if options.publish:
        split_page(options.publish)


def prepare_process():
    """Returns the contenders' core and the load's, on which this process now runs too."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    processes.adopt_orphans()
    # HAProxy sizes its tables by this limit, so it must not depend on the caller's shell.
    descriptors = min(16384, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    load_core, relay_core = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, {load_core})
    return relay_core, load_core


def run_plan(options, plan, results):
    aerelay = options.aerelay.absolute()
    about = {**machine.describe(aerelay), "seconds": options.seconds, "rounds": options.rounds}
    print(about["hardware"], about["versions"], sep="\n")
    with tempfile.TemporaryDirectory(prefix="aerelay-bench-") as scratch:
        stage = Stage(aerelay, options.load.absolute(), Path(scratch), *prepare_process())
        for row, contenders in plan:
            print(f"\n{row.name}: {row.title}", flush=True)
            results.add(row, race(stage, row, contenders, options.seconds, options.rounds), about)
            print(report.for_terminal(*results.table([row])), flush=True)


def main():
    os.environ["PATH"] += ":/usr/local/sbin:/usr/sbin:/sbin"
    # OpenSSL's stock settings for all: a host's order of groups can make handshakes five times
    # as dear, and only for the contenders that follow it.
    os.environ["OPENSSL_CONF"] = os.devnull
    parser = make_parser()
    options = parser.parse_intermixed_args()
    try:
        plan = make_plan(options)
        if options.list:
            for row, contenders in plan:
                print(f"{row.name:20}{row.title}: {', '.join(each.name for each in contenders)}")
            return 0
        check_requirements(options)
        results = Results(options.output)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    if options.rounds:
        network.isolate()
        run_plan(options, plan, results)
    table = results.table([row for row, _ in plan])
    print(f"\n{report.tally(table)}")
    if options.publish and table:
        results.publish(options.publish)
    return int(any(standings.failure(US) for standings in table))


if __name__ == "__main__":
    sys.exit(main())
