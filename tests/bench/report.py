"""Standings as text: for the terminal, and as Markdown."""

import textwrap

from contenders import DEFAULT, REFERENCE, TUNED
from figures import LABELS
from standings import US

LOAD_BOUND = "†"
RIVAL_COLUMNS = {DEFAULT: "best default peer", TUNED: "best tuned peer", REFERENCE: "reference"}
COLUMNS = ("work", "aerelay", "per CPU second", *RIVAL_COLUMNS.values())


def contender_line(standings, name):
    failure = standings.failure(name)
    if failure:
        return f"  {name:16} FAILED: {failure}"
    cells = [standings.shown(name, figure) for figure in LABELS]
    line = f"  {name:16}" + "".join(f"{cell:>19}" for cell in cells if cell)
    if standings.value(name, "relay_busy") is not None:
        for label in ("relay", "core", "load"):
            line += f"  {label} {min(1, standings.value(name, label + '_busy')):4.0%}"
    return line + ("  load-bound" if standings.is_load_bound(name) else "")


def rival_line(standings, kind):
    ratios = {label: standings.ratio(kind, figure) for figure, label in LABELS.items()}
    text = ", ".join(f"{label} {ratio:.2f}x" for label, ratio in ratios.items() if ratio)
    return f"  against the best {kind} peer, {standings.rival(kind)}: {text}"


def for_terminal(standings):
    lines = [contender_line(standings, contender.name) for contender in standings.row.contenders
             if contender.name in standings.entries]
    lines += [rival_line(standings, kind) for kind in (DEFAULT, TUNED) if standings.ratio(kind)]
    lines += [f"  target: {verdict.target}: {verdict.outcome()}" for verdict in standings.verdicts()
              if verdict.met is not None]
    return "\n".join(lines)


def tally(table):
    outcomes = [verdict.met for standings in table for verdict in standings.verdicts()]
    return (f"{outcomes.count(True)} targets met, {outcomes.count(False)} missed, "
            f"{outcomes.count(None)} not measured")


def rival_cell(standings, kind):
    name, ratio = standings.rival(kind), standings.ratio(kind)
    if not ratio:
        return f"{name}: {standings.shown(name)}" if name else ""
    return f"{ratio:.2f}x {name}{LOAD_BOUND * standings.is_load_bound(name)}"


def table_line(standings):
    row = standings.row
    headline = "rate" if row.figure == "per_cpu" else row.figure
    cells = [standings.shown(US, headline) + LOAD_BOUND * standings.is_load_bound(US),
             standings.shown(US, "per_cpu")]
    judged = int(row.figure == "per_cpu")
    if standings.failure(US):
        cells[judged] = "failed"
    cells[judged] = cells[judged] and f"**{cells[judged]}**"
    return [row.title, *cells, *(rival_cell(standings, kind) for kind in RIVAL_COLUMNS)]


def markdown(table, about, chart_name):
    """`about` has the "hardware", "versions", "seconds" and "rounds"."""
    lines = [COLUMNS, ["---"] * len(COLUMNS), *map(table_line, table)]
    failures = [f"- {standings.row.title}: {name} failed ({standings.failure(name)})."
                for standings in table for name in standings.entries if standings.failure(name)]
    legend = ("A ratio says how many times better aerelay's bold figure is than the other's. "
              f"{LOAD_BOUND} marks a contender that had time to spare while the load generator had "
              "none, so its rate is a lower bound.")
    setup = (f"Measured by `make bench` (medians of up to {about['rounds']} rounds of "
             f"{about['seconds']:g} s) on {about['hardware']}, with {about['versions']}.")
    parts = [f"![aerelay's ratio to the best peers on each row]({chart_name})",
             "\n".join(f"| {' | '.join(cells)} |" for cells in lines),
             textwrap.fill(legend, 100), "\n".join(failures), textwrap.fill(setup, 100)]
    return "\n\n".join(part for part in parts if part) + "\n"
