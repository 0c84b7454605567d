"""Whole MPI jobs

The time of `mpiexec -n 2 PROGRAM`, from launch to exit, against `mpiexec -n 2 mapmoor run --fast --
PROGRAM`. The MPIs have their default I/O settings. The programs do nothing but write records of 64
B to a file in the page cache, so one that also computes gains less.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from runner import Comparison, Contender, Context, Skip

HERE = Path(__file__).parent
MPIS = {"openmpi4": "Open MPI 4.1", "openmpi5": "Open MPI 5.0", "mpich": "MPICH 4.0"}
Words = list[str | int | Path]


def comparisons(context: Context) -> Iterator[Comparison | Skip]:
    def compare(work: str, mpi: str, program: Words, size: int | str) -> Comparison | Skip:
        title = f"{work}, {MPIS[mpi]}"
        if not Path(str(program[0])).exists():
            return Skip(title, f"run scripts/need {mpi} io-libraries")
        launch: Words = [
            HERE / "wall.sh",
            size,
            context.source / "scripts/mpi",
            mpi,
            "run",
            "-n",
            2,
        ]
        fast: Words = [context.prefix / "bin/mapmoor", "run", "--fast", "--"]
        env = {"PYTHONPATH": f"{context.deps}/mpi4py", "OMPI_MCA_mpi_yield_when_idle": "0"}
        ours = Contender("mapmoor", [*launch, *fast, *program], env)
        return Comparison(title, "ms", ours, [Contender("stock", launch + program, env)], rounds=5)

    records = 4000 if context.quick else 4_000_000
    for mpi in MPIS:
        program: Words = [context.build / f"log_{mpi}", "at", records]
        yield compare("4 million `write_at`", mpi, program, 64 * records)
    program = [context.build / "log_openmpi5", "shared", records]
    yield compare("4 million `write_shared`", "openmpi5", program, 64 * records)
    program = [sys.executable, HERE / "log.py", "at", records]
    yield compare("4 million `Write_at` from mpi4py", "openmpi4", program, 64 * records)
    yield compare("100 `write_at`", "openmpi5", [context.build / "log_openmpi5", "at", 100], 6400)
    for name, library in (("hdf5", "HDF5"), ("pnetcdf", "PnetCDF")):
        log = context.build.parent / f"write_behind/{name}_log"
        program = [log, "log.out", records // 40, "collective"]
        yield compare(f"{library}, 100,000 collective rows", "openmpi4", program, "any")
