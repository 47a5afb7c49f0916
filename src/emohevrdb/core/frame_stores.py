"""Sources of decoded frames, addressed by frame index."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emohevrdb._support import threads
from emohevrdb.core.buffers import BufferPool
from emohevrdb.spec.arrays import Indices, PixelArray
from emohevrdb.spec.facts import IMAGE_SHAPE

_MIN_FRAMES_PER_JOB = 2
_MAX_FRAMES_PER_JOB = 64


class FrameStore(ABC):
    """Frames of one `frame_shape`, (H, W, C), and one `dtype`."""

    frame_shape: tuple[int, ...] = IMAGE_SHAPE
    dtype: np.dtype[Any] = np.dtype(np.uint8)

    def __init__(self, buffers: BufferPool) -> None:
        self._buffers = buffers

    @abstractmethod
    def read_into(self, frame_indices: Indices, out: NDArray[Any]) -> None:
        """Fill `out`, of shape (len(frame_indices), H, W, C), on the calling thread."""

    def read(self, frame_indices: Indices) -> NDArray[Any]:
        """Return an array of shape (*frame_indices.shape, H, W, C), read on all free threads."""
        pixels = self._buffers.empty((*np.shape(frame_indices), *self.frame_shape), self.dtype)
        threads.run(self.create_read_jobs(frame_indices, pixels, threads.free_threads()))
        return pixels

    def create_read_jobs(
        self, frame_indices: Indices, out: NDArray[Any], thread_count: int
    ) -> list[Callable[[], None]]:
        """Return jobs that together fill the contiguous array `out`."""
        indices, frames = np.ravel(frame_indices), out.reshape(-1, *self.frame_shape)
        spans = split_into_jobs(len(indices), thread_count)
        return [partial(self.read_into, indices[span], frames[span]) for span in spans]


class EncodedFrames(FrameStore):
    """Frames that `decode_into` reads from JPEGs or from the disk cache."""

    def __init__(
        self, decode_into: Callable[[Indices, PixelArray], None], buffers: BufferPool | None = None
    ) -> None:
        super().__init__(buffers or BufferPool())
        self._decode_into = decode_into

    def read_into(self, frame_indices: Indices, out: NDArray[Any]) -> None:
        self._decode_into(frame_indices, out)


class DecodedFrames(FrameStore):
    """Frames in an array of shape (N, H, W, C).

    `read` may return a view of that array, unless `is_shared` says that later reads depend on it.
    """

    def __init__(
        self, frames: NDArray[Any], buffers: BufferPool, *, is_shared: bool = False
    ) -> None:
        super().__init__(buffers)
        self.frames, self._is_shared = frames, is_shared
        self.frame_shape, self.dtype = frames.shape[1:], frames.dtype

    def read_into(self, frame_indices: Indices, out: NDArray[Any]) -> None:
        self.frames.take(frame_indices, 0, out, "clip")  # "raise" would copy twice

    def read(self, frame_indices: Indices) -> NDArray[Any]:
        indices = frame_indices.ravel().tolist()
        start, stop = indices[0], indices[0] + len(indices)
        if self._is_shared or indices != list(range(start, stop)):
            return super().read(frame_indices)
        return self.frames[start:stop].reshape(*frame_indices.shape, *self.frame_shape)


def split_into_jobs(
    item_count: int,
    thread_count: int,
    frames_per_item: int = 1,
    max_frames_per_job: int = _MAX_FRAMES_PER_JOB,
) -> list[slice]:
    """Split `item_count` items into spans of equal size, in a multiple of `thread_count`."""
    rounds = math.ceil(item_count * frames_per_item / (thread_count * max_frames_per_job))
    min_size = math.ceil(_MIN_FRAMES_PER_JOB / frames_per_item)
    size = max(min_size, math.ceil(item_count / (thread_count * max(1, rounds))))
    return [slice(start, min(start + size, item_count)) for start in range(0, item_count, size)]
