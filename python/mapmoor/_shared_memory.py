"""A segment, with the interface of `multiprocessing.shared_memory.SharedMemory`."""

from __future__ import annotations

import os
from typing import TypeVar, cast

from ._native import attach_segment, create_segment, unlink_segment

_Self = TypeVar("_Self", bound="SharedMemory")


class SharedMemory:
    """Memory that processes share by name. It goes with the last process that has it open.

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
        self._token, buf = create_segment(bare, size) if create else attach_segment(bare)
        self._name, self._size = name, len(buf)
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

    def unlink(self) -> None:
        """Frees the name. Those who have the memory open keep it."""
        unlink_segment(self._token)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._token, False, self._size), {"_name": self._name}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name!r}, size={self._size})"
