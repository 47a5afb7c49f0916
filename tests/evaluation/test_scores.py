import json
import pickle

import numpy as np
import pandas
import pytest
import torch
from sklearn.metrics import recall_score

import emohevrdb
from emohevrdb import EMOTION_NAMES, compare, evaluate
from emohevrdb.evaluation import PredictionError, class_table
from emohevrdb.evaluation.bootstrap import resample_sum
from emohevrdb.torch import EmoHeVRDataset


def guesses(dataset, seed=0, right=0.6):
    rng = np.random.default_rng(seed)
    is_right = rng.random(len(dataset)) < right
    return np.where(is_right, dataset.labels, rng.integers(7, size=len(dataset)))


def scored(dataset, predicted, **options):
    return evaluate(dataset, zip(dataset.ids, predicted, strict=True), **options)


def test_scores_match_a_count_by_hand(images):
    # Anger is taken for Disgust, and the side view of Happiness for Neutral. 8 samples a class.
    def guess(sample):
        return (
            1 if sample.label == 0 else 4 if (sample.label, sample.view) == (3, 1) else sample.label
        )

    scores = scored(images, map(guess, images))
    assert scores.accuracy == 44 / 56
    assert scores.per_class["Anger"] == (0, 0, 0, 8)
    assert scores.per_class["Disgust"] == pytest.approx((1 / 2, 1, 2 / 3, 8))
    assert scores.macro_f1 == pytest.approx((2 / 3 + 2 / 3 + 0.8 + 3) / 7)
    assert scores.macro_precision == pytest.approx((1 / 2 + 2 / 3 + 4) / 7)
    assert scores.macro_recall == pytest.approx(5.5 / 7)
    assert (scores.confusion[0, 1], scores.confusion[1, 0], scores.confusion[3, 4]) == (8, 0, 4)
    assert {view: s.correct for view, s in scores.by_view.items()} == {"central": 24, "side": 20}
    assert scores.valence.confusion.tolist() == [[12, 4, 0], [0, 8, 0], [0, 0, 32]]
    assert list(scores.valence.per_class) == ["positive", "neutral", "negative"]
    for person, part in scores.by_participant.items():
        assert part.correct == sum(guess(s) == s.label for s in images if s.participant == person)


def test_absent_classes_do_not_lower_the_macro_mean(images):
    happy = images.select(emotions="happiness")
    assert scored(happy, happy.labels).macro_f1 == 1


def test_balanced_accuracy_excludes_classes_without_samples(images):
    data = images.select(emotions=[0, 3, 4])
    predicted = np.append(1, data.labels[1:])
    scores = scored(data, predicted)
    assert f"{100 * scores.macro_recall:.2f}" not in str(scores)
    expected = recall_score(data.labels, predicted, labels=[0, 3, 4], average="macro")
    assert scores.balanced_accuracy == scores.to_dict()["balanced_accuracy"] == expected == 23 / 24
    table = class_table(scores)
    assert "balanced accuracy (UAR)" in table.caption
    recalls = {row[0]: row[2] for row in table.rows}
    assert (recalls["Disgust"], recalls["Macro mean"]) == ("", "95.83")


