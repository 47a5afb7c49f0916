import shutil

import numpy as np
import pytest

import emohevrdb
from emohevrdb import EMOTION_NAMES, CorruptFileError, MismatchError
from emohevrdb.evaluation import cohen_kappa, fleiss_kappa, read_annotations

HEADER = "participant;level;emoji;image;target_emotion;model_probability;label_1;label_2;label_3"
ROW = "1;2;3;1700000000000.png;Fear;0.5;Fear;Surprise;Fear"


@pytest.fixture
def unmarked(demo_root, tmp_path):
    shutil.copytree(demo_root / "emoji-hero-vr-db-si/test_set", tmp_path / "copy/test_set")
    return emohevrdb.load("static-image", "test", tmp_path / "copy", allow_partial=True)


@pytest.fixture
def annotations(activations, tmp_path):
    """Two annotators see the target, and the third always sees Neutral."""
    rows = [
        f"{s.participant};{s.level};{s.emoji};{s.timestamp_ms}.png;{name};1;{name};{name};Neutral"
        for s in activations
        for name in [EMOTION_NAMES[s.label]]
    ]
    return read(tmp_path, HEADER, *reversed(rows))


def read(folder, *lines):
    (folder / "votes.csv").write_text("\n".join(lines), "utf-8")
    return read_annotations(folder / "votes.csv")


def test_votes_follow_the_dataset(annotations, unmarked):
    dataset = unmarked[[9, 2, 3]]
    chosen = annotations.select(dataset)
    assert chosen.votes.tolist() == [[label, label, 4] for label in dataset.labels]
    assert chosen.soft_labels == pytest.approx((2 * np.eye(7)[dataset.labels] + np.eye(7)[4]) / 3)
    assert annotations.votes_for(dataset.ids[0]).tolist() == chosen.votes[0].tolist()
    assert (len(annotations.agreed()), len(annotations.agreed(3))) == (28, 4)


def test_agreement_with_a_model(annotations, unmarked):
    # Surprise for Happiness: wrong on one class of seven, but right about valence.
    predicted = np.where(unmarked.labels == 3, 6, unmarked.labels)
    scores = emohevrdb.evaluate(unmarked, zip(unmarked.ids, predicted, strict=True))
    assert annotations.agreement_with(scores).cohen == pytest.approx({1: 5 / 6, 2: 5 / 6, 3: 0})
    assert annotations.agreement_with(scores.valence).cohen == pytest.approx({1: 1, 2: 1, 3: 0})


def test_samples_without_votes(annotations, images, unmarked, tmp_path):
    with pytest.raises(MismatchError, match="synthetic"):
        annotations.select(images)
    with pytest.raises(MismatchError, match=unmarked.ids[0]):
        read(tmp_path, HEADER, ROW).select(unmarked)


def test_kappas_by_hand():
    a, b = [0, 0, 0, 1], [0, 0, 1, 1]
    assert cohen_kappa(a, b) == pytest.approx((3 / 4 - 1 / 2) / (1 - 1 / 2))
    assert fleiss_kappa(np.transpose([a, b])) == pytest.approx((3 / 4 - 34 / 64) / (1 - 34 / 64))
    assert np.isnan(fleiss_kappa([[2, 2, 2]]))
    with pytest.raises(ValueError, match="two raters"):
        fleiss_kappa(a)


def test_a_resaved_table(tmp_path):
    header = HEADER.replace("_", " ").replace(";", ",").title()
    row = "1.0,2,3,1700000000000.PNG,fear,,FEAR, Surprise,2"
    annotations = read(tmp_path, "\ufeffVotes", "", header, row, ",,,", row)
    assert annotations.reenactments == ((1700000000000, 1, 2, 3, 2),)
    assert annotations.votes.tolist() == [[2, 6, 2]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER], "no rows"),
        (["participant;level;emoji;image;label", "1;2;3;1700000000000.png;Fear"], "label_1"),
        ([HEADER, ROW.replace("Surprise", "Joy")], "line 2: label_2 is 'Joy', not one of Anger,"),
        ([""], "it is empty"),
        ([HEADER.replace("label_2", "notes"), ROW], "no columns named label2"),
        ([HEADER, ";;;;;(p);;;", ROW], "line 2: participant is ''"),
        ([HEADER, ROW.replace("Surprise", "")], "line 2: label_2 has not been filled in"),
        ([HEADER, ROW.replace("1700000000000.png", "1.7E+12")], "line 2: .* image name"),
        ([HEADER, "1.5" + ROW[1:]], "whole number"),
        ([HEADER, ROW, ROW.replace("Surprise", "Fear")], "line 3 contradicts"),
    ],
)
def test_damaged_tables(tmp_path, lines, message):
    with pytest.raises(CorruptFileError, match=f"votes.csv: .*{message}"):
        read(tmp_path, *lines)
