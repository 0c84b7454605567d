#!/usr/bin/env python3
"""What the manual and the stubs say."""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

from workers import PATIENCE

SOURCE = Path(os.environ["MAPMOOR_SOURCE_DIR"])


class Manual(unittest.TestCase):
    def test_each_example_runs(self):
        examples = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/python.md").read_text(), re.S)
        self.assertTrue(examples)
        for example in examples:
            Path("example.py").write_text(example)
            subprocess.run([sys.executable, "-Werror", "example.py"], check=True, timeout=PATIENCE)

    def test_the_stubs_are_those_of_the_module(self):
        stubtest = Path(os.environ["MAPMOOR_DEPS"], "linters/bin/stubtest")
        subprocess.run([stubtest, "mapmoor._native"], check=True)


if __name__ == "__main__":
    unittest.main()
