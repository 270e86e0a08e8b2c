"""Who races, and how each is told to do a job.

A default peer gets only what it needs to do the job at all. A tuned one gets the settings that
measured fastest; where those differ by workload, it enters more than once.
"""

import dataclasses
import functools
import re
import shutil
import subprocess
import urllib.parse
from pathlib import Path
from typing import Callable, NamedTuple

OURS, DEFAULT, TUNED, REFERENCE = "ours", "default", "tuned", "reference"
BIG_BUFFER = 256 * 1024
BIG_PIPE = 1024 * 1024
MANY = 4096
METRICS_SOCKET = "metrics.sock"


class Address(NamedTuple):
    host: str  # a Unix socket's path if there is no port
    port: int = None
    pem: object = None  # under TLS: the server's certificate and key, which the client trusts
    udp: bool = False  # in a job whose other address is a stream

    def __str__(self):
        return f"{self.host}:{self.port}" if self.port else self.host


@dataclasses.dataclass(frozen=True)
class Job:
    """Forward from `listen` to `target`. Without `target`, echo or run `command` for each client.
    Without `listen`, connect and send stdin or, with `download`, write stdout."""

    listen: Address = None
    target: Address = None
    command: tuple = ()
    download: bool = False
    udp: bool = False
    rate: int = None
    workers: int = 1  # None leaves it to the contender


class Contender(NamedTuple):
    name: str
    kind: str
    program: str  # a peer's executable; it sits out where that is missing
    command: Callable  # (stage, job) -> words; a check's job is the words after -z


def aerelay_address(address):
    return f"tls://{address}" if address.pem else f"udp://{address}" if address.udp else address


def aerelay(stage, job, options=(), workers=None):
    words = [stage.aerelay, *options]
    if workers or job.workers not in (None, 1):
        words += ["--workers", workers or job.workers]
    words += ["--rate", job.rate] if job.rate else []
    words += ["-u"] if job.udp else []
    words += ["--ca", job.target.pem] if job.target and job.target.pem else []
    if not job.listen:
        return words + ([] if job.download else ["-N"]) + [aerelay_address(job.target)]
    words += ["--cert", job.listen.pem] if job.listen.pem else []
    words += ["-l", aerelay_address(job.listen)]
    if job.target:
        return words + ["relay", aerelay_address(job.target)]
    return words + (["exec", "--", *job.command] if job.command else ["echo"])


def aerelay_with_metrics(stage, job):
    return aerelay(stage, job, ("--metrics", f"unix:{stage.scratch / METRICS_SOCKET}"))


def socat_listener(job, tuned):
    address = job.listen
    if not address.port:
        return f"UNIX-LISTEN:{address},fork"
    kind = "UDP" if job.udp else "OPENSSL" if address.pem else "TCP"
    text = f"{kind}-LISTEN:{address.port},bind={address.host},fork,reuseaddr"
    text += f",cert={address.pem},verify=0" if address.pem else ""
    if tuned:
        text += f",rcvbuf={BIG_PIPE}" if job.udp else f",nodelay,backlog={MANY}"
    return text


def socat_target(job, tuned):
    if job.command:
        return "EXEC:" + " ".join(job.command) + (",nofork" if tuned else "")
    if not job.target:
        return "PIPE"
    if job.udp:
        return f"UDP:{job.target}"
    pem = job.target.pem
    text = f"OPENSSL:{job.target},cafile={pem}" if pem else f"TCP:{job.target}"
    return text + (",nodelay" if tuned else "")


def socat(stage, job, tuned=False):
    # Its echo writes to a pipe that only it reads, and deadlocks on more than the pipe holds.
    buffer = BIG_BUFFER if job.target else 64 * 1024
    words = ["socat", "-b", buffer] if tuned else ["socat"]
    if not job.listen:
        return words + ["-U" if job.download else "-u", "STDIO", socat_target(job, tuned)]
    return words + [socat_listener(job, tuned), socat_target(job, tuned)]


def nc(stage, job):
    target = [job.target.host, job.target.port]
    if not job.listen:
        return ["nc", "-d" if job.download else "-N", *target]
    # One client, one direction. The second nc dials at once, before the target listens.
    pipeline = 'nc -d -l "$1" "$2" | until nc "$3" "$4"; do :; done'
    return ["sh", "-c", pipeline, "sh", *job.listen[:2], *target]


