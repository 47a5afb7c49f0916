"""Format version 2, as docs/export.md states it: `load_dataset` copies no pixels from it."""

import json
import os
import shutil

import datasets
import numpy as np
import pandas
import pytest

import emohevrdb
from emohevrdb.evaluation import Origin
from emohevrdb.huggingface import BatchDecoder, prepare, with_decoder
from tests.archives import DI, SI, files_of
from tests.exporting.released import assert_released, readable_by_others, source_files

pytestmark = pytest.mark.usefixtures("caches")
TASKS = [task.value for task in emohevrdb.Task]
TASK = "static-multimodal"


def export_images(root, destination, **options):
    return emohevrdb.export(root, destination, tasks=TASK, split="test", **options)


def load_test(directory, task=TASK, **options):
    return datasets.load_dataset(str(directory), task, split="test", **options)


def find_images(directory):
    signatures = (b"\xff\xd8\xff\xe0", b"\x89PNG")
    files = files_of(directory).items()
    return [name for name, content in files if any(map(content.__contains__, signatures))]


@pytest.fixture(scope="module")
def directory(tiny_root, tmp_path_factory):
    """An export of every task, renamed after it was written."""
    parent = tmp_path_factory.mktemp("imagefolder")
    return emohevrdb.export(tiny_root, parent / "first", split="test").rename(parent / "renamed")


def test_layout_stores_each_jpeg_once(directory, tiny_root):
    manifest = json.loads((directory / "emohevrdb.json").read_text())
    assert manifest["format_version"] == 2
    assert {*manifest["checksums"], "emohevrdb.json"} == files_of(directory).keys()
    assert {path.stem for path in directory.glob("*.parquet")} == {f"{t}-test" for t in TASKS}
    originals = files_of(tiny_root, f"{SI}/test_set", f"{DI}/test_set").values()
    assert sorted(files_of(directory, "images").values()) == sorted(set(originals))

    row = pandas.read_parquet(directory / "dynamic-multimodal-test.parquet").iloc[3]
    assert [(directory / name).read_bytes() for name in row["frames_file_names"]] == [
        file.read_bytes() for file in source_files(tiny_root, "di", row["id"])
    ]
    row = pandas.read_parquet(directory / "static-image-test.parquet").iloc[3]
    (file,) = source_files(tiny_root, "si", row["id"])
    assert (directory / row["image_file_name"]).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("task", TASKS)
def test_rows_equal_those_of_prepare(task, directory, tiny_root, caches):
    rows, expected = load_test(directory, task), load_test(prepare(tiny_root, tasks=task), task)
    assert list(rows.features.items()) == list(expected.features.items())
    assert (rows.config_name, rows.info.description) == (task, expected.info.description)
    assert list(rows["id"]) == list(expected["id"])
    assert_released(with_decoder(rows)[-1], tiny_root, task)
    stream = load_test(directory, task, streaming=True)
    assert list(next(iter(stream))) == expected.column_names
    decoded = stream.decode(False).map(BatchDecoder(), batched=True, batch_size=2)
    assert_released(next(iter(decoded)), tiny_root, task)
    for dataset in (rows, stream):
        scores = emohevrdb.evaluate(dataset, dict(zip(rows["id"], rows["label"], strict=True)))
        assert (scores.accuracy, scores.task, scores.origin) == (1, task, Origin.SYNTHETIC)
    assert find_images(caches.home) == []


@pytest.mark.parametrize("change", ["rename", "delete_cache", "choose_cache"])
def test_no_image_reaches_the_cache(change, tiny_root, tmp_path, caches):
    directory, options = export_images(tiny_root, tmp_path / "first"), {}
    if change == "rename":
        directory = directory.rename(tmp_path / "second")
    elif change == "delete_cache":
        shutil.rmtree(caches.theirs)
    else:
        options["cache_dir"] = str(caches.home / "chosen")
    rows = load_test(directory, **options)
    assert_released(rows.with_format("numpy")[0], tiny_root, TASK)
    rows.filter(lambda row: row["label"] > 0).map(lambda row: row).shuffle().flatten_indices()
    assert list(caches.home.rglob("*.arrow"))
    assert find_images(caches.home) == []


