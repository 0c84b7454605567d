"""A segment, with the interface of `multiprocessing.shared_memory.SharedMemory`."""

from __future__ import annotations

import os
from typing import TypeVar, cast

from ._native import Segment

_Self = TypeVar("_Self", bound="SharedMemory")
# What this process has made. Programs close such memory, and only then have others attach to it.
_created: set[Segment] = set()


def _let_go_of_unlinked() -> None:
    _created.difference_update([it for it in _created.copy() if not it.has_name()])


class SharedMemory:
    """Memory that processes share by name. It never outlasts the processes that hold it.

    Its creator holds it until it is unlinked, and any process for as long as it has it open.

    `size` matters only with `create`. `track` has no effect, since nothing needs tracking.
    """

    def __init__(
        self, name: str | None = None, create: bool = False, size: int = 0, *, track: bool = True
    ) -> None:
        if size < 0 or create and size == 0:
            raise ValueError(f"the size is {size}; it must be positive")
        if name is None:
            if not create:
                raise ValueError("give a name to attach to, or create=True")
            name = f"psm_{os.urandom(8).hex()}"
        # As in shm_open, slashes at the start are no part of the name.
        bare = name.lstrip("/")
        _let_go_of_unlinked()
        segment = Segment.create(bare, size) if create else Segment.attach(bare)
        if create:
            _created.add(segment)
        buf = segment.view()
        self._token, self._name, self._size = segment.token(), name, len(buf)
        self._buf: memoryview | None = buf

    @property
    def buf(self) -> memoryview:
        """The memory, writable. After `close` this is None, as it is in Python's own."""
        return cast(memoryview, self._buf)

    @property
    def name(self) -> str:
        """The name by which other processes attach."""
        return self._name

    @property
    def size(self) -> int:
        """The number of bytes."""
        return self._size

    def close(self) -> None:
        """Lets go of the memory, once no view of it is left."""
        self._buf = None
        _let_go_of_unlinked()

    def unlink(self) -> None:
        """Frees the name. Those who have the memory open keep it."""
        try:
            segment = Segment.attach(self._token)
        except FileNotFoundError:
            return  # The name has gone with the last process that held it.
        segment.unlink()
        _let_go_of_unlinked()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._token, False, self._size), {"_name": self._name}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name!r}, size={self._size})"
