"""Parses predictions of any form into one class per sample id, and checks them against the ids."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from emohevrdb._support.values import convert_to_builtin
from emohevrdb.core.named_values import get_named_values, match_classes
from emohevrdb.evaluation.labels import LabelOrder
from emohevrdb.evaluation.prediction_columns import says_true
from emohevrdb.spec.errors import EmoHeVRDBError
from emohevrdb.spec.facts import EMOTION_NAMES, View
from emohevrdb.spec.names import CLASSES_BY_NAME, SampleId, listed, parse_emotion, parse_id
from emohevrdb.storage.tables import column_key

Predictions = Mapping[Any, Any] | Iterable[tuple[Any, Any] | tuple[Any, Any, Any]]

_FORMS = (
    "Give a class name, a class id from 0 to 6, or 7 probabilities or logits. "
    "If the model numbers the classes differently from the dataset, also pass order=."
)
_ROUNDING = 0.05  # what seven probabilities of two decimals may miss 1 by


class PredictionError(EmoHeVRDBError, ValueError):
    """The predictions are unreadable, or do not answer each sample exactly once."""


class Prediction(NamedTuple):
    """The released ids of the most probable classes, and their probability or NaN."""

    tied_labels: tuple[int, ...]
    confidence: float

    @property
    def label(self) -> int:
        return self.tied_labels[0]


def parse_predictions(
    predictions: Predictions, order: LabelOrder, where: str, samples: Iterable[SampleId] = ()
) -> dict[str, Prediction]:
    """Return the prediction for each id. An id may repeat as long as its class does.

    True labels that come with the predictions must be those of `samples`.
    """
    results: dict[str, Prediction] = {}
    true_labels = []
    for id_, value, *labels in _iterate_rows(predictions, where):
        try:
            prediction = parse_prediction(value, order)
        except ValueError as error:
            raise PredictionError(where, f"{id_} has {error}", _FORMS) from None
        if (first := results.setdefault(id_, prediction)).label != prediction.label:
            names = f"{EMOTION_NAMES[first.label]} and {EMOTION_NAMES[prediction.label]}"
            raise PredictionError(
                where, f"{id_} is both {names}", "Give each sample one prediction."
            )
        true_labels += [(id_, label) for label in labels]
    emotions = {sample.id: sample.emotion for sample in samples}
    _check_true_labels(true_labels, emotions, order, where)
    return results


def parse_prediction(value: object, order: LabelOrder) -> Prediction:
    """Parse a class number, a class name, or seven numbers. Class names outrank `order`."""
    has_class_names = False
    if named := get_named_values(value):
        if group := match_classes(named.names):
            value = [named.values[index] for index in group.indices]
            has_class_names = group.has_class_names
        elif len(named.names) == 1 and named.names[0].lower() not in CLASSES_BY_NAME:
            return parse_prediction(named.values[0], order)  # a row of a table with one column
        else:
            raise ValueError(f"the names {list(named.names)!r:.120}, which are not the 7 classes")
    value = convert_to_builtin(value)
    if not isinstance(value, list | tuple):
        return _parse_class(value, order)
    if len(value) == 1:
        return parse_prediction(value[0], order)
    numbers = list(map(convert_to_builtin, value))
    _check_numbers(numbers, has_class_names)
    labels = (LabelOrder.RELEASED if has_class_names else order).released_ids
    largest = max(numbers)
    tied = tuple(label for label, n in zip(labels, numbers, strict=True) if n == largest)
    return Prediction(tied, _compute_confidence(numbers))


def find_label_mismatch(
    values: Sequence[object], expected: Sequence[int], order: LabelOrder
) -> int | None:
    """Return the index of the first true label that is not the expected one, if any.

    Labels from a loader are in the released order, whatever the model's is, so both orders pass.
    """
    indices = []
    for numbering in dict.fromkeys([order, LabelOrder.RELEASED]):
        labels = (parse_label(value, numbering) for value in values)
        pairs = enumerate(zip(labels, expected, strict=True))
        indices.append(next((index for index, (a, b) in pairs if a != b), None))
    return None if None in indices else indices[0]


def require_ids(found: Collection[str], expected: Sequence[str], where: str, owner: str) -> None:
    """Reject predictions that are missing one of the `expected` ids, or have another."""
    missing = [id_ for id_ in expected if id_ not in found]
    unknown = sorted(set(found) - set(expected))
    if not missing and not unknown:
        return
    causes = []
    if missing:
        causes.append(f"no prediction for {listed(missing)} of {owner}")
    if unknown:
        causes.append(f"{listed(unknown)} unknown to {'it' if missing else owner}")
    views = _list_views(found)
    if len(views) != 1 or views == _list_views(expected):
        remedy = (
            "Predict every sample of the same task, split and dataset, "
            "and gather those of all ranks."
        )
    elif views == {None}:
        remedy = "These ids name no camera: use an activations task or the view 'paired'."
    else:
        remedy = (
            "All these ids name one camera, which is what each of two unshuffled ranks gets. "
            "Gather the predictions of all ranks. Only a model that was given a single view is "
            "scored on that view."
        )
    raise PredictionError(where, "; ".join(causes), remedy)


def _list_views(ids: Iterable[str]) -> set[View | None]:
    return {sample_id.view for sample_id in map(parse_id, ids) if sample_id}


def _iterate_rows(predictions: Any, where: str) -> Iterator[list[Any]]:
    """Yield [id, prediction] or [id, prediction, true label]."""
    if hasattr(predictions, "columns"):
        predictions = _iterate_table(predictions, where)
    elif hasattr(predictions, "items"):
        predictions = predictions.items()
    for row in predictions:
        is_row = isinstance(row, tuple | list) and len(row) in (2, 3)
        if not is_row or not isinstance(id_ := convert_to_builtin(row[0]), str):
            remedy = (
                'Take the ids from the batches that the model saw: zip(batch["id"], outputs). If '
                "the batches have no ids, read without shuffling and pass zip(data.ids, outputs, "
                "labels), with the labels from those batches. They are checked against the ids."
            )
            raise PredictionError(where, "they are not keyed by sample id", remedy)
        yield [id_, *row[1:]]


def _iterate_table(table: Any, where: str) -> Iterator[tuple[Any, ...]]:
    """Read a DataFrame with ids in `id` or in its index, and true labels in any `label`."""
    columns = {name: convert_to_builtin(table[name].to_numpy()) for name in table.columns}
    ids = columns.pop("id") if "id" in columns else getattr(table, "index", range(len(table)))
    labels = [columns.pop("label")] if "label" in columns else []
    names = tuple(map(str, columns))
    is_model = len(names) == 1 or match_classes(names)
    if not is_model or any(says_true(column_key(name)) for name in names):
        cause = f"the table has the columns {list(table.columns)!r:.200}"
        remedy = "Beside id and label, keep one column of predictions, or one for each class."
        raise PredictionError(where, cause, remedy)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return zip(ids, rows, *labels, strict=True)


def _check_true_labels(
    true_labels: list[tuple[str, Any]], emotions: Mapping[str, int], order: LabelOrder, where: str
) -> None:
    rows = [(id_, label) for id_, label in true_labels if id_ in emotions]
    expected = [emotions[id_] for id_, _ in rows]
    if (index := find_label_mismatch([label for _, label in rows], expected, order)) is not None:
        id_, label = rows[index]
        cause = (
            f"the true label given for {id_} is {convert_to_builtin(label)!r:.60}, but that "
            f"sample is {EMOTION_NAMES[expected[index]]}"
        )
        remedy = (
            "Pass (id, prediction, true label) of one sample in each row: take the ids from the "
            "batches, or read without shuffling. If the model and these labels number the classes "
            "differently from the dataset, pass order=."
        )
        raise PredictionError(where, cause, remedy)


def parse_label(value: object, order: LabelOrder) -> int | None:
    """Return the released class id of `value`, or None if it gives none."""
    try:
        return parse_prediction(value, order).label
    except ValueError:
        return None


def _parse_class(value: object, order: LabelOrder) -> Prediction:
    name = value.strip().lower() if isinstance(value, str) else ""
    try:
        is_name = name in CLASSES_BY_NAME
        label = int(CLASSES_BY_NAME[name]) if is_name else order.released_ids[parse_emotion(value)]
    except ValueError:
        raise ValueError(f"the unknown class {value!r:.60}") from None
    return Prediction((label,), math.nan)


def _check_numbers(numbers: list[Any], has_class_names: bool) -> None:
    if len(numbers) != len(EMOTION_NAMES):
        raise ValueError(f"{len(numbers)} values")
    # A log-probability may be minus infinity, but the largest must be finite.
    are_numbers = all(isinstance(n, Real) and not math.isnan(n) for n in numbers)
    if not are_numbers or math.isinf(max(numbers)):
        raise ValueError("a value that is not a finite number")
    if not any(numbers):
        raise ValueError("only zeros")
    are_class_ids = all(isinstance(n, int) and 0 <= n < len(numbers) for n in numbers)
    if are_class_ids and sum(numbers) != 1 and not has_class_names:
        raise ValueError(f"the integers {numbers}, which may be a ranking or 7 models' class ids")


def _compute_confidence(numbers: list[float]) -> float:
    """The largest probability. Numbers that are no probabilities go through a softmax."""
    largest = max(numbers)
    if min(numbers) >= 0 and abs(sum(numbers) - 1) < _ROUNDING:
        return largest / sum(numbers)
    return 1 / sum(math.exp(number - largest) for number in numbers)
