"""Each kind of damage stops a load with its file, cause and remedy, and shows in validation."""

import json
import os
import shutil
import struct
import tracemalloc

import pytest
from PIL import ImageFile

import emohevrdb
from emohevrdb import (
    CorruptFileError,
    CountError,
    IncompleteError,
    LayoutError,
    MismatchError,
    NotFoundError,
    load,
)
from tests.trees import DFEA, DFEA_CSV, DI, SFEA, SFEA_CSV, SI, first, jpeg, put


def assert_refused(root, task, kind, *texts, **options):
    with pytest.raises(kind) as caught:
        load(task, "test", root, **options).to_numpy()
    assert all(str(text) in str(caught.value) for text in texts), caught.value
    assert caught.value.remedy
    found = emohevrdb.validate(root, **options).problems
    assert any(isinstance(problem, kind) and str(texts[0]) in str(problem) for problem in found)


def claiming_size(side):
    data = jpeg()
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", side, side) + data[at + 4 :]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (jpeg()[:2000], "truncated"),
        (jpeg()[:-2], "truncated"),
        (jpeg()[:2000] + bytes(4000), "truncated"),
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "not a JPEG"),
        (jpeg(size=(720, 720)), "720x720"),
        (jpeg(size=(112, 448)), "112x448"),
        (jpeg(size=(64, 64)), "64x64"),
        (claiming_size(60_000), "60000x60000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_image(tiny_root, tmp_path, monkeypatch, data, cause):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    path = first(shutil.copytree(tiny_root / SI, tmp_path / SI), "test_set/Fear/*")
    path.write_bytes(data)
    assert_refused(tmp_path, "static-image", CorruptFileError, path, cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps([0.5] * 62), "62 values"),
        (json.dumps([0.5] * 70), "70 values"),
        (json.dumps([float("nan")] + [0.5] * 62), "NaN"),
        (json.dumps([0.5] * 24 + [1.5] + [0.5] * 38), "JawDrop is 1.5, outside"),
        (json.dumps([-0.1] + [0.5] * 62), "outside"),
        (json.dumps(["0.5"] * 63), "not a number"),
        (json.dumps([True] * 63), "not a number"),
        (json.dumps([None] * 63), "not a number"),
        (json.dumps({"values": [0.5] * 63}), "bare array"),
        (json.dumps([0.5] * 63)[:99], "not valid"),
        ("[" * 50_000, "not valid"),
        ("", "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json(tiny_root, tmp_path, text, cause):
    path = first(shutil.copytree(tiny_root / SFEA, tmp_path / SFEA), "test_set/Fear/*")
    path.write_text(text)
    assert_refused(tmp_path, "static-activations", CorruptFileError, path, cause)


@pytest.mark.parametrize(
    ("subset", "pattern"), [(SFEA, "test_set/*/*"), (SI, "test_set/*/*"), (SFEA_CSV, "test*")]
)
def test_a_gigabyte_is_refused_without_reading_it(tiny_root, tmp_path, subset, pattern):
    path = first(shutil.copytree(tiny_root / subset, tmp_path / subset), pattern)
    os.truncate(path, 1 << 30)
    task = "static-image" if subset == SI else "static-activations"
    tracemalloc.start()
    assert_refused(tmp_path, task, CorruptFileError, path, "the limit")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def with_cell(column, value, rows=slice(1, 2)):
    def change(table):
        for row in table[rows]:
            row[column] = value

    return change


def with_seven_more_channels(table):
    for row in table:
        row[-1:-1] = [f"Tongue{n}" if row is table[0] else "0" for n in range(7)]


def as_pre_release(table):
    table[0] = ["timestamp", "participant_id", *(f"FAU_{n}" for n in range(63)), "Label"]


@pytest.mark.parametrize(
    ("change", "kind", "cause"),
    [
        (with_cell(26, "abc"), CorruptFileError, "line 2: JawDrop is 'abc'"),
        (with_cell(26, ""), CorruptFileError, "line 2: JawDrop is ''"),
        (with_cell(26, "nan"), CorruptFileError, "line 2: holds NaN"),
        (with_cell(26, "2"), CorruptFileError, "line 2: JawDrop is 2.0, outside"),
        (with_cell(0, "clip 7"), CorruptFileError, "not a reenactment id"),
        (with_cell(65, "9"), CorruptFileError, "Label"),
        (with_cell(65, "0", slice(1, None)), LayoutError, "filed under test_set and Anger"),
        (with_cell(1, "1.70048E+12", slice(1, None)), CorruptFileError, "spreadsheet"),
        (lambda table: table.pop(), IncompleteError, "29 frames"),
        (lambda table: table.append(table[1]), CorruptFileError, "several frames"),
        (lambda table: table[-1].pop(), CorruptFileError, "65 cells"),
        (lambda table: [row.pop(26) for row in table], CorruptFileError, "JawDrop is missing"),
        (with_seven_more_channels, CorruptFileError, "70 value columns"),
        (lambda table: table.pop(0), CorruptFileError, "no header"),
        (lambda table: table.clear(), CorruptFileError, "it is empty"),
        (as_pre_release, LayoutError, "pre-release"),
    ],
)
def test_bad_csv(tiny_root, tmp_path, change, kind, cause):
    path = shutil.copytree(tiny_root / DFEA_CSV, tmp_path / DFEA_CSV) / "test_set.csv"
    table = [line.split(",") for line in path.read_text().splitlines()]
    change(table)
    path.write_text("".join(",".join(row) + "\n" for row in table))
    assert_refused(tmp_path, "dynamic-activations", kind, path, cause)


@pytest.mark.parametrize("allow_partial", [False, True])
@pytest.mark.parametrize(
    ("task", "pattern", "cause"),
    [
        ("dynamic-image", f"{DI}/test_set/Fear/*/*", "29 frames"),
        ("dynamic-activations", f"{DFEA}/test_set/Fear/*/*", "29 frames"),
        ("static-image", f"{SI}/test_set/Fear/*-1.jpg", "side view"),
        ("dynamic-image", f"{DI}/test_set/Fear/*-0", "central view"),
    ],
)
def test_an_incomplete_sample(tiny_copy, task, pattern, cause, allow_partial):
    path = first(tiny_copy, pattern)
    path.rename(tiny_copy / "elsewhere")
    where = path.parent
    assert_refused(tiny_copy, task, IncompleteError, where, cause, allow_partial=allow_partial)