def test_a_moved_export_never_serves_another_exports_images(tiny_root, tmp_path):
    original = export_images(tiny_root, tmp_path / "first/out", view="central")
    load_test(original)
    moved = original.parent.rename(tmp_path / "second") / "out"
    export_images(tiny_root, original, view="side")
    assert set(load_test(original)["view"]) == {1}
    # `datasets` keys its cache by the base name and the card, so these rows are the cached ones.
    with pytest.raises(FileNotFoundError, match="first"):
        load_test(moved)[0]
    with pytest.raises(emohevrdb.NotFoundError, match="download_mode='force_redownload'"):
        with_decoder(load_test(moved))[0]
    load_test(moved, download_mode="force_redownload")
    row = load_test(moved).with_format("numpy")[0]
    assert row["view"] == 0
    assert_released(row, tiny_root, TASK)


@pytest.mark.parametrize("name", ["run[1]", "run?", "run*"])
def test_a_glob_character_in_the_destination_is_rejected(name, tiny_root, tmp_path):
    with pytest.raises(emohevrdb.OutputError, match=r"glob pattern.*without '\['"):
        export_images(tiny_root, tmp_path / name / "out")
    assert not (tmp_path / name).exists()
    assert export_images(tiny_root, tmp_path / name / "out.parquet").exists()


def test_an_export_moved_to_a_glob_pattern_never_opens_another(tiny_root, tmp_path):
    export_images(tiny_root, tmp_path / "run1", view="side")
    moved = export_images(tiny_root, tmp_path / "out", view="central").rename(tmp_path / "run[1]")
    with pytest.raises(FileNotFoundError):
        load_test(moved)


def test_custom_fields_keep_their_values(tiny_root, tmp_path):
    data = emohevrdb.load("dynamic-image", "test", tiny_root, view="paired")[:2]
    random = np.random.default_rng(0).random
    fields = {"weight": random(2), "phase": random((2, 30, 2)), "maps": random((2, 2, 3, 4))}
    fields |= {"source_file_name": ["../a", "b"], "is_valid": [True, False]}
    for name, values in fields.items():
        data = data.with_field(name, values)
    rows = load_test(emohevrdb.export(data, tmp_path / "out"), "dynamic-image")
    for name, values in fields.items():
        assert np.array_equal(rows[name][:], values), name
    assert_released(with_decoder(rows.remove_columns(list(fields)))[1], tiny_root, "dynamic-image")


@pytest.mark.parametrize("name", ["file_name", "file_names", "image_file_name"])
def test_a_field_that_would_replace_the_image_is_rejected(name, tiny_root, tmp_path):
    data = emohevrdb.load(TASK, "test", tiny_root)[:1]
    with pytest.raises(ValueError, match=f"'{name}' as the path.*another name"):
        emohevrdb.export(data.with_field(name, ["a.jpg"]), tmp_path / "out")
    rows = load_test(emohevrdb.export(data.with_field("source", ["a.jpg"]), tmp_path / "out"))
    assert rows[0]["source"] == "a.jpg"


def test_derived_files_hold_images_as_the_manual_states(directory, tmp_path):
    rows = load_test(directory, cache_dir=str(tmp_path / "cache")).select([0])
    rows.map(lambda row: {"width": row["image"].width})
    assert find_images(tmp_path) == []
    rows.map(lambda row: {"image": row["image"].resize((8, 8))})
    rows.save_to_disk(tmp_path / "saved")
    assert sorted(name.split("/")[0] for name in find_images(tmp_path)) == ["cache", "saved"]


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
@pytest.mark.parametrize("route", ["private_directory", "streaming"])
def test_the_manuals_routes_keep_activations_private(route, directory, caches):
    cache_directory = caches.home / "chosen"
    cache_directory.mkdir(mode=0o755 if route == "streaming" else 0o700)
    next(iter(load_test(directory, cache_dir=str(cache_directory), streaming=route == "streaming")))
    assert readable_by_others(caches.home) == []
