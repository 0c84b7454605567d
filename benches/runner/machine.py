"""Describes the machine that the figures come from."""

import os
import platform
import re
from datetime import date
from pathlib import Path


def _find(path: str, pattern: str) -> str:
    file = Path(path)
    match = re.search(pattern, file.read_text()) if file.exists() else None
    return match[1] if match else "unknown"


def describe() -> str:
    cpu = _find("/proc/cpuinfo", r"model name\s*: (.*)")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    transparent = _find("/sys/kernel/mm/transparent_hugepage/enabled", r"\[(\w+)\]")
    return (
        f"{cpu} ({platform.machine()}), {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()} {platform.release()}, transparent huge pages `{transparent}`; "
        f"{date.today()}"
    )
