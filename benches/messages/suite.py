"""Queues and segments

Two processes. The producer writes every byte of a message, and the consumer reads a word of each
cache line. Up to 1,024 small messages or four batches may wait. mapmoor is called through its
shared library; iceoryx2 0.10 is linked into a Rust program, and its subscriber polls, except in a
round trip, where it blocks on an event. A waiter in mapmoor stays awake for 200 µs before it
sleeps, so on two cores its round trip never sleeps; on one core every contender must give way. A
death comes just after the waiter has fallen asleep, which is the worst moment.
"""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from runner import Comparison, Contender, Context, Skip

NAMES = {"boost": "Boost.Interprocess", "socket": "Unix socket"}
ONE_CORE = ("taskset", "--cpu-list", "0")


def build_iceoryx2(context: Context) -> list[str | Path]:
    """Gives its command. It is not built with the other programs, since CI builds those."""
    folder = context.deps / "iceoryx2"
    manifest = Path(__file__).parent / "iceoryx2/Cargo.toml"
    build: list[str | Path] = ["cargo", "build", "--quiet", "--locked", "--release"]
    steps: list[list[str | Path]] = [
        [context.source / "scripts/need", "iceoryx2"],
        [*build, "--manifest-path", manifest, "--target-dir", folder],
    ]
    if all(subprocess.call(step) == 0 for step in steps):
        return [folder / "release/peer"]
    return ["sh", "-c", "echo it could not be built, which needs Rust 1.89; exit 77"]


def messages(context: Context) -> Iterator[Comparison]:
    iceoryx2 = build_iceoryx2(context)

    def compare(
        title: str,
        work: tuple[str, int, int, int],
        targets: dict[str, float | None],
        prefix: tuple[str, ...] = (),
    ) -> Comparison:
        def contender(name: str, target: float | None = None) -> Contender:
            program = iceoryx2 if name == "iceoryx2" else [context.build / "channels", name]
            count = 100 if context.quick else work[3]
            command: list[str | int | Path] = [*prefix, *program, *work[:3], count]
            return Contender(NAMES.get(name, name), command, target=target)

        others = [contender(name, target) for name, target in targets.items()]
        return Comparison(title, "µs", contender("mapmoor"), others, rounds=7)

    small, batch, trip = (
        ("stream", 64, 1024, 300_000),
        ("stream", 1 << 20, 4, 1000),
        ("echo", 64, 16, 10_000),
    )
    yield compare("A 64 B message", small, {"iceoryx2": 1, "boost": 3, "socket": None})
    yield compare("A 1 MiB batch", batch, {"iceoryx2": 1, "boost": None, "socket": 3})
    yield compare("A round trip, blocking", trip, {"iceoryx2": 1, "boost": 1, "socket": 1})
    untargeted: dict[str, float | None] = {"iceoryx2": None, "boost": None, "socket": None}
    yield compare("A round trip, blocking, on one core", trip, untargeted, ONE_CORE)


def comparisons(context: Context) -> Iterator[Comparison | Skip]:
    try:
        yield from messages(context)
    finally:
        for path in Path("/dev/shm").glob("mapmoor-bench-iox2-*"):
            path.unlink()
    lock, count = context.build / "lock", 1000 if context.quick else 10_000_000
    yield Comparison(
        "Lock and unlock, uncontended",
        "µs",
        Contender("mapmoor", [lock, "mapmoor", count]),
        [
            Contender("robust pthread_mutex", [lock, "pthread", count], target=0.67),
            Contender(NAMES["boost"], [lock, "boost", count]),
        ],
    )
    for title, kind in (("has its lock", "death"), ("has its space in a queue", "queue-death")):
        yield Comparison(
            f"From a holder's death until a waiter {title}",
            "µs",
            Contender("mapmoor", [lock, kind]),
            bound=100_000,
            warm_ups=0,
        )