def ncat(stage, job):
    if not job.listen:
        tls = ["--ssl-verify", "--ssl-trustfile", job.target.pem] if job.target.pem else []
        return ["ncat", "--recv-only" if job.download else "--send-only", *tls, *job.target[:2]]
    program, *arguments = ("ncat", *job.target[:2]) if job.target else job.command or ("cat",)
    command = " ".join(str(word) for word in (shutil.which(program), *arguments))
    return ["ncat", "--max-conns", MANY, "-k", "-l", *job.listen[:2], "--exec", command]


def udptunnel(stage, job):
    if job.listen.udp:
        return ["udptunnel", "-c", "{}/{}".format(*job.target), "{}/{}".format(*job.listen)]
    return ["udptunnel", "-s", job.listen.port, "{}/{}".format(*job.target)]


def haproxy(stage, job, tuning="", options=()):
    accept_tls = f"ssl crt {job.listen.pem}" if job.listen.pem else ""
    dial_tls = f"ssl ca-file {job.target.pem} verifyhost localhost" if job.target.pem else ""
    option_lines = "\n".join(f"option {option}" for option in options)
    return ["haproxy", "-db", "-f", stage.write(f"haproxy-{job.listen.port}.cfg", f"""
        global
            {f"nbthread {job.workers}" if job.workers else ""}
            {tuning}
        listen relay
            mode tcp
            timeout connect 30s
            timeout client 10m
            timeout server 10m
            {option_lines}
            bind {job.listen} {accept_tls}
            server target {job.target} {dial_tls}\n""")]


@functools.cache
def nginx_stream_module():
    """The directive that loads the stream module, if this nginx has it as a separate file."""
    build = subprocess.run(["nginx", "-V"], capture_output=True, text=True).stderr
    modules = re.search(r"--modules-path=(\S+)", build)
    if "--with-stream=dynamic" not in build or not modules:
        return ""
    return f"load_module {modules[1]}/ngx_stream_module.so;"


def nginx_server(job, tuned):
    listen = [job.listen if job.listen.port else f"unix:{job.listen}"]
    listen += ["udp"] if job.udp else ["ssl"] if job.listen.pem else []
    listen += [f"rcvbuf={BIG_PIPE}"] if job.udp and tuned else []
    listen += ["reuseport"] if job.workers > 1 else []
    lines = ["listen " + " ".join(map(str, listen)), f"proxy_pass {job.target}"]
    if job.listen.pem:
        lines += [f"ssl_certificate {job.listen.pem}", f"ssl_certificate_key {job.listen.pem}",
                  "ssl_protocols TLSv1.3"]
    if job.target.pem:
        lines += ["proxy_ssl on", "proxy_ssl_protocols TLSv1.3", "proxy_ssl_verify on",
                  "proxy_ssl_name localhost", f"proxy_ssl_trusted_certificate {job.target.pem}"]
    lines += [f"proxy_upload_rate {job.rate}"] if job.rate else []
    lines += [f"proxy_buffer_size {BIG_BUFFER}"] if tuned else []
    return "".join(f"{line}; " for line in lines)


def nginx(stage, job, tuned=False):
    # "user root" because a user namespace has no other user.
    config = stage.write(f"nginx-{job.listen.port}.conf", f"""
        {nginx_stream_module()}
        daemon off;
        user root;
        pid {stage.scratch}/nginx-{job.listen.port}.pid;
        worker_processes {job.workers};
        events {{ worker_connections {MANY}; multi_accept {"on" if tuned else "off"}; }}
        stream {{ server {{ {nginx_server(job, tuned)} }} }}\n""")
    return ["nginx", "-e", "stderr", "-p", stage.scratch, "-c", config]


