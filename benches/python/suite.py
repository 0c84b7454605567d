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

    def compare(work: str, job: str, stock_job: str, count: int, target: int | None) -> Comparison:
        count = 20 if context.quick else count
        ours = Contender("mapmoor", [sys.executable, program, job, count], env)
        command: list[str | int | Path] = [sys.executable, program, stock_job, count]
        stock = Contender("multiprocessing.Queue", command, env, target)
        return Comparison(work, "µs", ours, [stock], rounds=5)

    batch = "A 1 MiB numpy batch"
    yield compare(f"{batch}, filled in place", "batches_in_place", "stock_batches", 2000, 10)
    yield compare(f"{batch}, copied by `put`", "batches", "stock_batches", 2000, None)
    yield compare("A 64 B message", "messages", "stock_messages", 100_000, 5)
