"""What `load_dataset` and the builder serve."""

from pathlib import Path

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

import emohevrdb
from emohevrdb.huggingface import EmoHeVRDB, prepare
from tests.archives import DFEA_CSV, SI, files_of, pack
from tests.exporting.released import EMOTIONS, assert_released, expected_example, set_activations

TASKS = [task.value for task in emohevrdb.Task]


@pytest.mark.parametrize("task", TASKS)
def test_every_task_has_the_released_values(task, prepared, tiny_root):
    splits = datasets.load_dataset(prepared, task)
    assert list(splits) == ["train", "validation", "test"]
    for name, split in splits.items():
        assert list(split["id"]) == emohevrdb.load(task, name, tiny_root).ids
    for example in splits["test"].with_format("numpy"):
        assert_released(example, tiny_root, task)


@pytest.mark.parametrize(("split", "cut"), [("[:80%]", slice(27)), ("[80%:]", slice(27, None))])
def test_slices_are_exact_cuts_of_loads_order(split, cut, prepared, tiny_root):
    part = datasets.load_dataset(prepared, "static-image", split=f"train{split}")
    assert list(part["id"]) == emohevrdb.load("static-image", "train", tiny_root).ids[cut]


@pytest.mark.parametrize("view", ["central", "side", "paired"])
def test_views(view, tiny_root):
    tasks = ["static-multimodal", "dynamic-image"]
    folder = prepare(tiny_root, view=view, tasks=tasks)
    assert datasets.get_dataset_config_names(folder) == tasks
    for task in tasks:
        test = datasets.load_dataset(folder, task, split="test")
        assert list(test["id"]) == emohevrdb.load(task, "test", tiny_root, view=view).ids
        assert_released(test.with_format("numpy")[3], tiny_root, task)


def test_features_and_card(prepared):
    clips = datasets.load_dataset(prepared, "dynamic-multimodal", split="test")
    assert clips.features["label"] == datasets.ClassLabel(names=EMOTIONS)
    assert clips.features["view"] == datasets.ClassLabel(names=["central", "side"])
    assert clips.features["frames"] == datasets.Sequence(datasets.Image())
    assert clips.features["activations"] == datasets.Array2D((30, 63), "float32")
    assert "synthetic" in clips.info.description
    assert "Ortmann" in clips.info.citation
    assert "forbids redistribution" in Path(prepared, "README.md").read_text()


@pytest.mark.parametrize("streaming", [False, True])
def test_subnormal_activations_keep_their_bits(streaming, tiny_copy):
    first = emohevrdb.load("static-activations", "test", tiny_copy).ids[0]
    set_activations(tiny_copy, first, [1.401298e-45, 1.1754942e-38, 1] + [0] * 60)
    folder = prepare(tiny_copy, tasks="static-activations")
    test = datasets.load_dataset(folder, split="test", streaming=streaming)
    for formatted in (test, test.with_format("torch"), test.map(lambda row: row)):
        values = np.asarray(next(iter(formatted))["activations"], np.float32)
        assert values.view(np.uint32)[:4].tolist() == [1, 0x007FFFFF, 0x3F800000, 0]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("task", ["static-multimodal", "dynamic-multimodal"])
def test_filter_map_and_torch_format(task, streaming, prepared, tiny_root):
    test = datasets.load_dataset(prepared, task, split="test", streaming=streaming)
    happy = test.filter(lambda row: row["label"] == 3).map(lambda row: {"twice": 2 * row["level"]})
    (batch,) = torch.utils.data.DataLoader(happy.with_format("torch"), batch_size=5)
    assert batch["label"].tolist() == [3, 3]
    expected = expected_example(tiny_root, task, batch["id"][1])
    pixels = "frames" if "frames" in expected else "image"
    assert batch["twice"][1] == 2 * expected["level"]
    assert batch[pixels].dtype == torch.uint8
    assert np.array_equal(batch[pixels][1].movedim(-3, -1), expected[pixels])
    assert batch["activations"][1].numpy().tobytes() == expected["activations"].tobytes()


def test_a_local_copy_is_linked_and_a_zip_is_extracted(prepared, tiny_root, tmp_path):
    linked = pq.read_table(f"{prepared}/dynamic-image")["frames"].to_pylist()
    assert {cell["bytes"] for clip in linked for cell in clip} == {None}
    assert Path(linked[0][0]["path"]).is_relative_to(tiny_root)

    archive = pack(tmp_path / "stills.zip", files_of(tiny_root, SI))
    folder = prepare(archive)
    archive.unlink()
    assert datasets.get_dataset_config_names(folder) == ["static-image"]
    for example in datasets.load_dataset(folder, split="test").with_format("numpy"):
        assert_released(example, tiny_root, "static-image")


def test_one_dynamic_subset_gives_both_of_its_tasks(tiny_root):
    folder = prepare(tiny_root / DFEA_CSV)
    tasks = ["static-activations", "dynamic-activations"]
    assert datasets.get_dataset_config_names(folder) == tasks
    for task in tasks:
        test = datasets.load_dataset(folder, task, split="test")
        assert_released(test.with_format("numpy")[0], tiny_root, task)


@pytest.mark.parametrize("task", TASKS)
def test_the_builder_agrees_with_prepare(task, prepared, tiny_root):
    builder = EmoHeVRDB(task, tiny_root)
    builder.download_and_prepare()
    for name, split in datasets.load_dataset(prepared, task).items():
        built = builder.as_dataset(name)
        assert built.features == split.features
        assert built.to_dict() == split.to_dict()


def test_the_builder_streams_through_workers(tiny_root):
    stream = EmoHeVRDB("static-multimodal", data_dir=tiny_root, view="paired")
    stream = stream.as_streaming_dataset("test")
    assert_released(next(iter(stream.with_format("numpy"))), tiny_root, "static-multimodal")
    loader = torch.utils.data.DataLoader(stream.with_format("torch"), None, num_workers=2)
    expected = emohevrdb.load("static-multimodal", "test", tiny_root, view="paired").ids
    assert sorted(example["id"] for example in loader) == expected
