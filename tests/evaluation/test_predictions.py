"""Predictions are read by the names that they carry, and true labels reveal a wrong order."""

import numpy as np
import pandas
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from emohevrdb import EMOTION_NAMES, evaluate
from emohevrdb.evaluation import PredictionError, convert_labels
from emohevrdb.torch import EmoHeVRDataset

CONTAINERS = {
    "iterrows": lambda table: table.iterrows(),
    "dicts": lambda table: table.to_dict("index"),
    "named tuples": lambda table: zip(table.index, table.itertuples(index=False), strict=True),
    "records": lambda table: zip(table.index, table.to_records(index=False), strict=True),
    "table": lambda table: table,
    "id column": lambda table: table.reset_index(names="id"),
}
COLUMN_NAMES = [
    EMOTION_NAMES,
    ["p_angry", "p_disgust", "p_fear", "p_happy", "p_neutral", "p_sad", "p_surprised"],
    [f"LABEL_{number}" for number in range(7)],
]


def create_table(data, names=EMOTION_NAMES):
    return pandas.DataFrame(0.1 + 0.3 * np.eye(7)[data.labels], data.ids, names)


@pytest.mark.parametrize("container", CONTAINERS)
@settings(derandomize=True, max_examples=8, deadline=None, database=None)
@given(st.permutations(range(7)), st.sampled_from(COLUMN_NAMES))
def test_the_order_of_named_columns_does_not_matter(activations, container, order, names):
    table = create_table(activations, names).iloc[:, order]
    scores = evaluate(activations, CONTAINERS[container](table))
    assert scores.accuracy == 1
    assert scores.confidence == pytest.approx(0.4)


@pytest.mark.parametrize("container", CONTAINERS)
def test_class_names_outrank_order_and_other_names_are_rejected(activations, container):
    table, wrap = create_table(activations), CONTAINERS[container]
    assert evaluate(activations, wrap(table), order="affectnet").accuracy == 1
    with pytest.raises(PredictionError, match="Contempt"):
        evaluate(activations, wrap(table.rename(columns={"Fear": "Contempt"})))


def test_a_table_of_classes(activations):
    table = pandas.DataFrame({"resnet": activations.labels}, activations.ids)
    assert evaluate(activations, table).accuracy == 1
    assert evaluate(activations, table.iterrows()).accuracy == 1
    assert evaluate(activations, table.assign(label=activations.labels)).accuracy == 1
    with pytest.raises(PredictionError, match="true label"):
        evaluate(activations, table.assign(label=np.roll(activations.labels, 1)))
    with pytest.raises(PredictionError, match="keep one column of predictions"):
        evaluate(activations, table.rename(columns={"resnet": "y_true"}))
    with pytest.raises(PredictionError, match="not keyed by sample id"):
        evaluate(activations, table.reset_index(drop=True))


@pytest.mark.parametrize("value", [np.arange(7)[::-1], pandas.Series({"Anger": 1.0})])
def test_a_ranking_and_a_single_probability_are_rejected(activations, value):
    with pytest.raises(PredictionError, match=activations.ids[0]):
        evaluate(activations, dict.fromkeys(activations.ids, value))


def test_the_hint_for_batches_without_ids_detects_shuffling(activations):
    data = EmoHeVRDataset(activations, as_supervised=True)

    def read_labels(**options):
        return torch.cat([labels for _, labels in data.loader(8, **options)])

    shuffled = read_labels(shuffle=True, generator=torch.Generator().manual_seed(0))
    with pytest.raises(PredictionError, match=r"zip\(data.ids, outputs, labels\)"):
        evaluate(data, torch.eye(7)[shuffled])
    with pytest.raises(PredictionError, match=r"true label.*without shuffling"):
        evaluate(data, zip(data.ids, torch.eye(7)[shuffled], shuffled, strict=True))
    labels = read_labels()
    assert evaluate(data, zip(data.ids, torch.eye(7)[labels], labels, strict=True)).accuracy == 1


def test_true_labels_reveal_another_numbering(activations):
    ids, fer = activations.ids, convert_labels(activations.labels, target="fer2013")
    with pytest.raises(PredictionError, match="order="):
        evaluate(activations, zip(ids, fer, fer, strict=True))
    for labels in fer, activations.labels, np.eye(7)[activations.labels]:
        assert (
            evaluate(activations, zip(ids, fer, labels, strict=True), order="fer2013").accuracy == 1
        )
