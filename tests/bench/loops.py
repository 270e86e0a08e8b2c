"""Races of ae alone against other event libraries. The programs are built from loops/."""

import json
import os
import subprocess
from pathlib import Path

from contenders import DEFAULT, OURS, enter
from processes import Failure, Process

SOURCES = Path(__file__).resolve().parent / "loops"


def program(stage, words, library, links):
    """Every library is linked statically, so that no call to one costs more than to another."""
    path = stage.scratch / f"loop-{library}"
    if not path.exists():
        built = subprocess.run(
            [*os.environ.get("CC", "cc").split(), "-O2", "-I", SOURCES.parents[2] / "src",
             "-L", stage.aerelay.parent, "-o", path, SOURCES / "main.c", SOURCES / f"{library}.c",
             *links], capture_output=True, text=True)
        if built.returncode != 0:
            raise Failure(f"can't build with {library}: {built.stderr.splitlines()[0]}")
    return [path, *words]


def enter_library(name, kind, library, *links):
    return enter(name, kind, None, program, library=library, links=links)


LIBRARIES = (enter_library("aerelay", OURS, "ae", "-l:libae.a")
             + enter_library("libev", DEFAULT, "libev", "-l:libev.a", "-lm")
             + enter_library("libuv", DEFAULT, "libuv", "-l:libuv_a.a", "-pthread", "-ldl")
             + enter_library("libevent", DEFAULT, "libevent", "-l:libevent_core.a"))


def work(kind, count):
    """A workload as workloads.py describes them. loops/main.c has the kinds."""
    def measure(stage, contender, seconds):
        with Process(contender.command(stage, [kind, count, seconds]), {stage.relay_core},
                     stdout=subprocess.PIPE) as run:
            run.wait()
            return json.load(run.popen.stdout)
    return measure
