"""Reads values by the names that they carry, as a dict, a pandas row or a table's columns do."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from emohevrdb.spec.facts import ACTIVATION_NAMES, EMOTION_NAMES
from emohevrdb.spec.names import CLASSES_BY_NAME
from emohevrdb.storage.tables import column_key

_MAX_NAME_LENGTH = 100
_CLASS_PATTERN = re.compile(
    "|".join([*sorted(CLASSES_BY_NAME, key=len, reverse=True), r"\d+(?=[\W_]*$)"]),
    re.IGNORECASE | re.ASCII,
)


class ClassGroup(NamedTuple):
    """Seven names that differ only in their class, such as `p_anger` to `p_surprise`.

    Attributes:
        name: What they share, such as `p`.
        indices: The index of each class's name, in the order of the classes.
        has_class_names: False if they number the classes, as `logit_0` does.
    """

    name: str
    indices: tuple[int, ...]
    has_class_names: bool


class NamedValues(NamedTuple):
    """Values and their names. For a table, each value is a column."""

    names: tuple[str, ...]
    values: list[Any]


def find_class_groups(names: Sequence[str]) -> list[ClassGroup]:
    """Return each complete group of seven in `names`."""
    members: dict[tuple[str, bool], list[tuple[int, int, str]]] = defaultdict(list)
    for index, name in enumerate(names):
        if match := _CLASS_PATTERN.search(name[:_MAX_NAME_LENGTH]):
            is_named = not match[0].isdigit()
            number = CLASSES_BY_NAME[match[0].lower()] if is_named else int(match[0])
            shared = (name[: match.start()] + name[match.end() :]).strip(" _-.:()[]")
            members[column_key(shared), is_named].append((number, index, shared))
    groups = []
    for (_, is_named), group in members.items():
        numbers, indices, shared_names = zip(*sorted(group), strict=True)
        if numbers == tuple(range(len(EMOTION_NAMES))):
            groups.append(ClassGroup(shared_names[0] or "probabilities", indices, is_named))
    return groups


@lru_cache(16)  # the rows of one table share their names
def match_classes(names: tuple[str, ...]) -> ClassGroup | None:
    """Return the group that consists of exactly these names."""
    return next(iter(find_class_groups(names)), None) if len(names) == len(EMOTION_NAMES) else None


def get_named_values(value: Any) -> NamedValues | None:
    """Unpack a mapping, Series, named tuple, record or DataFrame. Anything else gives None."""
    if hasattr(value, "columns"):
        return NamedValues(tuple(map(str, value.columns)), [value[c] for c in value.columns])
    if hasattr(value, "items"):
        items = list(value.items())
        return NamedValues(tuple(str(name) for name, _ in items), [item for _, item in items])
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return NamedValues(value._fields, list(value))
    if isinstance(value, np.void | np.ndarray) and value.dtype.names:
        return NamedValues(value.dtype.names, [value[name] for name in value.dtype.names])
    return None


def sort_by_name(value: Any) -> Any:
    """Stack values that are named by class or activation on a last axis, in the released order.

    A value with other names, or none, is returned unchanged.
    """
    if (named := get_named_values(value)) is None:
        return value
    if group := match_classes(named.names):
        indices = group.indices
    elif sorted(named.names) == sorted(ACTIVATION_NAMES):
        indices = tuple(map(named.names.index, ACTIVATION_NAMES))
    else:
        return value
    return np.stack([named.values[index] for index in indices], axis=-1)
