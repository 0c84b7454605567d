"""Takes the samples of one comparison."""

import math
import os
import shlex
import signal
import subprocess
from pathlib import Path

from . import Comparison, Contender, Context, Skip
from .results import Result, Series

SKIPPED = 77


class SampleError(Exception):
    """A command failed, or printed no sample."""


def sample(contender: Contender, folder: Path, timeout: float) -> float | str:
    """Gives one sample, or the reason why the contender cannot run here."""
    if contender.before:
        contender.before()
    command = [str(word) for word in contender.command]
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, **contender.env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            out, err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise SampleError(f"{shlex.join(command)} took over {timeout:g} s") from None
        finally:
            if process.returncode is None:
                # The whole group, so that no rank outlives its launcher.
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode == SKIPPED:
        return " ".join((out + err).split()).removeprefix("skipped: ")
    if process.returncode:
        raise SampleError(f"{shlex.join(command)} exited with {process.returncode}:\n{out}{err}")
    try:
        value = float(out.strip().splitlines()[-1].split()[0])
    except (IndexError, ValueError):
        value = math.nan
    if not 0 <= value < math.inf:
        raise SampleError(f"{shlex.join(command)} did not end with a sample: {out!r}")
    return value


def measure(comparison: Comparison, context: Context) -> tuple[Result | None, list[Skip]]:
    """Runs the contenders in turn, round after round, so that noise falls on all alike."""
    warm_ups, rounds = (0, 1) if context.quick else (comparison.warm_ups, comparison.rounds)
    entries = [
        (contender, Series(contender.name, [], contender.target, contender.is_limit))
        for contender in (comparison.ours, *comparison.others)
    ]
    skips = []
    for round_ in range(-warm_ups, rounds):
        first = round_ % len(entries)
        for contender, series in entries[first:] + entries[:first]:
            value = sample(contender, context.scratch, comparison.timeout)
            if isinstance(value, str):
                if contender is comparison.ours:
                    return None, [Skip(comparison.work, value)]
                skips.append(Skip(f"{comparison.work}, against {contender.name}", value))
                entries = [entry for entry in entries if entry[0] is not contender]
            elif round_ >= 0:
                series.samples.append(value)
    ours, *others = (series for _, series in entries)
    result = Result(
        comparison.work,
        comparison.unit,
        comparison.higher_is_better,
        comparison.bound,
        ours,
        others,
    )
    return result, skips
