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
        self.assertIn("| 6 ms | x | 2 ms | 3× |", page)
        self.assertIn("≥ 7 ms: **missed**", page)
        self.assertIn("Targets met: 1 of 3", page)
        chart = ElementTree.parse(self.root / "docs/benchmarks/a.svg")
        self.assertIn("Work <1>, against slow", list(chart.getroot().itertext()))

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
