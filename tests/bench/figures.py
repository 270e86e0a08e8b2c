"""The figures by which a row can be judged, and how they are written."""

BYTES = "B"
LOWER_IS_BETTER = {"p99", "time", "memory", "memory_each"}
LABELS = {"rate": "rate", "per_cpu": "per CPU second", "p99": "p99", "time": "time",
          "memory": "memory", "memory_each": "each further connection"}


def advantage(figure, ours, theirs):
    """How many times better `ours` is, whichever way the figure runs."""
    more, less = (theirs, ours) if figure in LOWER_IS_BETTER else (ours, theirs)
    return more / less if less else float("inf")


def scaled(value, step, suffixes):
    while value >= 999.5 and len(suffixes) > 1:
        value, suffixes = value / step, suffixes[1:]
    return f"{value:.3g}{suffixes[0]}"


def amount(value, unit):
    if unit == BYTES:
        return scaled(value, 1024, (" B", " KiB", " MiB", " GiB", " TiB"))
    return f"{scaled(value, 1000, ('', 'k', 'M'))} {unit}"


def show(figure, value, unit):
    """`unit` is what the row counts as work."""
    if figure in ("p99", "time"):
        return scaled(value * 1e6, 1000, (" µs", " ms", " s"))
    if figure in ("memory", "memory_each"):
        return amount(value, BYTES)
    return amount(value, unit) + ("/s" if figure == "rate" else "/CPU s")
