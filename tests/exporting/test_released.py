"""An export that commit 616cd2c wrote from synthetic data still opens whole."""

import io
import shutil
from pathlib import Path

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

import emohevrdb
from emohevrdb.evaluation import Origin
from emohevrdb.huggingface import with_decoder

pytestmark = pytest.mark.usefixtures("caches")


@pytest.fixture
def directory(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released_export.zip"), tmp_path / "export")
    return tmp_path / "export"


@pytest.mark.parametrize("task", ["static-multimodal", "dynamic-activations"])
def test_version_1_is_decoded_and_scored(task, directory):
    expected = pq.read_table(directory / task / "test.parquet").to_pydict()
    if "image" in expected:
        expected["image"] = [Image.open(io.BytesIO(cell["bytes"])) for cell in expected["image"]]
    rows = with_decoder(datasets.load_dataset(str(directory), task, split="test"))
    batch = rows[:]
    assert (len(rows), batch.keys()) == (7, expected.keys())
    for name, values in expected.items():
        assert np.array_equal(batch[name], np.array(values)), name
    scores = emohevrdb.evaluate(rows, dict(zip(expected["id"], expected["label"], strict=True)))
    assert (scores.accuracy, scores.task, scores.origin) == (1, task, Origin.SYNTHETIC)


def test_version_1_is_overwritten_with_version_2(directory, tiny_root):
    task = "static-multimodal"
    datasets.load_dataset(str(directory), task)
    emohevrdb.export(tiny_root, directory, tasks=task, split="test", view="side", overwrite=True)
    assert [path.name for path in directory.rglob("*.parquet")] == [f"{task}-test.parquet"]
    assert set(datasets.load_dataset(str(directory), task, split="test")["view"]) == {1}
