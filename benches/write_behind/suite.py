"""Write-behind and the PMPI layer

Two ranks, each on its own core, write one file in the page cache, and the time runs from open to
close. Every file's bytes are checked afterwards. mapmoor runs under Open MPI 4.1, with write-behind
`all` unless a row says otherwise. "Large blocks" is the limit: one process writes as many bytes, 1
MiB at a time. Open MPI 5.0 runs with its file lock off, which is its fastest. Where the stock MPIs
are too slow for the whole file, they write a smaller one.

The two nodes are simulated on one machine. They talk over TCP, and their file is on a local disk. A
delay holds up each message for 1 ms, and each file lock for a round trip; reads and writes stay
local.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from runner import Comparison, Contender, Context, Skip

KIB, MIB = 1 << 10, 1 << 20
STOCK = {"openmpi4": "stock Open MPI 4.1", "openmpi5": "stock Open MPI 5.0", "mpich": "stock MPICH"}
CALLS = {
    "at": "`write_at`",
    "write": "`write`",
    "at_all": "`write_at_all`",
    "interleaved": "`write_at`, interleaved",
    "scattered": "`write_at`, scattered",
    "reread": "`write_at`, each read back",
    "shared": "`write_shared`",
    "ordered": "`write_ordered`",
}
PIN = 'exec taskset -c "$((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} % $(nproc)))" "$@"'


@dataclass(frozen=True)
class Job:
    """Where and how the ranks run."""

    context: Context
    ranks: int = 2
    is_apart: bool = False
    has_delay: bool = False

    def contender(
        self, name: str, mpi: str, mode: str | None, program: Sequence[object]
    ) -> Contender:
        layer = self.context.prefix / "lib/mapmoor/libmapmoor_mpi.so"
        preloads = [self.context.build / "libdelay.so"] * self.has_delay + [layer] * bool(mode)
        places = ["--host", "node-a,node-b"] * self.is_apart
        command = [
            *(self.context.source / "scripts/mpi", mpi, "run", "-n", self.ranks, *places),
            *("sh", "-c", PIN, "sh", "env", f"LD_PRELOAD={':'.join(map(str, preloads))}"),
            *(f"MAPMOOR_WRITE_BEHIND={mode or 0}", *program),
        ]
        return Contender(name, [str(word) for word in command], self.environment(mpi))

    def environment(self, mpi: str) -> Mapping[str, str]:
        settings = {"OMPI_MCA_mpi_yield_when_idle": str(int(self.ranks > 2))}
        if mpi == "openmpi5":
            settings["OMPI_MCA_fs_ufs_lock_algorithm"] = "1"
        if self.is_apart:
            agent = self.context.source / "c_tests/mpi_io/other_node.sh"
            settings["OMPI_MCA_btl"] = "self,tcp"
            settings["OMPI_MCA_btl_tcp_if_include"] = "lo"
            settings["OMPI_MCA_plm_rsh_agent"] = str(agent)
        return settings

    def records(self, mpi: str, way: str, size: int, total: int) -> list[object]:
        total = max(total // (64 if self.context.quick else 1), size * self.ranks)
        return [self.context.build / f"records_{mpi}", way, size, total]

    def ours(
        self, way: str, size: int, total: int, mode: str = "all", mpi: str = "openmpi4"
    ) -> Contender:
        return self.contender("mapmoor", mpi, mode, self.records(mpi, way, size, total))

    def stock(
        self, way: str, size: int, total: int, target: float | None, mpi: str = "openmpi4"
    ) -> Contender:
        program = self.records(mpi, way, size, total)
        return replace(self.contender(STOCK[mpi], mpi, None, program), target=target)

    def limit(self, total: int) -> Contender:
        alone = Job(self.context, ranks=1).stock("pwrite", MIB, total, None)
        return replace(alone, name="large blocks", is_limit=True)


def compare(title: str, ours: Contender, *others: Contender) -> Comparison:
    # Each sample is itself the median of three runs, after a warm-up.
    return Comparison(title, "MB/s", ours, others, True, rounds=5, warm_ups=0)


def one_node(job: Job) -> Iterator[Comparison]:
    def against_all(way: str, size: int, totals: tuple[int, int], target: float) -> Comparison:
        label = {64: "64 B", 4 * KIB: "4 KiB", MIB: "1 MiB"}[size]
        rivals = [job.stock(way, size, totals[1], target, mpi) for mpi in STOCK]
        rivals += [job.limit(totals[0])] * (way == "at" and size < MIB)
        return compare(f"{label} {CALLS[way]}", job.ours(way, size, totals[0]), *rivals)

    small = {"at": 20, "write": 20, "at_all": 20, "interleaved": 10, "shared": 20, "ordered": 15}
    for way, target in small.items():
        yield against_all(way, 64, (32 * MIB, MIB), target)
    for way in small:
        yield against_all(way, 4 * KIB, (64 * MIB, 64 * MIB), 2.5)
    for way in ("at", "shared"):
        yield against_all(way, MIB, (128 * MIB, 128 * MIB), 0.95)
    yield against_all("scattered", 64, (4 * MIB, 4 * MIB), 0.95)
    # The host does the reading, so here mapmoor runs under each.
    for mpi, name in STOCK.items():
        ours, stock = job.ours("reread", 64, MIB, mpi=mpi), job.stock("reread", 64, MIB, 0.95, mpi)
        yield compare(f"64 B {CALLS['reread']}, {name[6:]}", ours, stock)


def variations(job: Job) -> Iterator[Comparison]:
    title, stock = "64 B `write_shared`", job.stock("shared", 64, MIB, None)
    yield compare(f"{title}, write-behind `1`", job.ours("shared", 64, 32 * MIB, "1"), stock)
    yield compare(f"{title}, ten times the file", job.ours("shared", 64, 320 * MIB), stock)
    crowd = replace(job, ranks=8)
    rival = crowd.stock("shared", 64, MIB, None)
    yield compare(f"{title}, 8 ranks", crowd.ours("shared", 64, 32 * MIB), rival)
    for mpi, target in (("openmpi4", 0.95), ("mpich", 3)):
        ours, rival = (
            job.ours("shared", 64, MIB, "0", mpi),
            job.stock("shared", 64, MIB, target, mpi),
        )
        yield compare(f"{title}, no write-behind, {STOCK[mpi][6:]}", ours, rival)


def libraries(job: Job) -> Iterator[Comparison | Skip]:
    for name, title in (("hdf5", "HDF5"), ("pnetcdf", "PnetCDF")):
        program = job.context.build / f"{name}_log"
        if not program.exists():
            yield Skip(title, "run scripts/need io-libraries")
            continue
        for way in ("collective", "independent"):
            words = [program, "log.out", 256 if job.context.quick else 8192, way]
            ours = job.contender("mapmoor", "openmpi4", "all", words)
            stock = replace(job.contender(STOCK["openmpi4"], "openmpi4", None, words), target=0.95)
            yield Comparison(f"{title}, 64 B rows, {way}", "ms", ours, [stock], rounds=5)


def two_nodes(job: Job) -> Iterator[Comparison]:
    where = "Two nodes, 1 ms apart" if job.has_delay else "Two nodes"
    for way, target in (("shared", 50), ("ordered", 50), ("at", 20)):
        few = MIB if way == "at" else 4 * KIB if job.has_delay else 256 * KIB
        ours, stock = job.ours(way, 64, 16 * MIB, "relaxed"), job.stock(way, 64, few, target)
        yield compare(f"{where}, `relaxed`, 64 B {CALLS[way]}", ours, stock)
        ours, stock = job.ours(way, 64, few, "0"), replace(stock, target=0.95)
        yield compare(f"{where}, no write-behind, 64 B {CALLS[way]}", ours, stock)


def comparisons(context: Context) -> Iterator[Comparison | Skip]:
    if not all((context.build / f"records_{mpi}").exists() for mpi in STOCK):
        yield Skip("Write-behind", "run scripts/need openmpi4 openmpi5 mpich")
        return
    job = Job(context)
    yield from one_node(job)
    yield from variations(job)
    yield from libraries(job)
    yield from two_nodes(replace(job, is_apart=True))
    yield from two_nodes(replace(job, is_apart=True, has_delay=True))