def test_a_missing_modality_is_never_a_partial_copy(tiny_copy):
    path = first(tiny_copy, f"{SFEA}/test_set/Fear/*")
    path.unlink()
    assert_refused(tiny_copy, "static-multimodal", IncompleteError, path.stem, allow_partial=True)


def test_a_missing_class_raises_and_never_shifts_labels(tiny_copy):
    shutil.rmtree(tiny_copy / SI / "test_set/Disgust")
    assert_refused(tiny_copy, "static-image", CountError, "test_set", "Disgust 0 of 1")
    partial = load("static-image", "test", tiny_copy, allow_partial=True)
    assert set(partial.labels) == {0, 2, 3, 4, 5, 6}


def test_a_half_extracted_copy_of_valid_folders(tiny_root, tmp_path):
    shutil.copytree(tiny_root / SI, tmp_path / SI, ignore=shutil.ignore_patterns("synthetic.json"))
    assert_refused(tmp_path, "static-image", CountError, "7 reenactments, against 378 published")


def test_a_missing_split(tiny_copy):
    shutil.rmtree(tiny_copy / SI / "test_set")
    assert_refused(tiny_copy, "static-image", NotFoundError, "test_set is missing")
    assert len(load("static-image", "validation+test", tiny_copy, allow_partial=True)) == 14
    with pytest.raises(NotFoundError, match="no sample of test_set"):
        load("static-image", "test", tiny_copy, allow_partial=True)


@pytest.mark.parametrize(
    ("new_place", "cause"),
    [
        ("../Anger/{stem}.jpg", "filed under test_set and Anger"),
        ("{stem} (1).jpg", "unexpected name"),
        ("{stem}.png", "unexpected name"),
        ("{stem}.jpeg", "twice"),
        ("../Contempt/{stem}.jpg", "class folder"),
        ("../4/{stem}.jpg", "pre-release"),
    ],
)
def test_a_file_that_does_not_belong(tiny_copy, new_place, cause):
    path = first(tiny_copy, f"{SI}/test_set/Fear/*")
    put(path.parent, new_place.format(stem=path.stem), path.read_bytes())
    assert_refused(tiny_copy, "static-image", LayoutError, cause, tiny_copy / SI)


def test_a_participant_in_two_splits(tiny_copy):
    person = load("static-image", "train", tiny_copy)[0].participant
    for path in list(tiny_copy.glob(f"{SI}/test_set/Fear/*")):
        fields = path.name.split("-")
        path.rename(path.with_name("-".join([*fields[:2], str(person), *fields[3:]])))
    assert_refused(tiny_copy, "static-image", LayoutError, f"participant {person} is in two splits")


@pytest.mark.parametrize("pattern", [f"{DI}/test_set/Fear/*-1/*", f"{DFEA}/test_set/Fear/*/*"])
def test_timestamps_that_differ_within_a_reenactment(tiny_copy, pattern):
    path = first(tiny_copy, pattern)
    earlier = int(path.name[:13]) - 1
    path.rename(path.with_name(f"{earlier}{path.name[13:]}"))
    assert_refused(tiny_copy, "dynamic-multimodal", MismatchError, path.parent, earlier)


def test_a_clip_without_its_labelled_frame(tiny_copy):
    clip = first(tiny_copy, f"{DFEA}/test_set/Fear/*")
    (clip / f"{clip.name}.json").rename(clip / f"{int(clip.name[:13]) + 1}{clip.name[13:]}.json")
    assert_refused(tiny_copy, "dynamic-activations", IncompleteError, clip, "labelled frame")


def test_pre_release_class_folders_as_the_root(tmp_path):
    for label in range(7):
        put(tmp_path, f"{label}/1700478995850.jpg", jpeg())
    with pytest.raises(LayoutError, match="pre-release"):
        load("static-image", "test", tmp_path)
