"""Reuses the memory of batches that nobody holds any more."""

import math
import weakref
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_MIN_POOLED_BYTES = 1 << 20
_SPARE_BYTES = 1 << 28
_CACHE_LINE_BYTES = 64


class BufferPool:
    """Page faults on fresh memory cost more than copying cached pixels into it."""

    def __init__(self, max_bytes: int = 1 << 29) -> None:
        self._max_bytes = max_bytes
        self._spare: deque[NDArray[np.uint8]] = deque()

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        size = int(math.prod(shape)) * np.dtype(dtype).itemsize
        if not _MIN_POOLED_BYTES <= size < self._max_bytes:
            return np.empty(shape, dtype)
        memory = self._take(_round_up(size))
        # Through a memoryview, `lease` is the base of every view and tensor made from it,
        # so it dies, and frees the memory for reuse, only after the last of them.
        lease = np.frombuffer(memory.data, dtype, math.prod(shape))
        weakref.finalize(lease, self._give_back, memory)
        return lease.reshape(shape)

    def _take(self, size: int) -> NDArray[np.uint8]:
        with suppress(IndexError):  # another thread took the last one
            for _ in range(len(self._spare)):
                memory = self._spare.pop()
                if memory.size == size:
                    return memory
                self._spare.appendleft(memory)
        return _aligned(size)

    def _give_back(self, memory: NDArray[np.uint8]) -> None:
        with suppress(IndexError):
            while (len(self._spare) - 1) * memory.size > _SPARE_BYTES:
                self._spare.popleft()
        self._spare.append(memory)

    def __reduce__(self) -> tuple[Any, ...]:
        return BufferPool, (self._max_bytes,)


def _round_up(size: int) -> int:
    """Two size classes for each doubling, so that arrays of similar sizes share their memory."""
    step = 1 << (size.bit_length() - 2)
    return int(-(-size // step) * step)


def _aligned(size: int) -> NDArray[np.uint8]:
    """Some processors copy from a mapped file at half the speed into NumPy's 16-byte alignment."""
    memory = np.empty(size + _CACHE_LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE_BYTES :][:size]
