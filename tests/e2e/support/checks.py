"""Helpers for -z."""

import json

from . import net
from .case import Case


class CheckCase(Case):
    def open_target(self):
        return self.serve(net.read_all).target

    def closed_target(self):
        return f"{net.LOOPBACK}:{self.free_port()}"

    def results(self, *args):
        """The status of `aerelay -z --json ARGS`, and its results."""
        check = self.aerelay("-z", "--json", *args)
        return check.status, [json.loads(line) for line in check.out.splitlines()]

    def assert_passes(self, *args, **options):
        check = self.aerelay("-z", *args, **options)
        self.assertEqual((check.status, check.out, check.err), (0, b"", ""), str(check))

    def assert_check_fails(self, args, *words):
        """The arguments must be such that nc would not take them, or a failure is silent."""
        check = self.aerelay("-z", *args)
        self.assert_fails(check, 1, *words)
        self.assertEqual(check.out, b"")
