"""Data that cannot be the release is never named EmoHeVRDB, while a partial download is."""

import csv
import json
import shutil

import pytest

import emohevrdb
from emohevrdb import CountError, load, validate
from emohevrdb.core.root import DatasetRoot
from emohevrdb.spec.facts import EMOTION_NAMES, LICENCE_NOTICE, PARTICIPANT_SPLITS, Split
from emohevrdb.validation.overview import describe
from tests.raw_trees import CROP, study
from tests.trees import SFEA, SFEA_CSV, SI, class_folder, put

TASK = "static-activations"
UNMARKED_TITLE = "unmarked data (not EmoHeVRDB)"
RELEASED_ID, RELEASED_TIMESTAMP_MS = "1700478995850-2-1-1-0-0", 1700478995850


def write_activations(root, ids):
    for id_ in ids:
        put(root, f"{SFEA}/{class_folder(id_)}/{id_}.json", str([0.5] * 63))
    return root


def load_partial(root, task=TASK):
    return load(task, "train+validation+test", root, allow_partial=True)


@pytest.mark.parametrize(
    ("ids", "expected_name"),
    [
        ([RELEASED_ID], "EmoHeVRDB"),
        (["1800000000000-2-1-1-0-0"], UNMARKED_TITLE),  # after the study
        (["1700567688235-2-1-1-0-0"], UNMARKED_TITLE),  # on the study's second day
        (["1700478995850-0-1-1-0-0"], UNMARKED_TITLE),  # participant 1 belongs to the test split
        (["1700478995850-0-38-1-0-0"], UNMARKED_TITLE),
        (["1700566360473-0-7-1-0-0"], UNMARKED_TITLE),  # participant 7 has no activations
        ([RELEASED_ID, "1800000000000-0-101-1-0-0"], UNMARKED_TITLE),
        ([f"{RELEASED_TIMESTAMP_MS + n}-2-1-1-0-{n % 7}" for n in range(47)], "EmoHeVRDB"),
        ([f"{RELEASED_TIMESTAMP_MS + n}-2-1-1-0-{n % 7}" for n in range(48)], UNMARKED_TITLE),
        (
            [f"{1700567688235 + n}-2-8-1-0-0" for n in range(54)] + [RELEASED_ID],  # 55 of Anger
            UNMARKED_TITLE,
        ),
    ],
)
def test_name_of_a_subset_without_a_marker(ids, expected_name, tmp_path):
    root = write_activations(tmp_path, ids)
    assert load_partial(root).name == describe(DatasetRoot(root)).name == expected_name


def test_every_annotated_reenactment_is_on_its_study_day(reference_dir, tmp_path):
    """The first and the last reenactment of each participant bound all the others."""
    with open(reference_dir / "annotations.csv") as file:
        rows = sorted(csv.DictReader(file, delimiter=";"), key=lambda row: row["image"])
    for ordered_rows in (rows, rows[::-1]):
        for participant, row in {int(row["participant"]): row for row in ordered_rows}.items():
            split_index = list(Split).index(PARTICIPANT_SPLITS[participant])
            label = EMOTION_NAMES.index(row["target_emotion"])
            id_ = f"{row['image'][:13]}-{split_index}-{participant}-1-0-{label}"
            for camera in (0, 1):
                put(tmp_path, f"{SI}/{class_folder(id_)}/{id_}-{camera}.jpg", b"")
    dataset = load_partial(tmp_path, "static-image")
    assert (dataset.name, len(dataset)) == ("EmoHeVRDB", 2 * 2 * 37)


def test_built_data_without_its_marker(tmp_path):
    votes = study(tmp_path / "raw", {1: [0], 3: [0, 3]})
    options = {"votes": votes, "test": [1], "crop": CROP}  # the splits of the release
    root = emohevrdb.build(tmp_path / "raw", tmp_path / "my-lab", **options).root
    for marker in root.glob("*/built.json"):
        marker.unlink()
    assert load(TASK, "train", root, allow_partial=True).name == UNMARKED_TITLE
    with pytest.raises(CountError, match=r"restore built\.json") as caught:
        load(TASK, "train", root)
    assert "allow_partial" not in caught.value.remedy


@pytest.mark.parametrize("split", Split)
def test_demo_data_without_its_marker(split, tiny_root, tmp_path):
    root = shutil.copytree(
        tiny_root / SFEA_CSV, tmp_path / SFEA_CSV, ignore=shutil.ignore_patterns("synthetic.json")
    )
    dataset = load(TASK, split, root, allow_partial=True)
    scores = emohevrdb.evaluate(dataset, dict(zip(dataset.ids, dataset.labels, strict=True)))
    export_directory = emohevrdb.export(dataset, tmp_path / "export")
    descriptions = [
        repr(dataset),
        str(scores),
        DatasetRoot(root).provenance(dataset.task).notice,
        json.loads((export_directory / "emohevrdb.json").read_text())["notice"],
        *validate(root, allow_partial=True).notes,
    ]
    for description in descriptions:
        assert "unmarked data" in description
        assert "EmoHeVRDB" not in description.replace("not EmoHeVRDB", "")
    assert "was not recorded in the study" in descriptions[-1]


def test_released_samples_in_another_dataset_keep_their_licence(tiny_root, tmp_path):
    shutil.copytree(tiny_root / SFEA, tmp_path / SFEA)
    write_activations(tmp_path, [RELEASED_ID])
    with pytest.raises(CountError, match="marker does not count") as caught:
        load(TASK, "test", tmp_path)
    assert "allow_partial" not in caught.value.remedy
    provenance = load_partial(tmp_path).provenance
    assert (provenance.name, provenance.terms) == ("stand-in + unmarked data", LICENCE_NOTICE)


def test_unmarked_participants_are_not_those_of_the_release(tmp_path):
    released = load_partial(write_activations(tmp_path / "a", [RELEASED_ID]))
    unmarked = load_partial(write_activations(tmp_path / "b", ["1800000000000-2-1-1-0-0"]))
    with pytest.raises(emohevrdb.MismatchError, match="participant"):
        released + unmarked
