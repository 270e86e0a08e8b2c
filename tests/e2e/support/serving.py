"""Helpers for aerelay as a long-running server: its config file, reloads and counters."""

import contextlib
import signal

from . import net


def stats_report(process):
    """Ask a process that runs with --json for its stats lines. The total is the last."""
    seen = len(process.json_lines())

    def report():
        lines = [line for line in process.json_lines()[seen:] if line["event"] == "stats"]
        return lines if lines and "rule" not in lines[-1] else None

    process.signal(signal.SIGUSR1)
    return process.wait_for(report, "a stats report")


def wait_totals(process, **expected):
    """Wait until the total has these values, and return all of it."""
    def matching():
        total = stats_report(process)[-1]
        return total if expected.items() <= total.items() else None

    return process.wait_for(matching, f"totals of {expected}")


def named(name):
    """A handler that says which server this is, and then echoes."""
    def handler(sock):
        sock.sendall(name.encode() + b"\n")
        net.echo(sock)

    return handler


def read_line(sock):
    return net.read_through(sock).decode().rstrip("\r\n")


def first_line(address, **options):
    """What a new client is told first."""
    with net.connect(address, **options) as sock:
        return read_line(sock)


def is_served(address, greeting=b"ping", **options):
    """Whether a new client that sends the greeting gets any byte back before it is closed."""
    with contextlib.suppress(ConnectionError, FileNotFoundError):
        with net.connect(address, **options) as sock:
            sock.sendall(greeting)
            return bool(sock.recv(1))
    return False


def rule(port, *words):
    """A line of a config file that listens on this loopback port."""
    return " ".join(map(str, ["-l", f"{net.LOOPBACK}:{port}", *words]))


class Configured:
    """A running `aerelay --config` .process and the .path of its file."""

    def __init__(self, case, rules, *args, name="rules", **options):
        self._case = case
        self._reloads = 0
        self.path = case.tmp / f"{name}.conf"
        self._write(rules)
        self.process = case.start("--config", self.path, *args, **options)
        self.process.wait_err("Listening on")

    def _write(self, rules):
        draft = self._case.file(f"{self.path.name}.new", "".join(f"{line}\n" for line in rules))
        draft.replace(self.path)

    def offer(self, rules):
        """Ask for a switch to these rules, and wait for nothing."""
        self._write(rules)
        self.process.signal(signal.SIGHUP)

    def reload(self, rules):
        """Switch to these rules. An extra rule on a new Unix socket shows when that is done."""
        self._reloads += 1
        marker = self.path.with_suffix(f".{self._reloads}")
        self.offer([*rules, f"-l unix:{marker} echo"])
        self.process.wait_for(lambda: is_served(marker), f"reload {self._reloads}")

    def reload_fails(self, rules, pattern):
        """Offer these rules, and wait for a complaint that matches the pattern."""
        self.offer(rules)
        self.process.wait_err(pattern)
