"""Huge pages

Sizes are spread evenly over each doubling, with 1,024 blocks live in each thread. In the churn they
reach 4 MiB, and the figure is all resident memory gained, cache and bookkeeping included. Rows
with reserved pages need root and `MAPMOOR_RESERVE_PAGES=1`. Open MPI runs as one rank, with a
hugetlbfs mount. Stock 5.0 takes a new page for each allocation, so it makes only 400; stock 4.1
gives small pages from malloc.
"""

import subprocess
from collections.abc import Iterator

from runner import Comparison, Contender, Context, Skip
from runner.pool import reserved

TUNABLE = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=2"}
BUSY = {"OMPI_MCA_mpi_yield_when_idle": "0"}  # The default, unless ranks outnumber cores.
MOUNTED = ["unshare", "--mount", "sh", "-c", 'mount -t hugetlbfs none /mnt && exec "$@"', "sh"]


def native(context: Context, *, has_pool: bool) -> Iterator[Comparison]:
    pages = "reserved pages" if has_pool else "no set-up"
    mib, pairs, churn = (16, 1000, 1000) if context.quick else (1024, 500_000, 50_000)

    def run(name: str, *words: str | int, target: float | None = None) -> Contender:
        env = TUNABLE if "tunable" in name else {}
        return Contender(name, [context.build / "native", *words], env, target)

    def with_pool(*contenders: Contender) -> tuple[Contender, ...]:
        return contenders if has_pool else ()

    mixes = (
        (1, 16, "16 B to 64 KiB, 1 thread"),
        (2, 16, "16 B to 64 KiB, 2 threads"),
        (1, 10, "16 B to 1 KiB, 1 thread"),
    )
    for threads, bits, what in mixes[:1] if has_pool else mixes:
        load = (pairs, threads, bits)
        yield Comparison(
            f"Allocate and free {what}, {pages}",
            "ns",
            run("mapmoor", "mixed", "mapmoor", *load),
            [
                run("glibc", "mixed", "malloc", *load, target=0.5),
                *with_pool(run("glibc, hugetlb tunable", "mixed", "malloc", *load)),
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


def open_mpi(context: Context) -> Iterator[Comparison | Skip]:
    launcher = context.source / "scripts/mpi"
    component = context.prefix / "lib/mapmoor/mca_mpool_mapmoor.so"
    many = 1000 if context.quick else 200_000
    for mpi, version, stock_pairs, target in (
        ("openmpi5", "5.0", 400, 500),
        ("openmpi4", "4.1", many, None),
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
        yield from native(context, has_pool=False)
    with reserved(context, 560) as refusal:
        if refusal:
            yield Skip("Reserved pages, and Open MPI", refusal)
        else:
            yield from native(context, has_pool=True)
            yield from open_mpi(context)
