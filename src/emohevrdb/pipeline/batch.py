"""The columns of a batch, with the operations that keep them aligned."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from emohevrdb.core.decoding import UndecodedBatch, unbatch
from emohevrdb.pipeline.backends import find_first, get_backend, take_per_row
from emohevrdb.pipeline.copying import new_array
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.schema import POINT_FIELDS, Schema, check_example, get_rank
from emohevrdb.pipeline.seeds import Seeds
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example


@dataclass(eq=False)
class Batch:
    """`sample_params` replaces entries of `columns`, and never writes into their arrays.

    Attributes:
        columns: A `PixelColumn` for each pixel field, and an array or a list for each other field.
    """

    columns: dict[str, Any]
    seeds: Seeds
    schema: Schema

    @staticmethod
    def from_columns(columns: Example, seeds: Seeds, per_frame: Collection[str] = ()) -> Batch:
        """`per_frame` names the custom fields whose first axis in an example is time."""
        ranks = {name: get_rank(column) - 1 for name, column in columns.items()}
        return Batch(columns, seeds, Schema(ranks).with_per_frame(per_frame))

    @staticmethod
    def from_undecoded(undecoded: UndecodedBatch, seeds: Seeds) -> Batch:
        fields, frame_indices, store, per_frame = undecoded
        pixels = {k: PixelColumn.from_store(store, indices) for k, indices in frame_indices.items()}
        return Batch.from_columns(fields | pixels, seeds, list(map(str, per_frame)))

    def __len__(self) -> int:
        return len(self.seeds)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Any:
        """Return a field other than pixels as one array."""
        column = self.columns[name]
        return np.asarray(column) if isinstance(column, list) else column

    def __setitem__(self, name: str, column: Any) -> None:
        self.columns[name] = column

    @property
    def pixel_columns(self) -> dict[str, PixelColumn]:
        return {
            name: column for name, column in self.columns.items() if isinstance(column, PixelColumn)
        }

    @property
    def time_fields(self) -> list[str]:
        """The fields other than pixels whose first axis in an example is time."""
        return [
            name
            for name, column in self.columns.items()
            if name not in PIXEL_FIELDS and self.schema.is_per_frame(name, get_rank(column) - 1)
        ]

    @property
    def clip_length(self) -> int:
        """The number of frames, or 0 for stills."""
        for column in self.pixel_columns.values():
            if column.is_clip:
                return column.frame_count
        if names := self.time_fields:
            return len(self.columns[names[0]][0])
        if "reference_index" in self:
            raise ValueError("reference_index needs its clip: keep frame_timestamps_ms beside it.")
        return 0

    def update_pixels(self, update: Callable[[PixelColumn], PixelColumn]) -> None:
        self.columns |= {name: update(column) for name, column in self.pixel_columns.items()}

    def select_frames(self, indices: Any, excluded_fields: Collection[str] = ()) -> None:
        """Index each clip with its row of `indices`. `reference_index` follows, or becomes -1."""
        for name in self.time_fields:
            if name not in excluded_fields:
                self[name] = take_per_row(self[name], indices)
        self.update_pixels(
            lambda column: column.select_frames(indices) if column.is_clip else column
        )
        if "reference_index" in self:
            backend = get_backend(references := self["reference_index"], indices)
            matches = backend.asarray(indices) == backend.asarray(references)[:, None]
            self["reference_index"] = find_first(matches)

    def check_layout(self) -> None:
        """Check the first row as `check_example` does, with placeholders for its pixels."""
        pixels = {
            name: np.empty((1, *column.sample_shape[:-3], 1, 1, column.frame_shape[-1]), np.uint8)
            for name, column in self.pixel_columns.items()
        }
        check_example(self.get_examples(slice(0, 1), pixels)[0])

    def require_rgb(self) -> None:
        for name, column in self.pixel_columns.items():
            check_rgb(name, column.dtype, column.frame_shape[-1])

    def reject_points(self) -> None:
        reject_points(self.columns)

    def get_examples(self, rows: slice, pixels: Example) -> list[Example]:
        """Return an example for each of `rows`, with `pixels` in place of the pixel columns."""
        columns = {
            name: pixels[name] if name in pixels else column[rows]
            for name, column in self.columns.items()
            if name in pixels or not isinstance(column, PixelColumn)
        }
        return unbatch(self.schema.mark_per_frame_keys(columns))

    def split_rows(self) -> list[Batch]:
        """Return a batch for each row. No kernel may have been added yet."""

        def get_row(column: Any, rows: slice) -> Any:
            if not isinstance(column, PixelColumn):
                return column[rows]
            indices = column.frame_indices[rows]
            return PixelColumn.from_store(column.store, indices if column.is_clip else indices[0])

        spans = [slice(row, row + 1) for row in range(len(self))]
        return [
            Batch(
                {k: get_row(v, rows) for k, v in self.columns.items()},
                self.seeds[rows],
                self.schema,
            )
            for rows in spans
        ]


def group_examples(examples: Sequence[Example], seeds: Seeds, schema: Schema) -> Iterator[Batch]:
    """Yield a batch for each run of examples that have equal fields, shapes and dtypes."""

    def get_signature(example: Example) -> list[object]:
        return [
            (name, np.shape(value) if name in POINT_FIELDS else getattr(value, "shape", None),
             getattr(value, "dtype", None))
            for name, value in example.items()
        ]  # fmt: skip

    start = 0
    for _, run in groupby(examples, get_signature):
        group = list(run)
        columns: Example = {name: [example[name] for example in group] for name in group[0]}
        for name in columns.keys() & PIXEL_FIELDS:
            columns[name] = _create_pixel_column(name, columns[name])
        yield Batch(columns, seeds[start : (start := start + len(group))], schema)


def check_rgb(name: str, dtype: np.dtype[Any], channel_count: int) -> None:
    if dtype != np.uint8 or channel_count != 3:
        raise ValueError(
            f"This transform needs uint8 RGB, but {name} is {dtype} with {channel_count} "
            "channels. Apply it before the step that converts the pixels."
        )


def reject_points(field_names: Collection[str]) -> None:
    """For transforms that move pixels, after which a user's points would be misaligned."""
    for name in POINT_FIELDS:
        if name in field_names:
            raise ValueError(
                f"Moving the pixels would leave the example's {name} behind. Put the transform "
                "that uses them first, or remove that field."
            )


def _create_pixel_column(name: str, values: list[Any]) -> PixelColumn:
    first = values[0]
    if not isinstance(first, np.ndarray) or first.ndim not in (3, 4):
        raise TypeError(
            f"Transforms need {name} as a NumPy array of (H, W, C) pixels, "
            f"got a {type(first).__name__} of shape {np.shape(first)}."
        )
    if len(values) == 1:
        return PixelColumn.from_array(first[None])
    stacked = new_array((len(values), *first.shape), first.dtype)
    return PixelColumn.from_array(np.stack(values, out=stacked))
