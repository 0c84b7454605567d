"""The runner, as `make bench` starts it, on suites whose samples are known."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

PREAMBLE = '''"""{name} title.

Its method.
"""
from runner import *

def says(name, script, **rest):
    return Contender(name, ["sh", "-c", script], **rest)

def comparisons(context):
    yield Comparison("Work <1>", "ms", {arguments})
'''


def gives(name: str, *samples: int) -> str:
    """The source of a contender that prints these samples, one in each round."""
    line = " ".join(map(str, samples))
    script = f"echo >> {name}; echo {line} | cut -d' ' -f$(($(wc -l < {name})))"
    return f"says({name!r}, {script!r})"


class Runner(unittest.TestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        shutil.copytree(Path(__file__).parent / "runner", self.root / "benches/runner")
        self.page = self.root / "docs/benchmarks.md"

    def bench(self, name, arguments, *flags):
        suite = self.root / "benches" / name / "suite.py"
        suite.parent.mkdir()
        suite.write_text(PREAMBLE.format(name=name, arguments=arguments))
        command = [sys.executable, "-m", "runner", name, *flags]
        return subprocess.run(command, cwd=self.root / "benches", capture_output=True, text=True)

    def test_wins_losses_and_skips_are_reported_and_other_sections_stay(self):
        self.bench(
            "a",
            "says('m', 'echo 2'), [says('slow', 'echo 8 ms', target=3), "
            "says('fast', 'echo 1', target=1), says('absent', 'echo no host; exit 77')]",
        )
        self.bench("b", "says('m', 'echo 6'), [says('x', 'echo 2')], True, bound=7")
        page = self.page.read_text()
        self.assertIn("| 2 ms | slow | 8 ms | 4× | 4–4 | ≥ 3×: met |", page)
        self.assertIn("| fast | 1 ms | 0.5× (loss) | 0.5–0.5 | ≥ 1×: **missed** |", page)
        self.assertIn("against absent (no host)", page)
        self.assertIn("| 6 ms | x | 2 ms | 3× | 3–3 | ≥ 7 ms: **missed** |", page)
        self.assertEqual(page.count("| 6 ms |"), 1)
        chart = ElementTree.parse(self.root / "docs/benchmarks/a.svg")
        self.assertIn("Work <1>, against slow", list(chart.getroot().itertext()))

    def test_the_front_chart_has_the_headlines_alone(self):
        self.bench("a", "says('m', 'echo 1'), [says('x', 'echo 3')]")
        suite = self.root / "benches/a/suite.py"
        self.assertNotIn("3×", (self.root / "docs/benchmarks/front.svg").read_text())
        suite.write_text(suite.read_text().replace("Work <1>", "gpt2_xnn, cold start"))
        subprocess.run([sys.executable, "-m", "runner"], cwd=self.root / "benches", check=True)
        chart = ElementTree.parse(self.root / "docs/benchmarks/front.svg").getroot()
        self.assertLessEqual({"The same, from a cold disk", "3×"}, set(chart.itertext()))

    def test_ratios_are_paired_and_one_within_its_spread_is_a_tie(self):
        # The quotient of the medians would be 3 against x, and 1.5 against y.
        m, x, y = gives("m", 1, 2, 10), gives("x", 6, 4, 20), gives("y", 3, 1, 11)
        self.bench("a", f"{m}, [{x}, {y}], rounds=3, warm_ups=0")
        self.assertIn("| x | 6 ms | 2× | 2–4 |", self.page.read_text())
        self.assertIn("| y | 3 ms | 1.1× (tie) | 0.8–2.05 |", self.page.read_text())

    def test_the_summary_comes_first_with_losses_beside_wins_and_without_limits(self):
        self.bench(
            "a",
            "says('m', 'echo 4'), [says('slow', 'echo 8'), says('slower', 'echo 12', target=2), "
            "says('same', 'echo 4'), says('fast', 'echo 2', target=1), "
            "says('disk', 'echo 1', is_limit=True)]",
        )
        summary, section = self.page.read_text().split("## ")
        best, worst = "3×: Work <1>, against slower", "0.5×: Work <1>, against fast"
        self.assertIn(f"| a title | 2 | 1 | 1 | 1 of 2 | {best} | {worst} |", summary)
        self.assertIn("| disk (limit) | 1 ms | 0.25× (loss) |", section)

    def test_the_manual_shows_the_stored_samples(self):
        docs = Path(__file__).resolve().parents[1] / "docs"
        shutil.copytree(docs / "benchmarks", self.root / "docs/benchmarks")
        command = [sys.executable, "-m", "runner", "--redraw"]
        subprocess.run(command, cwd=self.root / "benches", check=True)
        self.assertEqual(self.page.read_text(), (docs / "benchmarks.md").read_text())

    def test_contenders_take_turns_and_warm_ups_are_dropped(self):
        # Each sample is its place in the order: x m, then m x, x m, m x.
        count = "'echo >> log; wc -l < log'"
        self.bench("a", f"says('m', {count}), [says('x', {count})], rounds=3")
        self.assertIn("| 6 ms | x | 5 ms |", self.page.read_text())

    def test_a_quick_run_writes_no_docs(self):
        self.assertIn("2 ms", self.bench("a", "says('m', 'echo 2')", "--quick").stdout)
        self.assertFalse(self.page.exists())

    def test_a_command_with_no_sample_fails_the_run(self):
        for name, script in [("a", "echo 1; exit 3"), ("b", "echo nan"), ("c", "sleep 60")]:
            run = self.bench(name, f"says('m', {script!r}), timeout=0.5")
            self.assertEqual(run.returncode, 1)
            self.assertIn(script, run.stderr)
            self.assertFalse(self.page.exists())
