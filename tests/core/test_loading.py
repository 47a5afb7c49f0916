"""Loading gives what the files hold, for every task, view and combination of subsets."""

import csv
import json
import os
import shutil
from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import pytest

import emohevrdb
from emohevrdb import ACTIVATION_NAMES, Emotion, Split, View, load
from tests.trees import (
    DFEA,
    DFEA_CSV,
    DI,
    SFEA,
    SFEA_CSV,
    SI,
    TASKS,
    assert_same,
    class_folder,
    expected_example,
    jpeg,
    pillow_pixels,
    put,
)

SUBSETS = [SI, SFEA, SFEA_CSV, DI, DFEA, DFEA_CSV]
PUBLISHED_SIZES = {
    "image": [2030, 770, 756],
    "activations": [964, 385, 378],
    "multimodal": [1928, 770, 756],
}


def test_a_released_still_name(tmp_path):
    for camera in (0, 1):
        put(tmp_path, f"{SI}/test_set/Anger/1700478995850-2-1-1-0-0-{camera}.jpg", jpeg(camera))
    sample = load("static-image", "test", tmp_path, allow_partial=True)[0]
    assert sample.id == "1700478995850-2-1-1-0-0-0"
    assert sample.reenactment_id == "1700478995850-2-1-1-0-0"
    assert (sample.split, sample.emotion, sample.view) == (Split.TEST, Emotion.ANGER, View.CENTRAL)
    assert (sample.participant, sample.level, sample.emoji) == (1, 1, 0)
    assert (sample.timestamp_ms, sample.is_synthetic) == (1700478995850, False)
    path = tmp_path / SI / "test_set/Anger/1700478995850-2-1-1-0-0-0.jpg"
    assert np.array_equal(sample.image, pillow_pixels(path))


def test_a_released_clip_with_a_frame_later_than_its_label(tmp_path):
    times = [*range(1700479265444 - 28 * 30, 1700479265445, 30), 1700479265541]
    for camera in (0, 1):
        for time in times:
            clip = f"{DI}/test_set/Neutral/1700479265444-2-1-3-14-4-{camera}"
            put(tmp_path, f"{clip}/{time}-2-1-3-14-4-{camera}.jpg", jpeg(time))
    clip = load("dynamic-image", "test", tmp_path, allow_partial=True)[0]
    assert (clip.emotion, clip.level, clip.emoji) == (Emotion.NEUTRAL, 3, 14)
    assert (clip.reference_index, clip.frame_timestamps_ms.tolist()) == (28, times)
    still = load("static-image", "test", tmp_path, allow_partial=True)[0]
    assert np.array_equal(still.image, clip.frames[28])


def test_the_released_csv_header(tmp_path):
    values = ["1.401298e-45", "1", *["0.25"] * 61]
    header = f"file_id,timestamp,{','.join(ACTIVATION_NAMES)},Label"
    assert header.startswith("file_id,timestamp,BrowLowererL,BrowLowererR,CheekPuffL,")
    row = f"1700478995850-2-1-1-0-0,1700478995850,{','.join(values)},0"
    put(tmp_path, f"{SFEA_CSV}/test_set.csv", f"{header}\n{row}\n")
    activations = load("static-activations", "test", tmp_path, allow_partial=True)[0].activations
    assert activations[:3].view(np.uint32).tolist() == [1, 0x3F800000, 0x3E800000]


def test_channel_names_are_the_published_ones(reference_dir):
    assert tuple((reference_dir / "activation_names.txt").read_text().split()) == ACTIVATION_NAMES


def test_the_real_test_ids_pass_the_published_counts(reference_dir, tmp_path):
    with open(reference_dir / "static_test_predictions.csv") as file:
        ids = [row["sample_id"] for row in csv.DictReader(file)]
    image = jpeg()
    for id_ in ids:
        put(tmp_path, f"{SI}/{class_folder(id_)}/{id_}.jpg", image)
        put(tmp_path, f"{SFEA}/{class_folder(id_)}/{id_[:-2]}.json", json.dumps([0.5] * 63))
    dataset = load("static-multimodal", "test", tmp_path)
    assert dataset.ids == sorted(ids)
    assert Counter(dataset.labels.tolist()) == dict.fromkeys(range(7), 108)
    assert set(dataset.column("participant")) == {1, 8, 10, 13, 15, 18, 23, 27}
    assert not dataset.is_synthetic
    # Validation finds the participants' counts right too; only the other splits are absent.
    assert {type(p) for p in emohevrdb.validate(tmp_path).problems} == {emohevrdb.NotFoundError}


def test_real_frame_times(reference_dir, tmp_path):
    clips = defaultdict(list)
    with open(reference_dir / "participant7_frame_timestamps.csv") as file:
        for row in csv.DictReader(file):
            clips[row["reenactment_id"]].append(int(row["timestamp"]))
    image = jpeg()
    for id_, times in clips.items():
        for camera in (0, 1):
            for time in times:
                name = f"{id_}-{camera}/{time}{id_[13:]}-{camera}.jpg"
                put(tmp_path, f"{DI}/{class_folder(id_)}/{name}", image)
    dataset = load("dynamic-image", "train", tmp_path, view="paired", allow_partial=True)
    assert len(dataset) == 50
    for sample in dataset:
        assert sample.frame_timestamps_ms.tolist() == sorted(clips[sample.id])
        assert sample.frame_timestamps_ms[sample.reference_index] == int(sample.id[:13])
    assert min(dataset.column("reference_index")) < 29


