#!/usr/bin/env python3
"""mapmoor.Queue."""

import array
import errno
import gc
import multiprocessing
import os
import pickle
import random
import signal
import threading
import time
import unittest
import warnings
from collections import deque

import numpy as np
from workers import METHODS, PATIENCE, alone, run, started

import mapmoor


def take(queue, timeout=PATIENCE):
    with queue.get(timeout) as message:
        return bytes(message.buf)


def produce(queue, worker, count):
    for step in range(count):
        with queue.reserve(8000) as message:
            np.frombuffer(message.buf, np.int64)[:] = worker * count + step


def flood(queue):
    while True:
        queue.put(bytes(10_000))


def echo(requests, answers):
    answers.put(take(requests).upper())


def reserve_and_die(queue):
    with queue.reserve(queue.capacity):
        os.kill(os.getpid(), signal.SIGKILL)


class Messages(unittest.TestCase):
    def test_anything_with_the_buffer_protocol_is_sent(self):
        queue, grid = mapmoor.Queue(4096), np.arange(24, dtype=np.float32).reshape(4, 6)
        simple = [
            b"",
            b"text",
            bytearray(b"more"),
            array.array("i", [1, 2]),
            memoryview(b"abc")[::2],
        ]
        for item in [*simple, grid, grid.T, grid[::-2, 1::2], np.float64(1.5), grid[:0]]:
            queue.put(item)
            self.assertEqual(take(queue), memoryview(item).tobytes())
        self.assertRaisesRegex(TypeError, "bytes-like", queue.put, "text")
        self.assertRaisesRegex(TypeError, "Python objects", queue.put, np.array([1, None]))
        queue.put(np.ones(1, [("One", "u1")]))
        self.assertEqual(take(queue), b"\1")

    def test_a_message_is_filled_and_read_in_place(self):
        queue = mapmoor.Queue(1 << 20)
        with queue.reserve(1 << 20) as message:
            sent = np.frombuffer(message.buf, np.uint8)
            sent[:] = 7
        with queue.get() as message:
            received = np.frombuffer(message.buf, np.uint8)
            self.assertEqual(received.ctypes.data, sent.ctypes.data)
            self.assertEqual((received.ctypes.data % 64, received.sum()), (0, 7 << 20))
            self.assertTrue(message.buf.readonly)
            self.assertRaises(ValueError, received.setflags, write=True)
        self.assertRaisesRegex(ValueError, "released", lambda: message.buf)

    def test_a_commit_may_be_short_and_an_exception_abandons(self):
        queue = mapmoor.Queue(100)
        with self.assertRaises(ZeroDivisionError), queue.reserve(100) as message:
            message.buf[0] = 1 // 0
        queue.reserve(100, timeout=0)
        with queue.reserve(100, timeout=0) as message:
            message.buf[:2] = b"ok"
            message.commit(2)
        self.assertRaisesRegex(ValueError, "committed", message.commit)
        self.assertEqual(take(queue), b"ok")
        self.assertRaises(TimeoutError, queue.get, 0)

    def test_a_view_keeps_its_message(self):
        queue = mapmoor.Queue(1000)
        queue.put(b"1" * 400)
        with queue.get() as message:
            kept = np.ndarray(400, np.uint8, message.buf)
        for _ in range(10):
            queue.put(b"2" * 400, timeout=0)
            take(queue)
        self.assertRaises(TimeoutError, queue.put, bytes(1000), 0)
        token = queue.token
        del queue, message
        gc.collect()
        self.assertEqual(kept.tobytes(), b"1" * 400)
        del kept
        self.assertRaises(FileNotFoundError, mapmoor.Queue.attach, token)

    def test_a_forgotten_view_that_may_block_producers_gets_a_warning(self):
        queue = mapmoor.Queue(1000)
        queue.put(bytes(1000))
        with queue.get() as message:
            forgotten = message.buf
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            self.assertRaisesRegex(RuntimeWarning, "views of them", queue.get, PATIENCE)
            del forgotten
            self.assertRaises(TimeoutError, queue.get, 1.1)

    def test_random_calls_agree_with_a_model(self):
        chance, queue, model, views = random.Random(1), mapmoor.Queue(1 << 14), deque(), []
        for _ in range(20_000):
            action = chance.random()
            if action < 0.5:
                data = chance.randbytes(chance.choice([0, 1, 63, 64, 65, 1000]))
                try:
                    queue.put(data, timeout=0)
                    model.append(data)
                except TimeoutError:
                    self.assertTrue(model or views)
            elif action < 0.8 and model:
                with queue.get(0) as message:
                    views.append((message.buf, model.popleft()))
            elif views:
                self.assertEqual(*views.pop(chance.randrange(len(views))))
        self.assertEqual([take(queue, 0) for _ in model], list(model))


