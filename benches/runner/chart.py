"""Draws ratios as bars from 1×, on a logarithmic scale."""

import math
from html import escape

from .report import number
from .results import Ratio, Run

ROW, TOP, PLOT, MARGIN, LETTER = 22, 46, 400, 60, 6.6
INK, GRID = "#222", "#ddd"
COLOURS = {"win": "#2b7bba", "tie": "#999", "loss": "#d9730d"}
# A label, and what it stands for.
Bar = tuple[str, Ratio]


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, width: int = 1) -> str:
    return (
        f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}" stroke-width="{width}"/>'
    )


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def bars_of(run: Run) -> list[Bar]:
    return [
        (f"{result.work}, against {ratio.other.name}", ratio)
        for result in run.results
        for ratio in result.ratios()
    ]


def svg(bars: list[Bar]) -> str:
    values = [v for _, r in bars for v in (r.value, r.low, r.high, r.other.target or 1)]
    powers = [math.log2(value) for value in (*values, 0.5, 2) if 0 < value < math.inf]
    least, most = math.floor(min(powers)), math.ceil(max(powers))
    left = 20 + LETTER * max((len(label) for label, _ in bars), default=0)
    width, height = left + PLOT + MARGIN, TOP + ROW * len(bars) + 8

    def x(value: float) -> float:
        power = math.log2(min(max(value, 2.0**least), 2.0**most))
        return left + PLOT * (power - least) / (most - least)

    key = "Times better (log scale). Grey: tie. Line: spread."
    key += " Diamond: target." * any(ratio.other.target for _, ratio in bars)
    shapes = [_text(width - 8, 12, key, "end")]
    step = math.ceil((most - least) / 8)
    for tick in (2.0**power for power in range(least, most + 1) if power % step == 0):
        shapes.append(_line(x(tick), TOP - 4, x(tick), height - 6, INK if tick == 1 else GRID))
        shapes.append(_text(x(tick), TOP - 14, f"{number(tick)}×", "middle"))
    for row, (label, ratio) in enumerate(bars):
        y = TOP + ROW * (row + 0.5)
        shapes += [
            _text(left - 10, y, label, "end"),
            _line(x(1), y, x(ratio.value), y, COLOURS[ratio.outcome], 14),
            _line(x(ratio.low), y, x(ratio.high), y, INK),
            _text(width - 8, y, f"{number(ratio.value)}×", "end"),
        ]
        if ratio.other.target:
            diamond = f"M{x(ratio.other.target):.1f} {y - 4:.1f}l4 4-4 4-4-4z"
            shapes.append(f'<path d="{diamond}" fill="white" stroke="{INK}"/>')
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
            f'viewBox="0 0 {width:.0f} {height}" font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
