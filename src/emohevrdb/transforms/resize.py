"""Antialiased resizing."""

from typing import cast

import numpy as np

from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import Traits
from emohevrdb.pipeline.seeds import BatchRng
from emohevrdb.pipeline.warps import Size, create_resize
from emohevrdb.transforms.base import CACHEABLE, BatchedTransform
from emohevrdb.transforms.checks import check_size


class Resize(BatchedTransform):
    """Resizes every image and frame, bilinearly and with antialiasing.

    Args:
        size: The side of a square, or (height, width).
    """

    def __init__(self, size: int | Size) -> None:
        sides = cast(Size, tuple(cast(Size, size)) if np.ndim(size) else (size, size))
        check_size(sides)
        self.size = int(sides[0]), int(sides[1])

    def get_traits(self) -> Traits:
        return CACHEABLE

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        batch.reject_points()
        batch.update_pixels(self._resize)

    def _resize(self, column: PixelColumn) -> PixelColumn:
        if column.size == self.size:
            return column
        if column.dtype not in (np.uint8, np.float32):
            raise ValueError(f"Resize needs uint8 or float32 pixels, not {column.dtype}.")
        return column.warp(create_resize(len(column), column.size, self.size))

    def __repr__(self) -> str:
        return f"Resize({self.size})"
