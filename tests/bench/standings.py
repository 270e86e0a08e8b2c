"""A row's samples, and what follows from them: medians, rivals, ratios and targets."""

import statistics
from typing import NamedTuple

import figures
from contenders import DEFAULT, TUNED

US = "aerelay"
ANY_PEER = "any"
RIVAL_LABELS = {DEFAULT: "the best default peer", TUNED: "the best tuned peer",
                ANY_PEER: "every peer"}
LEVEL = 0.97  # a difference smaller than this does not repeat from run to run
SATURATED = 0.9


class Standings:
    """`entries` maps a contender's name to its "samples" and, if any round failed, its "failure".
    One failure forfeits the row."""

    def __init__(self, row, entries):
        self.row = row
        self.entries = entries

    def failure(self, name):
        return self.entries.get(name, {}).get("failure")

    def value(self, name, figure=None):
        """The median, or None if there is none."""
        samples = self.entries.get(name, {}).get("samples", ())
        figure = figure or self.row.figure
        values = [sample[figure] for sample in samples if figure in sample]
        return statistics.median(values) if values and not self.failure(name) else None

    def shown(self, name, figure=None):
        figure = figure or self.row.figure
        value = self.value(name, figure)
        return "" if value is None else figures.show(figure, value, self.row.unit)

    def rival(self, who):
        """The name that `who` stands for: itself, or the best of a kind. None without a score."""
        kinds = (DEFAULT, TUNED) if who == ANY_PEER else (who,)
        names = [contender.name for contender in self.row.contenders
                 if contender.kind in kinds or contender.name == who]
        best = min if self.row.figure in figures.LOWER_IS_BETTER else max
        return best((name for name in names if self.value(name) is not None), key=self.value,
                    default=None)

    def ratio(self, who, figure=None, name=US):
        """How many times better `name` is than the rival, or None if either has no score.
        Samples are compared round by round, since a machine's speed drifts."""
        figure, rival = figure or self.row.figure, self.rival(who)
        if None in (self.value(name, figure), self.value(rival, figure)):
            return None
        pairs = zip(self.entries[name]["samples"], self.entries[rival]["samples"])
        ratios = [figures.advantage(figure, ours[figure], theirs[figure]) for ours, theirs in pairs]
        return None if None in ratios else statistics.median(ratios)

    def is_load_bound(self, name):
        """The load had no time to spare while the contender had: its rate is a lower bound."""
        load, core = self.value(name, "load_busy"), self.value(name, "core_busy")
        return load is not None and load > SATURATED > core

    def verdicts(self):
        verdicts = [target.judge(self) for target in self.row.targets]
        if self.failure(US):
            return [Verdict(verdict.target, "failed", False) for verdict in verdicts]
        return verdicts


class Verdict(NamedTuple):
    target: str
    measured: str
    met: bool  # None if it could not be judged

    def outcome(self):
        if self.met is None:
            return "not measured"
        return f"{'met' if self.met else 'missed'} ({self.measured})"


class Times(NamedTuple):
    """aerelay is at least `factor` times better than `who`: a contender, a kind or ANY_PEER."""

    factor: float
    who: str

    def judge(self, standings):
        times = f"{self.factor:g}x" if self.factor > 1 else f"at most {1 / self.factor:g}x behind"
        words = {1: "ahead of", LEVEL: "level with"}.get(self.factor, times)
        ratio = standings.ratio(self.who)
        target = f"{words} {RIVAL_LABELS.get(self.who, self.who)}"
        if ratio is None:
            return Verdict(target, "", None)
        return Verdict(target, f"{ratio:.2f}x", ratio >= self.factor)


class AtMost(NamedTuple):
    limit: float
    figure: str
    who = None

    def judge(self, standings):
        value = standings.value(US, self.figure)
        limit = figures.show(self.figure, self.limit, standings.row.unit)
        return Verdict(f"{figures.LABELS[self.figure]} at most {limit}",
                       standings.shown(US, self.figure),
                       None if value is None else value <= self.limit)
