"""Shared memory and arenas

"Original" is the file that the drop-in replaces, behind the same program; it needs
`MAPMOOR_ORIGINALS`. In a group's round, every rank gets 1 MiB, writes to each page, passes the
caller's own barrier and releases; MPICH2 is built with `HAVE_SHARED_PROCESS_READ`. Times run until
the ranks have ended, since the original never unmaps a POSIX segment. Neither it nor Boost reserves
its memory. Arena times include the create or the attach. Huge pages need no set-up, except
in the rows with reserved pages: those need root and `MAPMOOR_RESERVE_PAGES=1`. Every contender
first touches as much free memory, which a virtual machine may have given back.
"""

from collections.abc import Iterator
from pathlib import Path

from runner import Comparison, Contender, Context, Skip
from runner.pool import reserved

HUGE = {"MAPMOOR_HUGE_PAGES": "require"}
SMALL = {"MAPMOOR_HUGE_PAGES": "off"}


def original(program: Path, *arguments: str | int, target: float = 1) -> Contender:
    if not program.exists():
        return Contender("original", ["sh", "-c", "echo it is not in MAPMOOR_ORIGINALS; exit 77"])
    return Contender("original", [program, *arguments], target=target)


def groups(context: Context) -> Iterator[Comparison]:
    native = context.build / "native"
    rounds, barriers = (5, 100) if context.quick else (150, 20_000)
    for ranks in (2, 8):
        work = f"Get, write and release 1 MiB, {ranks} ranks"
        yield Comparison(
            f"{work}, default back end",
            "µs",
            Contender("mapmoor", [native, "get-mapmoor", ranks, rounds]),
            [
                original(context.build / "get_mem_posix_table_original", ranks, rounds),
                Contender("Boost.Interprocess", [native, "get-boost", ranks, rounds]),
            ],
        )
        for backend, title in (("posix", "POSIX"), ("sysv", "System V")):
            yield Comparison(
                f"{work}, MPICH2 drop-in, {title}",
                "µs",
                Contender(
                    "mapmoor", [context.build / f"get_mem_{backend}_table_mapmoor", ranks, rounds]
                ),
                [original(context.build / f"get_mem_{backend}_table_original", ranks, rounds)],
            )
        yield Comparison(
            f"Barrier, {ranks} ranks",
            "µs",
            Contender("mapmoor", [native, "barrier-mapmoor", ranks, barriers]),
            [Contender("pthread", [native, "barrier-pthread", ranks, barriers], target=1)],
            rounds=5,
        )
    for ranks in (8, 256):
        yield Comparison(
            f"From a death until all {ranks} ranks know",
            "µs",
            Contender("mapmoor", [native, "death", ranks, 1]),
            bound=100_000,
            warm_ups=0,
        )


def inserts(context: Context) -> Iterator[Comparison]:
    records = 1000 if context.quick else 1_000_000
    boost = Contender("Boost.Interprocess", [context.build / "native", "insert-boost", 1, records])
    for threads, title, target, peers in ((1, "1 thread", 1, [boost]), (2, "2 threads", 2, [])):
        work = ("insert", threads, records)
        yield Comparison(
            f"Insert 64 B, {title}",
            "µs",
            Contender("mapmoor", [context.build / "graph_mapmoor", *work]),
            [original(context.build / "graph_original", *work, target=target), *peers],
        )


def large_arena(context: Context, pages: str) -> Iterator[Comparison]:
    mib, reads = (8, 1000) if context.quick else (512, 1_000_000)
    for title, verb, target in (
        ("Fill a 512 MiB arena", "fill", 5),
        ("A fresh reader's million random reads", "read", 3),
    ):
        ours: list[Path | str | int] = [context.build / "graph_mapmoor", verb, mib, reads]
        yield Comparison(
            f"{title}, with {pages}",
            "µs",
            Contender("mapmoor", ours, HUGE),
            [
                original(context.build / "graph_original", verb, mib, reads, target=target),
                Contender("mapmoor with small pages", ours, SMALL),
            ],
            rounds=5,
        )


def comparisons(context: Context) -> Iterator[Comparison | Skip]:
    yield from groups(context)
    yield from inserts(context)
    with reserved(context, 0):
        yield from large_arena(context, "huge pages")
    with reserved(context, 270) as refusal:
        if refusal:
            yield Skip("An arena with reserved pages", refusal)
        else:
            yield from large_arena(context, "reserved pages")
