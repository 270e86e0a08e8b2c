#!/usr/bin/env python3
"""Run the C unit programs and the end-to-end tests against one build.

Every unit program and every end-to-end test gets a process group of its own, so nothing that it
started outlives it. The last line of output is "N passed, N failed".
"""

import argparse
import collections
import fnmatch
import json
import multiprocessing
import multiprocessing.connection
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

E2E = Path(__file__).resolve().parent / "e2e"
UNIT_LINE = re.compile(r"^(ok|not ok|skip) ([^:\n]+)(?:: (.*))?$", re.MULTILINE)
UNIT_VERDICTS = {"ok": "pass", "not ok": "FAIL", "skip": "skip"}
CLEANUP_SECONDS = 15
# These take longest, and so start first.
SLOW = re.compile("test_check_services|Heartbeats|QueuedBeforeAReset|no_port_of_an_empty_host")

Outcome = collections.namedtuple("Outcome", "verdict name detail")
Job = collections.namedtuple("Job", "name run subject")


def run_unit_program(name, program):
    done = subprocess.run([program], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace")
    outcomes = [Outcome(UNIT_VERDICTS[word], f"{name}.{test}", why)
                for word, test, why in UNIT_LINE.findall(done.stdout)]
    status_explained = done.returncode == 1 and any(o.verdict == "FAIL" for o in outcomes)
    undefined_behaviour = "runtime error:" in done.stdout
    if not outcomes or undefined_behaviour or (done.returncode and not status_explained):
        outcomes.append(Outcome("FAIL", name, f"status {done.returncode}\n{done.stdout}"))
    return outcomes


def run_e2e_test(name, test):
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    if not result.wasSuccessful():
        traces = [f"{case}\n{trace}" for case, trace in result.errors + result.failures]
        return [Outcome("FAIL", name, "\n".join(traces))]
    if result.skipped:
        return [Outcome("skip", name, result.skipped[0][1])]
    return [Outcome("pass", name, "")]


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def find_jobs(build, patterns):
    programs = sorted((build / "build/tests/unit").glob("*_test"))
    jobs = [Job(f"unit.{path.name}", run_unit_program, path) for path in programs]
    tests = flatten(unittest.defaultTestLoader.discover(str(E2E)))
    jobs += [Job(test.id(), run_e2e_test, test) for test in tests]
    jobs.sort(key=lambda job: not SLOW.search(job.name))
    return [job for job in jobs
            if any(fnmatch.fnmatchcase(job.name, f"*{pattern}*") for pattern in patterns or [""])]


class Worker:
    """One job in a forked process. At the timeout it is interrupted, and later killed."""

    def __init__(self, job, timeout, report_path):
        self.job = job
        self.report_path = report_path
        self.started = time.monotonic()
        self.deadline = self.started + timeout + CLEANUP_SECONDS
        self.process = multiprocessing.get_context("fork").Process(target=self.work, args=[timeout])
        self.process.start()

    def work(self, timeout):
        def interrupt(_signal, _frame):
            raise AssertionError(f"still running after {timeout} s")

        os.setsid()
        # A shell starts background commands with these ignored, and children would inherit that.
        for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM:
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGALRM, interrupt)
        signal.alarm(timeout)
        self.report_path.write_text(json.dumps(self.job.run(self.job.name, self.job.subject)))

    def is_over(self):
        return not self.process.is_alive() or time.monotonic() > self.deadline

    def finish(self):
        """Kill what is left of the job and return its outcomes."""
        try:
            os.killpg(self.process.pid, signal.SIGKILL)
        except (ProcessLookupError, PermissionError):
            self.process.kill()
        self.process.join()
        if self.process.exitcode != 0:
            return [Outcome("FAIL", self.job.name, f"hung or died: {self.process.exitcode}")]
        return [Outcome(*fields) for fields in json.loads(self.report_path.read_text())]


def run_jobs(jobs, options, scratch):
    """Yield each job with its outcomes and the seconds that it took, as the jobs finish."""
    waiting = collections.deque(jobs)
    running = []
    try:
        while waiting or running:
            while waiting and len(running) < options.jobs:
                report_path = scratch / f"{len(waiting)}.json"
                running.append(Worker(waiting.popleft(), options.timeout, report_path))
            multiprocessing.connection.wait([w.process.sentinel for w in running], timeout=1)
            for worker in [w for w in running if w.is_over()]:
                running.remove(worker)
                yield worker.job, worker.finish(), time.monotonic() - worker.started
    finally:
        for worker in running:
            worker.finish()


def may_be_load(job, outcomes):
    """Whether the failure could come from sharing the machine with the other tests."""
    return (job.run is run_e2e_test and outcomes[0].verdict == "FAIL"
            and "crash or sanitizer report" not in outcomes[0].detail)


def run_all(jobs, options, scratch):
    """Yield each outcome that counts, with its seconds."""
    doubtful = []
    for job, outcomes, seconds in run_jobs(jobs, options, scratch):
        if options.retry and len(doubtful) < options.retry and may_be_load(job, outcomes):
            print(f"retry {job.name}\n{outcomes[0].detail.rstrip()}\n", flush=True)
            doubtful.append(job)
        else:
            yield from ((outcome, seconds) for outcome in outcomes)
    for job in doubtful:
        for _, outcomes, seconds in run_jobs([job], options, scratch):
            yield outcomes[0], seconds


def show(outcome, seconds, verbose):
    if outcome.verdict == "FAIL":
        print(f"FAIL {outcome.name}\n{outcome.detail.rstrip()}\n", flush=True)
    elif outcome.verdict == "skip":
        print(f"skip {outcome.name}: {outcome.detail}", flush=True)
    elif verbose:
        print(f"pass {outcome.name} ({seconds:.2f} s)", flush=True)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=".", help="the directory that holds aerelay")
    parser.add_argument("--jobs", "-j", type=int, default=12, help="tests at once (default 12)")
    parser.add_argument("--timeout", type=int, default=90, help="seconds for one test (default 90)")
    parser.add_argument("--retry", type=int, default=3 if os.environ.get("CI") else 0, metavar="N",
                        help="show the first N failures that load could explain, and run each once "
                             "more, alone (default 3 in CI, else 0)")
    parser.add_argument("--verbose", "-v", action="store_true", help="list passing tests too")
    parser.add_argument("patterns", nargs="*", metavar="PATTERN",
                        help="run the tests whose names contain one of these globs")
    options = parser.parse_intermixed_args()
    if options.jobs < 1 or options.timeout < 1:
        parser.error("--jobs and --timeout must be positive")
    return options


def main():
    options = parse_options()
    build = options.build.resolve()
    counts = collections.Counter()
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="aerelay-run-") as scratch:
        os.chmod(scratch, 0o755)
        os.environ.update(AERELAY_BUILD=str(build), AERELAY_TEST_CACHE=scratch)
        for outcome, seconds in run_all(find_jobs(build, options.patterns), options, Path(scratch)):
            counts[outcome.verdict] += 1
            show(outcome, seconds, options.verbose)
    if counts["skip"]:
        print(f"{counts['skip']} skipped")
    print(f"{counts['pass']} passed, {counts['FAIL']} failed")
    return 0 if counts["pass"] and not counts["FAIL"] else 1


if __name__ == "__main__":
    sys.exit(main())
