"""The authors' figures, from their public tables."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pandas
import pytest

import emohevrdb
from emohevrdb import EMOTION_NAMES, compare, evaluate
from emohevrdb.evaluation import class_weights, read_annotations, results_table

STEP = 100 / 756


def percent(fraction):
    return round(100 * fraction, 2)


def test_image_model(published_scores):
    scores = published_scores[0]
    assert (scores.correct, scores.total, percent(scores.macro_f1)) == (528, 756, 70.06)
    assert percent(scores.per_class["Anger"].f1) == 49.11
    assert percent(scores.per_class["Surprise"].f1) == 86.12
    assert {view: s.correct for view, s in scores.by_view.items()} == {"central": 275, "side": 253}
    assert list(scores.by_participant) == [1, 8, 10, 13, 15, 18, 23, 27]


def test_activation_and_multimodal_models(published_scores):
    _, activations, multimodal = published_scores
    assert (activations.correct, activations.total) == (271, 378)
    assert percent(activations.macro_f1) == 71.10
    assert (multimodal.correct, multimodal.total) == (608, 756)
    assert [part.correct for part in multimodal.by_view.values()] == [316, 292]


@pytest.mark.parametrize("seed", range(5))
def test_comparisons(published_scores, seed):
    image, activations, multimodal = published_scores
    first = compare(image, activations, seed=seed)
    assert percent(first.difference) == 1.85
    assert np.multiply(first.interval, 100) == pytest.approx([-3.31, 6.88], abs=STEP + 0.005)
    assert first.p_value == pytest.approx(0.494, abs=0.002)
    assert first.overlap._asdict() == {"both": 414, "only_b": 128, "only_a": 114, "neither": 100}
    second = compare(activations, multimodal, seed=seed)
    assert percent(second.difference) == 8.73
    assert np.multiply(second.interval, 100) == pytest.approx([4.63, 12.83], abs=STEP + 0.005)
    assert second.p_value == pytest.approx(0.00004, abs=0.00002)


@pytest.fixture(scope="module")
def dynamic_scores(reference_dir, official_root):
    """The authors' dynamic models, from their probabilities. Static tasks have the same ids."""
    table = pandas.read_csv(reference_dir / "dynamic_test_predictions.csv")
    results = []
    for modality, prefix in ("image", "image"), ("activations", "fea"), ("multimodal",) * 2:
        ids = table["reenactment_id" if prefix == "fea" else "sample_id"]
        probabilities = table.filter(like=f"{prefix}_prob_").to_numpy()
        dataset = emohevrdb.load(f"static-{modality}", "test", official_root)
        scores = evaluate(dataset, zip(ids, probabilities, strict=True))
        results.append(replace(scores, task=emohevrdb.Task(f"dynamic-{modality}")))
    return results


def test_dynamic_models_give_the_cited_baselines(dynamic_scores):
    assert [(scores.correct, scores.total) for scores in dynamic_scores] == [
        (550, 756), (296, 378), (617, 756)
    ]  # fmt: skip
    names = "EfficientNetV2-B0 and LSTM", "LSTM", "Feature gating"
    for scores, name in zip(dynamic_scores, names, strict=True):
        assert scores.baselines[name] == round(scores.accuracy, 4)
    assert 0.8148 not in dynamic_scores[2].baselines.values()


@pytest.mark.parametrize(
    ("a", "b", "difference", "interval", "p_value"),
    [  # the static image, activation and multimodal models are 0 to 2, and the dynamic ones 3 to 5
        (3, 4, 5.56, [1.06, 10.05], 0.017),
        (4, 5, 3.31, [0.26, 6.48], 0.044),
        (3, 5, 8.86, [5.69, 12.04], 0.000001),
        (1, 4, 6.61, [2.91, 10.58], 0.0013),
        (0, 3, 2.91, [-0.79, 6.61], 0.129),
        (2, 5, 1.19, [-1.98, 4.37], 0.494),
    ],
)
def test_dynamic_comparisons(published_scores, dynamic_scores, a, b, difference, interval, p_value):
    models = [*published_scores, *dynamic_scores]
    result = compare(models[a], models[b])
    assert percent(result.difference) == difference
    assert np.multiply(result.interval, 100) == pytest.approx(interval, abs=STEP + 0.005)
    is_mcnemar = (a, b) == (1, 4)
    actual = result.mcnemar_p_value if is_mcnemar else result.p_value
    assert actual == pytest.approx(p_value, rel=0.04, abs=2e-6)


def test_baselines_stand_beside_the_whole_test_split(published_scores):
    names = "EfficientNet-B0", "MLP", "Feature gating"
    for scores, name in zip(published_scores, names, strict=True):
        assert scores.baselines[name] == round(scores.accuracy, 4)
        assert f"{name} (published)" in str(scores)


