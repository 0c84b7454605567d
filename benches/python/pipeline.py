"""usage: pipeline.py JOB COUNT. Prints the microseconds for each of COUNT messages."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import mapmoor

FORK = multiprocessing.get_context("fork")
WORDS = (1 << 20) // 8
MESSAGE = bytes([1] * 64)


def put_messages(queue: Any, count: int) -> None:
    for _ in range(count):
        queue.put(MESSAGE)


def put_batches(queue: Any, count: int) -> None:
    for _ in range(count):
        queue.put(np.full(WORDS, 1))


def fill_batches(queue: mapmoor.Queue, count: int) -> None:
    for _ in range(count):
        with queue.reserve(8 * WORDS) as message:
            np.frombuffer(message.buf, np.int64)[:] = 1


def get_messages(queue: mapmoor.Queue, count: int) -> int:
    total = 0
    for _ in range(count):
        with queue.get() as message:
            total += message.buf[63]
    return total


def get_batches(queue: mapmoor.Queue, count: int) -> int:
    total = 0
    for _ in range(count):
        with queue.get() as message:
            total += int(np.frombuffer(message.buf, np.int64)[::8].sum())
    return total // (WORDS // 8)


def get_stock_messages(queue: Any, count: int) -> int:
    total = 0
    for _ in range(count):
        total += queue.get()[63]
    return total


def get_stock_batches(queue: Any, count: int) -> int:
    return sum(int(queue.get()[::8].sum()) for _ in range(count)) // (WORDS // 8)


# What makes the queue, what a worker does, and what the parent does.
Job = tuple[Callable[[], object], Callable[[Any, int], None], Callable[[Any, int], int]]
JOBS: dict[str, Job] = {
    "messages": (lambda: mapmoor.Queue(1024 * 128), put_messages, get_messages),
    "batches": (lambda: mapmoor.Queue((4 << 20) + 192), put_batches, get_batches),
    "batches_in_place": (lambda: mapmoor.Queue((4 << 20) + 192), fill_batches, get_batches),
    "stock_messages": (lambda: FORK.Queue(1024), put_messages, get_stock_messages),
    "stock_batches": (lambda: FORK.Queue(4), put_batches, get_stock_batches),
}


def main() -> None:
    (make, produce, consume), count = JOBS[sys.argv[1]], int(sys.argv[2])
    start = time.perf_counter()
    queue = make()
    workers = [FORK.Process(target=produce, args=(queue, count // 2)) for _ in range(2)]
    for worker in workers:
        worker.start()
    total = consume(queue, count)
    for worker in workers:
        worker.join()
    elapsed = time.perf_counter() - start
    if total != count:
        sys.exit(f"the messages add up to {total}, not {count}")
    print(elapsed / count * 1e6)


if __name__ == "__main__":
    main()
