"""What a suite uses to declare its comparisons.

A suite is `benches/<name>/suite.py`. The first line of its docstring is the title of its section in
docs/benchmarks.md, and the rest describes its method. It defines:

    def comparisons(context: Context) -> Iterator[Comparison | Skip]:
        program = context.build / "copy"
        yield Comparison(
            "Copy 1 MiB",
            unit="µs",
            ours=Contender("mapmoor", [program, "mapmoor"]),
            others=[Contender("stock", [program, "stock"], target=2.0)],
        )

Each comparison is measured before the generator resumes, so a `with` block around a `yield` can
set something up and undo it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Context:
    """Where things are."""

    source: Path  # The repository.
    build: Path  # This suite's programs.
    prefix: Path  # The mapmoor installation.
    deps: Path  # What scripts/need fetched.
    scratch: Path  # An empty folder on disk, in which commands run. It is removed afterwards.
    quick: bool  # Only checking that the suite works: use small sizes.


@dataclass(frozen=True)
class Contender:
    """A command that takes one sample, and prints it as the first word of its last line.

    It exits with 77, and prints the reason, if it cannot run on this machine.
    """

    name: str
    command: Sequence[str | int | Path]
    env: Mapping[str, str] = field(default_factory=dict)
    target: float | None = None  # How many times better than this one ours must be.
    before: Callable[[], object] | None = None  # Runs before each sample.
    is_limit: bool = False  # Not a rival: it only shows what the machine can do.


@dataclass(frozen=True)
class Comparison:
    """One piece of work, done by mapmoor and by what it is compared with."""

    work: str
    unit: str
    ours: Contender
    others: Sequence[Contender] = ()
    higher_is_better: bool = False
    bound: float | None = None  # A target for our own median, in `unit`.
    rounds: int = 9
    warm_ups: int = 1
    timeout: float = 300  # Seconds for one sample.


@dataclass(frozen=True)
class Skip:
    """Work that was not measured. The page lists it, with the reason."""

    work: str
    reason: str
