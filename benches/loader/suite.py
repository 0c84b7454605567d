"""Loader.

One program, built with ExecuTorch 1.6.0's own `MmapDataLoader` and with the drop-in. "Cold" is from
opening a file that `mincore` shows to be out of the page cache to the model's first output; "warm"
is the same from the cache. "The disk alone" only reads the file, with `O_DIRECT`, and is the limit
for any loader that reads it all. `big_const` (336 MB) uses its weights in place, while XNNPACK
repacks those of `big_xnn` (336 MB) and DistilGPT-2 (482 MB), which takes most of their time.
So a model's warm time is the other limit on its cold one. Before each cold sample, free memory is
touched once, since a virtual machine may have to get it back from its host. Small loads are 3 KB, a
model's median; they and the 64 KiB ones are at random offsets of a cached 8 MiB file.
"""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from runner import Comparison, Contender, Context, Skip

FILE_MODE = 4
# Each large model, with the gain that prefetch should give.
MODELS = {"big_const": 1.4, "big_xnn": 1.15, "gpt2_xnn": 1.15}


@dataclass(frozen=True)
class Samples:
    """Makes the contenders for one kind of work on one file."""

    context: Context
    work: str
    file: Path

    def command(self, build: str, mode: int) -> list[str]:
        program = self.context.build / f"loader_sample_{build}"
        return [str(program), self.work, str(mode), str(self.file)]

    def ours(self, mode: int = 0, prefetch: bool = False) -> Contender:
        env = {"MAPMOOR_PREFETCH": str(prefetch)}
        return Contender("mapmoor", self.command("mapmoor", mode), env)

    def stock(self, mode: int = 0, target: float | None = None) -> Contender:
        return Contender(f"stock, mode {mode}", self.command("stock", mode), target=target)

    def copying(self) -> Contender:
        return Contender("FileDataLoader", self.command("stock", FILE_MODE))

    def once(self, mode: int = 0) -> float:
        return float(subprocess.check_output(self.command("stock", mode)))


def ranges(context: Context) -> Iterator[Comparison]:
    small = Samples(context, "small", context.scratch / "small")
    small.file.write_bytes(os.urandom(8 << 20))
    others = [small.stock(target=10), small.copying()]
    yield Comparison("Small load, touch, free", "ns", small.ours(), others, rounds=5, warm_ups=0)
    medium = replace(small, work="medium")
    others = [medium.stock(), medium.copying()]
    yield Comparison("64 KiB load, touch, free", "ns", medium.ours(), others, rounds=5, warm_ups=0)

    gib = 1 if context.quick else 10
    time = Samples(context, "sparse-time", context.scratch / "sparse")
    with time.file.open("wb") as file:
        file.truncate(gib << 30)
    work = f"Load and touch 1% of a {gib} GiB sparse file"
    yield Comparison(f"{work}: time", "ms", time.ours(), [time.stock(target=0.9)], rounds=5)
    memory = replace(time, work="sparse-memory")
    bound = (gib << 30) / 100e6 + 16
    yield Comparison(
        f"{work}: memory", "MB", memory.ours(), [memory.stock()], bound=bound, rounds=1, warm_ups=0
    )


def model(context: Context, file: Path, gain: float | None, rounds: int) -> Iterator[Comparison]:
    def compare(work: str, ours: Contender, *others: Contender) -> Comparison:
        return Comparison(f"{file.stem}, {work}", "ms", ours, others, rounds=rounds, warm_ups=0)

    cold, warm = Samples(context, "cold", file), Samples(context, "warm", file)
    if gain:
        read = replace(cold, work="disk").command("stock", 0)
        disk = Contender("the disk alone", read, is_limit=True)
        others = cold.stock(target=gain), cold.copying(), disk
        yield compare("cold, with prefetch", cold.ours(prefetch=True), *others)
        yield compare("cold, mode 3", cold.ours(3), cold.stock(3, target=2.5))
    yield compare("cold, mode 0", cold.ours(), cold.stock(target=0.9))
    yield compare("warm, mode 0", warm.ours(), warm.stock(target=0.9))
    # Python's mode. It differs from the class's default, 1, only where locking is refused.
    yield compare("warm, mode 2", warm.ours(2), warm.stock(2, target=0.9))
    if gain:
        memory = Samples(context, "resident", file)
        resident = compare("resident after load", memory.ours(), memory.stock())
        yield replace(resident, unit="MB", bound=memory.once() + 16, rounds=1)


def comparisons(context: Context) -> Iterator[Comparison | Skip]:
    if not (context.build / "loader_sample_stock").exists():
        yield Skip("Everything", "needs ExecuTorch, on Linux")
        return
    yield from ranges(context)
    small_model = context.source / "c_tests/executorch/models/mlp_xnn.pte"
    yield from model(context, small_model, 1.0 if context.quick else None, rounds=31)
    if context.quick:
        return
    subprocess.run([context.source / "scripts/need", "executorch-models"], check=True)
    for name, gain in MODELS.items():
        yield from model(context, context.deps / f"executorch-models/{name}.pte", gain, rounds=5)
