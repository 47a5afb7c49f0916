"""Following the advice of an error leads to the right data, in files that only the owner reads."""

import os

import datasets
import numpy as np
import pytest

import emohevrdb
from emohevrdb.exporting import OutputFolder
from emohevrdb.huggingface import EmoHeVRDB
from tests.archives import files_of
from tests.exporting.released import assert_released, readable_by_others

pytestmark = pytest.mark.usefixtures("caches")
TASK = "static-multimodal"


@pytest.mark.parametrize(
    ("trigger", "advice"),
    [
        (lambda root: emohevrdb.export(root, "a.csv", tasks=TASK), "export to a directory"),
        (lambda root: emohevrdb.export(root, "out.old", tasks=TASK), "create it first"),
        (lambda root: EmoHeVRDB(TASK, root).download_and_prepare("a"), "Use emohevrdb.export"),
    ],
)
def test_advice_to_export_a_directory(trigger, advice, tiny_root, tmp_path, caches, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=advice):
        trigger(tiny_root)
    os.mkdir("out.old")
    emohevrdb.export(tiny_root, "out.old", tasks=TASK, split="test")
    rows = datasets.load_dataset("out.old", split="test", cache_dir=str(caches.home / "chosen"))
    assert_released(rows.with_format("numpy")[0], tiny_root, TASK)
    assert not any(b"JFIF" in content for content in files_of(caches.home).values())
    assert os.name != "posix" or readable_by_others("out.old") == []


def test_advice_for_calibrated_activations(tiny_root, tmp_path):
    data = emohevrdb.load("static-activations", "train", tiny_root)
    data = data.select(participants=set(data.select(emotions="neutral").column("participant")))
    with pytest.raises(ValueError, match=r"to_numpy\(\) through emohevrdb.exporting.OutputFolder"):
        emohevrdb.export(data.calibrated(), tmp_path / "a.npz")
    arrays = data.calibrated().to_numpy()
    with OutputFolder(tmp_path / "out").new_file("a.npz") as path:
        np.savez(path, **arrays)
    assert np.array_equal(np.load(tmp_path / "out/a.npz")["activations"], arrays["activations"])
    assert os.name != "posix" or readable_by_others(tmp_path) == []


def test_advice_never_deletes_a_users_files(tiny_root, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(emohevrdb.OutputError) as caught:
        emohevrdb.export(tiny_root, tmp_path, tasks=TASK, overwrite=True)
    assert caught.value.remedy == "Choose a new or empty directory."
