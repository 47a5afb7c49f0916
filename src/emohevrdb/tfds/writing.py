"""Writes splits as TFDS's record files, in the order of `emohevrdb.load`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from emohevrdb._support.progress import progress_bar
from emohevrdb.core.dataset import Dataset
from emohevrdb.spec.facts import Split

SAMPLES_PER_SHARD = 32
# Neighbours in a file show one person, and only some 200 clips fit the shuffle buffer.
CLIPS_PER_SHARD = 4


def write_records(splits: Mapping[Split, Dataset], info: Any) -> None:
    """Create `info.data_dir`, and fill it with the records and their description."""
    Path(info.data_dir).mkdir(parents=True)
    total = sum(map(len, splits.values()))
    with progress_bar(f"Preparing {info.config_name}", total, " samples") as bar:
        written = [_write_split(split, data, info, bar.update) for split, data in splits.items()]
    info.set_splits(tfds.core.SplitDict(written))
    info.write_to_directory(info.data_dir)


def _write_split(
    split: Split, dataset: Dataset, info: Any, on_written: Callable[[int], object]
) -> Any:
    size = _shard_size(dataset, info.file_format)
    shards = [dataset[start : start + size] for start in range(0, len(dataset), size)]
    template = tfds.core.ShardedFileTemplate(
        data_dir=info.data_dir,
        dataset_name=info.name,
        split=split.value,
        filetype_suffix=info.file_format.file_suffix,
    )
    paths = template.sharded_filepaths(len(shards))
    writer = tfds.core.ExampleWriter(info.file_format)
    for shard, path in zip(shards, paths, strict=True):
        records = map(info.features.serialize_example, shard.encoded_examples())
        writer.write(path, enumerate(records))
        on_written(len(shard))
    return tfds.core.SplitInfo(
        name=split.value,
        shard_lengths=[len(shard) for shard in shards],
        num_bytes=sum(path.stat().length for path in paths),
        filename_template=template,
    )


def _shard_size(dataset: Dataset, file_format: Any) -> int:
    # ArrayRecord is read at random, and keeps every file open.
    is_streamed = file_format is not tfds.core.FileFormat.ARRAY_RECORD
    has_clips = dataset.task.is_dynamic and dataset.task.has_pixels
    return CLIPS_PER_SHARD if has_clips and is_streamed else SAMPLES_PER_SHARD
