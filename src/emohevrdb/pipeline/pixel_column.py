"""A batch's pixel field before any frame is read: frame indices, and the kernels to apply."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emohevrdb.core.frame_stores import DecodedFrames, FrameStore
from emohevrdb.pipeline.backends import take_per_row
from emohevrdb.pipeline.copying import BUFFERS, Array
from emohevrdb.pipeline.params import ColorJitter, FrameMask, FrameMean, Normalization, PixelParams
from emohevrdb.pipeline.warps import Size, Warp

# A resize, crop or flip moves ahead of these, so that they process fewer pixels.
_PER_PIXEL_PARAMS = ColorJitter, FrameMask, Normalization


@dataclass(frozen=True, eq=False)
class PixelColumn:
    """One pixel field of a batch.

    Attributes:
        frame_indices: (B, T) indices into `store`. T is 1 for stills.
        frame_shape: The (H, W, C) of the result, whose type is `dtype`.
        params: One entry for each kernel, in order.
    """

    store: FrameStore
    frame_indices: Any
    is_clip: bool
    frame_shape: tuple[int, ...]
    dtype: np.dtype[Any]
    params: tuple[PixelParams, ...] = ()

    @staticmethod
    def from_store(store: FrameStore, frame_indices: Any) -> PixelColumn:
        """`frame_indices` has the shape (B,) for stills, or (B, T) for clips."""
        indices = frame_indices.reshape(len(frame_indices), -1)
        return PixelColumn(store, indices, frame_indices.ndim == 2, store.frame_shape, store.dtype)

    @staticmethod
    def from_array(pixels: Array) -> PixelColumn:
        """`pixels` has the shape (B, H, W, C) or (B, T, H, W, C)."""
        frames = np.ascontiguousarray(pixels).reshape(-1, *pixels.shape[-3:])
        indices = np.arange(len(frames)).reshape(pixels.shape[:-3])
        return PixelColumn.from_store(DecodedFrames(frames, BUFFERS), indices)

    def __len__(self) -> int:
        return len(self.frame_indices)

    @property
    def ndim(self) -> int:
        return 1 + len(self.frame_shape) + self.is_clip

    @property
    def size(self) -> Size:
        return self.frame_shape[0], self.frame_shape[1]

    @property
    def frame_count(self) -> int:
        """The number of frames in each sample of the result."""
        counts = [params.frame_count for params in self.params if isinstance(params, FrameMean)]
        return counts[-1] if counts else int(self.frame_indices.shape[1])

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return (self.frame_count, *self.frame_shape) if self.is_clip else self.frame_shape

    @property
    def sample_bytes(self) -> int:
        return math.prod(self.sample_shape) * self.dtype.itemsize

    def append(self, params: PixelParams) -> PixelColumn:
        dtype = np.dtype(np.float32) if isinstance(params, Normalization) else self.dtype
        return replace(self, params=(*self.params, params), dtype=dtype)

    def warp(self, warp: Warp) -> PixelColumn:
        """Append `warp`, composed with the preceding one where that gives the same image."""
        index = len(self.params)
        while index and warp.is_axis_aligned:
            if not isinstance(self.params[index - 1], _PER_PIXEL_PARAMS):
                break
            index -= 1
        before, after = list(self.params[:index]), self.params[index:]
        if before and isinstance(before[-1], Warp) and (composed := before[-1].compose(warp)):
            before[-1] = composed
        else:
            before.append(warp)
        frame_shape = (*warp.output_size, self.frame_shape[2])
        return replace(self, params=(*before, *after), frame_shape=frame_shape)

    def select_frames(self, indices: Any) -> PixelColumn:
        """Select frames ahead of every kernel, so that the others are never read."""
        if any(isinstance(params, FrameMean) for params in self.params):
            return self.append(FrameMean(indices.shape[1]))  # all frames are equal
        selected = [
            replace(params, is_masked=take_per_row(params.is_masked, indices))
            if isinstance(params, FrameMask)
            else params
            for params in self.params
        ]
        frame_indices = take_per_row(self.frame_indices, indices)
        return replace(self, frame_indices=frame_indices, params=tuple(selected))

    def find_distinct_frames(self, rows: slice) -> tuple[Array, Array]:
        """Return the frame indices of `rows` without consecutive repeats, and the inverse map."""
        indices = self.frame_indices[rows]
        is_first = np.ones(indices.shape, bool)
        is_first[:, 1:] = indices[:, 1:] != indices[:, :-1]
        return indices[is_first], is_first.cumsum().reshape(indices.shape) - 1
