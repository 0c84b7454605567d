"""Loader.

A start runs from just before `exec` to the first output of one unchanged program, built with
ExecuTorch 1.6.0 and default settings: alone as "stock", and under `mapmoor run --fast`. The
"hand-set cache" is that program with `LoadMode::Mmap` and XNNPACK's own `packed_cache_path`. For a
cold start, `mincore` shows the model and the cache's files to be out of the page cache, and free
memory is touched once, since a virtual machine may have to get it back from its host. `big_const`
(336 MB) uses its weights in place, while XNNPACK packs those of `big_xnn` (336 MB), DistilGPT-2
(482 MB) and the 4-bit `q4_xnn` (113 MB).

The other rows compare `MmapDataLoader` with the linked drop-in, and count from opening the file.
Small loads are 3 KB, a model's median; they and the 64 KiB ones are at random offsets of a cached
8 MiB file.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner import Comparison, Contender, Context, Skip

FILE_MODE = 4
LARGE_MODELS = ["big_const", "big_xnn", "gpt2_xnn", "q4_xnn"]


@dataclass(frozen=True)
class Samples:
    """Makes the contenders for one kind of work on one file."""

    context: Context
    work: str
    file: Path

    def command(self, build: str, mode: int) -> list[str]:
        program = self.context.build / f"loader_sample_{build}"
        return [str(program), self.work, str(mode), str(self.file)]

    def ours(self, mode: int = 0) -> Contender:
        return Contender("mapmoor", self.command("mapmoor", mode))

    def stock(self, mode: int = 0, target: float | None = None) -> Contender:
        return Contender(f"stock, mode {mode}", self.command("stock", mode), target=target)

    def copying(self) -> Contender:
        return Contender("FileDataLoader", self.command("stock", FILE_MODE))

    def once(self, mode: int = 0) -> float:
        return float(subprocess.check_output(self.command("stock", mode)))


@dataclass(frozen=True)
class Starts:
    """Makes the contenders that start the app on one model. Their caches are in `folder`."""

    context: Context
    model: Path
    folder: Path
    work: str = "start"
    is_cold: bool = False

    def command(self, prefix: Sequence[str | Path] = (), cache: Sequence[Path] = ()) -> list[str]:
        cold = [self.model, self.folder] if self.is_cold else []
        launch, app = self.context.build / "loader_launch", self.context.build / "loader_app"
        return [*map(str, [launch, *cold, "--", *prefix, app, self.work, self.model, *cache])]

    def ours(self, *flags: str) -> Contender:
        command = self.command([self.context.prefix / "bin/mapmoor", "run", *flags, "--"])
        return Contender("mapmoor", command, {"MAPMOOR_CACHE_DIR": str(self.folder / "mapmoor")})

    def stock(self, target: float) -> Contender:
        return Contender("stock", self.command(), target=target)

    def hand_set(self, target: float) -> Contender:
        command = self.command(cache=[self.folder / "packed"])
        return Contender("hand-set cache", command, target=target)

    def empty_caches(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        os.sync()

    def fill_caches(self) -> None:
        self.empty_caches()
        for contender in (self.ours("--fast"), self.hand_set(1)):
            env = {**os.environ, **contender.env}
            subprocess.run([*map(str, contender.command)], env=env, capture_output=True, check=True)
        os.sync()


def ranges(context: Context) -> Iterator[Comparison]:
    small = Samples(context, "small", context.scratch / "small")
    small.file.write_bytes(os.urandom(8 << 20))
    others = [small.stock(target=15), small.copying()]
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


def starts(context: Context, model: Path) -> Iterator[Comparison]:
    def compare(work: str, ours: Contender, *others: Contender, rounds: int = 5) -> Comparison:
        return Comparison(f"{model.stem}, {work}", "ms", ours, others, rounds=rounds)

    warm = Starts(context, model, context.scratch / "caches")
    cold = replace(warm, is_cold=True)
    steady, memory = replace(warm, work="steady"), replace(warm, work="anonymous")
    is_packed = model.stem.endswith("_xnn")
    warm_rivals = [warm.stock(10), warm.hand_set(1)] if is_packed else [warm.stock(2)]
    cold_rivals = [cold.stock(5), cold.hand_set(1.3)] if is_packed else [cold.stock(2)]

    warm.fill_caches()
    yield compare("warm start", warm.ours("--fast"), *warm_rivals, rounds=7)
    yield compare("steady inference", steady.ours("--fast"), steady.stock(0.97), rounds=7)
    anonymous = compare("anonymous memory", memory.ours("--fast"), memory.stock(10), rounds=1)
    yield replace(anonymous, unit="MB", warm_ups=0)
    yield compare("cold start", cold.ours("--fast"), *cold_rivals)
    if is_packed:
        first = replace(warm.ours("--fast"), before=warm.empty_caches)
        yield compare("first start", first, replace(warm.stock(0.7), before=warm.empty_caches))


def plain(context: Context, in_place: Path, packed: Path) -> Iterator[Comparison]:
    """What nobody has to ask for."""

    def compare(work: str, ours: Contender, stock: Contender) -> Comparison:
        return Comparison(f"{in_place.stem}, {work}", "ms", ours, [stock], rounds=5)

    app = Starts(context, in_place, context.scratch / "caches")
    cold, warm = Samples(context, "cold", in_place), Samples(context, "warm", in_place)
    yield compare("warm start without --fast", app.ours(), app.stock(0.9))
    yield compare("warm, mode 0", warm.ours(), warm.stock(target=0.9))
    # Python's mode. It differs from the class's default, 1, only where locking is refused.
    yield compare("warm, mode 2", warm.ours(2), warm.stock(2, target=0.9))
    yield compare("cold, mode 0", cold.ours(), cold.stock(target=0.9))
    yield compare("cold, mode 3", cold.ours(3), cold.stock(3, target=2.5))
    memory = Samples(context, "resident", packed)
    work, bound = f"{packed.stem}, resident after load", memory.once() + 16
    yield Comparison(work, "MB", memory.ours(), [memory.stock()], bound=bound, rounds=1, warm_ups=0)


def comparisons(context: Context) -> Iterator[Comparison | Skip]:
    if not (context.build / "loader_sample_stock").exists():
        yield Skip("Everything", "needs ExecuTorch, on Linux")
        return
    if context.quick:
        folder, names = context.source / "c_tests/executorch/models", ["mlp", "mlp_xnn"]
    else:
        subprocess.run([context.source / "scripts/need", "executorch-models"], check=True)
        folder, names = context.deps / "executorch-models", LARGE_MODELS
    models = [folder / f"{name}.pte" for name in names]
    for model in models:
        yield from starts(context, model)
    yield from plain(context, in_place=models[0], packed=models[1])
    yield from ranges(context)
