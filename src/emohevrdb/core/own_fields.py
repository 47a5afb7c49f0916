"""Fields that a user attaches to samples, and the checks of their names and values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emohevrdb._support.values import convert_to_builtin, stack_values
from emohevrdb.core.named_values import sort_by_name
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.facts import FRAMES_PER_CLIP
from emohevrdb.spec.names import listed
from emohevrdb.spec.tasks import Field, Kind


@dataclass(frozen=True, eq=False)
class OwnField:
    name: str
    values: NDArray[Any]
    slots: Indices  # for each row of the index, its place in `values`
    is_per_frame: bool

    def __getitem__(self, rows: Indices | int) -> Any:
        return self.values[self.slots[rows]]

    @property
    def declaration(self) -> Field:
        if self.values.dtype.kind == "U":
            return Field(self.name, Kind.TEXT, "str")
        dtype, shape = self.values.dtype.name, self.values.shape[1:]
        return Field(self.name, Kind.TENSOR, dtype, shape, is_per_frame=self.is_per_frame)


def check_name(name: str, taken: Collection[str]) -> None:
    if not isinstance(name, str) or not name.isidentifier() or name.startswith("_"):
        raise ValueError(f"Name the field like a variable, such as 'features', not {name!r:.60}.")
    if name in taken:
        raise ValueError(f"The name {name!r} is one of the dataset's own. Choose another.")


def values_in_order(name: str, values: Any, ids: Sequence[str], owner: str) -> NDArray[Any]:
    """A fresh array with an entry for each of `ids`, from a mapping by id or from such an array."""
    if hasattr(values, "iterrows"):
        values = _align_by_id(name, list(values.iterrows()), ids, owner)
    elif hasattr(values, "keys"):
        values = _align_by_id(name, list(values.items()), ids, owner)
    elif isinstance(values, np.ndarray) and values.dtype.kind in "OT" and values.ndim:
        values = list(values)
    is_sequence = isinstance(values, list | tuple)
    if is_sequence and len(values) == len(ids):
        array = stack_values(name, list(map(sort_by_name, values)), ids)
    else:
        array = np.asarray(sort_by_name(values), object if is_sequence else None).copy()
    if array.ndim and len(array) != len(ids):
        raise ValueError(f"{name} has {len(array):,} values for {owner}.")
    if array.dtype.kind not in ("buifU" if array.ndim == 1 else "buif") or not array.ndim:
        raise TypeError(
            f"{name} needs a number, an array of numbers or a text for each sample, as a mapping "
            "by id or as an array. Make a mapping from (id, value) pairs with dict()."
        )
    return array


def _align_by_id(
    name: str, pairs: list[tuple[Any, Any]], ids: Sequence[str], owner: str
) -> list[Any]:
    values = {convert_to_builtin(key): value for key, value in pairs}
    causes = []
    if missing := [id_ for id_ in ids if id_ not in values]:
        causes.append(f"no value for {listed(missing)}")
    if unknown := sorted(map(str, values.keys() - set(ids))):
        causes.append(f"the unknown {listed(unknown)}")
    if len(values) != len(pairs):  # a pandas index may
        causes.append("an id twice")
    if causes:
        raise ValueError(
            f"{name} has {' and '.join(causes)}, given {owner}. Key it by the ids of exactly these "
            'samples, as table.set_index("id") does, and select afterwards.'
        )
    return [values[id_] for id_ in ids]


def is_per_frame(name: str, shape: tuple[int, ...], is_clip: bool, said: bool | None) -> bool:
    """Whether the first axis of one sample's value is time."""
    could_be = is_clip and shape[:1] == (FRAMES_PER_CLIP,)
    if said and not could_be:
        raise ValueError(
            f"A per-frame field needs clips, and a first axis of {FRAMES_PER_CLIP} in each value. "
            f"{name} has the shape {shape} for each {'clip' if is_clip else 'still'}."
        )
    if said is None and could_be and len(shape) == 1:
        raise ValueError(
            f"{name} has {FRAMES_PER_CLIP} numbers for each clip. Pass per_frame=True if that is "
            "one for each frame, or per_frame=False if they describe the whole clip."
        )
    return could_be if said is None else said
