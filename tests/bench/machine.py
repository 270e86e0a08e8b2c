"""Describes the hardware and the contenders' versions."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from contenders import VERSION_OPTIONS


def version(program, option):
    done = subprocess.run([program, option], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, timeout=10)
    number = re.search(r"\d+(\.\d+)+", done.stdout)
    return f"{Path(program).name} {number[0] if number else '(unknown version)'}"


def describe(aerelay):
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1024**3
    cores = f"{os.cpu_count()} {'virtual ' if ' hypervisor' in cpuinfo else ''}cores"
    programs = {aerelay: "--version", **VERSION_OPTIONS}
    return {
        "hardware": f"{model[1] if model else platform.machine()}, {cores}, {memory:.0f} GiB, "
                    f"Linux {platform.release().partition('-')[0]}",
        "versions": ", ".join(version(program, option) for program, option in programs.items()
                              if shutil.which(program)),
    }
