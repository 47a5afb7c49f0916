"""`Scores.mistakes`, and the confidence that orders them."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from torch.utils.data import Subset

import emohevrdb
from emohevrdb import evaluate
from emohevrdb.torch import EmoHeVRDataset


@pytest.fixture(scope="module")
def logits(images):
    noise = np.random.default_rng(0).normal(0, 2, (len(images), 7))
    return dict(zip(images.ids, noise + 3 * np.eye(7)[images.labels], strict=True))


@pytest.mark.parametrize("form", [np.array, softmax, log_softmax, lambda row: row + 1000])
def test_the_most_confident_come_first(images, logits, form):
    wrong = [one.id for one in images if logits[one.id].argmax() != one.label]
    wrong.sort(key=lambda id_: -softmax(logits[id_]).max())
    mistakes = evaluate(images[::-1], {id_: form(row) for id_, row in logits.items()}).mistakes
    assert isinstance(mistakes, emohevrdb.Dataset) and mistakes.ids == wrong and len(wrong) > 10
    for one in mistakes:
        assert one.predicted == logits[one.id].argmax()
        assert one.confidence == pytest.approx(softmax(logits[one.id]).max())
    assert np.array_equal(mistakes[0].image, images[wrong[0]].image)


def test_classes_alone_give_the_order_of_ids(images):
    scores = evaluate(images[::-1], dict.fromkeys(images.ids, 0), order="static-checkpoints")
    assert scores.mistakes.ids == images[images.labels != 4].ids
    table = scores.mistakes.to_pandas()
    assert (table["predicted"] == 4).all() and table["confidence"].isna().all()
    assert not evaluate(images, zip(images.ids, images.labels, strict=True)).mistakes


def test_parts_have_their_own_mistakes(images, logits):
    scores = evaluate(Subset(EmoHeVRDataset(images), range(len(images))), logits)
    assert scores.by_participant[8].mistakes.ids == scores.mistakes.select(participants=8).ids
    assert len(scores.valence.mistakes) == scores.total - scores.valence.correct
    again = evaluate(scores.mistakes, dict.fromkeys(scores.mistakes.ids, "fear"))
    assert set(again.mistakes.column("predicted")) == {2}


def test_a_pickle_leaves_the_dataset_out(images, logits, demo_root):
    scores = evaluate(images, logits, resample="participant")
    stored = pickle.dumps(scores)
    assert demo_root.name.encode() not in stored and b"emohevrdb.core" not in stored
    loaded = pickle.loads(stored)
    assert loaded.to_dict() == scores.to_dict()
    with pytest.raises(ValueError, match=r"replace\(scores, dataset=test\)"):
        emohevrdb.plot(loaded)
    assert replace(loaded, dataset=images).mistakes.ids == scores.mistakes.ids
