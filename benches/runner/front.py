"""The README's chart: whole jobs under `mapmoor run --fast`, against the host's defaults."""

from collections.abc import Sequence
from dataclasses import replace

from .chart import Bar
from .results import Run

# The work, as a suite names it, and its label.
HEADLINES = {
    "gpt2_xnn, warm start": "ExecuTorch: DistilGPT-2's first output",
    "gpt2_xnn, cold start": "The same, from a cold disk",
    "gpt2_xnn, first start": "The same, the very first time",
    "gpt2_xnn, steady inference": "Each later output",
    "4 million `write_at`, Open MPI 5.0": "Open MPI 5: a job that writes 4 million small records",
    "4 million `write_at`, MPICH 4.0": "The same on MPICH",
    "4 million `Write_at` from mpi4py, Open MPI 4.1": "The same from mpi4py, on Open MPI 4",
    "PnetCDF, 100,000 collective rows, Open MPI 4.1": "PnetCDF: 100,000 small rows",
    "HDF5, 100,000 collective rows, Open MPI 4.1": "HDF5: 100,000 small rows",
    "100 `write_at`, Open MPI 5.0": "A job that writes only 100 records",
}


def bars(runs: Sequence[Run]) -> list[Bar]:
    """Each headline that was measured, against the first of its other contenders."""
    ratios = {it.work: it.ratios()[0] for run in runs for it in run.results if it.others}
    return [
        (label, replace(ratios[work], other=replace(ratios[work].other, target=None)))
        for work, label in HEADLINES.items()
        if work in ratios
    ]
