"""Allocates a batch's pixel arrays, and joins examples into columns."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from emohevrdb.pipeline.copying import Array, copy_into
from emohevrdb.pipeline.schema import is_pixel_array
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example

MAX_POOLED_BATCH_BYTES = 1 << 31  # over a hundred clips as float32


class Layout(NamedTuple):
    """Where pixels go. Their axes are always (..., H, W, C), whatever their order in memory."""

    is_planar: bool  # in memory as (..., C, H, W)
    allocate: Callable[[tuple[int, ...], np.dtype[Any]], Array]

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        if not self.is_planar:
            return self.allocate(shape, dtype)
        *leading, height, width, channels = shape
        planes = self.allocate((*leading, channels, height, width), dtype)
        return planes.swapaxes(-3, -2).swapaxes(-2, -1)


class PixelOutput:
    """The memory for a batch's results, which any thread may request.

    With `is_stacked`, all rows of a field share one array. Otherwise they may differ in shape.
    """

    def __init__(self, batch_size: int, layout: Layout, *, is_stacked: bool) -> None:
        self._batch_size, self._layout, self._is_stacked = batch_size, layout, is_stacked
        self._arrays: dict[str, Array] = {}
        self._lock = Lock()

    def get_array(
        self, name: str, rows: slice, sample_shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> Array:
        if not self._is_stacked:
            return self._layout.empty((rows.stop - rows.start, *sample_shape), dtype)
        with self._lock:
            if name not in self._arrays:
                self._arrays[name] = self._layout.empty((self._batch_size, *sample_shape), dtype)
            array = self._arrays[name]
        if (array.shape[1:], array.dtype) != (sample_shape, dtype):
            raise create_shape_error(name)
        return array[rows]

    def copy_examples(self, examples: Sequence[Example], first_row: int) -> None:
        """Copy the pixels of `examples` to their rows, and replace them by views of those."""
        for row, example in enumerate(examples, first_row):
            for name in example.keys() & PIXEL_FIELDS:
                if is_pixel_array(pixels := example[name]):
                    rows = slice(row, row + 1)
                    example[name] = self.get_array(name, rows, pixels.shape, pixels.dtype)[0]
                    copy_into(example[name], pixels)

    def collate(self, examples: Sequence[Example]) -> Example:
        """Return the stacked arrays, and a list for each other field of `examples`."""
        columns = collate_lists(examples)
        arrays = self._arrays.items()
        return columns | {k: array for k, array in arrays if all(map(is_pixel_array, columns[k]))}


def collate_lists(examples: Sequence[Example]) -> Example:
    for example in examples:
        if difference := example.keys() ^ examples[0].keys():
            raise ValueError(f"The transform gives {min(difference)} for some examples only.")
    return {name: [example[name] for example in examples] for name in examples[0]}


def stack_column(name: str, values: Sequence[Any]) -> Array:
    try:
        return np.array(values)
    except ValueError:
        raise create_shape_error(name) from None


def create_shape_error(name: str) -> ValueError:
    return ValueError(f"The transform gives {name} of several shapes or dtypes. A batch needs one.")
