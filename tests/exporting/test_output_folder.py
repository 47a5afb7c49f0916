"""A user's own results get the same care as an export."""

import os

import pytest

from emohevrdb import OutputError
from emohevrdb.exporting import OutputFolder
from tests.archives import SI


def test_files_appear_whole_and_private_and_replace_nothing(tmp_path):
    folder = OutputFolder(tmp_path / "run")
    with pytest.raises(RuntimeError), folder.new_file("weights") as path:
        path.write_text("half")
        raise RuntimeError
    assert not list((tmp_path / "run").iterdir())
    with folder.new_file("weights") as path:
        path.write_text("whole")
    with pytest.raises(OutputError, match="already exists"), folder.new_file("weights") as path:
        path.write_text("other")
    assert [path.read_text() for path in (tmp_path / "run").iterdir()] == ["whole"]
    if os.name == "posix":
        assert not any(path.stat().st_mode & 0o077 for path in tmp_path.rglob("*"))


def test_a_folder_in_use_or_inside_a_subset_is_refused(tiny_root, tmp_path):
    (tmp_path / "notes.txt").touch()
    for path in tmp_path, tmp_path / "notes.txt":
        with pytest.raises(OutputError, match="is in use"):
            OutputFolder(path)
    with pytest.raises(OutputError, match="is inside"):
        OutputFolder(tiny_root / SI / "run")
    assert not (tiny_root / SI / "run").exists()
