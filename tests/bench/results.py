"""Keeps the samples, across runs too, and writes the files that are made from them."""

import json

import chart
import report
from rows import ROWS
from standings import Standings

RAW, TABLE, CHART, PAGE = "results.json", "results.md", "performance.svg", "performance.md"
START, END = "<!-- bench:start -->", "<!-- bench:end -->"


def split_page(directory):
    """The text before and after the benchmark's part of the page. ValueError if it has none."""
    before, _, rest = (directory / PAGE).read_text().partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"{directory / PAGE} lacks {START} and then {END}")
    return before, after


class Results:
    def __init__(self, directory):
        """Starts from what `directory` holds. With None, nothing is read or saved."""
        self.directory = directory
        self.data = {"about": None, "rows": {}}
        if directory and (directory / RAW).exists():
            self.data = json.loads((directory / RAW).read_text())

    def add(self, row, entries, about):
        """Replaces these contenders' entries in the row and keeps the others'."""
        known = {contender.name for contender in row.contenders}
        merged = {**self.data["rows"].get(row.name, {}), **entries}
        self.data["rows"][row.name] = {name: merged[name] for name in merged if name in known}
        self.data["about"] = about
        if self.directory:
            self.directory.mkdir(parents=True, exist_ok=True)
            (self.directory / RAW).write_text(json.dumps(self.data, indent=1) + "\n")
            (self.directory / TABLE).write_text(self.draw_into(self.directory))

    def table(self, rows=ROWS):
        saved = self.data["rows"]
        return [Standings(row, saved[row.name]) for row in rows if row.name in saved]

    def draw_into(self, directory):
        """Writes the chart, and returns the Markdown that belongs beside it."""
        (directory / CHART).write_text(chart.svg(self.table()), encoding="utf-8")
        return report.markdown(self.table(), self.data["about"], CHART)

    def publish(self, directory):
        before, after = split_page(directory)
        (directory / PAGE).write_text(f"{before}{START}\n{self.draw_into(directory)}{END}{after}")
