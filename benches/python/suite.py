"""Python

Two forked workers send to their parent. A sample is the whole job, from making the queue to joining
the workers, for each message. A worker fills every byte of a numpy batch, and the parent sums a
word of each cache line. Up to 1,024 small messages or four batches may wait.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from runner import Comparison, Contender, Context


def comparisons(context: Context) -> Iterator[Comparison]:
    program = Path(__file__).with_name("pipeline.py")
    env = {"PYTHONPATH": f"{context.prefix}/lib/python:{context.deps}/numpy"}

    def contender(name: str, job: str, count: int, target: float | None = None) -> Contender:
        count = 20 if context.quick else count
        return Contender(name, [sys.executable, program, job, count], env, target)

    stock = "multiprocessing.Queue"
    yield Comparison(
        "A 1 MiB numpy batch, filled in place",
        "µs",
        contender("mapmoor", "batches_in_place", 2000),
        [contender(stock, "stock_batches", 2000, 10)],
        rounds=5,
    )
    yield Comparison(
        "A 1 MiB numpy batch, copied by `put`",
        "µs",
        contender("mapmoor", "batches", 2000),
        [contender(stock, "stock_batches", 2000)],
        rounds=5,
    )
    yield Comparison(
        "A 64 B message",
        "µs",
        contender("mapmoor", "messages", 100_000),
        [contender(stock, "stock_messages", 100_000, 5)],
        rounds=5,
    )
