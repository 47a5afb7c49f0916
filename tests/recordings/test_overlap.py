"""`+` rejects one recording in two datasets, and accepts two people recorded concurrently."""

import json
import shutil

import numpy as np
import pytest

from emohevrdb import MismatchError, build, load
from emohevrdb.torch import EmoHeVRDataset
from tests.raw_trees import CROP, PREDICTIONS_HEADER, START, VOTES_HEADER, append, record

TASKS = ["static-image", "static-activations", "dynamic-activations"]


def write_session(raw, participant, start_ms, seed):
    """One emoji of 64 frames. The votes label frame 29, and the game's predictions frame 63."""
    intervals = np.random.default_rng(seed).choice([16, 32], 64).cumsum()  # many are shared
    timestamps = (start_ms + intervals - intervals[29]).tolist()
    record(raw, participant, 1, 0, "Fear", timestamps, cameras=[0])
    prediction = f"{timestamps[63]};;;;;0;0;1;0;0;0;0;;"
    append(raw / f"{participant}/labels.csv", [PREDICTIONS_HEADER, prediction])
    return append(
        raw / "votes.csv", [VOTES_HEADER, f"{participant};1;0;{start_ms}.png;Fear;1;2;2;2"]
    )


def remove_recording_digests(root):
    """Leaves the markers as the first release with `build` wrote them."""
    for path in root.glob("*/built.json"):
        marker = json.loads(path.read_text())
        marker.pop("recording_digests", None)
        path.write_text(json.dumps(marker))


@pytest.fixture(scope="module", params=[True, False], ids=["with_digests", "without_digests"])
def has_digests(request):
    return request.param


@pytest.fixture(scope="module")
def roots(has_digests, tmp_path_factory):
    """Builds of participants 1 and 2, and of another person recorded concurrently with 1."""
    directory = tmp_path_factory.mktemp("builds")
    raw, other_raw = directory / "raw", directory / "other_raw"
    write_session(raw, 1, START, seed=1)
    votes = write_session(raw, 2, START + 60_000, seed=2)
    for name, source, options in [
        ("original", raw, {"votes": votes, "test": 1}),
        ("offset", raw, {"votes": votes, "offset": 100}),
        ("renumbered", raw, {"participants": {"1": 8, "2": 9}}),
        ("resplit", raw, {"votes": votes, "test": 2}),
        ("renamed", raw, {"votes": votes, "test": 1}),
        ("concurrent", other_raw, {"votes": write_session(other_raw, 3, START, seed=3)}),
    ]:
        build(source, directory / name, crop=CROP, **options)
        if not has_digests:
            remove_recording_digests(directory / name)
    return directory


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", ["offset", "renumbered", "resplit"])
def test_one_recording_in_two_builds_is_rejected(name, task, roots):
    test, train = load(task, "test", roots / "original"), load(task, "train", roots / name)
    for left, right in [(test, train), (train, test), map(EmoHeVRDataset, (train, test))]:
        with pytest.raises(MismatchError, match=r"\(test\).*one recording") as error:
            left + right
        assert "one build" in error.value.remedy
        assert "offset" not in error.value.remedy


@pytest.mark.parametrize("name", ["renumbered", "resplit"])
def test_one_recording_without_markers_is_rejected(name, roots, tmp_path):
    for build_name in ("original", name):
        ignore = shutil.ignore_patterns("built.json", "*-[sd]i", "*-dfea*")
        shutil.copytree(roots / build_name, tmp_path / build_name, ignore=ignore)
    test = load("static-activations", "test", tmp_path / "original", allow_partial=True)
    with pytest.raises(MismatchError, match="one recording"):
        test + load("static-activations", "train", tmp_path / name, allow_partial=True)


def test_two_tasks_of_one_recording_are_rejected(roots):
    stills = EmoHeVRDataset("static-image", "test", roots / "original")
    with pytest.raises(MismatchError, match="one recording"):
        stills + EmoHeVRDataset("dynamic-activations", "train", roots / "renumbered")


def test_every_term_of_a_pytorch_sum_is_checked(roots):
    test = EmoHeVRDataset("static-image", "test", roots / "original")
    train, duplicate = (
        EmoHeVRDataset("static-image", "train", roots / name) for name in ("original", "offset")
    )
    assert len(test + train + train) == 3
    with pytest.raises(MismatchError, match="one recording"):
        test + train + duplicate
    with pytest.raises(MismatchError, match="one recording"):
        duplicate + (test + train)


def test_builds_with_the_same_splits_combine_in_order(roots):
    test = load("static-image", "test", roots / "original")
    combined = test + load("static-image", "train", roots / "renamed") + test
    assert (combined.splits, len(combined)) == (("test", "train"), 3)


@pytest.mark.parametrize("task", TASKS)
def test_concurrent_participants_combine(task, roots, has_digests):
    test, train = load(task, "test", roots / "original"), load(task, "train", roots / "concurrent")
    if has_digests or task.startswith("dynamic"):
        assert (test + train).column("timestamp_ms").tolist() == [START, START]
    else:
        with pytest.raises(MismatchError, match="may be one recording"):
            test + train


@pytest.mark.parametrize("has_digests", [True], indirect=True, ids=["with_digests"])
def test_a_held_out_recording_is_rejected_although_its_split_is_not_loaded(roots):
    original, offset, concurrent = (
        load("static-activations", "train", roots / name)
        for name in ("original", "offset", "concurrent")
    )
    held_out = offset.select(participants=101)
    for left, right in [(original, held_out), (held_out, concurrent + original)]:
        with pytest.raises(MismatchError, match=r"participant 1 \(test\).*one recording"):
            left + right
