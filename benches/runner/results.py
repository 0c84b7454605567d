"""Samples, what follows from them, and the file that keeps them."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median, quantiles
from typing import Literal

from . import Skip


@dataclass(frozen=True)
class Series:
    """One contender's samples, one for each round."""

    name: str
    samples: list[float]
    target: float | None
    is_limit: bool = False

    @property
    def median(self) -> float:
        return median(self.samples)


@dataclass(frozen=True)
class Ratio:
    """How many times better mapmoor is than `other`: the quartiles of the rounds' ratios."""

    other: Series
    value: float
    low: float
    high: float

    @property
    def outcome(self) -> Literal["win", "tie", "loss"]:
        # As printed, so that the page never shows a win or a loss whose spread ends at 1.
        if float(f"{self.low:.3g}") <= 1 <= float(f"{self.high:.3g}"):
            return "tie"
        return "win" if self.value > 1 else "loss"

    @property
    def met(self) -> bool | None:
        return None if self.other.target is None else self.value >= self.other.target


@dataclass(frozen=True)
class Result:
    work: str
    unit: str
    higher_is_better: bool
    bound: float | None
    ours: Series
    others: list[Series]

    def advantage(self, ours: float, theirs: float) -> float:
        top, bottom = (ours, theirs) if self.higher_is_better else (theirs, ours)
        if top == bottom:
            return 1.0
        return top / bottom if bottom else math.inf

    def ratios(self) -> list[Ratio]:
        """One for each other contender. Samples are paired by round, whose noise both share."""
        ratios = []
        for other in self.others:
            rounds = list(map(self.advantage, self.ours.samples, other.samples))
            low, high = min(rounds), max(rounds)
            if len(rounds) > 1 and math.isfinite(high):
                low, _, high = quantiles(rounds, method="inclusive")
            ratios.append(Ratio(other, median(rounds), low, high))
        return ratios

    @property
    def bound_met(self) -> bool | None:
        return None if self.bound is None else self.advantage(self.ours.median, self.bound) >= 1


@dataclass(frozen=True)
class Run:
    """All that one run of one suite gave."""

    name: str
    description: str
    machine: str
    results: list[Result]
    skips: list[Skip]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), ensure_ascii=False) + "\n", encoding="utf-8")

    @staticmethod
    def load(path: Path) -> "Run":
        run = json.loads(path.read_text(encoding="utf-8"))
        for result in run["results"]:
            result["ours"] = Series(**result["ours"])
            result["others"] = [Series(**other) for other in result["others"]]
        run["results"] = [Result(**result) for result in run["results"]]
        run["skips"] = [Skip(**skip) for skip in run["skips"]]
        return Run(**run)
