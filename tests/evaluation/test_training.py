import pickle

import numpy as np
import pandas
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_class_weight

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.evaluation import (
    LabelOrder,
    Standardizer,
    class_weights,
    convert_labels,
    convert_probabilities,
    mixing_weights,
    sample_weights,
)
from emohevrdb.torch import EmoHeVRDataset


@pytest.fixture(scope="module")
def train(demo_root):
    return emohevrdb.load("static-activations", "train", demo_root)


@pytest.fixture(scope="module")
def skewed(train):
    return train[[n for n, label in enumerate(train.labels) if n < 10 + 7 * label]]


def test_class_weights(skewed):
    expected = compute_class_weight("balanced", classes=np.arange(7), y=skewed.labels)
    assert np.ptp(expected) > 0.5
    assert class_weights(EmoHeVRDataset(skewed)) == pytest.approx(expected)
    assert class_weights(skewed, "sum-to-one") == pytest.approx(expected / expected.sum())
    assert class_weights(skewed, "mean-one") == pytest.approx(expected / expected.mean())
    with pytest.raises(ValueError, match="balanced, sum-to-one, mean-one"):
        class_weights(skewed, "inverse")


def test_an_absent_class_keeps_its_place(train):
    assert class_weights(train.select(emotions=[1, 5])).tolist() == [0, 1, 0, 0, 0, 1, 0]


def test_sample_weights_balance_the_classes(skewed):
    assert np.bincount(skewed.labels, sample_weights(skewed)) == pytest.approx([1 / 7] * 7)


def test_mixing_follows_our_class_frequencies(skewed):
    other = np.random.default_rng(0).choice(7, 500, p=[0.4, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1])
    ours, theirs = np.split(mixing_weights(skewed, other), [len(skewed)])
    frequencies = np.bincount(skewed.labels) / len(skewed)
    assert np.bincount(skewed.labels, ours) == pytest.approx(0.8 * frequencies)
    assert np.bincount(other, theirs) == pytest.approx(0.2 * frequencies)
    in_fer_order = np.array([0, 1, 2, 3, 6, 4, 5])[other]
    assert (mixing_weights(skewed, in_fer_order, order="fer2013")[len(skewed) :] == theirs).all()
    with pytest.raises(ValueError, match="has no Fear"):
        mixing_weights(skewed, other[other != 2])
    with pytest.raises(ValueError, match="not 7"):
        mixing_weights(skewed, [*other, 7])
    with pytest.raises(ValueError, match="fraction"):
        mixing_weights(skewed, other, other_share=4)


@pytest.mark.parametrize("task", ["static-activations", "dynamic-activations"])
def test_standardizer_matches_scikit_learn(tiny_root, task):
    train, test = (emohevrdb.load(task, split, tiny_root) for split in ("train", "test"))
    fitted = pickle.loads(pickle.dumps(Standardizer.fit(train)))
    scaler = StandardScaler().fit(train.to_numpy()["activations"].reshape(-1, 63).astype(float))
    values = test.to_numpy()["activations"]
    expected = scaler.transform(values.reshape(-1, 63).astype(float)).reshape(values.shape)
    varies = scaler.var_ > 1e-12
    result = fitted.transform(values)
    assert result.dtype == np.float32
    assert result[..., varies] == pytest.approx(expected[..., varies], abs=1e-4, rel=1e-4)
    batch = next(iter(EmoHeVRDataset(test, example_transform=fitted).loader(len(test))))
    assert (batch["activations"].numpy() == result).all()


def test_standardizer_edge_cases(train, images):
    constant = Standardizer.fit(train[:1])
    assert np.abs(constant.transform(train[1].activations)).max() <= 1
    with pytest.raises(ValueError, match="63 channels"):
        constant.transform(np.zeros((63, 30)))
    with pytest.raises(ValueError, match="no activations"):
        Standardizer.fit(images)


