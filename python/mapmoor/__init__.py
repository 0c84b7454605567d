"""Shared memory, queues and file mapping that leave nothing behind, however a process ends.

All give `memoryview`s, which numpy can view with no copy. A view keeps its memory alive.
"""

from ._native import Arena, Loader, Queue, Received, Record, Reserved, __version__
from ._shared_memory import SharedMemory

__all__ = [
    "Arena",
    "Loader",
    "Queue",
    "Received",
    "Record",
    "Reserved",
    "SharedMemory",
    "__version__",
]
