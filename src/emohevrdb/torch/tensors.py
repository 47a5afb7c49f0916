"""From arrays to tensors, and through the containers that hold tensors."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, MutableMapping
from copy import copy
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from emohevrdb.core.frame_stores import FrameStore
from emohevrdb.pipeline.collation import stack_column
from emohevrdb.pipeline.copying import BUFFERS, Array
from emohevrdb.pipeline.schema import Schema
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example, PerFrameName, inputs_first


class TensorFrames(FrameStore):
    """Frames in a tensor of shape (N, H, W, C), on any device."""

    def __init__(self, frames: torch.Tensor) -> None:
        super().__init__(BUFFERS)
        if frames.dtype not in (torch.uint8, torch.float32):
            raise ValueError(f"Pixels must be uint8 or float32, got {frames.dtype}.")
        self.frames, self.frame_shape = frames, tuple(frames.shape[1:])
        self.dtype = np.dtype(np.uint8 if frames.dtype == torch.uint8 else np.float32)

    def read_into(self, frame_indices: Indices, out: Array) -> None:
        """Copy frames to the host, for a step that runs only there."""
        torch.from_numpy(out).copy_(self.frames[torch.from_numpy(frame_indices.copy())])


def get_torch_dtype(dtype: np.dtype[Any]) -> torch.dtype:
    return torch.from_numpy(np.empty(0, dtype)).dtype


def convert_to_tensors(
    fields: Example,
    added_pixel_fields: Collection[str] = (),
    memory_format: torch.memory_format = torch.contiguous_format,
) -> Example:
    """Convert an example or a batch. The dataset's pixel fields become views, channels first."""
    # Plain keys, so that a batch can be saved and compiled like any other.
    plain = {str(key) if type(key) is PerFrameName else key: value for key, value in fields.items()}
    converted = inputs_first(plain)
    for name, value in fields.items():
        if isinstance(value, np.ndarray) and value.dtype.kind == "U":
            converted[name] = value.tolist()
        elif isinstance(value, np.ndarray):
            is_shareable = value.flags.writeable and min(value.strides, default=0) >= 0
            tensor = torch.from_numpy(value if is_shareable else value.copy())
            converted[name] = tensor.movedim(-1, -3) if name in PIXEL_FIELDS else tensor
    for name in added_pixel_fields:
        converted[name] = set_memory_format(converted[name].movedim(-1, -3), memory_format)
    return converted


def collate_columns(
    columns: Example, schema: Schema, memory_format: torch.memory_format
) -> Example:
    """Return what `default_collate` would make of the rows of the executor's batch."""
    stacked = dict(columns)
    for name, column in columns.items():
        if isinstance(column, list):
            is_array = isinstance(column[0], np.ndarray)
            stacked[name] = stack_column(name, column) if is_array else default_collate(column)
    return convert_to_tensors(stacked, schema.find_added_pixel_fields(stacked), memory_format)


def set_memory_format(pixels: torch.Tensor, memory_format: torch.memory_format) -> torch.Tensor:
    """Unlike `Tensor.contiguous`, this takes clips in `torch.channels_last` too."""
    if memory_format == torch.channels_last:
        return pixels.movedim(-3, -1).contiguous().movedim(-1, -3)
    return pixels.contiguous()


def set_batch_format(batch: Any, memory_format: torch.memory_format) -> Any:
    """Set the memory format of the pixels in a batch that other code has stacked."""

    def convert(tensor: torch.Tensor) -> torch.Tensor:
        is_pixels = tensor.ndim >= 4 and tensor.layout == torch.strided
        return set_memory_format(tensor, memory_format) if is_pixels else tensor

    return map_tensors(convert, batch)


def map_tensors(
    change: Callable[[Any], Any], value: Any, is_leaf: Callable[[Any], bool] = torch.is_tensor
) -> Any:
    if is_leaf(value):
        return change(value)
    if isinstance(value, Mapping):
        changed = {key: map_tensors(change, inner, is_leaf) for key, inner in value.items()}
        if not isinstance(value, MutableMapping):
            return changed
        (same_kind := copy(value)).update(changed)
        return same_kind
    if isinstance(value, list | tuple):
        if type(value) is list and value and all(type(inner) is str for inner in value):
            return value
        parts = [map_tensors(change, inner, is_leaf) for inner in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        record = copy(value)
        for field in dataclasses.fields(value):  # `object` sets those of a frozen one too
            changed = map_tensors(change, getattr(value, field.name), is_leaf)
            object.__setattr__(record, field.name, changed)
        return record
    return value