@pytest.mark.parametrize("task", TASKS)
def test_a_sum_of_splits_is_in_the_order_named(tiny_root, task):
    dataset = load(task, "test+training_set", tiny_root)
    assert dataset.ids == load(task, "test", tiny_root).ids + load(task, "train", tiny_root).ids
    assert dataset.splits == ("test", "train")
    for position in (0, len(dataset) // 2, -1):
        sample = dataset[position]
        assert_same(sample.to_example(), expected_example(tiny_root, task, sample.id))


@pytest.mark.parametrize("present", [*combinations(SUBSETS, 1), *combinations(SUBSETS, 2)], ids=str)
def test_any_combination_of_subsets(tiny_root, tmp_path, present):
    for subset in present:
        (tmp_path / subset).symlink_to(tiny_root / subset)
    needs = {
        "static-image": [{SI, DI}],
        "static-activations": [{SFEA, SFEA_CSV, DFEA, DFEA_CSV}],
        "dynamic-image": [{DI}],
        "dynamic-activations": [{DFEA, DFEA_CSV}],
    }
    for time in ("static", "dynamic"):
        needs[f"{time}-multimodal"] = needs[f"{time}-image"] + needs[f"{time}-activations"]
    for task, alternatives in needs.items():
        if all(either & set(present) for either in alternatives):
            dataset, whole = (load(task, "train", root) for root in (tmp_path, tiny_root))
            assert_same(dataset.to_numpy(pixels=False), whole.to_numpy(pixels=False))
            assert_same(dataset[-1].to_example(), whole[-1].to_example())
        else:
            with pytest.raises(emohevrdb.NotFoundError, match=rf"{task} needs emoji.*apply at"):
                load(task, "train", tmp_path)


def test_reenactments_without_activations_stay_in_image_tasks(tiny_root):
    images, both = (load(f"static-{kind}", "train", tiny_root) for kind in ("image", "multimodal"))
    only_images = images.select(ids=set(images.ids) - set(both.ids))
    others = {sample.reenactment_id for sample in only_images if sample.participant != 7}
    assert others == {"1701188073794-0-31-2-5-1"}
    assert 7 in only_images.column("participant")


@pytest.mark.parametrize("subset", [SI, DFEA, DFEA_CSV])
def test_the_root_may_be_one_subset_under_any_name(tiny_root, tmp_path, subset):
    task = "static-image" if subset == SI else "dynamic-activations"
    shutil.copytree(tiny_root / subset, tmp_path / "mine")
    for root in (tiny_root / subset, tmp_path / "mine"):
        assert_same(load(task, "test", root).to_numpy(), load(task, "test", tiny_root).to_numpy())


def test_the_root_defaults_to_the_environment(tiny_root, monkeypatch):
    with pytest.raises(emohevrdb.NotFoundError, match=r"EMOHEVRDB_ROOT.*apply at https://github"):
        load("static-image")
    monkeypatch.setenv("EMOHEVRDB_ROOT", os.fspath(tiny_root))
    assert load("static-image").ids == load("static-image", "train", tiny_root).ids


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"task": "image"}, "static-image"),
        ({"split": "dev"}, "validation"),
        ({"view": "left"}, "paired"),
    ],
)
def test_a_wrong_argument_lists_the_right_ones(tiny_root, arguments, advice):
    with pytest.raises(ValueError, match=advice):
        load(**{"task": "static-image", "root": tiny_root, **arguments})


@pytest.mark.full
@pytest.mark.parametrize("task", TASKS)
def test_published_counts(full_root, task):
    datasets = [load(task, split, full_root) for split in ("train", "validation", "test")]
    assert [len(dataset) for dataset in datasets] == PUBLISHED_SIZES[task.partition("-")[2]]
    per_class = [75, 106, 110, 200, 207, 137, 180]
    if not task.endswith("image"):
        per_class = [66, 102, 105, 191, 197, 131, 172]
    train = load(task, "train", full_root, view="paired")
    assert np.bincount(train.labels).tolist() == per_class
    for sample in datasets[0][::97]:
        assert_same(sample.to_example(), expected_example(full_root, task, sample.id))


@pytest.mark.full
@pytest.mark.parametrize(("task", "subset"), [("static", SFEA), ("dynamic", DFEA)])
def test_json_and_csv_give_the_same_bits(full_root, task, subset):
    from_json, from_csv = (
        load(f"{task}-activations", "train+validation+test", full_root / name).to_numpy()
        for name in (subset, f"{subset}-as-csv")
    )
    assert_same(from_csv, from_json)
    assert (from_json["activations"].view(np.uint32) == 1).any()  # the smallest subnormal