def test_baselines_stand_beside_nothing_else(published_scores, official_root, demo_root, tmp_path):
    def perfect(dataset):
        return evaluate(dataset, zip(dataset.ids, dataset.labels, strict=True))

    whole = emohevrdb.load("static-image", "test", official_root)
    marked = shutil.copytree(official_root, tmp_path / "marked")
    shutil.copy(demo_root / "emoji-hero-vr-db-si/synthetic.json", marked / "emoji-hero-vr-db-si")
    others = [
        perfect(whole[1:]),
        perfect(whole.select(participants=[1, 8])),
        perfect(emohevrdb.load("static-image", "test", official_root, view="side")),
        perfect(emohevrdb.load("static-image", "test", official_root, view="paired")),
        perfect(emohevrdb.load("static-image", "test", marked, allow_partial=True)),
        published_scores[0].by_view["central"],
        published_scores[0].valence,
    ]
    assert perfect(whole[::-1]).baselines
    for scores in others:
        assert not scores.baselines
        assert "published" not in str(scores)
    mixed = str(results_table({"real": published_scores[0], "marked": others[4]})).splitlines()
    assert ["SYNTHETIC" in line for line in mixed[2:]] == [False, True]


@pytest.mark.full
def test_published_counts_alone_bring_no_baselines(full_root, tmp_path):
    shutil.copytree(full_root / "emoji-hero-vr-db-sfea/test_set", tmp_path / "test_set")
    unmarked = emohevrdb.load("static-activations", "test", tmp_path)
    assert len(unmarked) == 378
    assert not evaluate(unmarked, dict.fromkeys(unmarked.ids, 0)).baselines


def test_class_weights(tmp_path):
    for subset, counts, endings in [
        ("si", (75, 106, 110, 200, 207, 137, 180), ["-0.jpg", "-1.jpg"]),
        ("sfea", (66, 102, 105, 191, 197, 131, 172), [".json"]),
    ]:
        for label, count in enumerate(counts):
            folder = tmp_path / f"emoji-hero-vr-db-{subset}/training_set" / EMOTION_NAMES[label]
            folder.mkdir(parents=True)
            with_activations = (66, 102, 105, 191, 197, 131, 172)[label]
            for n in range(count):
                person = 3 if n < with_activations else 7
                for ending in endings:
                    time = 1700000000000 + 1000 * label + n
                    (folder / f"{time}-0-{person}-1-0-{label}{ending}").touch()

    def anger(task, scheme):
        return class_weights(emohevrdb.load(task, "train", tmp_path), scheme)[0]

    assert anger("static-image", "sum-to-one") == pytest.approx(0.244451, abs=6e-7)
    assert anger("static-activations", "sum-to-one") == pytest.approx(0.260163, abs=6e-7)
    assert anger("static-image", "balanced") == pytest.approx(1.933333, abs=6e-7)
    assert anger("static-activations", "mean-one") == pytest.approx(1.821141, abs=6e-7)
    assert anger("static-multimodal", "mean-one") == pytest.approx(1.821141, abs=6e-7)


def test_annotator_agreement(reference_dir):
    annotations = read_annotations(reference_dir / "annotations.csv")
    assert (len(annotations), percent(annotations.target_agreement)) == (2590, 71.87)
    kappas = {pair: percent(kappa) for pair, kappa in annotations.cohen_kappa.items()}
    assert kappas == {(1, 2): 67.32, (1, 3): 63.33, (2, 3): 72.82}
    assert percent(annotations.fleiss_kappa) == 67.76

    agreed = annotations.agreed()
    with (reference_dir / "labels.csv").open(newline="") as file:
        expected = sorted(list(csv.reader(file, delimiter=";"))[1:])
    assert len(agreed) == 1921
    assert expected == sorted(
        [str(person), str(level), str(emoji), f"{time}.png", EMOTION_NAMES[target]]
        for time, person, level, emoji, target in agreed.reenactments
    )
    assert percent(agreed.fleiss_kappa) == 78.60


def test_every_test_sample_has_votes(reference_dir, official_root, published_scores):
    annotations = read_annotations(reference_dir / "annotations.csv")
    dataset = emohevrdb.load("static-image", "test", official_root)
    soft = annotations.select(dataset).soft_labels
    assert soft.shape == (756, 7)
    assert (soft.argmax(axis=1) == dataset.labels).all()
    image, _, multimodal = map(annotations.agreement_with, published_scores)
    assert image.fleiss < multimodal.fleiss < annotations.select(dataset).fleiss_kappa
