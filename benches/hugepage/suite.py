"""Huge pages

Sizes are spread evenly over each doubling, with 1,024 blocks live in each thread. mimalloc,
jemalloc and glibc have their huge pages on, and a sample of theirs or ours counts only if two
thirds of the process's private memory is on huge pages. The map has 500,000 keys; it is filled,
searched and destroyed. In the churn sizes reach 4 MiB, and the figure is all resident memory
gained, cache and bookkeeping included. The unchanged program's times include its allocation and
first touch. Rows with reserved pages need root and `MAPMOOR_RESERVE_PAGES=1`. For hinted
allocations Open MPI runs as one rank, with a hugetlbfs mount. Stock 5.0 takes a new page for each
allocation, so it makes only 400; stock 4.1 gives small pages from malloc.
"""

import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from runner import Comparison, Contender, Context, Skip
from runner.pool import reserved

TUNABLE = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=2"}
THP = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
CHECKED = {"EXPECT_HUGE_PAGES": "1"}
# With only its main switch, each of these leaves much of a small heap on small pages.
PEERS = {
    "mimalloc": {
        "LD_PRELOAD": "libmimalloc.so.2",
        "MIMALLOC_LARGE_OS_PAGES": "1",
        "MIMALLOC_EAGER_COMMIT_DELAY": "0",
    },
    "jemalloc": {
        "LD_PRELOAD": "libjemalloc.so.2",
        "MALLOC_CONF": "thp:always,metadata_thp:always,dirty_decay_ms:-1",
    },
    "glibc": {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432"},
}
BUSY = {"OMPI_MCA_mpi_yield_when_idle": "0"}  # The default, unless ranks outnumber cores.
MOUNTED = ["unshare", "--mount", "sh", "-c", 'mount -t hugetlbfs none /mnt && exec "$@"', "sh"]


def allocators(context: Context) -> Iterator[Comparison]:
    pairs, keys, mib = (20_000, 20_000, 16) if context.quick else (2_000_000, 500_000, 256)
    native, map_ = context.build / "native", context.build / "map"

    def row(work: str, unit: str, command: list[str | int | Path], **targets: float) -> Comparison:
        def using(source: str) -> list[str | int | Path]:
            return [source if word == "SOURCE" else word for word in command]

        peers = [
            Contender(name, using("malloc"), env | CHECKED, targets.get(name))
            for name, env in PEERS.items()
        ]
        return Comparison(work, unit, Contender("mapmoor", using("mapmoor"), CHECKED), peers)

    for bits, sizes in ((10, "16 B to 1 KiB"), (16, "16 B to 64 KiB")):
        for count, threads in ((1, "1 thread"), (2, "2 threads")):
            work = f"Allocate and free {sizes}, {threads}"
            command: list[str | int | Path] = [native, "mixed", "SOURCE", pairs, count, bits]
            yield row(work, "ns", command, mimalloc=0.8, jemalloc=1, glibc=1)
    work = "Allocate 16 B to 1 KiB, freed by another thread"
    yield row(work, "ns", [native, "passed", "SOURCE", pairs], mimalloc=0.8)
    for what, unit, target in (("time", "ms", 1), ("memory", "MiB", 1 / 1.15)):
        targets = dict.fromkeys(PEERS, round(target, 2))
        yield row(f"pmr::unordered_map, {what}", unit, [map_, "SOURCE", unit, keys], **targets)

    grow = row("realloc from 8 to 256 MiB by 4 MiB", "ms", [native, "grow", "SOURCE", mib], glibc=1)
    # glibc's remapping splits huge pages, so its sample would not count. This one always does.
    plain = Contender("glibc, whatever its pages", [native, "grow", "malloc", mib], THP, target=1)
    yield replace(grow, others=[*grow.others, plain], rounds=5)


def native(context: Context, *, has_pool: bool) -> Iterator[Comparison]:
    pages = "reserved pages" if has_pool else "no set-up"
    mib, pairs, churn = (16, 1000, 1000) if context.quick else (1024, 500_000, 50_000)

    def run(name: str, *words: str | int, target: float | None = None) -> Contender:
        env = TUNABLE if "tunable" in name else {}
        return Contender(name, [context.build / "native", *words], env, target)

    def with_pool(*contenders: Contender) -> tuple[Contender, ...]:
        return contenders if has_pool else ()

    if has_pool:
        load = (pairs, 1, 16)
        yield Comparison(
            f"Allocate and free 16 B to 64 KiB, 1 thread, {pages}",
            "ns",
            run("mapmoor", "mixed", "mapmoor", *load),
            [
                run("glibc", "mixed", "malloc", *load, target=1),
                run("glibc, hugetlb tunable", "mixed", "malloc", *load, target=1),
            ],
            rounds=7,
        )
    for title, unit, work, over_small, over_raw in (
        ("First touch of 1 GiB", "ms", "touch", 10, None),
        ("Random reads over 1 GiB", "ns", "read", None, 0.95),
    ):
        yield Comparison(
            f"{title}, {pages}",
            unit,
            run("mapmoor", work, "mapmoor", mib),
            [
                run("small pages", work, "small", mib, target=over_small),
                *with_pool(
                    run("raw MAP_HUGETLB", work, "hugetlb", mib, target=over_raw),
                    run("libhugetlbfs", work, "libhugetlbfs", mib),
                    run("glibc, hugetlb tunable", work, "malloc", mib),
                ),
            ],
            rounds=3,
        )
    if has_pool:
        return
    yield Comparison(
        "Memory held after mixed churn, 256 MiB live",
        "× live",
        run("mapmoor", "held", "mapmoor", churn),
        [run("glibc", "held", "malloc", churn)],
        bound=1.25 + 64 / 256,
        rounds=1,
        warm_ups=0,
    )


def unchanged(context: Context) -> Iterator[Comparison | Skip]:
    launcher, source = context.source / "scripts/mpi", context.source / "benches/hugepage/updates.c"
    run: list[str | Path] = [context.prefix / "bin/mapmoor", "run"]
    load = (16, 1000) if context.quick else (1024, 20_000_000)

    def row(work: str, before: list[str | Path], program: Path) -> Comparison:
        return Comparison(
            work,
            "ns",
            Contender("--huge-pages", [*before, *run, "--huge-pages", program, *load]),
            [Contender("without the flag", [*before, *run, program, *load], target=1.3)],
            rounds=5,
        )

    title = "An unchanged program's random updates over 1 GiB"
    yield row(f"{title}, in malloc", [], context.build / "updates")
    for mpi, name in (("openmpi4", "Open MPI 4.1"), ("mpich", "MPICH 4.0")):
        work, program = f"{title}, in a shared window, {name}", context.scratch / f"updates_{mpi}"
        if subprocess.run([launcher, mpi, "check"], check=False).returncode:
            yield Skip(work, f"run scripts/need {mpi}")
            continue
        subprocess.run([launcher, mpi, "cc", "-O2", "-DWINDOW", source, "-o", program], check=True)
        yield row(work, [launcher, mpi, "run", "-n", "2"], program)


def open_mpi(context: Context) -> Iterator[Comparison | Skip]:
    launcher = context.source / "scripts/mpi"
    component = context.prefix / "lib/mapmoor/mca_mpool_mapmoor.so"
    many = 1000 if context.quick else 200_000
    for mpi, version, stock_pairs, target in (
        ("openmpi5", "5.0", 400, 500),
        ("openmpi4", "4.1", many, 1),
    ):
        work = f"Hinted MPI_Alloc_mem and free, 64 B, Open MPI {version}"
        if subprocess.run([launcher, mpi, "check"], check=False).returncode:
            yield Skip(work, f"run scripts/need {mpi}")
            continue
        source, program = context.source / "benches/hugepage/alloc_mem.c", context.scratch / mpi
        subprocess.run([launcher, mpi, "cc", "-O2", source, "-o", program], check=True)
        ours = [*MOUNTED, str(launcher), mpi, "--component", str(component), "exec", str(program)]
        stock = [*MOUNTED, str(launcher), mpi, "exec", str(program), str(stock_pairs)]
        for suffix, env in (("", {}), (", --mca mpool mapmoor", {"OMPI_MCA_mpool": "mapmoor"})):
            yield Comparison(
                work + suffix,
                "ns",
                Contender("mapmoor", [*ours, many], BUSY | env),
                [Contender("stock", stock, BUSY, target)],
                rounds=3,
                warm_ups=0,
            )


def comparisons(context: Context) -> Iterator[Comparison | Skip]:
    with reserved(context, 0):
        yield from allocators(context)
        yield from unchanged(context)
        yield from native(context, has_pool=False)
    with reserved(context, 560) as refusal:
        if refusal:
            yield Skip("Reserved pages, and Open MPI", refusal)
        else:
            yield from native(context, has_pool=True)
            yield from open_mpi(context)
