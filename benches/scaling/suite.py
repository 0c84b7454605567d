"""Scaling

The time to take and free one item with ten times as many live, against itself. A ratio near 1 means
that the whole job's time is linear; work that is quadratic would give 0.1.
"""

from collections.abc import Iterator

from runner import Comparison, Contender, Context


def comparisons(context: Context) -> Iterator[Comparison]:
    few = 30 if context.quick else 3000
    for items, title in (("windows", "Loader windows"), ("blocks", "Lazy blocks of 8 MiB")):
        program = context.build / "items"
        yield Comparison(
            f"{title}, {10 * few:,} live",
            "µs",
            Contender("mapmoor", [program, items, 10 * few]),
            [Contender(f"{few:,} live", [program, items, few], target=0.5)],
        )
