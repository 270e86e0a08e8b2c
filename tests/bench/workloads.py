"""Measurements in which bytes move.

A workload is called as workload(stage, contender, seconds) and returns a sample: a dictionary of
the figures that figures.py names. It raises Failure if the contender could not do the work.
"""

import collections
import contextlib
import dataclasses
import os
import tempfile
import time

import meter
from contenders import Address, Job
from network import LOOPBACK, await_listener
from processes import Failure, Process
from stage import Load

RELAY_PORT, TUNNEL_PORT, BACKEND_PORT = 7001, 7002, 7003
TUNNEL_KEY_BITS = 2048
WARM_UP_SHARE = 0.1
MAX_DATAGRAM_LOSS = 0.01
PACE_TOLERANCE = 0.25


def relay(stage, **settings):
    """A route is the jobs that stand between the load's two ends, the clients' side first."""
    return [Job(Address(stage.network.relay_host, RELAY_PORT),
                Address(stage.network.load_host, BACKEND_PORT), **settings)]


def udp_relay(stage):
    return relay(stage, udp=True)


def udp_over_tcp(stage):
    plain, = relay(stage)
    middle = Address(LOOPBACK, TUNNEL_PORT)
    return [Job(plain.listen._replace(udp=True), middle),
            Job(middle, plain.target._replace(udp=True))]


def unix_relay(stage):
    path = stage.scratch / "relay.sock"
    path.unlink(missing_ok=True)
    return [dataclasses.replace(relay(stage)[0], listen=Address(str(path)))]


def tunnel(stage):
    plain, = relay(stage)
    middle = Address(LOOPBACK, TUNNEL_PORT, stage.certificate(TUNNEL_KEY_BITS))
    return [Job(plain.listen, middle), Job(middle, plain.target)]


def service(*command):
    """The route to a server that runs `command` for each client, or echoes if there is none."""
    return lambda stage: [Job(Address(LOOPBACK, RELAY_PORT), command=command)]


@contextlib.contextmanager
def running(stage, contender, jobs, workload, options, cores=None):
    """Yields the contender's process ids and the load, with its connections open.
    By default the two have a core each; `cores` is a set for them to share."""
    with contextlib.ExitStack() as stack:
        servers = []
        with stage.network.at_relay():
            for job in reversed(jobs):  # some dial their target as they start
                command = contender.command(stage, job)
                servers.append(stack.enter_context(Process(command, cores or {stage.relay_core})))
                await_listener(servers[-1], job.listen)
        ends = {"relay": jobs[0].listen, "backend": jobs[-1].target}
        load = stack.enter_context(Load(stage, workload, {**ends, **options}, cores))
        try:
            load.await_ready()
            yield [server.pid for server in servers], load
        except Failure:
            for server in filter(Process.has_exited, servers):
                server.wait()  # its own last words explain more than the load's
            raise


def make_sample(totals, cores=1):
    """Adds the rates and shares to a burst's or several transfers' `totals`."""
    if not totals["work"]:
        raise Failure("did no work")
    seconds = totals["seconds"]
    return {**totals, "rate": totals["work"] / seconds,
            "per_cpu": totals["work"] / totals["cpu_seconds"],
            "relay_busy": totals["cpu_seconds"] / seconds / cores,
            "core_busy": totals["core_seconds"] / seconds / cores,
            "load_busy": totals["load_seconds"] / seconds}


def timed_burst(pids, load, seconds, cores):
    load.burst(seconds * WARM_UP_SHARE)
    cpu_before = meter.tree_cpu_seconds(pids)
    watch = meter.CoreWatch(cores)
    totals = load.burst(seconds)
    totals["core_seconds"] = watch.busy_seconds()
    totals["cpu_seconds"] = meter.tree_cpu_seconds(pids) - cpu_before
    return make_sample(totals, len(cores))


def served(route, workload, **options):
    """The load generator's `workload` through `route`."""
    def measure(stage, contender, seconds):
        with running(stage, contender, route(stage), workload, options) as (pids, load):
            return timed_burst(pids, load, seconds, {stage.relay_core})
    return measure


def charged_by_core(workload):
    """Counts all that ran on the contender's core as its CPU time. For short-lived children: those
    of a parent with SA_NOCLDWAIT leave no account of theirs."""
    def measure(stage, contender, seconds):
        sample = workload(stage, contender, seconds)
        return make_sample({**sample, "cpu_seconds": sample["core_seconds"]})
    return measure


def datagrams(route=udp_relay, **options):
    def measure(stage, contender, seconds):
        sample = served(route, "datagrams", **options)(stage, contender, seconds)
        loss = sample["lost"] / (sample["lost"] + sample["work"])
        if loss > MAX_DATAGRAM_LOSS:
            raise Failure(f"lost {loss:.1%} of the datagrams")
        return sample
    return measure