FORMS = {
    "ints": lambda labels: labels.tolist(),
    "floats": lambda labels: labels.astype(np.float32),
    "names": lambda labels: np.array(EMOTION_NAMES)[labels],
    "typed names": lambda labels: [f" {EMOTION_NAMES[n].upper()}" for n in labels],
    "enums": lambda labels: map(emohevrdb.Emotion, labels),
    "tensors": torch.tensor,
    "column": lambda labels: torch.tensor(labels)[:, None],
    "probabilities": lambda labels: np.eye(7)[labels] * 0.3 + 0.1,
    "logits": lambda labels: torch.eye(7, requires_grad=True)[labels].bfloat16() - 5,
    "log-probabilities": lambda labels: torch.eye(7)[labels].log(),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_prediction(images, form):
    predicted = guesses(images)
    assert scored(images, FORMS[form](predicted)).predicted.tolist() == predicted.tolist()


def test_containers_and_order_do_not_matter(images):
    predicted = dict(zip(images.ids, guesses(images), strict=True))
    expected = evaluate(images, predicted).to_dict()
    as_bytes = [(id_.encode(), label) for id_, label in reversed(predicted.items())]
    for predictions in (pandas.Series(predicted), as_bytes):
        assert evaluate(images[::-1], predictions).to_dict() == expected


def test_other_label_order_applies_to_numbers_but_not_names(images):
    fer = np.array([0, 1, 2, 3, 6, 4, 5])[images.labels]
    for predicted in (fer, np.eye(7)[fer], np.array(EMOTION_NAMES)[images.labels]):
        assert scored(images, predicted, order="fer2013").accuracy == 1


def test_pytorch_datasets_and_distributed_padding(activations):
    data = EmoHeVRDataset(activations)
    pairs = []
    for rank in range(3):
        sampler = torch.utils.data.DistributedSampler(data, num_replicas=3, rank=rank)
        for batch in torch.utils.data.DataLoader(data, 4, sampler=sampler):
            pairs += zip(batch["id"], batch["label"].clamp(max=5), strict=True)
    assert (len(pairs), len(data)) == (30, 28)
    assert evaluate(data, pairs).accuracy == 6 / 7
    subset = torch.utils.data.Subset(data, [5, 2])
    assert evaluate(subset, {data.ids[n]: data.labels[n] for n in (2, 5)}).correct == 2


@pytest.mark.parametrize(
    "value",
    [7, -1, 2.5, True, None, "Contempt", [0.5] * 8, [0] * 7, [np.nan] + [0.1] * 6, [[1] * 7] * 2],
)
def test_bad_values_name_the_sample(images, value):
    with pytest.raises(PredictionError, match=images.ids[3]):
        evaluate(images, dict.fromkeys(images.ids, 0) | {images.ids[3]: value})


def test_ids_must_match(images, activations):
    pairs = [(id_, 0) for id_ in images.ids]
    for predictions, message in [
        (pairs[1:], f"no prediction for 1 id .*{images.ids[0]}"),
        ([*pairs, ("other", 0)], "'other'. unknown"),
        ([*pairs, (images.ids[0], 1)], "both Anger and Disgust"),
        (pairs[::2], "name one camera"),
        (dict.fromkeys(activations.ids, 0), "name no camera"),
        (images.labels, "not keyed by sample id"),
        ({}, "no prediction for 56 ids"),
    ]:
        with pytest.raises(emohevrdb.EmoHeVRDBError, match=message):
            evaluate(images, predictions)
    with pytest.raises(ValueError, match="empty"):
        evaluate(images[:0], {})


def test_two_agreeing_views_are_no_more_certain_than_one(images, activations):
    predicted = guesses(activations)
    assert scored(images, predicted.repeat(2)).interval == scored(activations, predicted).interval


def test_interval_when_some_reenactments_have_one_view(images):
    uneven = images[[*range(20), *range(20, 56, 2)]]
    wrong = (uneven.labels + 1) % 7
    scores = scored(uneven, np.where(np.arange(38) < 20, uneven.labels, wrong))
    assert scores.interval[0] <= scores.accuracy == 20 / 38 <= scores.interval[1]


@pytest.mark.parametrize("seed", range(8))
def test_bootstrap_agrees_with_resampling_rows(seed):
    rng = np.random.default_rng(seed)
    strata = [rng.integers(-2, 3, rng.integers(1, 40)) for _ in range(1 + seed % 2)]
    by_rows = sum(rng.choice(values, (40_000, len(values))).sum(axis=1) for values in strata)
    result = resample_sum(strata, 1_000_000, seed)
    assert result.counts.sum() == 1_000_000
    at_most = (by_rows[:, None] <= result.sums).mean(axis=0)
    assert result.counts.cumsum() / 1_000_000 == pytest.approx(at_most, abs=0.012)
    assert result.interval(1) == pytest.approx(np.percentile(by_rows, [2.5, 97.5]), abs=1)
    observed = sum(values.sum() for values in strata)
    as_extreme = np.abs(by_rows - observed) >= abs(observed)
    assert result.p_value() == pytest.approx(as_extreme.mean(), abs=0.012)


def test_mcnemar_and_overlap(activations, images):
    def right_on(positions):
        is_right = np.isin(np.arange(28), positions)
        return scored(
            activations, np.where(is_right, activations.labels, activations.labels - 1) % 7
        )

    a, b = right_on(range(12)), right_on(range(2, 20))
    result = compare(a, b)
    assert result.overlap == (10, 2, 8, 8)
    assert result.difference == 6 / 28 == -compare(b, a).difference
    assert result.mcnemar_p_value == pytest.approx(2 * (1 + 10 + 45) / 1024)
    same = compare(a, a)
    assert (same.difference, same.interval, same.p_value, same.mcnemar_p_value) == (0, (0, 0), 1, 1)
    across = compare(a, scored(images, images.labels))
    assert (across.overlap, across.mcnemar_p_value) == ((24, 0, 32, 0), None)
    assert compare(right_on([]), right_on(range(28)), draws=999).p_value == 1 / 1000


def test_only_like_is_compared_with_like(images):
    scores = scored(images, images.labels)
    with pytest.raises(PredictionError, match="reenactments differ"):
        compare(scores, scores.by_participant[1])
    shared = images.select(participants=1)  # as the error advises
    assert compare(scored(shared, shared.labels), scores.by_participant[1]).difference == 0
    with pytest.raises(PredictionError, match="classes"):
        compare(scores, scores.valence)


def test_synthetic_data_is_called_synthetic_everywhere(images):
    scores = scored(images, guesses(images))
    result = compare(scores, scores)
    shown = [str(scores), repr(scores), scores._repr_html_(), json.dumps(scores.to_dict())]
    shown += [str(result), repr(result), json.dumps(result.to_dict()), scores.plot().get_suptitle()]
    for text in [*shown, str(scores.valence), str(scores.by_view["side"])]:
        assert "SYNTHETIC" in text
        assert "published" not in text
    assert pickle.loads(pickle.dumps(scores)).to_dict() == scores.to_dict()


def test_plot_shows_true_classes_as_rows(images):
    scores = scored(images, np.full(56, 2))
    assert (scores.plot().axes[0].images[0].get_array()[:, 2] == 100).all()
    assert (scores.plot(normalize=False).axes[0].images[0].get_array()[:, 2] == 8).all()


def test_importing_needs_no_extra(run_python):
    heavy = "{'torch', 'sklearn', 'scipy', 'matplotlib', 'cv2', 'pandas'}"
    run_python("-c", f"import sys, emohevrdb.evaluation; assert not {heavy} & set(sys.modules)")
