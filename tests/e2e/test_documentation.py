"""The help, the manual, the completions and the README agree with the program."""

import os
import re

from support import build, net
from support.build import SOURCE, run_tool
from support.case import Case
from support.terminal import Terminal
from support.waiting import wait_until

EXPLAINED = r"^  (?:-(.),|   ) --([a-z0-9-]+)"


def read(path):
    return (SOURCE / path).read_text()


def table():
    """Each option's long name, with its letter or ""."""
    rows = re.findall(r"""^    \{"([a-z0-9-]+)", (?:0|'(.)'),""", read("src/cli/option_table.c"),
                      re.MULTILINE)
    assert ("listen", "l") in rows
    return dict(rows)


def by_name(pattern, text):
    """The same from a pattern whose groups are the letter and the name."""
    return {name: letter for letter, name in re.findall(pattern, text, re.MULTILINE)}


class OptionTable(Case):
    maxDiff = None

    def help(self, *options):
        text = self.aerelay("--help", *options).out.decode()
        self.assertLessEqual(max(map(len, text.splitlines())), 80)
        return text

    def test_verbose_help_explains_every_option(self):
        self.assertEqual(by_name(EXPLAINED, self.help("-v")), table())

    def test_help_explains_the_common_options_and_names_the_others(self):
        text = self.help()
        common, _, others = text.partition("--help -v explains:")
        explained = by_name(EXPLAINED, common)
        named = by_name(r" (?:-(.)/)?--([a-z0-9-]+)", others)
        self.assertIn("wait", explained)
        self.assertCountEqual([*explained.items(), *named.items()], table().items())
        self.assertLessEqual(len(text.splitlines()), 60)

    def test_manual(self):
        found = by_name(r"^\.It Fl (?:(\w) , )?-([a-z0-9-]+)", read("man/aerelay.1"))
        self.assertEqual(found, table())

    def test_zsh_completion(self):
        found = by_name(r"^  (?:\{-(\w)\+?,|\\\*)?--([a-z0-9-]+)",
                        read("man/completions/aerelay.zsh"))
        self.assertEqual(found, table())

    def test_bash_completion(self):
        self.assertCountEqual(complete_in_bash("-"), [f"--{name}" for name in table()])

    def test_bash_offers_no_operand_as_an_option_s_value(self):
        valued = re.findall(r"^  (?:-(.),|   ) (--[a-z0-9-]+) \S", self.help("-v"), re.MULTILINE)
        script = read("man/completions/aerelay.bash")
        cases = script[script.index("case $previous in"):].replace(")", " ").split()
        for letter, name in valued:
            self.assertIn(name, cases)
            self.assertIn(f"-{letter}" if letter else name, cases)


def complete_in_bash(*words):
    script = ('source "$0"; COMP_WORDS=(aerelay "$@"); COMP_CWORD=$#; '
              '_aerelay aerelay "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; '
              'echo "${COMPREPLY[@]}"')
    return run_tool(build.need_program("bash"), "-c", script,
                    SOURCE / "man/completions/aerelay.bash", *words).split()


class Completion(Case):
    def test_bash_offers_modes_choices_and_commands(self):
        self.assertEqual(complete_in_bash("-vl", "80", "e"), ["echo", "exec"])
        self.assertEqual(complete_in_bash("db:1", "rela"), ["relay"])
        self.assertEqual(complete_in_bash("--balance", "r"), ["round-robin"])
        self.assertEqual(complete_in_bash("-l", "-w", ""), [])
        self.assertIn("echo", complete_in_bash("-z", "db:1", "--", "ech"))

    def test_zsh_offers_options_choices_and_modes(self):
        self.file("_aerelay", read("man/completions/aerelay.zsh"))
        self.file(".zshrc", "fpath=($PWD $fpath); autoload compinit; compinit -u -D\n"
                            "PS1='ready> '\n"
                            'aerelay() { echo "got: $*"; }\n')
        terminal = Terminal(self, echo=True)
        self.spawn(build.need_program("zsh"), "-d", "-i", stdin=terminal.slave,
                   stdout=terminal.slave, stderr=terminal.slave,
                   env={"ZDOTDIR": self.tmp, "TERM": "xterm"}, **terminal.controlling())
        terminal.wait_shown(b"ready> ")
        terminal.type(b"aerelay --bala\tro\t-l 80 rela\t\nexit\n")
        terminal.wait_shown(b"got: --balance=round-robin -l 80 relay")


