"""Runs benchmark suites, and regenerates docs/benchmarks.md. `make bench` builds them first."""

import argparse
import importlib
import inspect
import os
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from . import Context, Skip, chart, front, machine, report
from .measure import SampleError, measure
from .results import Run


def run_suite(name: str, context: Context, match: str) -> Run:
    suite = importlib.import_module(f"{name}.suite")
    run = Run(name, inspect.getdoc(suite) or name, machine.describe(), [], [])
    # Closing the generator undoes a suite's set-up, even after a failure.
    with closing(suite.comparisons(context)) as comparisons:
        for item in comparisons:
            if match.lower() not in item.work.lower():
                continue
            result, skips = (None, [item]) if isinstance(item, Skip) else measure(item, context)
            if result:
                run.results.append(result)
                for row in report.rows(result):
                    print(*filter(None, row), sep=" | ", flush=True)
            for skip in skips:
                run.skips.append(skip)
                print(f"{skip.work} | skipped: {skip.reason}", flush=True)
    return run


def publish(docs: Path) -> None:
    """Makes the charts and the page from the stored runs."""
    runs = [Run.load(path) for path in sorted(docs.glob("benchmarks/*.json"))]
    for run in runs:
        bars = chart.bars_of(run)
        (docs / f"benchmarks/{run.name}.svg").write_text(chart.svg(bars), encoding="utf-8")
    (docs / "benchmarks/front.svg").write_text(chart.svg(front.bars(runs)), encoding="utf-8")
    (docs / "benchmarks.md").write_text(report.page(runs), encoding="utf-8")


def main() -> int:
    source = Path(__file__).resolve().parents[2]
    known = sorted(path.parent.name for path in source.glob("benches/*/suite.py"))
    parser = argparse.ArgumentParser(prog="runner", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--quick", action="store_true", help="one small sample each; no docs")
    parser.add_argument("--match", default="", help="only work that holds this text; no docs")
    parser.add_argument("--redraw", action="store_true", help="only docs, from the stored samples")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(known):
        parser.error(f"no suite {', '.join(sorted(unknown))}; there are: {', '.join(known)}")

    docs = source / "docs"
    if args.redraw:
        publish(docs)
        return 0

    build = source / "build"
    build.mkdir(exist_ok=True)
    deps = Path(os.environ.get("MAPMOOR_DEPS", build / "deps"))
    failed = False
    for name in args.suites or known:
        print(f"\n== {name}\n" + " | ".join(report.COLUMNS), flush=True)
        # Not in /tmp, which may be memory.
        with TemporaryDirectory(prefix="scratch-", dir=build) as scratch:
            programs = build / "benches" / name
            context = Context(source, programs, build / "prefix", deps, Path(scratch), args.quick)
            try:
                run = run_suite(name, context, args.match)
            except (SampleError, OSError) as error:
                print(f"suite {name} failed: {error}", file=sys.stderr)
                failed = True
                continue
        if not (args.quick or args.match):
            run.save(docs / f"benchmarks/{name}.json")
            publish(docs)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
