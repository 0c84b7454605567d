#!/usr/bin/env python3
"""mapmoor.Arena."""

import pickle
import unittest

import numpy as np
from workers import METHODS, alone, run

import mapmoor
from mapmoor import Arena


def append_reversed(arena):
    arena.insert(arena.get(0, 3)[::-1])


class Arenas(unittest.TestCase):
    def test_records_are_viewed_in_place_and_read_only(self):
        with Arena.create(4096) as arena, Arena.attach(arena.key, read_only=True) as reader:
            grid = np.arange(6.0).reshape(2, 3)
            offsets = [arena.insert(b"abc"), arena.insert(grid.T, alignment=64)]
            self.assertEqual((offsets, reader.used, reader.size), ([0, 64], 112, 4096))
            view = np.frombuffer(reader.view(64, 48))
            self.assertFalse(view.flags.writeable)
            self.assertRaisesRegex(PermissionError, "read-only", reader.insert, b"x")
            copy = pickle.loads(pickle.dumps(reader))
            self.assertRaisesRegex(PermissionError, "read-only", copy.reserve, 1)
        self.assertEqual(list(view), [0, 3, 1, 4, 2, 5])
        self.assertRaisesRegex(ValueError, "closed", arena.view, 0, 1)
        self.assertRaises(FileNotFoundError, Arena.attach, arena.key)

    def test_a_record_is_built_in_place(self):
        arena = Arena.create(100)
        with arena.reserve(50) as record:
            record.buf[:2] = b"ok"
            record.commit(2)
        self.assertRaisesRegex(ValueError, "committed", lambda: record.buf)
        with self.assertRaises(KeyError), arena.reserve(50):
            raise KeyError
        with arena.reserve(4) as record:
            record.buf[:] = b"more"
        self.assertEqual((record.offset, arena.get(0, arena.used)), (2, b"okmore"))

    def test_workers_read_and_append(self):
        arena = Arena.create(100)
        arena.insert(b"abc")
        for method in METHODS:
            self.assertEqual(run(method, append_reversed, arena), 0)
        self.assertEqual(Arena.attach(arena.key).get(0, arena.used), b"abc" + b"cba" * 3)

    def test_errors(self):
        arena = Arena.create_for_file(mapmoor.__file__, 10)
        self.assertRaisesRegex(OSError, "Errno 28", arena.insert, bytes(11))
        self.assertRaisesRegex(OSError, "Errno 34", arena.view, 5, 6)
        self.assertRaises(FileExistsError, Arena.create, 10, key=arena.key, exclusive=True)
        self.assertRaises(PermissionError, Arena.attach(arena.key).delete)

    def test_only_a_persistent_one_outlives_the_program(self):
        start = "from mapmoor import *; held = Arena.create(9, key=7, "
        self.assertEqual(alone(start + "); view = held.view(0, 1)").stdout, "")
        kept = alone(start + "persistent=True, mode=0o640)").stdout.split()
        self.assertEqual((kept[0], kept[2]), ("7", "640"))
        self.assertEqual(alone(start + "persistent=True); held.delete()").stdout, "")


if __name__ == "__main__":
    unittest.main()
