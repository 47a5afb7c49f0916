"""The role of each field of an example, and the layout that transforms require."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Any

import numpy as np
from PIL import Image

from emohevrdb.spec.facts import CHANNELS
from emohevrdb.spec.tasks import (
    PIXEL_FIELDS,
    RELEASED_FIELDS,
    Example,
    PerFrameName,
    with_per_frame_names,
)

# Pixel coordinates that a user may add to an example: (N, 2), or (T, N, 2) for a clip.
POINT_FIELDS = ("keypoints", "landmarks", "corners")

# The rank that a field has in one example if its first axis is time.
_CLIP_RANKS = {
    "frames": 4, "side_frames": 4, "frame_timestamps_ms": 1, "activations": 2,
} | dict.fromkeys(POINT_FIELDS, 3)  # fmt: skip
_ALLOWED_RANKS = {name: (4,) if name.endswith("frames") else (3,) for name in PIXEL_FIELDS} | {
    "activations": (1, 2),
    "frame_timestamps_ms": (1,),
}
_ADAPTERS = (
    "In PyTorch, pass them as example_transform=; "
    "elsewhere, use for_huggingface or map_tf_dataset from emohevrdb.transforms."
)


class Role(Flag):
    """What a transform acts on. A clip's frames are both `PIXELS` and `TIME`."""

    PIXELS = auto()
    ACTIVATIONS = auto()
    TIME = auto()


@dataclass(frozen=True)
class Schema:
    """The fields that a batch starts with.

    Attributes:
        ranks: The number of axes of each field in one example.
        per_frame_ranks: The same for the custom fields whose first axis is time. With another
            rank, as after pooling, such a field no longer follows the frames.
    """

    ranks: Mapping[str, int]
    per_frame_ranks: Mapping[str, int] = field(default_factory=dict)

    @staticmethod
    def from_example(example: Mapping[str, Any]) -> Schema:
        per_frame = {str(key): key.ndim for key in example if type(key) is PerFrameName}
        return Schema({name: get_rank(value) for name, value in example.items()}, per_frame)

    def with_per_frame(self, names: Collection[str]) -> Schema:
        """Return the schema with a time axis in the fields that a `per_frame` argument names."""
        if not names:
            return self
        if invalid := sorted(name for name in names if not self.ranks.get(name)):
            raise ValueError(
                f"per_frame names {invalid}, but the fields with an axis are "
                f"{[name for name, rank in self.ranks.items() if rank]}."
            )
        added = {name: self.ranks[name] for name in names}
        return Schema(self.ranks, {**self.per_frame_ranks, **added})

    def is_per_frame(self, name: str, rank: int) -> bool:
        return _CLIP_RANKS.get(name, self.per_frame_ranks.get(name)) == rank

    def get_roles(self, name: str) -> Role:
        roles = Role.TIME if self.is_per_frame(name, self.ranks[name]) else Role(0)
        if name in PIXEL_FIELDS:
            return roles | Role.PIXELS
        return roles | Role.ACTIVATIONS if name == "activations" else roles

    def mark_per_frame_keys(self, example: Example) -> Example:
        """Return `example` with keys from which a direct call recovers `per_frame_ranks`."""
        names = [PerFrameName(name, rank) for name, rank in self.per_frame_ranks.items()]
        return with_per_frame_names(example, names)

    def check_not_renamed(self, example: Mapping[str, Any], roles: Role, consumer: object) -> None:
        """Raise if a field with one of `roles` is missing, and a new array may have replaced it."""
        missing = self.ranks.keys() - example.keys() - set(POINT_FIELDS)
        if not (needed := sorted(name for name in missing if self.get_roles(name) & roles)):
            return
        added = example.keys() - self.ranks.keys() - RELEASED_FIELDS - set(POINT_FIELDS)
        if arrays := sorted(name for name in added if get_rank(example[name])):
            raise create_rename_error(needed[0], arrays[0], consumer)

    def find_added_pixel_fields(self, fields: Mapping[str, Any]) -> list[str]:
        """Return the new fields with the rank of the pixels and RGB as their last axis."""
        if not (added := fields.keys() - self.ranks.keys()):
            return []
        ranks = {getattr(fields[name], "ndim", 0) for name in PIXEL_FIELDS if name in fields}
        return [
            name
            for name in added - set(PIXEL_FIELDS)
            if isinstance(value := fields[name], np.ndarray)
            and is_pixel_array(value)
            and value.ndim in ranks
            and value.shape[-1] == 3
        ]


def get_rank(value: Any) -> int:
    """The number of axes of an array or a nested list, without converting it."""
    if isinstance(value, list | tuple):
        return 1 + (get_rank(value[0]) if value else 0)
    return int(getattr(value, "ndim", 0))


def is_pixel_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim >= 3 and value.dtype.kind in "buif"


def create_rename_error(missing_name: str, new_name: str, consumer: object) -> ValueError:
    return ValueError(
        f"{consumer} acts on {missing_name!r}, which is missing, and would leave the new field "
        f"{new_name!r} unchanged. Rename or remove {missing_name!r} after the transform."
    )


def check_has_pixel_field(example: Mapping[str, Any]) -> None:
    """Raise if a camera is missing, and an image is under a name that transforms do not know."""
    is_paired = "id" in example and example["id"] == example.get("reenactment_id")
    if len(example.keys() & PIXEL_FIELDS) >= (2 if is_paired else 1):
        return
    for name in example.keys() - RELEASED_FIELDS:
        value = example[name]
        while isinstance(value, list) and value:
            value = value[0]
        is_array = is_pixel_array(value) and value.dtype == np.uint8 and value.shape[-1] == 3
        is_encoded = isinstance(value, dict) and value.keys() == {"bytes", "path"}
        if is_array or is_encoded or isinstance(value, Image.Image):
            raise ValueError(
                f"The field {name!r} holds pixels, but transforms act only on "
                f"{', '.join(PIXEL_FIELDS)}. Rename it after the transform, or remove it."
            )


def check_example(example: object) -> None:
    """Reject tensors, batches and channels-first pixels, whose axes transforms would misread."""
    if not isinstance(example, Mapping):
        raise TypeError(
            f"Transforms take an example dict, not a {type(example).__name__}. {_ADAPTERS}"
        )
    if get_rank(example.get("id")):
        raise ValueError(f"Transforms take one example, but this is a batch. {_ADAPTERS}")
    check_has_pixel_field(example)
    schema = Schema.from_example(example)
    time_fields = [name for name, rank in schema.ranks.items() if schema.is_per_frame(name, rank)]
    for name in [name for name in _ALLOWED_RANKS if name in example]:
        if not isinstance(value := example[name], np.ndarray):
            raise TypeError(
                f"{name} must be a NumPy array, not a {type(value).__name__}. {_ADAPTERS}"
            )
        if name == "activations":  # any subset of the channels is valid, but not (63, T)
            is_transposed = time_fields == [name] and len(value) == CHANNELS != value.shape[1]
        else:
            is_transposed = name in PIXEL_FIELDS and value.shape[-1:] != (3,)
        if is_transposed or value.ndim not in _ALLOWED_RANKS[name] or not value.size:
            raise ValueError(
                f"{name} has the shape {value.shape}. Transforms take one example, channels last: "
                "image (H, W, 3), frames (T, H, W, 3), activations (63,) or (T, 63)."
            )
    lengths = {name: len(example[name]) for name in time_fields}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The clip's fields differ in length: {lengths}.")
