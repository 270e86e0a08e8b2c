"""The help, the manual, the completions and the README agree with the program."""

import re

from support import build, net
from support.build import SOURCE, run_tool
from support.case import Case
from support.terminal import Terminal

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
    def test_the_examples_work(self):
        build.need_tls()
        readme = read("README.md")
        [server] = re.findall(r"^    \./configure && make && \./(aerelay .*)", readme, re.MULTILINE)
        [examples] = re.findall(r"^```sh\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
        ports = {port: str(self.free_port()) for port in set(re.findall(r"\b\d{4}\b", examples))}
        server, examples = (re.sub(r"\b\d{4}\b", lambda port: ports[port[0]], text)
                            for text in (server, examples))
        echo = self.start(*server.split()[1:])
        self.assertTrue(net.accepts(echo.port))
        script = f"""PATH="${{1%/*}}:$PATH"; trap 'kill $(jobs -p); wait' EXIT\n{examples}"""
        shell = self.spawn(build.need_program("bash"), "-ec", script, "bash", build.AERELAY)
        self.assert_status(shell, 0)
        self.assertEqual(shell.out, b"hello\nready\n")
        self.assertEqual(shell.err.count("succeeded!"), 3)

    def test_links_lead_to_files(self):
        for page in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]:
            for link in re.findall(r"\]\(([^)#:]+)\)", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{link} in {page.name}")


class Layers(Case):
    def test_includes_point_down_the_documented_order(self):
        order = re.findall(r"^\| `src/(\w+)` \|", read("docs/architecture.md"), re.MULTILINE)
        self.assertCountEqual(order, [path.name for path in SOURCE.glob("src/*") if path.is_dir()])
        for rank, layer in enumerate(order):
            for path in (SOURCE / "src" / layer).rglob("*.[ch]"):
                used = set(re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE))
                self.assertLessEqual(used, set(order[rank:]), path)
