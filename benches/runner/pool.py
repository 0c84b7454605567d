"""Reserves huge pages while a suite measures."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from . import Context


@contextmanager
def reserved(context: Context, pages: int) -> Iterator[str]:
    """Holds more pages in the pool. Gives "", or the reason why it cannot."""
    holder = ["sh", "-c", "echo && cat"]  # Ends when its input does, even if we are killed.
    command = [str(context.source / "scripts/with-huge-pages"), str(pages), "--", *holder]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        yield process.stdout.readline().decode().strip().removeprefix("skipped: ")
