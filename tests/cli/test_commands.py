"""The commands demo, info, validate and cache. The others are tested beside their features."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from emohevrdb import load
from emohevrdb.cli import app
from tests.trees import SFEA, SI, first


def test_demo(cli, tmp_path):
    assert "synthetic" in cli("demo", tmp_path, "--per-class", 1).stdout
    assert len(load("static-image", "test", tmp_path)) == 14


def test_info_describes_a_damaged_dataset_too(cli, tiny_root, tmp_path):
    shutil.copytree(tiny_root / SI, tmp_path / SI)
    shutil.rmtree(tmp_path / SI / "test_set/Fear")
    (tmp_path / SI / "test_set/stray.txt").touch()
    lines = [" ".join(line.split()) for line in cli("info", tmp_path).stdout.splitlines()]
    assert lines[0].startswith("Synthetic")
    assert "test 1 1 0 1 1 1 1 6 of 7 expected" in lines
    assert "dynamic-image not available: a subset is missing" in lines
    assert lines[-1].startswith("Problems met while counting: 1.")
    found = json.loads(cli("info", "--json", env={"EMOHEVRDB_ROOT": tmp_path}).stdout)
    assert found["tasks"] == {"static-image": [SI]}
    assert found["subsets"][SI]["validation"]["reenactments"]["Fear"] == 1


def test_validate_exits_with_one_on_problems(cli, tiny_copy, tmp_path):
    assert "No problems" in cli("validate", tiny_copy, "--write-manifest", tmp_path / "m").stdout
    path = first(tiny_copy, f"{SFEA}/test_set/Fear/*")
    path.write_text("[]")
    assert f"{path}: holds 0 values" in cli("validate", tiny_copy, status=1).stdout
    done = cli("validate", tiny_copy, "--json", "--manifest", tmp_path / "m", status=1)
    report = json.loads(done.stdout)
    assert report["ok"] is False
    assert sorted(p["kind"] for p in report["problems"]) == ["CorruptFileError", "MismatchError"]


def test_without_data_it_explains_how_to_request_access(cli, tmp_path):
    error = cli("info", tmp_path, status=1).stderr
    assert "github.com/thorbenortmann" in error
    assert len(error.splitlines()) == 1


@pytest.mark.parametrize("options", ["-o a.png --output b.png", "-oa.png --output=b.png"])
def test_a_repeated_option_is_refused_in_any_spelling(options, tmp_path):
    done = CliRunner().invoke(app, ["show", str(tmp_path), *options.split()])
    assert done.exit_code == 2 and "--output is given 2 times" in done.stderr


def test_cache_lists_and_clears_only_what_the_library_wrote(cli, tiny_root, tmp_path, monkeypatch):
    monkeypatch.setenv("EMOHEVRDB_CACHE", str(tmp_path / "home"))
    load("static-image", "test", tiny_root).cached(tmp_path / "scratch")
    (tmp_path / "scratch/mine.txt").touch()
    listed = cli("cache").stdout
    assert str(tmp_path / "scratch") in listed
    assert listed.split()[0].endswith("MB")
    cli("cache", "clear", "--kind", "tfds")
    assert cli("cache", "list").stdout == listed
    cli("cache", "clear")
    assert [path.name for path in (tmp_path / "scratch").iterdir()] == ["mine.txt"]
