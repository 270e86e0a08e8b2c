"""A serial server whose line is a pty, with cat as the device at its far end."""

import contextlib
import os
import tty

from contenders import BIG_BUFFER, DEFAULT, OURS, TUNED, Address, Job, enter
from network import LOOPBACK, ip, loopback
from processes import Process
from workloads import BACKEND_PORT, RELAY_PORT, running, timed_burst

RATE = 115200  # a pty ignores it


def aerelay(stage, job):
    return [stage.aerelay, "-l", job.listen, "relay", f"serial:{job.command[0]},{RATE}"]


def socat(stage, job, tuned=False):
    listen = f"TCP-LISTEN:{job.listen.port},bind={job.listen.host},reuseaddr"
    return ["socat", *(["-b", BIG_BUFFER] if tuned else []), listen + (",nodelay" if tuned else ""),
            f"OPEN:{job.command[0]},rawer,b{RATE}"]


def ser2net(stage, job, tuned=False):
    buffers = f"dev-to-net-bufsize: {BIG_BUFFER}, net-to-dev-bufsize: {BIG_BUFFER}"
    options = f"  options: {{chardelay: false, {buffers}}}\n" if tuned else ""
    reads = f"readbuf={BIG_BUFFER}"
    tcp, line = (f"tcp(nodelay,{reads})", f"serialdev({reads})") if tuned else ("tcp", "serialdev")
    return ["ser2net", "-n", "-u", "-c", stage.write(
        "ser2net.yaml",
        f"connection: &line\n  accepter: {tcp},{job.listen.host},{job.listen.port}\n"
        f"  connector: {line},{job.command[0]},{RATE}n81,local\n{options}")]


@contextlib.contextmanager
def network():
    """ser2net resolves no IPv4 address on a host whose only one is 127.0.0.1."""
    with loopback() as made:
        ip("address add 127.0.0.2/8 dev lo")
        yield made


def through_pty(device_command, backend, **options):
    """The load shares its core with the device, and so sleeps when it can."""
    def measure(stage, contender, seconds):
        master, slave = os.openpty()
        with open(master, "r+b", buffering=0) as device, open(slave, "rb") as line:
            tty.setraw(line)
            job = Job(Address(LOOPBACK, RELAY_PORT), backend, command=(os.ttyname(slave),))
            with Process(device_command, {stage.load_core}, stdin=device, stdout=device), \
                    running(stage, contender, [job], "streams", {**options, "sleep": 1}) as run:
                return timed_burst(*run, seconds, {stage.relay_core})
    return measure


# Bulk goes one way only, since socat would block in a write while the echo waits to be read.
FORWARD = f"until exec >/dev/tcp/{LOOPBACK}/{BACKEND_PORT}; do sleep 0.01; done; exec cat"
BULK = through_pty(["bash", "-c", FORWARD], Address(LOOPBACK, BACKEND_PORT), bulk=1)
TRIPS = through_pty(["cat"], None, pings=1, size=64)

SERIAL_SERVERS = (enter("aerelay", OURS, None, aerelay)
                  + enter("socat", DEFAULT, "socat", socat)
                  + enter("socat-tuned", TUNED, "socat", socat, tuned=True)
                  + enter("ser2net", DEFAULT, "ser2net", ser2net)
                  + enter("ser2net-tuned", TUNED, "ser2net", ser2net, tuned=True))
