"""Write-behind and the PMPI layer

Ranks call `MPI_File_write_shared` on one file in the page cache, and the time runs from open to
close. Every file's bytes are checked afterwards. There are 2 ranks, under Open MPI 4.1, unless a
row says otherwise. "Large blocks" is the limit: one process writes as many bytes, 1 MiB at a time.
Open MPI 5.0 runs with its file lock off, which is its fastest. The stock MPIs are too slow for
whole files of 64 B records, so they write a sixteenth as many. The two nodes are simulated on one
machine and talk over TCP; `lockedfile` gets a local disk there, not a network file system.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from runner import Comparison, Contender, Context, Skip

MIB = 1 << 20
STOCK = {"openmpi4": "stock Open MPI 4.1", "openmpi5": "stock Open MPI 5.0", "mpich": "stock MPICH"}
TWO_NODES = ("--host", "node-a,node-b")


@dataclass(frozen=True)
class Work:
    context: Context
    record: int
    total: int
    ranks: int = 2
    places: Sequence[str] = ()

    def run(self, mpi: str, how: str, *settings: str) -> list[str]:
        total = max(self.total // (64 if self.context.quick else 1), self.record * self.ranks)
        launcher = [self.context.source / "scripts/mpi", mpi, "run", "-n", self.ranks, *self.places]
        program = [self.context.build / f"records_{mpi}", how, self.record, total]
        return [str(word) for word in (*launcher, "env", *settings, *program)]

    def environment(self) -> Mapping[str, str]:
        if not self.places:
            return {}
        return {
            "OMPI_MCA_btl": "self,tcp",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "OMPI_MCA_osc": "pt2pt",
            "OMPI_MCA_plm_rsh_agent": str(self.context.source / "c_tests/mpi_io/other_node.sh"),
        }

    def ours(self, mpi: str = "openmpi4", *, is_behind: bool = True) -> Contender:
        layer = self.context.build.parent / "pmpi" / mpi / "libmapmoor_mpi.so"
        settings = f"LD_PRELOAD={layer}", f"MAPMOOR_WRITE_BEHIND={is_behind}"
        return Contender("mapmoor", self.run(mpi, "shared", *settings), self.environment())

    def stock(self, mpi: str, target: float | None = None) -> Contender:
        settings = ["OMPI_MCA_fs_ufs_lock_algorithm=1"] if mpi == "openmpi5" else []
        name = "lockedfile" if self.places else STOCK[mpi]
        return Contender(name, self.run(mpi, "shared", *settings), self.environment(), target)

    def limit(self) -> Contender:
        alone = Work(self.context, MIB, self.total, ranks=1)
        return Contender("large blocks", alone.run("openmpi4", "pwrite"), is_limit=True)


def compare(title: str, ours: Contender, *others: Contender, rounds: int = 3) -> Comparison:
    # Each sample is itself the median of three runs, after a warm-up.
    return Comparison(title, "MB/s", ours, others, True, rounds=rounds, warm_ups=0)


def comparisons(context: Context) -> Iterator[Comparison | Skip]:
    if not all((context.build / f"records_{mpi}").exists() for mpi in STOCK):
        yield Skip("Write-behind", "run scripts/need openmpi4 openmpi5 mpich")
        return

    for label, record, total, stock_total, target in (
        ("64 B", 64, 32 * MIB, 2 * MIB, 10),
        ("4 KiB", 4096, 64 * MIB, 64 * MIB, 2.5),
        ("1 MiB", MIB, 128 * MIB, 128 * MIB, 0.95),
    ):
        work, stock = Work(context, record, total), Work(context, record, stock_total)
        rivals = [stock.stock(mpi, target) for mpi in STOCK]
        yield compare(f"{label} records", work.ours(), *rivals, work.limit(), rounds=5)

    small, few = Work(context, 64, 32 * MIB), Work(context, 64, 2 * MIB)
    yield compare("64 B records on MPICH", small.ours("mpich"), few.stock("mpich", 10))
    direct = few.ours("mpich", is_behind=False)
    yield compare("64 B records on MPICH, write-behind off", direct, few.stock("mpich", 3))

    for ranks in (1, 4, 8):
        work, stock = Work(context, 64, 32 * MIB, ranks), Work(context, 64, 2 * MIB, ranks)
        title = f"64 B records, {ranks} rank{'s' * (ranks > 1)}"
        yield compare(title, work.ours(), stock.stock("openmpi4"), work.limit())
    large = Work(context, 64, 320 * MIB)
    yield compare(
        "64 B records, ten times the file", large.ours(), few.stock("openmpi4"), large.limit()
    )

    far = Work(context, 64, MIB // 2, places=TWO_NODES)
    yield compare("64 B records across two nodes", far.ours(), far.stock("openmpi4", 1))
