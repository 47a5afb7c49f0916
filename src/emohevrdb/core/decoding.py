"""Examples and batches whose pixel fields are still frame indices into a `FrameStore`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from emohevrdb.core.frame_stores import FrameStore
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.tasks import Example, PerFrameName, with_per_frame_names

FramePositions = Sequence[int] | Indices  # within a clip


def read_fields(store: FrameStore, frame_indices: Example) -> Example:
    """Per field, an array with the shape of its frame indices, then (H, W, C)."""
    return {name: store.read(indices) for name, indices in frame_indices.items()}


class UndecodedExample(NamedTuple):
    """An example whose frames can still be chosen before any is decoded."""

    fields: Example  # all but the pixels
    references: Example  # per pixel field, one for a still, or an array of them for a clip
    store: FrameStore

    def read_pixels(self, frames: FramePositions | int | None = None) -> Example:
        if frames is None:
            return read_fields(self.store, self.references)
        return {name: self.store.read(clip[frames,]) for name, clip in self.references.items()}

    def read_labelled_frame(self) -> Example:
        """Per pixel field, the still or the clip's labelled frame, as (224, 224, 3)."""
        return self.read_pixels(self.fields.get("reference_index"))


class UndecodedBatch(NamedTuple):
    """The same for several examples, with a column per field."""

    fields: Example
    references: Example
    store: FrameStore
    per_frame: tuple[PerFrameName, ...] = ()  # which of the user's fields run along time

    def examples(self) -> list[UndecodedExample]:
        columns = with_per_frame_names(self.fields, self.per_frame)
        examples = []
        for fields in unbatch(columns | self.references):
            references = {name: fields.pop(name) for name in self.references}
            examples.append(UndecodedExample(fields, references, self.store))
        return examples


def unbatch(batch: Example) -> list[Example]:
    """One example per row. Arrays stay views of the batch."""
    columns = [column.tolist() if _fits_python(column) else column for column in batch.values()]
    return [dict(zip(batch, values, strict=True)) for values in zip(*columns, strict=True)]


def _fits_python(column: Any) -> bool:
    """Whether its scalars can become Python's own, and still be stacked into the same dtype."""
    is_scalar = isinstance(column, np.ndarray) and column.ndim == 1
    return is_scalar and (column.dtype.kind not in "iuf" or column.dtype in (np.int64, np.float64))
