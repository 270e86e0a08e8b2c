"""A fake name service, so that no test sends a DNS query."""

from .build import preload


class Resolver:
    """Answers the lookups of every process that the test starts from now on.

    It knows only localhost until set() tells it more. Changes reach running processes.
    """

    def __init__(self, case):
        self._table = case.tmp / "resolver.table"
        self._log = case.file("resolver.log")
        self._lines = {}
        self.set("localhost", "127.0.0.1")
        case.env.update(LD_PRELOAD=preload("fake_resolver"),
                        FAKE_RESOLVER_TABLE=self._table, FAKE_RESOLVER_LOG=self._log)

    def set(self, name, *addresses, delay=0):
        """Answer with these addresses, in order, after `delay` seconds. With none, fail."""
        self._lines[name] = f"{name} {round(delay * 1000)} {' '.join(addresses)}\n"
        draft = self._table.with_suffix(".new")
        draft.write_text("".join(self._lines.values()))
        draft.replace(self._table)

    def fail_for_now(self, name):
        """Report a temporary failure, as when no name server can be reached."""
        self.set(name, "again")

    def lookups(self):
        """The names asked for so far. A lookup's answer is fixed by the time it is listed."""
        return self._log.read_text().split()
