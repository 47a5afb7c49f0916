"""A file is scored as it was meant, or refused. No hint leads to a wrong number."""

import json
import tracemalloc

import numpy as np
import pandas
import pytest
from typer.testing import CliRunner

import emohevrdb
from emohevrdb.cli import app
from emohevrdb.evaluation import PredictionError, convert_labels, read_predictions


def logits(classes, title="logit_{}"):
    return {title.format(n): 5 * (classes == n) - 2.5 for n in range(7)}


@pytest.fixture
def write(images, tmp_path):
    def write(columns, name="model.csv"):
        pandas.DataFrame({"id": images.ids, **columns}).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.fixture
def accuracy(images):
    return lambda *a, **k: emohevrdb.evaluate(images, read_predictions(*a, **k)).accuracy


def command(*arguments):
    return CliRunner().invoke(app, ["evaluate", "--ids-only", *map(str, arguments)])


@pytest.mark.parametrize("title", ["label", "Emotion", "true_label_id", "y", "answer"])
@pytest.mark.parametrize("column", [None, "resnet"])
def test_true_labels_reveal_another_order(images, write, accuracy, title, column):
    fer = convert_labels(images.labels, target="fer2013")
    file = write({title: fer, **({column: fer} if column else logits(fer))})
    with pytest.raises(PredictionError, match="--order"):
        accuracy(file, column=column)
    assert accuracy(file, column=column, order="fer2013") == 1


def test_true_labels_reveal_shifted_rows_beside_any_model(images, write, accuracy):
    shifted = np.roll(images.labels, 2)
    with pytest.raises(PredictionError, match="aligned"):
        accuracy(write({"label": shifted, **logits(shifted)}))


@pytest.mark.parametrize("title", ["true_label_id", "class_id", "y", "annotation"])
@pytest.mark.parametrize("order", ["released", "fer2013"])
def test_true_labels_alone_are_no_model(images, write, accuracy, title, order):
    with pytest.raises(PredictionError, match="--column"):
        accuracy(write({title: convert_labels(images.labels, target=order)}))


def test_a_lone_column_is_a_model_unless_it_may_be_the_truth(images, write, accuracy):
    assert accuracy(write({"resnet": images.labels.clip(0, 5)})) == 6 / 7
    assert accuracy(write({"resnet": images.labels}), column="resnet") == 1
    assert accuracy(write({"prediction": images.labels})) == 1


def test_one_hot_true_labels_are_no_model(images, write, accuracy):
    one_hot = {f"true_{n}": (images.labels == n).astype(int) for n in range(7)}
    assert accuracy(write(one_hot | logits(images.labels.clip(0, 5)))) == 6 / 7


@pytest.mark.parametrize("value", [1, 1.0, True, 0.93])
def test_a_flag_or_confidence_is_no_model(images, write, accuracy, value):
    assert accuracy(write({"pred_ok": value, **logits(images.labels)})) == 1
    assert accuracy(write({"pred_ok": value, "pred": images.labels})) == 1
    with pytest.raises(PredictionError):
        accuracy(write({"pred_ok": value}))


def test_classes_beside_probabilities_must_agree(images, write, accuracy):
    assert accuracy(write({"pred": images.labels, **logits(images.labels)})) == 1
    file = write({"pred_rank": 2, **logits(images.labels)})
    with pytest.raises(PredictionError, match=r"different classes.*pred_rank, logit"):
        accuracy(file)
    assert accuracy(file, column="logit") == 1


@pytest.mark.parametrize("column", [None, "pred_id"])
@pytest.mark.parametrize("names_in", ["cells", "titles"])
def test_class_names_reveal_the_order_of_any_chosen_column(
    images, write, accuracy, column, names_in
):
    names = np.array(emohevrdb.EMOTION_NAMES)
    probabilities = {f"p_{name}": 0.1 + 0.3 * (names[images.labels] == name) for name in names}
    named = {"pred": names[images.labels]} if names_in == "cells" else probabilities
    file = write({"pred_id": convert_labels(images.labels, target="fer2013"), **named})
    with pytest.raises(PredictionError, match="--order"):
        accuracy(file, column=column)
    assert accuracy(file, column=column, order="fer2013") == 1


def test_each_file_may_have_its_order(images, write):
    theirs = convert_labels(images.labels, target="static-checkpoints")
    files = write({"pred": theirs}, "a.csv"), write({"pred": images.labels}, "b.csv")
    orders = ["--order", "static-checkpoints", "--order", "released"]
    models = json.loads(command(*files, *orders, "--json").stdout)["models"]
    assert [(model["accuracy"], model["order"]) for model in models] == [
        (1, o) for o in orders[1::2]
    ]
    assert "once per file" in str(command(files[0], *orders).exception)


def test_no_repeated_option_is_dropped(images, write):
    done = command(write({"pred": images.labels}), "--split", "train", "--split", "test")
    assert done.exit_code == 2 and "--split is given 2 times" in done.stderr


def test_the_output_says_what_was_read(images, write):
    file = write({"pred_ok": 1, **logits(images.labels)})
    said = f"Scored the columns 'logit_0' to 'logit_6' of {file}"
    assert said in command(file).stdout
    as_csv = command(file, "--format", "csv")
    assert said in as_csv.stderr and said not in as_csv.stdout
    assert json.loads(command(file, "--json").stdout)["models"][0]["column"] in said


def test_outputs_without_ids_are_not_told_to_take_the_datasets(images):
    with pytest.raises(PredictionError, match="from the batches") as caught:
        emohevrdb.evaluate(images, np.eye(7)[images.labels])
    assert "dataset.ids" not in str(caught.value)


def test_one_ranks_predictions_are_not_told_to_score_a_camera(images):
    with pytest.raises(PredictionError, match="Gather") as caught:
        emohevrdb.evaluate(images, zip(images.ids[::2], images.labels[::2], strict=True))
    assert "central" not in str(caught.value)


@pytest.mark.parametrize("value", ["", "nan", "LABEL_3"])
def test_an_unreadable_model_is_not_passed_over(images, write, accuracy, value):
    with pytest.raises(PredictionError, match="pred_b has"):
        accuracy(write({"pred_a": images.labels, "pred_b": value}))


def test_untitled_columns_cost_nothing_per_row(images, tmp_path):
    rows = "".join(f"{sample.id},{sample.label}\n" for sample in images) * 20
    (tmp_path / "wide.csv").write_text("id,pred" + "," * 60_000 + "\n" + rows)
    tracemalloc.start()
    try:
        assert read_predictions(tmp_path / "wide.csv").keys() == set(images.ids)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
