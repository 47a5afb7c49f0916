"""The array operations that NumPy and PyTorch spell differently.

`sample_params` uses them, so that it runs on a device's tensors without reading a value back.
"""

from functools import singledispatch
from typing import Any

import numpy as np


class ArrayBackend:
    """The operations for NumPy arrays. `emohevrdb.torch` registers a subclass for tensors."""

    is_on_host = True  # whether values can be read without waiting for a device

    def asarray(self, values: Any) -> Any:
        return np.asarray(values)

    def where(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        return np.where(condition, if_true, if_false)

    def cast(self, values: Any, dtype: Any) -> Any:
        """`dtype` is a name such as "int64", or the dtype of another array."""
        return values.astype(dtype, copy=False)

    def is_floating(self, values: Any) -> bool:
        return bool(values.dtype.kind == "f")

    def take_channels(self, values: Any, channel_indices: Any) -> Any:
        return values.take(channel_indices, axis=-1)


_NUMPY = ArrayBackend()


@singledispatch
def find_backend(array: object) -> ArrayBackend:
    return _NUMPY


def get_backend(*arrays: object) -> ArrayBackend:
    """Return the backend of the first argument that is a tensor, or else NumPy's."""
    for array in arrays:
        if type(array) is not np.ndarray and (backend := find_backend(array)) is not _NUMPY:
            return backend
    return _NUMPY


def take_per_row(values: Any, indices: Any) -> Any:
    """Index axis 1 of `values`, (B, T, ...), with other `indices`, (B, N), in each row."""
    backend = get_backend(values, indices)
    rows = backend.asarray(np.arange(len(values))[:, None])
    return backend.asarray(values)[rows, backend.asarray(indices)]


def find_first(matches: Any) -> Any:
    """Return the index of the first true value in each row of `matches`, or -1."""
    backend = get_backend(matches)
    return backend.where(matches.any(1), backend.cast(matches, "uint8").argmax(1), -1)


def append_axes(values: Any, rank: int) -> Any:
    """Reshape per-sample or per-frame `values` to broadcast against an array of `rank` axes."""
    return values.reshape(*values.shape, *[1] * (rank - values.ndim))
