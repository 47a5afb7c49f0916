"""`evaluate` and its gallery, given a Hugging Face dataset."""

import datasets
import numpy as np
import pytest
from matplotlib import pyplot

import emohevrdb
from emohevrdb import evaluate
from emohevrdb.evaluation import Origin, PredictionError
from emohevrdb.huggingface import EmoHeVRDB, with_decoder
from tests.evaluation.conftest import published_rows  # noqa: F401


def guesses(ids):
    return dict(zip(ids, np.random.default_rng(0).normal(size=(len(ids), 7)), strict=True))


def refuse(batch):
    raise AssertionError("Scoring must not run the transform.")


def test_it_scores_as_the_core_does(prepared, tiny_root):
    core = emohevrdb.load("static-multimodal", "test", tiny_root)
    predictions = guesses(core.ids)
    rows = datasets.load_dataset(prepared, "static-multimodal", split="test")
    stream = datasets.load_dataset(prepared, "static-multimodal", split="test", streaming=True)
    builder = EmoHeVRDB("static-multimodal", tiny_root)
    builder.download_and_prepare()
    wanted = evaluate(core, predictions).to_dict()
    assert wanted["origin"] == "synthetic"
    for form in (
        rows.shuffle(seed=0, keep_in_memory=True).with_format("torch"),
        rows.with_transform(refuse),
        rows.with_format("numpy", columns=["label"]),
        with_decoder(rows),
        stream,
        builder.as_dataset("test"),
    ):
        assert evaluate(form, predictions).to_dict() == wanted
    with pytest.raises(PredictionError, match="unknown to the Hugging Face dataset"):
        evaluate(rows.select(range(4)), predictions)
    with pytest.raises(TypeError, match="without streaming=True"):
        emohevrdb.plot(evaluate(stream, predictions))


@pytest.mark.parametrize("task", ["static-image", "dynamic-image", "dynamic-activations"])
def test_the_gallery_is_that_of_the_core(prepared, tiny_root, task):
    def cells(scores):
        figure = emohevrdb.plot(scores)
        pyplot.close(figure)
        return [
            [cell.get_title(), cell.get_xlabel(), *(text.get_text() for text in cell.texts)]
            + [image.get_array().tobytes() for image in cell.images]
            for cell in figure.axes
        ]

    core = emohevrdb.load(task, "test", tiny_root)[:4]
    rows = datasets.load_dataset(prepared, task, split="test[:4]")
    wanted = evaluate(core, guesses(core.ids))
    for form in rows, with_decoder(rows):
        scores = evaluate(form, guesses(core.ids))
        assert scores.mistakes[:]["id"] == wanted.mistakes.ids
        assert cells(scores) == cells(wanted) != []
    assert not len(evaluate(rows, zip(core.ids, core.labels, strict=True)).mistakes)


def test_rows_without_a_description_are_unverified(tiny_root, published_rows):  # noqa: F811
    ids = emohevrdb.load("static-image", "test", tiny_root).ids
    scores = evaluate(datasets.Dataset.from_dict({"id": ids}), guesses(ids))
    assert (scores.origin, scores.task) == (Origin.UNVERIFIED, None)
    ids = [row["sample_id"] for row in published_rows]
    assert evaluate(datasets.Dataset.from_dict({"id": ids}), guesses(ids)).origin is Origin.REAL


def test_what_names_no_samples_is_refused(prepared):
    splits = datasets.load_dataset(prepared, "static-activations")
    for dataset, message in [
        (splits, "train, validation, test. Give one"),
        (splits["test"].remove_columns("id"), "no id column"),
        (splits["test"].select([]), "empty"),
        (datasets.Dataset.from_dict({"id": [7]}), "the id 7"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            evaluate(dataset, {})


@pytest.mark.parametrize("split", ["train+validation", "test+train"])
def test_outputs_for_a_sum_of_splits_fit_the_ids_of_load(prepared, tiny_root, split):
    data = emohevrdb.load("static-activations", split, tiny_root)
    outputs = datasets.load_dataset(prepared, "static-activations", split=split)["label"]
    assert evaluate(data, zip(data.ids, outputs, strict=True)).accuracy == 1
