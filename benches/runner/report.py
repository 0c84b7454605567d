"""Writes results as text: rows for the terminal, and the page of the manual."""

from collections.abc import Sequence

from .results import Result, Run

COLUMNS = ("Work", "mapmoor", "Against", "Theirs", "Ratio", "Spread", "Target")

METHOD = """\
# Benchmarks

`make bench` generates this page. `make bench ONLY=name` measures one section again, and keeps the
others. Adding `QUICK=1` takes one sample of each contender and writes nothing.

Each sample is a new process. The contenders take turns, in an order that rotates, and warm-up
rounds are dropped. Figures are medians. **Ratio** says how many times better mapmoor's median is,
so below 1 is a loss. **Spread** is the middle half of the ratios of single rounds.
"""


def number(value: float) -> str:
    """Three significant digits, with no exponent for a large number."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _verdict(target: str, met: bool | None) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def rows(result: Result) -> list[list[str]]:
    """The cells under COLUMNS: a row for each other contender, and one for a bound."""
    ours = [result.work, f"{number(result.ours.median)} {result.unit}"]
    table = [
        [
            *ours,
            ratio.other.name,
            f"{number(ratio.other.median)} {result.unit}",
            f"{number(ratio.value)}×" + (" (loss)" if ratio.value < 0.9995 else ""),
            f"{number(ratio.low)}–{number(ratio.high)}",
            "" if ratio.met is None else _verdict(f"≥ {ratio.other.target:g}×", ratio.met),
        ]
        for ratio in result.ratios()
    ]
    if result.bound is not None:
        bound = f"{'≥' if result.higher_is_better else '≤'} {number(result.bound)} {result.unit}"
        table.append([*ours, "", "", "", "", _verdict(bound, result.bound_met)])
    return table or [[*ours, "", "", "", "", ""]]


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _section(run: Run) -> str:
    title, _, method = run.description.partition("\n")
    parts = [f"## {title.rstrip('.')}", method.strip()]
    if any(result.others for result in run.results):
        parts.append(f"![The ratios in the table below](benchmarks/{run.name}.svg)")
    if run.results:
        table = [COLUMNS, ["---"] * len(COLUMNS)]
        table += [row for result in run.results for row in rows(result)]
        parts.append("\n".join(map(_line, table)))
    parts.append("\n".join(f"- Not measured: {skip.work} ({skip.reason})." for skip in run.skips))
    parts.append(
        f"From `make bench ONLY={run.name}` on {run.machine}. "
        f"[Samples](benchmarks/{run.name}.json)."
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def page(runs: Sequence[Run]) -> str:
    verdicts = [
        met
        for run in runs
        for result in run.results
        for met in (result.bound_met, *(ratio.met for ratio in result.ratios()))
        if met is not None
    ]
    summary = f"Targets met: {sum(verdicts)} of {len(verdicts)}.\n"
    return "\n".join([METHOD, summary, *map(_section, runs)])
