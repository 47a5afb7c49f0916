"""Decodes a batch's JPEGs on all usable cores, straight into one array."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import datasets
import numpy as np

from emohevrdb._support.cores import for_spawned_workers
from emohevrdb._support.threads import free_threads
from emohevrdb.core.buffers import BufferPool
from emohevrdb.core.frame_stores import EncodedFrames
from emohevrdb.core.pixels import MAX_JPEG_BYTES, decode_into
from emohevrdb.huggingface.columns import check_columns, find_per_frame_columns
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.collation import MAX_POOLED_BATCH_BYTES, Layout, stack_column
from emohevrdb.pipeline.executor import schedule_batch
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import ExecutionPlan
from emohevrdb.pipeline.seeds import derive_seeds, sample_global_seed
from emohevrdb.spec.arrays import Indices, PixelArray
from emohevrdb.spec.errors import RESTORE, CorruptFileError, NotFoundError
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example, Kind, Task, inputs_first
from emohevrdb.storage.local import LocalStorage
from emohevrdb.transforms.base import Step, get_checked_steps
from emohevrdb.transforms.checks import parse_names

_NUMBERS = {
    field.name: field.dtype
    for task in Task
    for field in task.fields()
    if field.kind not in (Kind.TEXT, Kind.IMAGE)
}
_DISK = LocalStorage()


def with_decoder[Loaded: (datasets.Dataset, datasets.DatasetDict)](
    dataset: Loaded,
    transform: Step | None = None,
    *,
    channels_first: bool = False,
    per_frame: Collection[str] | None = None,
) -> Loaded:
    """Return the dataset with a `BatchDecoder` as its transform, in place of Pillow's decoding.

    The arguments are the decoder's. By default, `per_frame` is what an export has recorded.
    """
    if isinstance(dataset, datasets.IterableDataset | datasets.IterableDatasetDict):
        raise TypeError(
            "A stream has no with_transform. Use stream.decode(False).map(decoder, batched=True, "
            "batch_size=8) with decoder = BatchDecoder(transform, channels_first=channels_first, "
            "per_frame=names), where names lists every custom column with an entry for each frame."
        )
    if isinstance(dataset, datasets.DatasetDict):
        decode = partial(with_decoder, channels_first=channels_first, per_frame=per_frame)
        return datasets.DatasetDict(
            {name: decode(split, transform) for name, split in dataset.items()}
        )
    roles = ExecutionPlan.create(get_checked_steps(transform), dataset.features).roles
    check_columns(dataset, roles)
    names = find_per_frame_columns(dataset, roles) if per_frame is None else per_frame
    decoder = BatchDecoder(transform, channels_first=channels_first, per_frame=names)
    decoded = dataset.with_transform(decoder)
    # `cast_column` would rewrite every row of a clip column to change this one flag.
    features = decoded.info.features
    for name in features.keys() & PIXEL_FIELDS:
        features[name] = _undecoded(features[name])
    return decoded


class BatchDecoder:
    """A function for `with_transform` that gives a batch as one contiguous NumPy array per field.

    It needs undecoded images, which `with_decoder` arranges. Text, and columns that you have added,
    pass through as lists.

    Args:
        transform: One of `emohevrdb.transforms`, or a function of an example. It is seeded from
            NumPy's global state, and frames that its selections drop are never decoded.
        channels_first: Give pixels as CHW or TCHW, as PyTorch expects.
        per_frame: The custom columns whose first axis is time, so that they follow the frames.
    """

    _per_frame: tuple[str, ...] = ()  # the default, for pickles that have no such entry

    def __init__(
        self,
        transform: Step | None = None,
        *,
        channels_first: bool = False,
        per_frame: Collection[str] = (),
    ) -> None:
        self._steps = get_checked_steps(transform)
        self._channels_first = channels_first
        self._per_frame = parse_names(per_frame)
        self._buffers = BufferPool(MAX_POOLED_BATCH_BYTES)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | for_spawned_workers()

    def __call__(self, columns: Mapping[str, Sequence[Any]]) -> Example:
        if not (batch_size := max(map(len, columns.values()), default=0)):
            return dict(columns)
        fields = {name: self._convert_column(name, values) for name, values in columns.items()}
        seed = sample_global_seed(columns.get("id", [None])[0]) if self._steps else 0
        batch = Batch.from_columns(
            fields, derive_seeds(seed, np.arange(batch_size)), self._per_frame
        )
        if self._steps:
            batch.check_layout()
        plan = ExecutionPlan.create(self._steps, fields)
        layout = Layout(self._channels_first, self._buffers.empty)
        results = schedule_batch(plan, batch, layout, free_threads()).run()
        return self._format_batch(results, batch)

    def _convert_column(self, name: str, values: Sequence[Any]) -> Any:
        if name in _NUMBERS:
            # Integers are not forced: a user's `map` may have made the labels soft.
            return np.array(values, np.float32 if _NUMBERS[name] == "float32" else None)
        if name not in PIXEL_FIELDS:
            return values
        is_clip = isinstance(values, list) and isinstance(values[0], list)
        cells = list(chain.from_iterable(values)) if is_clip else values
        if not isinstance(cells, list) or not cells or not isinstance(cells[0], dict):
            raise TypeError(
                f"BatchDecoder needs a batch whose {name} is undecoded. "
                "Use emohevrdb.huggingface.with_decoder(dataset), which arranges that."
            )
        if is_clip and len(lengths := set(map(len, values))) > 1:
            raise ValueError(f"The clips of {name} must have one length, got {sorted(lengths)}.")
        indices = np.arange(len(cells)).reshape((len(values), -1) if is_clip else -1)
        store = EncodedFrames(partial(_decode_cells, cells), self._buffers)
        return PixelColumn.from_store(store, indices)

    def _format_batch(self, results: Example, batch: Batch) -> Example:
        fields = {str(name): values for name, values in results.items()}
        for name in fields.keys() & {*PIXEL_FIELDS, *_NUMBERS}:
            if isinstance(fields[name], list):
                fields[name] = stack_column(name, fields[name])
        for name in fields.keys() & self._per_frame:
            fields[name] = stack_column(name, fields[name]).tolist()
        if self._channels_first:
            first_example = {name: values[0] for name, values in fields.items()}
            for name in batch.schema.find_added_pixel_fields(first_example):
                fields[name] = [np.moveaxis(pixels, -1, -3).copy() for pixels in fields[name]]
            for name in fields.keys() & PIXEL_FIELDS:
                fields[name] = np.moveaxis(fields[name], -1, -3)
        return inputs_first(fields)


def _undecoded(feature: Any) -> Any:
    if isinstance(feature, datasets.Image):
        return replace(feature, decode=False)
    return replace(feature, feature=_undecoded(feature.feature))


def _read_jpeg(path: str) -> bytes:
    try:
        return _DISK.read(path, MAX_JPEG_BYTES)
    except NotFoundError as error:
        remedy = (
            f"{error.remedy} Cached rows hold absolute paths: after moving the data, call prepare "
            "again, or load the export once with download_mode='force_redownload'."
        )
        raise NotFoundError(error.path, error.cause, remedy) from None


def _decode_cells(cells: Sequence[dict[str, Any]], indices: Indices, out: PixelArray) -> None:
    """A cell is an undecoded image: a dict of `bytes` and `path`."""
    for index, pixels in zip(indices.tolist(), out, strict=True):
        cell = cells[index]
        data, path = cell["bytes"], cell["path"]
        if cause := decode_into(_read_jpeg(path) if data is None else data, pixels):
            if data is None:
                raise CorruptFileError(path, cause, RESTORE)
            remedy = "BatchDecoder reads the released JPEGs only, not images that `map` rewrote."
            raise CorruptFileError("An image in the table", cause, remedy)