class Readme(Case):
    def follow(self, lines):
        """Runs each as a shell would. Returns the output, and the last background process."""
        output = b""
        path = {"PATH": f"{os.path.dirname(build.AERELAY)}:{os.environ['PATH']}"}
        for line in lines:
            command = line.partition("  # ")[0].rstrip()
            if command.endswith("&"):
                last = self.spawn("sh", "-c", f"exec {command[:-1]}", env=path)
                if command.startswith("aerelay -l") and "-l tunnel:" not in command:
                    last.wait_err("Listening on")
            else:
                process = self.spawn("sh", "-c", command, env=path)
                self.assert_status(process, 0)
                output += process.out
        return output, last

    def ask(self, *words):
        client = self.aerelay(*words, stdin=b"ping")
        self.assert_status(client, 0)
        return client.out

    def test_the_jobs_work(self):
        build.need_tls()
        build.need_program("openssl")
        readme, device = read("README.md"), Terminal(self, raw=True)
        [server] = re.findall(r"^    \./configure && make && \./(aerelay .*)", readme, re.MULTILINE)
        jobs = "".join(re.findall(r"^```sh\n(.*?)^```", readme, re.MULTILINE | re.DOTALL))
        script = f"{server} &\n{jobs}"
        ports = {port: self.free_port() for port in set(re.findall(r"\b\d{4}\b", script))}
        script = re.sub(r"\b\d{4}\b", lambda port: str(ports[port[0]]), script)
        script = script.replace("/dev/ttyUSB0", os.ttyname(device.slave))

        output, watched = self.follow(script.splitlines())
        self.assertEqual(output, b"hello\nready\n")
        for port in "8080", "2222", "8081":
            self.assertEqual(self.ask("-N", net.LOOPBACK, ports[port]), b"ping")
        self.assertEqual(self.ask("-N", "--tls", "--insecure", net.LOOPBACK, ports["8443"]),
                         b"ping")
        self.assertRegex(net.read_all(self.connect(ports["8023"])), rb"\d\d:\d\d")

        link = self.tmp / "ttyV0"
        wait_until(link.exists, "the virtual port")
        port = os.open(link, os.O_WRONLY | os.O_NOCTTY)
        self.addCleanup(os.close, port)
        os.write(port, b"AT\r")
        device.wait_shown(b"AT\r")

        watched.wait_err("^ +ping")
        wait_until(lambda: b"ping" in (self.tmp / "echo.pcap").read_bytes(), "the capture")
        self.assert_status(self.aerelay("-z", "--expect", "aerelay_connections_accepted_total",
                                        f"http://{net.LOOPBACK}:{ports['9100']}/metrics"), 0)

    def test_links_lead_to_files(self):
        for page in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]:
            for link in re.findall(r"\]\(([^)#:]+)\)", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{link} in {page.name}")


class Layers(Case):
    def test_the_files_that_the_architecture_names_exist(self):
        names = re.findall(r"`(?!src/)(\w+(?:/\w+)+\.[ch])`", read("docs/architecture.md"))
        self.assertIn("io/pump.c", names)
        self.assertEqual([name for name in names if not (SOURCE / "src" / name).exists()], [])

    def test_includes_point_down_the_documented_order(self):
        order = re.findall(r"^\| `src/(\w+)` \|", read("docs/architecture.md"), re.MULTILINE)
        self.assertCountEqual(order, [path.name for path in SOURCE.glob("src/*") if path.is_dir()])
        for rank, layer in enumerate(order):
            for path in (SOURCE / "src" / layer).rglob("*.[ch]"):
                used = set(re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE))
                self.assertLessEqual(used, set(order[rank:]), path)
