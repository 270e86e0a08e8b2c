"""The echo server in the EXAMPLES of ae(3) compiles against libae.a and works."""

import re
import shutil

from support import net
from support.build import BUILD, SOURCE, make_variable, run_tool
from support.case import Case
from support.data import MIB, payload

ROFF_ESCAPES = {r"\e": "\\", r"\&": "", r"\-": "-", r"\(aq": "'", r"\(dq": '"'}


def example_source():
    examples = (SOURCE / "man/ae.3").read_text().partition("\n.Sh EXAMPLES\n")[2]
    blocks = re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed$", examples, re.MULTILINE | re.DOTALL)
    [program] = [block for block in blocks if "#include <ae.h>" in block]
    return re.sub(r"\\(\(..|.)", lambda escape: ROFF_ESCAPES[escape[0]], program)


class Example(Case):
    def test_the_echo_server_serves_several_clients(self):
        shutil.copy(SOURCE / "src/ae/ae.h", self.tmp)
        run_tool(*make_variable("CC", "cc"), *make_variable("CFLAGS"), "-Wall", "-Werror",
                 "-I", self.tmp, self.file("echo.c", example_source()), BUILD / "libae.a",
                 *make_variable("LDFLAGS"), *make_variable("LIBS"), "-o", self.tmp / "echo",
                 cwd=BUILD)
        server = self.spawn(self.tmp / "echo", 0)
        port = int(server.wait_for(lambda: re.search(rb"(\d+)\n", server.out), "its port")[1])
        idle, busy = self.connect(port), self.connect(port)
        data = payload(8 * MIB)
        self.assert_same(net.exchange(busy, data), data)
        self.assert_echoes(idle)
