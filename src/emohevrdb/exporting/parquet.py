"""Writes samples to Parquet, a few at a time."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from emohevrdb._support.progress import progress_bar
from emohevrdb.core.dataset import Dataset
from emohevrdb.exporting.features import Link, features, is_clip, storable
from emohevrdb.exporting.provenance import FormatVersion, provenance
from emohevrdb.exporting.shards import shards
from emohevrdb.spec.errors import needs_extra
from emohevrdb.spec.tasks import Example, Field, Kind

with needs_extra("tables"):
    import pyarrow as pa
    import pyarrow.parquet as pq

# About 20 MB. Writers and streaming readers hold a whole row group in memory.
_JPEGS_PER_ROW_GROUP = 1024
_SPLIT = Field("split", Kind.TEXT, "str")


def write_parquet(
    datasets: Sequence[Dataset],
    *paths: Path,
    link: Link | None = None,
    split_column: bool = False,
    format_version: FormatVersion = FormatVersion.TABLES,
    progress: bool = False,
) -> None:
    """Write datasets of one task to one file, or to a file for each of their `shards`.

    No row group spans two shards. With `link`, JPEGs are named instead of copied.
    """
    first = datasets[0]
    fields = (*first.fields, _SPLIT) if split_column else first.fields
    about = provenance(*datasets, format_version=format_version)
    about |= {"task": first.task, "view": first.view}
    schema = pa.schema(
        [(field.name, _arrow_type(field)) for field in fields],
        metadata={
            "emohevrdb": json.dumps(about),
            "huggingface": json.dumps({"info": {"features": features(fields)}}),
        },
    )

    def build_table(rows: list[Example]) -> Any:
        columns = [_column(field, [row[field.name] for row in rows]) for field in fields]
        table = pa.table(columns, schema=schema)
        is_imagefolder = format_version is FormatVersion.IMAGEFOLDER
        return _replace_images_with_file_names(table, fields) if is_imagefolder else table

    file_schema = build_table([]).schema
    jpegs = sum(math.prod(field.shape[:-3]) for field in fields if field.kind is Kind.IMAGE)
    rows = (storable(example, fields, link) for example in _examples(datasets))
    group_size = _JPEGS_PER_ROW_GROUP // max(jpegs, 1)
    total = sum(map(len, datasets))
    in_files = [shards(total)] if len(paths) == 1 else [[shard] for shard in shards(total)]
    title = f"Writing {first.task}" + ("" if split_column else f" {first[0].split}")
    with progress_bar(title, total, " samples", progress) as bar:
        for path, parts in zip(paths, in_files, strict=True):
            path.touch(0o600)
            with (
                path.open("wb") as file,
                pq.ParquetWriter(file, file_schema, use_dictionary=False) as writer,
            ):
                for part in parts:
                    for group in _groups(islice(rows, len(part)), group_size):
                        writer.write_table(build_table(group))
                        bar.update(len(group))


def _replace_images_with_file_names(table: Any, fields: Sequence[Field]) -> Any:
    """Return `table` with the path columns that the `imagefolder` builder reads."""
    image_fields = [field for field in fields if field.kind is Kind.IMAGE]
    names = [f"{field.name}_file_name{'s' if is_clip(field) else ''}" for field in image_fields]
    if reserved_names := {"file_name", "file_names", *names}.intersection(table.column_names):
        raise ValueError(
            f"load_dataset would read the field {min(reserved_names)!r} as the path of an image. "
            "Give the field another name."
        )
    for field, name in zip(image_fields, names, strict=True):
        images = table[field.name].combine_chunks()
        if is_clip(field):
            paths = pa.ListArray.from_arrays(images.offsets, images.values.field("path"))
        else:
            paths = images.field("path")
        table = table.set_column(table.column_names.index(field.name), name, paths)
    if image_fields:
        return table
    # The builder requires such a column. It drops it, because the card declares no such feature.
    return table.append_column("file_name", pa.nulls(len(table), pa.string()))


def _groups(rows: Iterator[Example], size: int) -> Iterator[list[Example]]:
    while group := list(islice(rows, size)):
        yield group


def _examples(datasets: Sequence[Dataset]) -> Iterator[Example]:
    for dataset in datasets:
        splits = dataset.column(_SPLIT.name).tolist()
        for split, example in zip(splits, dataset.encoded_examples(), strict=True):
            yield example | {_SPLIT.name: split}


def _arrow_type(field: Field) -> Any:
    """Plain Arrow types, so that readers need none of Hugging Face's extension types."""
    if field.kind is Kind.IMAGE:
        image = pa.struct({"bytes": pa.binary(), "path": pa.string()})
        return pa.list_(image) if is_clip(field) else image
    arrow_type = pa.string() if field.kind is Kind.TEXT else pa.from_numpy_dtype(field.dtype)
    for length in reversed(field.shape):
        arrow_type = pa.list_(arrow_type, length)
    return arrow_type


def _column(field: Field, values: list[Any]) -> Any:
    if field.kind is not Kind.TENSOR or not values:
        return pa.array(values, _arrow_type(field))
    column = pa.array(np.stack(values).ravel())
    for length in reversed(field.shape):
        column = pa.FixedSizeListArray.from_arrays(column, length)
    return column
