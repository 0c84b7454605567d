"""Open MPI's shared file pointer

Two ranks write one file in the page cache, and the time runs from open to close. Every file's bytes
are checked afterwards. "pwrite" is the limit without write-behind: the same ranks write the same
records with no pointer, no lock and no MPI I/O. Open MPI 5.0 takes a file lock for each write
unless `fs_ufs_lock_algorithm` is 1, and the component keeps to that setting.
"""

import os
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from runner import Comparison, Contender, Context, Skip

# Each rank gets a core and spins on it, as Open MPI arranges by default.
CORES = sorted(os.sched_getaffinity(0))
SPINNING = {"OMPI_MCA_mpi_yield_when_idle": "0"}
NO_LOCK = {"OMPI_MCA_fs_ufs_lock_algorithm": "1"}
ALONE = {"OMPI_MCA_sharedfp": "mapmoor"}
RECORDS = (("64 B", 64, 1 << 20), ("4 KiB", 4096, 32 << 20), ("1 MiB", 1 << 20, 64 << 20))

Arguments = tuple[str, int, int]


@dataclass(frozen=True)
class Mpi:
    context: Context
    name: str
    title: str

    def build(self) -> bool:
        """Compiles the program, or says that this MPI is not installed."""
        source = self.context.source / "benches/sharedfp/records.c"
        command = [*self.launcher, "cc", "-O2", str(source), "-o", self.program]
        status = subprocess.run(command, check=False).returncode
        if status not in (0, 77):
            raise subprocess.CalledProcessError(status, command)
        return status == 0

    @property
    def launcher(self) -> list[str]:
        return [str(self.context.source / "scripts/mpi"), self.name]

    @property
    def program(self) -> str:
        return str(self.context.scratch / f"records-{self.name}")

    def stock(
        self,
        work: Arguments,
        target: float | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Contender:
        first, second = (
            ["-n", "1", "taskset", "-c", str(core), self.program, *map(str, work)]
            for core in CORES[:2]
        )
        command = [*self.launcher, "run", *first, ":", *second]
        return Contender(f"stock {self.title}", command, {**SPINNING, **(env or {})}, target)

    def ours(self, work: Arguments, env: Mapping[str, str] | None = None) -> Contender:
        component = self.context.prefix / "lib/mapmoor/mca_sharedfp_mapmoor.so"
        stock = self.stock(work, env=env)
        command = [*self.launcher, "--component", component, *stock.command[len(self.launcher) :]]
        return Contender("mapmoor", command, stock.env)


def compare(work: str, ours: Contender, *others: Contender) -> Comparison:
    # Each sample is itself the median of three runs, after a warm-up.
    unit = "µs" if work.startswith("Open and close") else "MB/s"
    rounds = 5 if "64 B" in work or "--mca" in work else 3
    return Comparison(work, unit, ours, others, unit == "MB/s", rounds=rounds, warm_ups=0)


def writes(mpi: Mpi, mpich: Mpi | None, scale: int) -> Iterator[Comparison]:
    def rivals(work: Arguments, target: float) -> list[Contender]:
        return [mpi.stock(work, target), *([mpich.stock(work)] if mpich else [])]

    for label, size, total in RECORDS:
        work = ("shared", size, max(total // scale, 2 * size))
        title = f"`write_shared` of {label}, {mpi.title}"
        bare = replace(mpi.stock(("pwrite", *work[1:]), 0.9), name="pwrite", is_limit=True)
        yield compare(title, mpi.ours(work), *rivals(work, 1), bare)
        if mpi.name == "openmpi5" and size == 64:
            ours, stock = mpi.ours(work, NO_LOCK), mpi.stock(work, 1, NO_LOCK)
            yield compare(f"{title} with its lock off", ours, stock, bare)

    work = ("ordered", 64, (512 << 10) // scale)
    title = f"`write_ordered` of 64 B, {mpi.title}"
    yield compare(title, mpi.ours(work), *rivals(work, 1.5))
    if mpi.name == "openmpi5":
        ours, stock = mpi.ours(work, NO_LOCK), mpi.stock(work, 1.5, NO_LOCK)
        yield compare(f"{title} with its lock off", ours, stock)


def opens(mpi: Mpi, mpich: Mpi | None) -> Iterator[Comparison]:
    title, one, many = f"Open and close, {mpi.title}", ("open", 40, 1), ("open", 40, 40)
    rivals = [mpi.stock(one, 2), *([mpich.stock(one)] if mpich else [])]
    yield compare(f"{title}, `--mca sharedfp mapmoor`", mpi.ours(one, ALONE), *rivals)
    yield compare(f"{title}, the same, 40 files at once", mpi.ours(many, ALONE), mpi.stock(many))
    yield compare(f"{title}, default selection", mpi.ours(one), mpi.stock(one))


def comparisons(context: Context) -> Iterator[Comparison | Skip]:
    if len(CORES) < 2:
        yield Skip("All", "two ranks need two cores")
        return
    mpich: Mpi | None = Mpi(context, "mpich", "MPICH")
    if mpich and not mpich.build():
        yield Skip("Beside MPICH", "run scripts/need mpich")
        mpich = None
    for name, title, rival in (
        ("openmpi4", "Open MPI 4.1", mpich),
        ("openmpi5", "Open MPI 5.0", None),
    ):
        mpi = Mpi(context, name, title)
        if mpi.build():
            yield from writes(mpi, rival, 64 if context.quick else 1)
            yield from opens(mpi, rival)
        else:
            yield Skip(title, f"run scripts/need {name}")
