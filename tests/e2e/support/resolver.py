"""A fake name service, so that no test sends a DNS query."""

from pathlib import Path

from .build import is_static, make_variable, need, need_linux, once_per_run, run_tool


def _compile(directory):
    # Without CFLAGS: the library must not need a sanitizer's runtime.
    run_tool(*make_variable("CC", "cc"), "-shared", "-fPIC", "-o", directory / "resolver.so",
             Path(__file__).with_name("fake_resolver.c"), "-ldl")


class Resolver:
    """Answers the lookups of every process that the test starts from now on.

    It knows only localhost until set() tells it more. Changes reach running processes.
    """

    def __init__(self, case):
        need_linux()
        need(not is_static(), "a static binary cannot load the fake resolver")
        self._table = case.tmp / "resolver.table"
        self._log = case.file("resolver.log")
        self._lines = {}
        self.set("localhost", "127.0.0.1")
        case.env.update(LD_PRELOAD=once_per_run("resolver", _compile) / "resolver.so",
                        FAKE_RESOLVER_TABLE=self._table, FAKE_RESOLVER_LOG=self._log)

    def set(self, name, *addresses, delay=0):
        """Answer with these addresses, in order, after `delay` seconds. With none, fail."""
        self._lines[name] = f"{name} {round(delay * 1000)} {' '.join(addresses)}\n"
        draft = self._table.with_suffix(".new")
        draft.write_text("".join(self._lines.values()))
        draft.replace(self._table)

    def lookups(self):
        """The names asked for so far. A lookup's answer is fixed by the time it is listed."""
        return self._log.read_text().split()
