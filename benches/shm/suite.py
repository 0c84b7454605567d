"""Shared memory and arenas

"Original" is the file that the drop-in replaces, behind the same program; it needs
`MAPMOOR_ORIGINALS`. In a group's round, every rank gets 1 MiB, writes to each page, passes the
caller's own barrier and releases; MPICH2 is built with `HAVE_SHARED_PROCESS_READ`. Times run until
the ranks have ended, since the original never unmaps a POSIX segment. Neither it nor Boost reserves
its memory. Arena times include the create or the attach. Huge pages here need no set-up.
Every contender first touches as much free memory, which a virtual machine may have given back.
"""

from collections.abc import Iterator

from runner import Comparison, Contender, Context, Skip

HUGE = {"MAPMOOR_HUGE_PAGES": "require"}


def groups(context: Context) -> Iterator[Comparison]:
    native = context.build / "native"
    rounds, barriers = (5, 100) if context.quick else (150, 20_000)
    for ranks in (2, 8):

        def mpich2(name: str, program: str, *, ranks: int = ranks) -> Contender:
            command = context.build / f"get_mem_{program}"
            target = 1 if name == "original" else None
            return Contender(name, [command, ranks, rounds], target=target)

        work = f"Get, write and release 1 MiB, {ranks} ranks"
        yield Comparison(
            f"{work}, default back end",
            "µs",
            Contender("mapmoor", [native, "get-mapmoor", ranks, rounds]),
            [
                mpich2("original", "posix_table_original"),
                Contender("Boost.Interprocess", [native, "get-boost", ranks, rounds]),
            ],
        )
        for backend, title in (("posix", "POSIX"), ("sysv", "System V")):
            yield Comparison(
                f"{work}, MPICH2 drop-in, {title}",
                "µs",
                mpich2("mapmoor", f"{backend}_table_mapmoor"),
                [mpich2("original", f"{backend}_table_original")],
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


def arenas(context: Context) -> Iterator[Comparison]:
    ours, original = context.build / "graph_mapmoor", context.build / "graph_original"
    records, mib, reads = (1000, 8, 1000) if context.quick else (1_000_000, 512, 1_000_000)
    boost = Contender("Boost.Interprocess", [context.build / "native", "insert-boost", 1, records])
    for threads, title, target, peers in ((1, "1 thread", 1, [boost]), (2, "2 threads", 2, [])):
        yield Comparison(
            f"Insert 64 B, {title}",
            "µs",
            Contender("mapmoor", [ours, "insert", threads, records]),
            [Contender("original", [original, "insert", threads, records], target=target), *peers],
        )
    for title, work, target in (
        ("Fill a 512 MiB arena", "fill", 5),
        ("A fresh reader's million random reads", "read", 3),
    ):
        yield Comparison(
            f"{title}, with huge pages",
            "µs",
            Contender("mapmoor", [ours, work, mib, reads], HUGE),
            [Contender("original", [original, work, mib, reads], target=target)],
            rounds=5,
        )


def comparisons(context: Context) -> Iterator[Comparison | Skip]:
    if not (context.build / "graph_original").exists():
        yield Skip("Shared memory and arenas", "MAPMOOR_ORIGINALS does not name the original files")
        return
    yield from groups(context)
    yield from arenas(context)
