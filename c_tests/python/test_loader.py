#!/usr/bin/env python3
"""mapmoor.Loader."""

import gc
import random
import tempfile
import unittest
from pathlib import Path

import numpy as np
from workers import METHODS, run

from mapmoor import Loader

DATA = random.Random(1).randbytes(3 << 20)


def check(loader):
    assert loader.load(5, 100) == DATA[5:105]


class Loaders(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name, "wéights \udcff.bin")
        self.path.write_bytes(DATA)

    def test_random_ranges_are_the_files(self):
        chance = random.Random(2)
        for prefetch in [None, True]:
            with Loader(self.path, prefetch) as loader:
                self.assertEqual((loader.size, bytes(loader.load(0, 0))), (len(DATA), b""))
                for _ in range(100):
                    start, end = sorted(chance.randrange(len(DATA) + 1) for _ in range(2))
                    self.assertEqual(bytes(loader.load(start, end - start)), DATA[start:end])

    def test_a_view_is_the_mapped_file_and_outlives_the_loader(self):
        with Loader(str(self.path)) as loader:
            weights = np.frombuffer(loader.load(4096, 1 << 20), np.uint8)
        self.assertRaisesRegex(ValueError, "closed", loader.load, 0, 1)
        del loader
        gc.collect()
        self.assertEqual(weights.tobytes(), DATA[4096 : 4096 + (1 << 20)])
        self.assertRaises(ValueError, weights.setflags, write=True)
        maps, folder = Path("/proc/self/maps"), bytes(self.path.parent)
        self.assertIn(folder, maps.read_bytes())
        del weights
        self.assertNotIn(folder, maps.read_bytes())

    def test_workers_take_it(self):
        for method in METHODS:
            self.assertEqual(run(method, check, Loader(self.path)), 0)

    def test_errors(self):
        self.assertRaisesRegex(FileNotFoundError, "absent.bin", Loader, "absent.bin")
        self.assertRaisesRegex(OSError, "regular file|directory", Loader, self.path.parent)
        self.assertRaisesRegex(OSError, "Errno 34", Loader(self.path).load, len(DATA), 1)


if __name__ == "__main__":
    unittest.main()
