#!/usr/bin/env python3
"""mapmoor.SharedMemory, beside Python's own."""

import errno
import gc
import multiprocessing
import os
import pickle
import signal
import unittest
from multiprocessing import shared_memory

import numpy as np
from workers import METHODS, PATIENCE, alone, run

import mapmoor

FILL = "m = SharedMemory(create=True, size=64 << 20); m.buf[:] = bytes(m.size); m.unlink()"
SMALL_DEV_SHM = "mount -t tmpfs -o size=1m none /dev/shm"


def add_one(memory):
    memory.buf[0] += 1


def add_one_by_name(kind, name):
    memory = kind(name)
    add_one(memory)
    memory.close()


def make_and_close(kind):
    memory = kind(create=True, size=1)
    memory.buf[0] = 7
    memory.close()
    return memory


class Alike:
    """What both do."""

    def create(self, name=None, size=100):
        memory = self.kind(name, True, size)
        self.addCleanup(memory.close)
        self.addCleanup(memory.unlink)
        return memory

    def test_new_memory_is_zeros_of_that_size(self):
        memory = self.create()
        self.assertEqual(
            (memory.size, bytes(memory.buf), memory.buf.format), (100, bytes(100), "B")
        )
        self.assertEqual(repr(memory), f"SharedMemory({memory.name!r}, size=100)")

    def test_a_name_leads_to_it(self):
        name = f"test {os.getpid()}"
        memory = self.create(name)
        memory.buf[:2] = b"hi"
        for spelling in [name, "/" + name]:
            other = self.kind(name=spelling, size=5)
            self.assertEqual(
                (other.name, other.size, other.buf[:2] == b"hi"), (spelling, 100, True)
            )
        self.assertRaises(FileExistsError, self.kind, name, create=True, size=100)

    def test_workers_take_it_or_its_name(self):
        memory = self.create()
        for method in METHODS:
            self.assertEqual(run(method, add_one, memory), 0)
            self.assertEqual(run(method, add_one_by_name, self.kind, memory.name), 0)
        self.assertEqual(memory.buf[0], 2 * len(METHODS))
        self.assertEqual(pickle.loads(pickle.dumps(memory)).name, memory.name)

    def test_unlink_frees_the_name_and_may_follow_close(self):
        memory = self.kind(create=True, size=10)
        other = self.kind(memory.name)
        memory.close()
        memory.close()
        self.assertIsNone(memory.buf)
        memory.unlink()
        self.assertRaises(FileNotFoundError, self.kind, memory.name)
        self.assertRaises(FileNotFoundError, other.unlink)
        other.buf[0] = 1
        self.assertEqual(self.create(memory.name).buf[0], 0)

    def test_it_outlasts_its_creators_close(self):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            memory = pool.apply_async(make_and_close, [self.kind]).get(PATIENCE)
        self.assertEqual(memory.buf[0], 7)
        memory.unlink()

    def test_bad_arguments(self):
        for arguments in [(), (None, True), (None, True, -1), ("name", False, -1)]:
            self.assertRaises(ValueError, self.kind, *arguments)
        self.assertRaises(OSError, self.kind, "n" * 1000, True, 1)


class Stock(Alike, unittest.TestCase):
    kind = shared_memory.SharedMemory

    def test_a_small_dev_shm_is_sigbus(self):
        result = alone(f"from multiprocessing.shared_memory import *; {FILL}", SMALL_DEV_SHM)
        self.assertEqual(result.returncode, 128 + signal.SIGBUS)


class Ours(Alike, unittest.TestCase):
    kind = mapmoor.SharedMemory

    def test_a_small_dev_shm_does_not_matter(self):
        result = alone(f"from mapmoor import *; {FILL}", SMALL_DEV_SHM)
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))

    def test_a_kill_leaves_no_segment_and_no_tracker(self):
        code = """
import mapmoor, os
held = mapmoor.SharedMemory("name", True, 4096), mapmoor.Queue(4096)
print(len(open("/proc/sysvipc/shm").readlines()[1:]), flush=True)
try:
    os.waitpid(-1, os.WNOHANG)
except ChildProcessError:
    os.kill(os.getpid(), 9)
"""
        result = alone(code)
        self.assertEqual((result.returncode, result.stdout), (128 + signal.SIGKILL, "2\n"))

    def test_an_array_outlives_close(self):
        with mapmoor.SharedMemory(create=True, size=800, track=False) as memory:
            arrays = [np.ndarray(100, np.int64, memory.buf), np.frombuffer(memory.buf, np.int64)]
        gc.collect()
        arrays[0][:] = 3
        self.assertEqual(arrays[1].sum(), 300)
        memory.unlink()
        self.assertEqual(pickle.loads(pickle.dumps(memory)).buf[0], 3)
        del arrays
        self.assertRaises(FileNotFoundError, pickle.loads, pickle.dumps(memory))

    def test_a_creator_lets_go_of_what_another_has_unlinked(self):
        memory = mapmoor.SharedMemory(create=True, size=1)
        self.assertEqual(run("spawn", mapmoor.SharedMemory.unlink, memory), 0)
        memory.close()
        self.assertRaises(FileNotFoundError, pickle.loads, pickle.dumps(memory))

    def test_too_much_is_refused_at_once(self):
        with self.assertRaises(OSError) as caught:
            mapmoor.SharedMemory(create=True, size=1 << 45)
        self.assertIn(caught.exception.errno, [errno.ENOMEM, errno.ENOSPC, errno.ERANGE])


if __name__ == "__main__":
    unittest.main()