def paced(clients, rate):
    """Clients that offer a burst's bytes all at once to a relay that limits each to `rate`."""
    def measure(stage, contender, seconds):
        workload = served(lambda stage: relay(stage, rate=rate), "streams", bulk=clients, pace=rate)
        sample = workload(stage, contender, seconds)
        share = sample["rate"] / (clients * rate)
        if abs(share - 1) > PACE_TOLERANCE:
            raise Failure(f"ran at {share:.0%} of the limit")
        return sample
    return measure


def handshakes(key_bits, clients, workers=2):
    """The workers share both cores with a load that sleeps when it can."""
    def measure(stage, contender, seconds):
        cores = {stage.relay_core, stage.load_core}
        job = Job(Address(LOOPBACK, RELAY_PORT, stage.certificate(key_bits)),
                  Address(LOOPBACK, BACKEND_PORT), workers=workers)
        options = {"count": clients, "sleep": 1}
        with running(stage, contender, [job], "handshakes", options, cores) as (pids, load):
            return timed_burst(pids, load, seconds, cores)
    return measure


def unpinned(route, workload, **options):
    """Likewise, with as many threads as the contender starts by default."""
    def measure(stage, contender, seconds):
        cores = {stage.relay_core, stage.load_core}
        jobs = [dataclasses.replace(job, workers=None) for job in route(stage)]
        with running(stage, contender, jobs, workload, {**options, "sleep": 1}, cores) as started:
            return timed_burst(*started, seconds, cores)
    return measure


def idle(route, connections, size):
    """Memory with `connections` open after one round trip each, and its growth over the second
    half of them. Pages of files are left out: they are shared and can be dropped."""
    def measure(stage, contender, seconds):
        half = connections // 2
        options = {"count": half, "size": size}
        readings = []
        with running(stage, contender, route(stage), "idle", options) as (pids, load):
            for _ in range(2):
                load.burst(0)
                memory = meter.tree_memory(pids)
                readings.append(memory["Pss_Anon"] + memory["Pss_Shmem"])
        return {"memory": readings[1], "memory_each": max(0, readings[1] - readings[0]) / half,
                "pss": memory["Pss"], "rss": memory["Rss"]}
    return measure


@dataclasses.dataclass
class Transfer:
    """A client copies `size` bytes between a socket and its stdio, which is a file or a `pipe`.
    It is timed from its start to its exit, and run again until the time is up."""

    size: int
    pipe: bool = False
    download: bool = False
    tls: bool = False

    def __call__(self, stage, contender, seconds):
        totals = collections.Counter()
        while totals["seconds"] < seconds:
            totals.update(self.run_once(stage, contender))
        return make_sample(totals)

    @contextlib.contextmanager
    def open_stdio(self, stage):
        """Yields the client's file or end of a pipe, and the load's end or None."""
        if self.pipe:
            reader, writer = os.pipe()
            with open(reader, "rb") as reader, open(writer, "wb") as writer:
                yield (writer, reader) if self.download else (reader, writer)
        elif self.download:
            with tempfile.TemporaryFile(dir=stage.scratch) as file:
                yield file, None
                if os.fstat(file.fileno()).st_size != self.size:
                    raise Failure("the file has the wrong size")
        else:
            with open(stage.payload(self.size), "rb") as file:
                yield file, None

    def run_once(self, stage, contender):
        pem = stage.certificate(TUNNEL_KEY_BITS) if self.tls else None
        job = Job(target=Address(LOOPBACK, BACKEND_PORT, pem), download=self.download)
        with self.open_stdio(stage) as (stdio, far_end):
            far_fds = [far_end.fileno()] if far_end else []
            options = {"backend": job.target, "size": self.size, "download": int(self.download),
                       "pem": pem, "pipe": far_end and far_end.fileno()}
            with Load(stage, "transfer", options, pass_fds=far_fds) as load:
                if far_end:
                    far_end.close()
                load.await_ready()
                return self.time_client(stage, contender.command(stage, job), stdio, load)

    def time_client(self, stage, command, stdio, load):
        load.start_burst(0)
        watch = meter.CoreWatch({stage.relay_core})
        stream = {"stdout" if self.download else "stdin": stdio}
        with Process(command, {stage.relay_core}, **stream) as client:
            if self.pipe:
                stdio.close()
            client.wait()
            timing = {"seconds": time.monotonic() - watch.started,
                      "core_seconds": watch.busy_seconds(),
                      "cpu_seconds": meter.tree_cpu_seconds([client.pid])}
        return {**load.result(), **timing}
