"""Several runs of a model in one row, and tables as DataFrames."""

import numpy as np
import pandas
import pytest
from scipy import stats

from emohevrdb import compare, evaluate
from emohevrdb.evaluation import class_table, results_table


def noisy(dataset, seed, **options):
    rng = np.random.default_rng(seed)
    classes = np.where(rng.random(len(dataset)) < 0.6, dataset.labels, 3)
    return evaluate(dataset, zip(dataset.ids, classes, strict=True), **options)


def row_of(table, number=0):
    return table.to_pandas().iloc[number]


def test_runs_show_as_mean_and_sample_deviation(images):
    runs = [noisy(images, seed) for seed in range(3)]
    table = results_table({"LSTM": runs, "Once": runs[0], "Listed": runs[:1]}, per_class=True)
    several, once, listed = (row for _, row in table.to_pandas().iterrows())
    for title, values in {
        "Accuracy": [100 * run.accuracy for run in runs],
        "Macro F1": [100 * run.macro_f1 for run in runs],
        "Fear F1": [100 * run.per_class["Fear"].f1 for run in runs],
    }.items():
        mean, deviation = stats.tmean(values), stats.tstd(values)
        assert (several[title], several[f"{title} SD"]) == pytest.approx((mean, deviation))
        assert table.rows[0][table.header.index(title)] == f"{mean:.2f} ± {deviation:.2f}"
        assert once[title] == values[0] and np.isnan(once[f"{title} SD"])
    assert (several["Runs"], once["Runs"], several["Samples"]) == (3, 1, 56)
    assert once.drop("Model").equals(listed.drop("Model"))
    assert "sample deviation" in table.caption and table.render("latex").isascii()
    assert r" $\pm$ " in table.render("latex")


def test_the_interval_is_that_of_the_mean(images):
    runs = [noisy(images, seed, resample="participant") for seed in range(3)]
    by_person = np.mean([[p.accuracy for p in run.by_participant.values()] for run in runs], axis=0)
    row = row_of(results_table({"a": runs}))
    wanted = stats.ttest_1samp(100 * by_person, 0).confidence_interval()
    assert (row["95% interval low"], row["95% interval high"]) == pytest.approx(wanted)

    runs = [noisy(images, seed) for seed in range(3)]
    by_reenactment = np.mean([list(run.hits.values()) for run in runs], axis=(0, 2))
    wanted = stats.bootstrap(
        (100 * by_reenactment,), np.mean, n_resamples=50_000, method="percentile", random_state=0
    ).confidence_interval
    row = row_of(results_table({"a": runs}))
    assert (row["95% interval low"], row["95% interval high"]) == pytest.approx(wanted, abs=0.7)


def test_runs_must_be_on_the_same_samples(images, activations):
    for other in images[2:], activations:
        with pytest.raises(ValueError, match="runs of a differ"):
            results_table({"a": [noisy(images, 0), noisy(other, 0)]})
    for runs in [], [0.7], 0.7:
        with pytest.raises(TypeError, match="a needs a result"):
            results_table({"a": runs})


def test_every_table_converts_to_numbers(images):
    a, b = noisy(images, 0), noisy(images, 1)
    result = compare(a, b)
    row = row_of(result.table("007", "1e3"))
    assert (row["A"], row["B"], row["Both"]) == ("007", "1e3", result.overlap.both)
    assert (row["B - A"], row["p"]) == (100 * result.difference, result.p_value)
    frame = class_table(a).to_pandas()
    assert frame["Recall"][0] == 100 * a.per_class["Anger"].recall
    assert pandas.api.types.is_integer_dtype(frame["Samples"])
    assert frame["Note"].str.contains("SYNTHETIC").all()


def test_baselines_are_cited_where_they_stand(published_scores, images):
    image, activations, _ = published_scores
    table = results_table({"a": [image, image]})
    assert "Ortmann, Wang and Putzar, ACII 2024" in table.caption and "AIxVR" not in table.caption
    assert row_of(table)["Accuracy"] == pytest.approx(69.84)
    assert np.isnan(row_of(table)["Macro F1"])
    assert "AIxVR 2025" in results_table({"a": image, "b": activations}).render("latex")
    assert "Ortmann" not in results_table({"a": noisy(images, 0)}).caption
