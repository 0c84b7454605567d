"""scripts/skips.py, around each real runner."""

import os
import subprocess
import sys
import unittest
from pathlib import Path

SKIPS = Path(__file__).parents[2] / "scripts/skips.py"


def run(*command: str, ci: str = "true") -> tuple[int, str]:
    """Gives the exit code, and the report without the runner's own output."""
    env = os.environ | {"CI": ci}
    done = subprocess.run([SKIPS, *command], env=env, stdout=subprocess.PIPE, text=True)
    return done.returncode, done.stdout.partition("Skipped, in whole or in part: ")[2]


class Skips(unittest.TestCase):
    def assert_refused(self, command: list[str], *words: str) -> None:
        for ci, code in [("true", 1), ("", 0)]:
            actual, report = run(*command, ci=ci)
            self.assertEqual(actual, code, report)
            for word in words:
                self.assertIn(word, report)

    def test_a_listed_skip_passes_and_is_still_shown(self) -> None:
        code, report = run("echo", "mixed: skipped: MAPMOOR_ORIGINALS is not set")
        self.assertEqual(code, 0)
        self.assertRegex(report, "MAPMOOR_ORIGINALS is not set\n +mixed\n +Allowed: The originals")
        self.assertEqual(run("true"), (0, "nothing\n"))

    def test_an_ignored_rust_test(self) -> None:
        Path("lazy.rs").write_text('#[test] #[ignore = "too dull"] fn dull() {}')
        subprocess.run(["rustc", "--test", "lazy.rs"], check=True)
        self.assert_refused(["./lazy"], "- too dull\n      dull\n")
        self.assert_refused(["./lazy", "--quiet"], "it gave no reason")

    def test_a_skipped_unittest_method(self) -> None:
        Path("lazy.py").write_text(
            "import unittest\n"
            "class Lazy(unittest.TestCase):\n"
            "    def test_runs(self): pass\n"
            "    def test_dull(self): self.skipTest('too dull')\n"
        )
        command = [sys.executable, "-B", "-m", "unittest", "lazy"]
        self.assert_refused([*command, "-v"], "- too dull\n      test_dull\n")
        self.assert_refused(command, "it gave no reason")

    def test_whole_and_partial_skips_under_ctest(self) -> None:
        Path("CTestTestfile.cmake").write_text(
            'add_test(part sh -c "seq 100000 && echo case: skipped: too dull")\n'
            'add_test(mute sh -c "exit 77")\n'
            "add_test(off true)\n"
            "set_tests_properties(mute PROPERTIES SKIP_RETURN_CODE 77)\n"
            "set_tests_properties(off PROPERTIES DISABLED ON)\n"
        )
        self.assert_refused(["ctest"], "too dull\n      part/case\n", "reason\n      mute, off\n")

    def test_one_report_ends_several_runners_even_after_a_failure(self) -> None:
        script = '"$0" echo a: skipped: first; "$0" sh -c "echo b: skipped: second; exit 3"'
        code, report = run("--total", "sh", "-c", script, str(SKIPS), ci="")
        self.assertEqual(code, 3)
        self.assertRegex(report, "(?s)^2\n- first.*- second")


unittest.main()
