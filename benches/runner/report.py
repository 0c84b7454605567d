"""Writes results as text: rows for the terminal, and the page of the manual."""

from collections.abc import Sequence

from .results import Result, Run

COLUMNS = ("Work", "mapmoor", "Against", "Theirs", "Ratio", "Spread", "Target")
SUMMARY_COLUMNS = ("Section", "Wins", "Ties", "Losses", "Targets met", "Best win", "Worst loss")

SUMMARY = """\
# Benchmarks

How mapmoor compares with what it replaces, and with other libraries. This summary leaves out the
rows against a *limit*, which only show what the machine can do.
"""

METHOD = """\
Each sample is a new process. In a round every contender gives one, in an order that rotates, and
warm-up rounds are dropped. Figures are medians. Each round says how many times better mapmoor was:
**Ratio** is the median of those ratios, and **Spread** is their middle half. Where the spread
includes 1, it is a tie. A ratio need not equal the quotient of the two figures beside it.

`make bench` generates this page. `make bench ONLY=name` measures one section again, and keeps the
others. Adding `QUICK=1` takes one sample of each contender and writes nothing.
"""


def number(value: float) -> str:
    """Three significant digits, with no exponent for a large number."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _verdict(target: str, met: bool | None) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def rows(result: Result) -> list[list[str]]:
    """The cells under COLUMNS: a row for each other contender. The first also has the bound."""
    ours = [result.work, f"{number(result.ours.median)} {result.unit}"]
    table = [
        [
            *ours,
            ratio.other.name + (" (limit)" if ratio.other.is_limit else ""),
            f"{number(ratio.other.median)} {result.unit}",
            f"{number(ratio.value)}×" + ("" if ratio.outcome == "win" else f" ({ratio.outcome})"),
            f"{number(ratio.low)}–{number(ratio.high)}",
            "" if ratio.met is None else _verdict(f"≥ {ratio.other.target:g}×", ratio.met),
        ]
        for ratio in result.ratios()
    ] or [[*ours, "", "", "", "", ""]]
    if result.bound is not None:
        bound = f"{'≥' if result.higher_is_better else '≤'} {number(result.bound)} {result.unit}"
        table[0][-1] = "; ".join(filter(None, [table[0][-1], _verdict(bound, result.bound_met)]))
    return table


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _table(columns: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    return "\n".join(map(_line, [columns, ["---"] * len(columns), *body]))


def _title(run: Run) -> str:
    return run.description.partition("\n")[0].rstrip(".")


def _section(run: Run) -> str:
    parts = [f"## {_title(run)}", run.description.partition("\n")[2].strip()]
    if any(result.others for result in run.results):
        parts.append(f"![The ratios in the table below](benchmarks/{run.name}.svg)")
    if run.results:
        parts.append(_table(COLUMNS, [row for result in run.results for row in rows(result)]))
    parts.append("\n".join(f"- Not measured: {skip.work} ({skip.reason})." for skip in run.skips))
    parts.append(
        f"From `make bench ONLY={run.name}` on {run.machine}. "
        f"[Samples](benchmarks/{run.name}.json)."
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def _summary(run: Run) -> list[str]:
    """The cells under SUMMARY_COLUMNS."""
    outcomes: dict[str, list[tuple[float, str]]] = {"win": [], "tie": [], "loss": []}
    verdicts = [result.bound_met for result in run.results]
    for result in run.results:
        for ratio in result.ratios():
            verdicts.append(ratio.met)
            if not ratio.other.is_limit:
                text = f"{number(ratio.value)}×: {result.work}, against {ratio.other.name}"
                outcomes[ratio.outcome].append((ratio.value, text))
    met, missed = verdicts.count(True), verdicts.count(False)
    return [
        _title(run),
        *(str(len(found)) for found in outcomes.values()),
        f"{met} of {met + missed}",
        max(outcomes["win"], default=(0, "None"))[1],
        min(outcomes["loss"], default=(0, "None"))[1],
    ]


def page(runs: Sequence[Run]) -> str:
    summary = _table(SUMMARY_COLUMNS, [_summary(run) for run in runs]) + "\n"
    return "\n".join([SUMMARY, summary, METHOD, *map(_section, runs)])
