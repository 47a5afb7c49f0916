"""Streams have shards for several workers, and keep the rows and their order."""

from pathlib import Path

import datasets
import pytest
from pyarrow import parquet
from torch.utils.data import DataLoader

import emohevrdb
from emohevrdb.exporting import folder as folders
from emohevrdb.exporting import shards
from emohevrdb.huggingface import EmoHeVRDB, prepare

TASK = "static-multimodal"


def ids_of(stream):
    return [row["id"] for row in stream.select_columns("id")]


@pytest.mark.parametrize("task", [task.value for task in emohevrdb.Task])
def test_every_task_and_split_has_its_shards_in_order(task, prepared, tiny_root):
    folder = datasets.load_dataset(prepared, task, streaming=True)
    for streams in (folder, EmoHeVRDB(task, tiny_root).as_streaming_dataset()):
        for split, stream in streams.items():
            ids = emohevrdb.load(task, split, tiny_root).ids
            assert stream.num_shards == min(32, len(ids))
            assert ids_of(stream) == ids


def test_an_embedded_export_is_one_shard_of_32_row_groups(demo_root, tmp_path):
    options = {"tasks": TASK, "split": "train", "embed_images": True}
    folder = emohevrdb.export(demo_root, tmp_path / "out", **options)
    stream = datasets.load_dataset(str(folder), split="train", streaming=True)
    assert (stream.num_shards, ids_of(stream)) == (1, emohevrdb.load(TASK, "train", demo_root).ids)
    assert [parquet.read_metadata(file).num_row_groups for file in folder.rglob("*.parquet")] == [
        32
    ]


@pytest.fixture(params=["prepare", "builder", "export"])
def stream(request, demo_root, tmp_path):
    if request.param == "builder":
        return EmoHeVRDB(TASK, demo_root).as_streaming_dataset("train")
    if request.param == "prepare":
        return datasets.load_dataset(prepare(demo_root, tasks=TASK), split="train", streaming=True)
    options = {"tasks": TASK, "split": "train", "embed_images": True}
    folder = emohevrdb.export(demo_root, tmp_path / "out", **options)
    return datasets.load_dataset(str(folder), split="train", streaming=True).reshard()


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("workers", [3, pytest.param(16, marks=pytest.mark.slow)])
def test_every_worker_has_samples_and_each_comes_once(workers, stream, demo_root):
    ids = emohevrdb.load(TASK, "train", demo_root).ids
    assert (stream.num_shards, ids_of(stream)) == (32, ids)
    assert ids_of(stream.shuffle(seed=0, buffer_size=1)) != ids  # only the shards can move
    for rows in (stream, stream.shuffle(seed=0)):
        # A batch holds all that one worker has read.
        batches = list(DataLoader(rows.select_columns("id"), len(ids), num_workers=workers))
        assert len(batches) == workers
        assert sorted(id_ for batch in batches for id_ in batch["id"]) == ids


@pytest.mark.usefixtures("caches")
def test_a_cache_of_another_layout_is_rebuilt(tiny_root, monkeypatch):
    with monkeypatch.context() as patch:
        for module in (shards, folders):
            patch.setattr(module, "SHARDS", 1)
        old = prepare(tiny_root, tasks=TASK)
    assert Path(old, TASK, "test.parquet").exists()
    new = prepare(tiny_root, tasks=TASK)
    assert datasets.load_dataset(new, split="test", streaming=True).num_shards == 14