def stunnel(stage, job, tuned=False):
    lines = ["foreground = yes", "syslog = no", *(["debug = err"] if tuned else []),
             "[relay]", f"accept = {job.listen}", f"connect = {job.target}"]
    if job.target.pem:
        lines += ["client = yes", "verifyChain = yes", f"CAfile = {job.target.pem}",
                  "checkHost = localhost"]
    else:
        lines += [f"cert = {job.listen.pem}"]
    return [STUNNEL_PROGRAM, stage.write(f"stunnel-{job.target.port}.conf", "\n".join(lines))]


def bare_relay(stage, job):
    return [stage.load, "bare-relay", f"relay={job.listen}", f"backend={job.target}"]


def aerelay_check(stage, words):
    return [stage.aerelay, "-z", *words]


def nc_check(stage, words):
    return ["nc", "-z", *words]


def postgres_program(name):
    """The program itself: what Debian has on the PATH is a Perl script that finds and runs it."""
    return str(max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=name))


def own_tool(stage, words, line):
    """A service's own check of the one URL in `words`."""
    url = urllib.parse.urlsplit(words[0])
    return line.format(url=words[0], host=url.hostname, port=url.port).split()


def enter(name, kind, program, configure, **settings):
    return [Contender(name, kind, program, functools.partial(configure, **settings))]


def enter_tool(program, arguments):
    return enter(Path(program).name, DEFAULT, program, own_tool, line=f"{program} {arguments}")


def default_and_tuned(name, program, configure):
    return (enter(name, DEFAULT, program, configure)
            + enter(f"{name}-tuned", TUNED, program, configure, tuned=True))


# Each is a list, so that rows can add them up.
STUNNEL_PROGRAM = "stunnel4" if shutil.which("stunnel4") else "stunnel"
FEWER_PACKETS = ("tcp-smart-accept", "tcp-smart-connect")

AERELAY = enter("aerelay", OURS, None, aerelay)
AERELAY_BUSY_POLL = enter("aerelay", OURS, None, aerelay, options=("--busy-poll", "200us"))
AERELAY_METRICS = enter("aerelay", OURS, None, aerelay_with_metrics)
AERELAY_NO_METRICS = enter("no-metrics", REFERENCE, None, aerelay)
AERELAY_ONE_WORKER = enter("one-worker", REFERENCE, None, aerelay, workers=1)
BARE_RELAY = enter("bare-relay", REFERENCE, None, bare_relay)
SOCAT = default_and_tuned("socat", "socat", socat)
NGINX = default_and_tuned("nginx", "nginx", nginx)
STUNNEL = default_and_tuned("stunnel", STUNNEL_PROGRAM, stunnel)
NC = enter("nc", DEFAULT, "nc", nc)
NCAT = enter("ncat", DEFAULT, "ncat", ncat)
UDPTUNNEL = enter("udptunnel", DEFAULT, "udptunnel", udptunnel)
HAPROXY = enter("haproxy", DEFAULT, "haproxy", haproxy)
HAPROXY_BUFFERS = enter("haproxy-buffers", TUNED, "haproxy", haproxy,
                        tuning=f"tune.bufsize {BIG_BUFFER}", options=FEWER_PACKETS)
HAPROXY_SPLICE = enter("haproxy-splice", TUNED, "haproxy", haproxy,
                       tuning=f"tune.pipesize {BIG_PIPE}",
                       options=("splice-request", "splice-response", *FEWER_PACKETS))
AERELAY_CHECK = enter("aerelay", OURS, None, aerelay_check)
NC_CHECK = enter("nc", DEFAULT, "nc", nc_check)
CURL = enter_tool("curl", "-q -fsS {url}")
PG_ISREADY = enter_tool(postgres_program("pg_isready"), "-h {host} -p {port} -U postgres")
MYSQLADMIN = enter_tool("mysqladmin", "--no-defaults -h {host} -P {port} -u root ping")
REDIS_CLI = enter_tool("redis-cli", "-h {host} -p {port} ping")

VERSION_OPTIONS = {"sniproxy": "-V",
                   "socat": "-V", "nc": "-h", "ncat": "--version", "haproxy": "-v", "nginx": "-v",
                   STUNNEL_PROGRAM: "-version", "openssl": "version", "curl": "--version",
                   postgres_program("pg_isready"): "--version", "mariadbd": "--version",
                   "redis-cli": "--version", "ser2net": "-v", "ssh": "-V"}
