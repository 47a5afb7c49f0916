"""One or more consecutive batches, between the host's work and their delivery."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from typing import Any

import torch

from emohevrdb.pipeline.collation import collate_lists, create_shape_error
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example
from emohevrdb.torch.device_kernels import render_column
from emohevrdb.torch.tensors import map_tensors, set_memory_format


@dataclass(frozen=True)
class Chunk:
    """Several batches share a chunk where sampling and kernel launches would dominate.

    Attributes:
        parts: The collated data, as runs of samples of equal shapes. Usually there is one.
        pixel_columns: For each part, the pixel fields that still hold (N, H, W, C) frames, with
            the kernels that the device has yet to apply. None if the host has applied them.
        batch_sizes: The sizes of the batches, if there are several.
    """

    parts: list[Any]
    pixel_columns: list[dict[str, PixelColumn]] | None = None
    batch_sizes: Sequence[int] = ()
    is_pinned: bool = False

    def pin_memory(self) -> Chunk:
        """A stock `DataLoader` calls this for `pin_memory=True`."""

        def pin(value: Any) -> Any:
            return value.pin_memory() if getattr(value, "is_cpu", True) else value

        parts = map_tensors(pin, self.parts, lambda value: hasattr(value, "pin_memory"))
        return replace(self, parts=parts, is_pinned=True)

    def finish(self, memory_format: torch.memory_format) -> list[Any]:
        """Apply the remaining kernels, and return the batches."""
        parts = self.parts
        if self.pixel_columns is not None:
            parts = [
                part | {k: render_column(v, part[k], memory_format) for k, v in columns.items()}
                for part, columns in zip(parts, self.pixel_columns, strict=True)
            ]
        batch = parts[0] if len(parts) == 1 else _concatenate(collate_lists(parts), memory_format)
        if not self.batch_sizes:
            return [batch]
        columns = [_split(column, self.batch_sizes, self.is_pinned) for column in batch.values()]
        return [dict(zip(batch, values, strict=True)) for values in zip(*columns, strict=True)]


def _concatenate(columns: Example, memory_format: torch.memory_format) -> Example:
    """Join the collated parts of each field."""

    def concatenate(name: str, parts: Sequence[Any]) -> Any:
        first = parts[0]
        if isinstance(first, torch.Tensor):
            if len({(part.shape[1:], part.dtype) for part in parts}) > 1:
                raise create_shape_error(name)
            return torch.cat(list(parts))
        if isinstance(first, Mapping):
            return {key: concatenate(name, [part[key] for part in parts]) for key in first}
        if isinstance(first[0], str | bytes):
            return list(chain.from_iterable(parts))
        return [concatenate(name, entries) for entries in zip(*parts, strict=True)]

    batch = {name: concatenate(name, parts) for name, parts in columns.items()}
    return batch | {
        k: set_memory_format(batch[k], memory_format) for k in batch.keys() & PIXEL_FIELDS
    }


def _split(column: Any, sizes: Sequence[int], is_pinned: bool) -> Sequence[Any]:
    """The batches are disjoint, so each may be changed in place without affecting autograd."""
    # Pinned batches keep their storage, by which PyTorch tracks the copies that read it.
    if isinstance(column, torch.Tensor) and (is_pinned or not column.is_cpu):
        return column.unsafe_split_with_sizes(list(sizes))
    spans = pairwise(accumulate(sizes, initial=0))
    if not isinstance(column, torch.Tensor):
        return [column[start:stop] for start, stop in spans]
    array = column.numpy()  # separate storages, so that `torch.save` stores one batch only
    return [torch.from_numpy(array[start:stop]) for start, stop in spans]
