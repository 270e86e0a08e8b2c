"""What a measurement has at hand: programs, cores, files and the row's network."""

import dataclasses
import json
import os
import subprocess
from pathlib import Path

from network import LOOPBACK, Network
from processes import Failure, Process

BLOCK = 1024 * 1024


@dataclasses.dataclass
class Stage:
    aerelay: Path
    load: Path
    scratch: Path
    relay_core: int
    load_core: int
    network: Network = None

    def write(self, name, text):
        path = self.scratch / name
        path.write_text(text)
        return path

    def payload(self, size):
        """A file of `size` bytes, in the page cache and with no writeback still to come."""
        path = self.scratch / f"payload{size}"
        if not path.exists():
            block = os.urandom(BLOCK)
            with open(self.scratch / "unfinished", "wb", buffering=0) as file:
                for offset in range(0, size, BLOCK):
                    file.write(block[:size - offset])
                os.fsync(file.fileno())
            os.rename(file.name, path)
        return path

    def certificate(self, key_bits):
        """A file with a self-signed certificate for localhost and its RSA key."""
        path = self.scratch / f"rsa{key_bits}.pem"
        names = f"DNS:localhost,IP:{LOOPBACK},DNS:{LOOPBACK}"  # ncat reads only DNS names
        if not path.exists():
            path.write_bytes(subprocess.run(
                ["openssl", "req", "-x509", "-newkey", f"rsa:{key_bits}", "-nodes", "-days", "2",
                 "-subj", "/CN=localhost", "-addext", f"subjectAltName={names}", "-keyout", "-"],
                capture_output=True, check=True).stdout)
        return path


class Load(Process):
    """The load generator; load.h describes the dialogue and workloads.h the options."""

    def __init__(self, stage, workload, options, cores=None, pass_fds=()):
        words = [f"{name}={value}" for name, value in options.items() if value is not None]
        super().__init__([stage.load, workload, *words], cores or {stage.load_core}, bufsize=0,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=pass_fds)

    def read_line(self):
        line = self.popen.stdout.readline()
        if not line:
            raise Failure(self.last_error())
        return line

    def await_ready(self):
        self.read_line()

    def start_burst(self, seconds):
        self.popen.stdin.write(f"{seconds}\n".encode())

    def result(self):
        return json.loads(self.read_line())

    def burst(self, seconds):
        self.start_burst(seconds)
        return self.result()
