"""Intervals and tests over people, against SciPy and against a known truth."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from emohevrdb import compare, evaluate
from emohevrdb.evaluation import Origin, Scores, comparison_table, results_table
from emohevrdb.evaluation.resampling import Resampling, sign_flip_p_value
from emohevrdb.spec.names import parse_id
from tests.evaluation.test_command import run, write

TEST_PEOPLE = {1: 47, 8: 54, 10: 46, 13: 46, 15: 48, 18: 43, 23: 53, 27: 41}
EVEN = dict.fromkeys(TEST_PEOPLE, 45)


def study(counts, views=("",)):
    """Scores in which every label is 0, to give predictions to."""
    samples = tuple(
        parse_id(f"{1_700_000_000_000 + person * 1000 + n}-2-{person}-1-0-0{view}")
        for person, count in counts.items()
        for n in range(count)
        for view in views
    )
    zeros = np.zeros(len(samples), np.int64)
    return Scores(samples, zeros, zeros, None, Origin.SYNTHETIC, resample=Resampling.PARTICIPANT)


def simulated(blank, chances, rng, **changes):
    """A model that is right with its own chance for each person."""
    people = np.unique([sample.participant for sample in blank.samples], return_inverse=True)[1]
    return replace(blank, predicted=(rng.random(blank.total) >= chances[people]) * 1, **changes)


def accuracies(scores):
    return np.array([part.accuracy for part in scores.by_participant.values()])


@pytest.mark.parametrize("seed", range(5))
def test_with_equal_counts_it_is_students_interval(seed):
    rng = np.random.default_rng(seed)
    a = simulated(study(EVEN), rng.uniform(0.5, 0.8, 8), rng)
    b = simulated(study(EVEN, ("-0", "-1")), rng.uniform(0.6, 0.9, 8), rng)
    assert b.interval == pytest.approx(stats.ttest_1samp(accuracies(b), 0).confidence_interval())
    result, paired = compare(a, b), stats.ttest_rel(accuracies(b), accuracies(a))
    assert result.interval == pytest.approx(paired.confidence_interval())
    pair = accuracies(a), accuracies(b)
    exact = stats.permutation_test(pair, lambda a, b: (b - a).mean(), permutation_type="samples")
    assert result.p_value == pytest.approx(exact.pvalue)


def test_with_unequal_counts_it_leaves_out_each_person():
    rng = np.random.default_rng(0)
    scores = simulated(study({1: 5, 8: 60, 10: 20, 13: 90, 15: 33}), rng.uniform(0.4, 0.7, 5), rng)
    people, is_right = np.array([one.participant for one in scores.samples]), scores.predicted == 0
    pseudo = [5 * is_right.mean() - 4 * is_right[people != p].mean() for p in np.unique(people)]
    assert scores.interval == pytest.approx(
        stats.t.interval(0.95, 4, scores.accuracy, stats.sem(pseudo))
    )


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(-12, 12), min_size=2, max_size=9))
def test_the_sign_flip_test_is_scipys(sums):
    exact = stats.permutation_test((np.array(sums),), np.sum, permutation_type="samples")
    assert sign_flip_p_value(np.array(sums)) == pytest.approx(exact.pvalue)


@pytest.mark.parametrize(
    ("mean", "spread", "over_people", "over_reenactments"),
    [(0.72, 0.03, 0.95, 0.92), (0.72, 0.11, 0.94, 0.67), (0.9, 0.07, 0.92, 0.69)],
)
def test_coverage_with_eight_people(mean, spread, over_people, over_reenactments):
    """The manual gives these figures. 2,000 studies have a standard error of 0.5 to 1 point."""
    rng, blank = np.random.default_rng(0), study(TEST_PEOPLE)
    size = mean * (1 - mean) / spread**2 - 1
    intervals = []
    for _ in range(2000):
        scores = simulated(blank, rng.beta(mean * size, (1 - mean) * size, 8), rng)
        published = replace(scores, resample=Resampling.REENACTMENT)
        intervals.append([scores.interval, published.interval])
    low, high = np.moveaxis(intervals, -1, 0)
    covered = ((low <= mean) & (mean <= high)).mean(axis=0)
    assert covered.tolist() == pytest.approx([over_people, over_reenactments], abs=0.015)


def test_equal_models_seldom_differ():
    """Each model suits some people better, but neither is better on average."""
    rng, blank = np.random.default_rng(0), study(TEST_PEOPLE)
    results = [
        compare(*(simulated(blank, rng.beta(11, 4, 8), rng) for _ in "ab")) for _ in range(1000)
    ]
    assert 0.02 < np.mean([result.p_value <= 0.05 for result in results]) < 0.065
    assert np.mean([result.interval[0] <= 0 <= result.interval[1] for result in results]) > 0.93


def test_eight_people_allow_no_p_below_one_in_128():
    best = study(TEST_PEOPLE)
    result = compare(replace(best, predicted=best.labels + 1), best)
    assert (result.p_value, result.interval, result.mcnemar_p_value) == (1 / 128, (1, 1), None)


def test_the_published_models_over_people(published_scores):
    """The expected values were computed apart from the library, with pandas and SciPy."""
    image, activations, multimodal = published_scores
    over_people = replace(image, resample="participant").interval
    assert over_people == pytest.approx((0.60616, 0.79066), abs=1e-5)
    result = compare(activations, multimodal, resample="participant")
    assert result.interval == pytest.approx((-0.02840, 0.20300), abs=1e-5)
    assert result.p_value == 15 / 128
    assert result.difference == compare(activations, multimodal).difference


def test_the_default_is_the_published_protocol(images):
    predictions = {one.id: one.label if one.participant != 8 else 0 for one in images}
    plain, people = (
        evaluate(images, predictions),
        evaluate(images, predictions, resample="participant"),
    )
    assert plain.to_dict()["resample"] == compare(plain, plain).resample == "reenactment"
    assert people.interval[0] < plain.interval[0] < plain.accuracy == people.accuracy
    assert people.by_view["side"].interval == people.interval
    assert people.valence.resample == compare(people, people).resample == "participant"
    assert people.by_participant[8].interval == plain.by_participant[8].interval
    assert "resample 4 participants" in str(people) and "participants" not in str(plain)
    assert "over participants" in str(compare(plain, plain, resample="participant"))

    comparisons = {("a", "b"): compare(plain, plain), ("c", "d"): compare(people, people)}
    one = images.select(participants=8)
    for attempt, message in [
        (lambda: compare(plain, people), "Pass resample="),
        (lambda: results_table({"a": plain, "b": people}), "a table each"),
        (lambda: comparison_table(comparisons), "a table each"),
        (lambda: evaluate(images, predictions, resample="people"), "reenactment, participant"),
        (lambda: evaluate(one, dict.fromkeys(one.ids, 0), resample="participant"), "at least two"),
        (lambda: compare(*[plain.by_participant[8]] * 2, resample="participant"), "at least two"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()


def test_the_command(images, demo_root, tmp_path):
    files = write(tmp_path / "a.csv", images, 4), write(tmp_path / "b.csv", images)
    options = "--root", demo_root, "--resample", "participant"
    result = json.loads(run(*files, *options, "--json"))
    assert [model["resample"] for model in result["models"]] == ["participant"] * 2
    assert result["comparisons"][0]["p_value"] == 1 / 8  # all four people gain
    assert "resample 4 participants" in run(files[0], *options)
