"""Draws aerelay's ratios to the best peers as an SVG: bars from 1x, on a logarithmic scale."""

import math
from html import escape

from contenders import DEFAULT, TUNED

WIDTH, LABELS_WIDTH, VALUES_WIDTH = 900, 345, 140
TOP, BOTTOM, ROW_HEIGHT, BAR_HEIGHT = 76, 12, 30, 11
COLOURS = {DEFAULT: "#2a6fbb", TUNED: "#e08a1e"}
INK, FAINT_INK, GRID, STRIPE = "#222", "#555", "#d5d5d5", "#f5f5f5"


def text(x, y, words, size=12, anchor="start", colour=INK):
    return (f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" text-anchor="{anchor}" '
            f'fill="{colour}">{escape(words, quote=False)}</text>')


def box(x, y, width, height, colour):
    return (f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'fill="{colour}"/>')


class Scale:
    """Spans whole powers of two around `ratios`, and 0.5x to 2x at least."""

    def __init__(self, ratios):
        self.low = math.floor(math.log2(min([0.5, *ratios])))
        self.high = math.ceil(math.log2(max([2, *ratios])))

    def x(self, ratio):
        share = (math.log2(ratio) - self.low) / (self.high - self.low)
        return LABELS_WIDTH + share * (WIDTH - LABELS_WIDTH - VALUES_WIDTH)


def ratios_of(standings):
    return {kind: standings.ratio(kind) for kind in COLOURS if standings.ratio(kind)}


def heading():
    yield text(12, 24, "How many times better aerelay is; left of 1x it is behind", size=15)
    for index, (kind, colour) in enumerate(COLOURS.items()):
        yield box(12 + 210 * index, 35, BAR_HEIGHT, BAR_HEIGHT, colour)
        yield text(29 + 210 * index, 45, f"than the best {kind} peer")


def grid(scale, height):
    for power in range(scale.low, scale.high + 1):
        x = scale.x(2**power)
        yield box(x - 0.5, TOP, 1, height, GRID if power else INK)
        label = f"{2**power}x" if power >= 0 else f"1/{2**-power}"
        yield text(x, TOP - 6, label, anchor="middle", colour=FAINT_INK)


def bars(scale, standings, top):
    middle = top + ROW_HEIGHT / 2
    yield text(LABELS_WIDTH - 10, middle + 4, standings.row.title, anchor="end")
    ratios = ratios_of(standings)
    for index, (kind, ratio) in enumerate(ratios.items()):
        y = middle + (index - len(ratios) / 2) * (BAR_HEIGHT + 1)
        left, right = sorted((scale.x(1), scale.x(ratio)))
        yield box(left, y, max(1, right - left), BAR_HEIGHT, COLOURS[kind])
        yield text(right + 5, y + BAR_HEIGHT - 2, f"{ratio:.2f}x {standings.rival(kind)}", size=10,
                   colour=FAINT_INK)


def svg(table):
    table = [standings for standings in table if ratios_of(standings)]
    scale = Scale([ratio for standings in table for ratio in ratios_of(standings).values()])
    tops = range(TOP, TOP + ROW_HEIGHT * len(table), ROW_HEIGHT)
    height = tops.stop + BOTTOM
    shapes = [box(0, 0, WIDTH, height, "white"), *heading(),
              *(box(0, top, WIDTH, ROW_HEIGHT, STRIPE) for top in tops[::2]),
              *grid(scale, tops.stop - TOP)]
    for standings, top in zip(table, tops):
        shapes += bars(scale, standings, top)
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
                      f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif">', *shapes,
                      "</svg>\n"])
