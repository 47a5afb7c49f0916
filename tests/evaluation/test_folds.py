import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import emohevrdb
from emohevrdb.evaluation import participant_folds, read_annotations
from tests.raw_trees import CROP, study
from tests.trees import put


@pytest.fixture(scope="module")
def train(demo_root):
    return emohevrdb.load("static-activations", "train", demo_root)


def list_members(data, fold_count, seed):
    participants = data.column("participant")
    folds = participant_folds(data, fold_count, seed=seed)
    return [set(participants[held_out].tolist()) for _, held_out in folds]


@pytest.mark.parametrize("count", range(2, 9))
def test_folds_never_split_a_participant(train, count):
    skewed = train[[index for index, label in enumerate(train.labels) if index < 10 + 7 * label]]
    participants = skewed.column("participant")
    folds = participant_folds(skewed, count, seed=count)
    assert len(folds) == count
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(len(skewed)))
    for training, held_out in folds:
        assert len(held_out) and len(training) + len(held_out) == len(skewed)
        assert not set(participants[training]) & set(participants[held_out])


def test_none_leaves_out_each_participant(train):
    participants = [
        set(train[held_out].column("participant")) for _, held_out in participant_folds(train, None)
    ]
    assert participants == [{number} for number in np.unique(train.column("participant"))]


def test_folds_serve_scikit_learn(train):
    values, folds = train.to_numpy()["activations"], participant_folds(train, 4)
    assert cross_val_score(LogisticRegression(), values, train.labels, cv=folds).mean() > 0.4
    with pytest.raises(ValueError, match="8 participants"):
        participant_folds(train, 9)


@pytest.mark.parametrize("split", ["train", "train+validation+test"])
def test_one_seed_gives_the_same_participants_in_every_task(demo_root, split):
    datasets = [emohevrdb.load(task, split, demo_root) for task in emohevrdb.Task]
    datasets += [emohevrdb.load("static-image", split, demo_root, view="paired")[::-1]]
    image_only = sorted({*datasets[0].column("participant")} - {*datasets[1].column("participant")})
    assert 7 in image_only
    for fold_count in 2, 5, 8:
        for seed in range(3):
            expected = list_members(datasets[1], fold_count, seed)
            assert all(expected)
            for data in datasets:
                members = list_members(data, fold_count, seed)
                assert [fold.difference(image_only) for fold in members] == expected
    expected = list_members(datasets[1], None, 0) + [{number} for number in image_only]
    assert list_members(datasets[0], None, 0) == expected


def test_a_built_participant_without_a_log_changes_no_fold(tiny_root, tmp_path):
    votes = study(tmp_path / "raw", {1: [0], 2: [3], 3: [0]})
    (tmp_path / "raw/2/faceexpressions.csv").unlink()
    root = emohevrdb.build(
        tmp_path / "raw", tmp_path / "lab", votes=votes, crop=CROP, offset=100
    ).root
    images, activations = (
        emohevrdb.load(task, "train", tiny_root) + emohevrdb.load(task, "train", root)
        for task in ("static-image", "static-activations")
    )
    shared = set(activations.column("participant").tolist())
    assert 102 in images.column("participant") and 102 not in shared
    for seed in range(5):
        members = [fold & shared for fold in list_members(images, 3, seed)]
        assert members == list_members(activations, 3, seed)


def test_one_recording_under_two_participants_is_rejected(tmp_path):
    for participant in 3, 4:
        name = f"1800000000000-0-{participant}-1-0-0.json"
        put(tmp_path, f"emoji-hero-vr-db-sfea/training_set/Anger/{name}", "[]")
    data = emohevrdb.load("static-activations", "train", tmp_path, allow_partial=True)
    with pytest.raises(emohevrdb.MismatchError, match="one recording"):
        participant_folds(data, 2)


def test_a_selection_keeps_the_folds_and_another_seed_changes_them(train):
    expected = list_members(train, 3, 0)
    assert list_members(train.select(emotions=range(1, 7)), 3, 0) == expected
    assert set(map(frozenset, list_members(train, 3, 1))) != set(map(frozenset, expected))


def test_classes_are_more_even_than_in_random_folds(reference_dir, tmp_path):
    for row in read_annotations(reference_dir / "annotations.csv").agreed().reenactments:
        timestamp, participant, level, emoji, label = row
        if participant not in (1, 2, 5, 6, 7, 8, 9, 10, 13, 14, 15, 18, 23, 27, 29, 31, 32, 36):
            name = f"{timestamp}-0-{participant}-{level}-{emoji}-{label:d}.json"
            directory = f"emoji-hero-vr-db-sfea/training_set/{emohevrdb.EMOTION_NAMES[label]}"
            put(tmp_path, f"{directory}/{name}", "[]")
    data = emohevrdb.load("static-activations", "train", tmp_path, allow_partial=True)
    participants = data.column("participant")

    def measure_spread(members):
        masks = [np.isin(participants, list(fold)) for fold in members]
        counts = np.array([np.bincount(data.labels[mask], minlength=7) for mask in masks])
        return (counts / counts.sum(axis=0)).std(axis=0).mean()

    orders = [np.random.default_rng(n).permutation(np.unique(participants)) for n in range(20)]
    baseline = np.mean([measure_spread(np.array_split(order, 5)) for order in orders])
    spread = np.mean([measure_spread(list_members(data, 5, seed)) for seed in range(20)])
    assert spread < 0.9 * baseline
