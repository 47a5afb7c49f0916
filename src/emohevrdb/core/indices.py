"""Parses every form of index into a dataset or a clip: integers, ids, slices and masks."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeGuard

import numpy as np

from emohevrdb._support.values import convert_to_builtin
from emohevrdb.spec.arrays import Indices

FindId = Callable[[str], int]


def is_single_key(key: object) -> bool:
    """Whether `key` selects one item, and not a sequence of them."""
    if isinstance(key, str | bytes):
        return True
    return not isinstance(key, slice | Sequence) and len(getattr(key, "shape", ())) == 0


def _reject_id(id_: str) -> NoReturn:
    raise TypeError(f"An index must be an integer, got {id_!r:.60}.")


def parse_index(key: object, length: int, find_id: FindId = _reject_id) -> int:
    """Return the index of one integer or id. A negative one counts from the end."""
    key = convert_to_builtin(key)
    if isinstance(key, str):
        return find_id(key)
    if not _is_integer(key):
        raise TypeError(
            f"An index must be an integer or an id, got {type(key).__name__} {key!r:.60}. "
            "Pass several as a list, a one-dimensional array, a slice or a boolean mask."
        )
    if not -length <= key < length:
        raise IndexError(f"Index {key} is out of range for length {length}.")
    return key


def parse_indices(keys: Any, length: int, find_id: FindId = _reject_id) -> Indices:
    """Return the indices that a slice, a mask, or a sequence of integers or of ids selects."""
    if isinstance(keys, slice):
        return np.arange(*keys.indices(length))
    if is_single_key(keys):
        raise TypeError(
            f"Expected a list, an array, a slice or a mask of indices, got {keys!r:.60}."
        )
    array = keys if _is_numeric_array(keys) else _convert_keys(keys, find_id)
    if array.ndim != 1:
        _reject_rank(array.shape)
    if array.dtype == bool:
        if len(array) != length:
            raise IndexError(f"A mask must have the length {length}, got {len(array)}.")
        return _align_mask(keys, array, find_id)
    for extreme in (array.min(), array.max()) if len(array) else ():
        parse_index(extreme, length)
    return array.astype(np.intp, copy=False)


def _is_numeric_array(keys: object) -> bool:
    return isinstance(keys, np.ndarray) and keys.dtype.kind in "biu"


def _convert_keys(keys: Any, find_id: FindId) -> np.ndarray:
    items = list(convert_to_builtin(keys))
    if set(map(type, items)) == {int}:  # a sampler's batch
        return np.array(items)
    items = list(map(convert_to_builtin, items))
    if nested := [item for item in items if isinstance(item, list | tuple)]:
        _reject_rank((len(items), len(nested[0])))
    types = sorted({"int" if _is_integer(item) else type(item).__name__ for item in items})
    if types == ["str"]:
        return np.array(list(map(find_id, items)))
    if types not in ([], ["int"], ["bool"]):
        raise TypeError(
            f"Indices must be all integers, all ids or all booleans, got {' and '.join(types)}."
        )
    return np.array(items)


def _is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, int) and not isinstance(value, bool)


def _reject_rank(shape: tuple[int, ...]) -> NoReturn:
    raise IndexError(
        f"Indices must have one dimension, got the shape {shape}. "
        "In place of np.where(mask) or mask.nonzero(), pass the mask itself."
    )


def _align_mask(keys: Any, mask: np.ndarray, find_id: FindId) -> Indices:
    """Return the indices where `mask` is true. A pandas Series is aligned by its index."""
    if not hasattr(keys, "iloc"):
        return np.flatnonzero(mask)
    if keys.index.inferred_type == "string":
        return np.sort(np.array([find_id(id_) for id_ in keys.index[mask]], np.intp))
    if not keys.index.is_monotonic_increasing:
        raise IndexError(
            "The index of this pandas mask is not sorted, so its rows may not be in the order of "
            'the samples. Select by id, as in data[table["id"][mask]].'
        )
    return np.flatnonzero(mask)