def test_standardizer_is_a_step_of_a_pipeline(train):
    values, labels = train.column("activations"), train.labels
    expected = make_pipeline(StandardScaler(), LogisticRegression())
    pipeline = make_pipeline(Standardizer.fit(train[:3]), LogisticRegression()).fit(values, labels)
    assert pipeline[0].mean == pytest.approx(values.mean(axis=0), abs=1e-6)
    assert (pipeline.predict(values) == expected.fit(values, labels).predict(values)).all()
    scores = [cross_val_score(model, values, labels, cv=2) for model in (pipeline, expected)]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)
    alone = make_pipeline(Standardizer()).fit(values).transform(values)
    assert np.array_equal(alone, Standardizer.fit(train).transform(train))
    with pytest.raises(ValueError, match="not fitted"):
        Standardizer().transform(values)


def test_standardizer_reads_a_table_by_its_column_names(train):
    table = train.to_pandas()[list(emohevrdb.ACTIVATION_NAMES)]
    standardizer = Standardizer.fit(train)
    expected = standardizer.transform(table.to_numpy())
    assert np.array_equal(standardizer.transform(table.iloc[:, ::-1]), expected)


STANDARDIZER_USES = {
    "array": lambda step, data: step.transform(data.column("activations")),
    "example": lambda step, data: T.Compose([T.MirrorFlip(), step])(data[0].to_example()),
    "dataset": lambda step, data: step.transform(data),
    "sample": lambda step, data: step.read(data[0]),
    "torch": lambda step, data: EmoHeVRDataset(data, example_transform=step)[0],
}


@pytest.mark.parametrize("use", STANDARDIZER_USES)
def test_standardizer_rejects_another_calibration(activations, use):
    apply, calibrated = STANDARDIZER_USES[use], activations.calibrated()
    with pytest.raises(ValueError, match=r"fitted on raw activations.*calibrated training"):
        apply(Standardizer.fit(activations), calibrated)
    assert apply(Standardizer.fit(calibrated), calibrated) is not None
    if use not in ("array", "example"):  # raw values are valid calibrated ones
        with pytest.raises(ValueError, match="fitted on calibrated activations"):
            apply(Standardizer.fit(calibrated), activations)


def test_captions_say_calibrated(activations):
    calibrated = activations.calibrated()
    scores, control = (
        emohevrdb.evaluate(data, dict.fromkeys(data.ids, 0))
        for data in (calibrated, activations[calibrated.ids])
    )
    titles = [emohevrdb.plot(item).get_suptitle() for item in (calibrated, calibrated[0], scores)]
    for text in [*titles, str(scores), str(emohevrdb.compare(control, scores))]:
        assert "calibrated" in text
    assert "calibrated" not in str(control)


def test_class_names_outrank_the_source_order():
    table = pandas.DataFrame(np.eye(7), columns=emohevrdb.EMOTION_NAMES).iloc[:, ::-1]
    expected = convert_probabilities(np.eye(7), target="fer2013")
    for values in table, table.to_dict("records"), table.to_dict("list"):
        converted = convert_probabilities(values, source="affectnet", target="fer2013")
        assert np.array_equal(converted, expected)
    with pytest.raises(ValueError, match="7 classes"):
        convert_probabilities(table.rename(columns={"Fear": "Contempt"}))
    with pytest.raises(TypeError, match="mixes types"):
        convert_labels([True, 2])


def test_label_orders():
    checkpoints = "Neutral", "Happiness", "Sadness", "Surprise", "Fear", "Disgust", "Anger"
    fer = "Anger", "Disgust", "Fear", "Happiness", "Sadness", "Surprise", "Neutral"
    orders = {
        "released": emohevrdb.EMOTION_NAMES,
        "static-checkpoints": checkpoints,
        "FER2013": fer,
    }
    for source, old in orders.items():
        assert LabelOrder(source).names == old
        for target, new in orders.items():
            assert (
                tuple(new[n] for n in convert_labels(range(7), source=source, target=target)) == old
            )
            moved = convert_probabilities([old, old], source=source, target=target)
            assert moved.tolist() == [list(new)] * 2
    for labels in ([-1], [0.5], ["3"], [True]):
        with pytest.raises(ValueError, match="0 to 6"):
            convert_labels(labels, target="fer2013")
