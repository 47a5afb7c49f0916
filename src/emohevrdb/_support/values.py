"""Converts the values of NumPy, pandas, PyTorch and TensorFlow without coercing their types."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TYPE_NAMES = {"b": "boolean", "U": "string"} | dict.fromkeys("iuf", "number")


def convert_to_builtin(value: Any) -> Any:
    """Return a tensor or an array, on any device, as a scalar or a list. Bytes become a string."""
    if hasattr(value, "numpy") and not hasattr(value, "tolist"):
        value = value.numpy()
    if hasattr(value, "tolist"):
        value = value.tolist()
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def stack_values(name: str, values: Sequence[Any], keys: Sequence[object]) -> NDArray[Any]:
    """Stack values of one shape and type. `keys` identifies each of them in an error."""
    arrays = [np.asarray(value) for value in values]
    types = [_TYPE_NAMES.get(array.dtype.kind, array.dtype.name) for array in arrays]
    for key, array, type_name in zip(keys, arrays, types, strict=True):
        if array.shape != arrays[0].shape:
            shapes = f"{arrays[0].shape} for {keys[0]}, but {array.shape} for {key}"
            raise ValueError(f"{name} has the shape {shapes}.")
        if type_name != types[0]:
            raise TypeError(
                f"{name} mixes types: {types[0]} for {keys[0]}, but {type_name} for {key}."
            )
    return np.array(arrays)