class Errors(unittest.TestCase):
    def test_each_is_the_fitting_one(self):
        name = f"test-{os.getpid()}"
        with mapmoor.Queue(64, name=name) as queue:
            self.assertRaisesRegex(FileExistsError, name, mapmoor.Queue, 64, name=name)
            for timeout in [0, -1, 0.12]:
                self.assertRaisesRegex(TimeoutError, "it is empty", queue.get, timeout)
            self.assertRaisesRegex(ValueError, "NaN", queue.get, float("nan"))
            mapmoor.Queue.attach(name).put(bytes(64), timeout=float("inf"))
            self.assertRaisesRegex(TimeoutError, "it is full", queue.put, b"x", timeout=0.01)
            with self.assertRaisesRegex(OSError, "its capacity is 64 bytes") as caught:
                queue.put(bytes(65))
            self.assertEqual(caught.exception.errno, errno.ERANGE)
        self.assertRaisesRegex(ValueError, "closed", queue.put, b"x")
        self.assertRaisesRegex(ValueError, "closed", pickle.dumps, queue)
        self.assertRaisesRegex(FileNotFoundError, name, mapmoor.Queue.attach, name)
        self.assertRaisesRegex(OSError, "limit", mapmoor.Queue, 1 << 50)

    def test_python_cannot_make_a_view_of_nothing(self):
        memory = type(mapmoor.SharedMemory(create=True, size=1).buf.obj)
        self.assertRaises(TypeError, memory)
        self.assertRaises(TypeError, object.__new__, memory)


class Waits(unittest.TestCase):
    def test_other_threads_run_meanwhile(self):
        queue, received = mapmoor.Queue(64), []
        consumer = threading.Thread(target=lambda: received.extend(take(queue) for _ in range(500)))
        consumer.start()
        for step in range(500):
            queue.put(b"%64d" % step, PATIENCE)
        consumer.join()
        self.assertEqual([int(it) for it in received], list(range(500)))

    def test_ctrl_c_ends_them(self):
        empty, full = mapmoor.Queue(1), mapmoor.Queue(1)
        full.put(b"1")
        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for wait in [empty.get, lambda: full.put(b"2"), lambda: full.reserve(1)]:
            with self.assertRaises(KeyboardInterrupt):
                threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                wait()
        self.assertEqual(take(full), b"1")

    def test_a_waiting_thread_does_not_spoil_the_exit(self):
        code = "import mapmoor, threading as t; q = mapmoor.Queue(1)\n"
        result = alone(code + "t.Thread(target=q.get, daemon=True).start()")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))


class Workers(unittest.TestCase):
    def test_each_keeps_its_order(self):
        for method in METHODS:
            queue, seen = mapmoor.Queue(40_000), [[], []]
            with started(method, produce, queue, 0, 200), started(method, produce, queue, 1, 200):
                for _ in range(400):
                    with queue.get(PATIENCE) as message:
                        batch = np.frombuffer(message.buf, np.int64)
                        self.assertEqual(batch.min(), batch.max())
                        seen[batch[0] // 200].append(batch[0])
            self.assertEqual(seen[0] + seen[1], list(range(400)), method)

    def test_small_messages_do_not_starve_a_large_one(self):
        queue, size = mapmoor.Queue(1 << 20), 0
        with started("fork", flood, queue):
            take(queue)
            large = threading.Thread(target=queue.put, args=(bytes(250_000), PATIENCE))
            time.sleep(0.1)
            large.start()
            # So slowly that the large one must keep its turn through many checks for signals.
            for _ in range(1000):
                size = len(take(queue))
                if size == 250_000:
                    break
                time.sleep(0.01 * large.is_alive())
        large.join()
        self.assertEqual(size, 250_000)

    def test_a_pool_takes_queues_as_arguments(self):
        requests, answers = mapmoor.Queue(64), mapmoor.Queue(64)
        requests.put(b"quiet")
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(echo, (requests, answers))
        self.assertEqual(take(answers), b"QUIET")

    def test_a_fork_leaves_its_parents_messages_alone(self):
        queue = mapmoor.Queue(1000)
        held = [queue.reserve(1)]
        held[0].buf[0] = 1
        self.assertEqual(run("fork", lambda: (held.clear(), queue.put(b"child"))), 0)
        held[0].commit()
        self.assertEqual([take(queue), take(queue)], [b"child", b"\1"])

    def test_a_killed_worker_gives_its_room_back(self):
        queue = mapmoor.Queue(1000, keep_waiting=False)
        self.assertEqual(run("fork", reserve_and_die, queue), -signal.SIGKILL)
        self.assertRaisesRegex(BrokenPipeError, "no producer is left", queue.get, PATIENCE)
        queue.put(bytes(1000), PATIENCE)


if __name__ == "__main__":
    unittest.main()
