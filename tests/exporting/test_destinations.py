"""An export is whole, private, and replaces only what it was asked to."""

import sys
from functools import partial
from pathlib import Path

import datasets
import numpy as np
import pytest

import emohevrdb
from emohevrdb import OutputError
from tests.archives import SFEA, SI, files_of
from tests.exporting.released import readable_by_others, source_files

pytestmark = pytest.mark.usefixtures("caches")
TASK = "static-activations"
FORMS = ["out", "out.parquet", "out.npz", "out.csv"]
export = partial(emohevrdb.export, tasks=TASK)


@pytest.fixture
def place(tmp_path):
    (tmp_path / "place").mkdir()
    return tmp_path / "place"


@pytest.mark.parametrize("name", FORMS)
def test_overwrites_only_when_asked(name, tiny_root, place):
    export(tiny_root, place / name)
    before = files_of(place)
    with pytest.raises(OutputError, match=r"already exists.*overwrite"):
        export(tiny_root, place / name, split="test")
    assert files_of(place) == before
    export(tiny_root, place / name, split="test", overwrite=True)
    assert sum(map(len, files_of(place).values())) < sum(map(len, before.values()))
    assert [path.name for path in place.iterdir()] == [name]


@pytest.mark.parametrize("name", FORMS)
def test_a_failure_keeps_the_earlier_export_and_leaves_nothing(name, tiny_copy, place):
    export(tiny_copy, place / name)
    before = files_of(place)
    (file,) = source_files(tiny_copy, "sfea", emohevrdb.load(TASK, "test", tiny_copy).ids[-1])
    file.write_text("[0.5]")
    with pytest.raises(emohevrdb.CorruptFileError, match=file.name):
        export(tiny_copy, place / name, overwrite=True)
    assert files_of(place) == before
    assert [path.name for path in place.iterdir()] == [name]


def test_a_failed_swap_puts_the_earlier_export_back(tiny_root, place, monkeypatch):
    export(tiny_root, place / "out")
    before, rename = files_of(place), Path.rename

    def fail_for_the_new(path, target):
        if path.match("new/README.md"):
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", fail_for_the_new)
    with pytest.raises(OutputError, match="No space"):
        export(tiny_root, place / "out", split="test", overwrite=True)
    assert files_of(place) == before


def test_other_files_are_never_deleted(tiny_root, place):
    export(tiny_root, place)  # an empty folder is welcome
    (place / TASK / "notes.txt").write_text("mine")
    with pytest.raises(OutputError, match=r"notes\.txt: was not written by this library"):
        export(tiny_root, place, overwrite=True)
    with pytest.raises(OutputError, match="is not empty"):
        export(tiny_root, place / TASK, overwrite=True)
    (place / "plain").write_text("mine")
    with pytest.raises(OutputError, match="is a file"):
        export(tiny_root, place / "plain", overwrite=True)
    assert (place / TASK / "notes.txt").read_text() == (place / "plain").read_text() == "mine"


@pytest.mark.parametrize("name", FORMS)
def test_a_subset_is_never_written_into(name, tiny_copy):
    with pytest.raises(OutputError, match="inside a subset"):
        export(tiny_copy, tiny_copy / SFEA / name)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_neither_exports_nor_what_load_dataset_copies_are_readable(tiny_root, place, caches):
    for name in ["MyFaces", *FORMS]:
        export(tiny_root, place / name)
    assert all(path.stat().st_mode & 0o077 == 0 for path in place.rglob("*"))
    datasets.load_dataset(str(place / "MyFaces"))
    assert list(caches.theirs.rglob("*.arrow"))
    assert readable_by_others(caches.home) == []


def test_load_dataset_sees_a_rewritten_export(tiny_root, place):
    for view, camera in (("central", 0), ("side", 1)):
        export(tiny_root, place, tasks="static-image", view=view, overwrite=True)
        assert set(datasets.load_dataset(str(place), split="test")["view"]) == {camera}


@pytest.mark.parametrize(
    ("name", "tasks", "text"),
    [
        ("a.npz", None, "one task.*static-activations, dynamic-activations"),
        ("a.parquet", ["static-image", TASK], "one task"),
        ("a.csv", "static-multimodal", "activations only"),
        ("a.csv", ["static-image", TASK], "activations only"),
        ("a.xlsx", TASK, r"cannot export as \.xlsx"),
    ],
)
def test_mistakes_are_explained(name, tasks, text, tiny_root, place, monkeypatch):
    monkeypatch.chdir(place)
    with pytest.raises(ValueError, match=text):
        export(tiny_root, name, tasks=tasks)
    assert not list(place.iterdir())


def test_a_url_is_no_destination(tiny_root, place, monkeypatch):
    monkeypatch.chdir(place)
    with pytest.raises(OutputError, match="local path"):
        export(tiny_root, "memory://a.csv")
    assert not list(place.iterdir())


def test_mistakes_with_a_loaded_dataset(tiny_root, place):
    stills = emohevrdb.load("static-image", "test", tiny_root)
    with pytest.raises(TypeError, match="already has"):
        emohevrdb.export(stills, place, split="train")
    with pytest.raises(ValueError, match="empty"):
        emohevrdb.export(stills[:0], place)
    with pytest.raises(ValueError, match="activations only"):
        emohevrdb.export(stills, place / "a.npz")


def test_the_command(cli, tiny_root, place):
    done = cli("export", tiny_root / SFEA, place / "a.npz", "--split", "test")
    assert done.stdout.startswith(f"Wrote {place / 'a.npz'}\n")
    assert "Do not upload" in done.stdout
    assert np.load(place / "a.npz")["activations"].shape == (7, 63)
    refused = cli("export", tiny_root / SFEA, place / "a.npz", status=1)
    assert "already exists" in refused.stderr
    cli("export", place / "a.npz", "--overwrite", env={"EMOHEVRDB_ROOT": tiny_root / SFEA})
    assert np.load(place / "a.npz")["activations"].shape == (28, 63)
    assert "activations only" in cli("export", tiny_root / SI, place / "a.csv", status=1).stderr
    assert "at most one root" in cli("export", "a", "b", "c", status=2).stderr

    tasks = ["--task", "static-image", "--task", TASK]
    cli("export", tiny_root, place / "out", *tasks, "--view", "paired", "--embed-images")
    assert (place / "out/static-image/test.parquet").exists()
    assert datasets.get_dataset_config_names(str(place / "out")) == ["static-image", TASK]
    assert "side_image" in datasets.load_dataset(str(place / "out"), "static-image")["test"][0]
