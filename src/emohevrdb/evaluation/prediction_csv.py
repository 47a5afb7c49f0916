"""Reads predictions from a CSV file, where it is beyond doubt which columns hold them."""

import math
import re
import shlex
from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from emohevrdb._support.outputs import PathLike
from emohevrdb.evaluation import prediction_columns as columns
from emohevrdb.evaluation.labels import LabelOrder
from emohevrdb.evaluation.prediction_columns import ID_KEYS, INDEX_KEYS, LIST_KEYS, ModelColumns
from emohevrdb.evaluation.predictions import (
    Prediction,
    PredictionError,
    find_label_mismatch,
    parse_label,
    parse_prediction,
)
from emohevrdb.spec.errors import CorruptFileError, NotFoundError
from emohevrdb.spec.facts import EMOTION_NAMES
from emohevrdb.spec.names import CLASSES_BY_NAME, SampleId
from emohevrdb.storage.tables import Table, column_key, read_table

MAX_TABLE_BYTES = 16 << 20
MAX_MODELS = 16

# For the columns of each model, its released class id by sample id.
Models = dict[ModelColumns, dict[str, int]]

_ORDERS = f"name the --order: {', '.join(LabelOrder)}"
_CLASS_ABOVE_1 = re.compile(r"[2-6]([.,]0+)?")


def open_table(path: PathLike, is_header: Callable[[list[str]], bool], expected: str) -> Table:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise NotFoundError(path, f"cannot be read ({error.strerror})", "Check the path.") from None
    if len(data) > MAX_TABLE_BYTES:
        cause = f"is over the limit of {MAX_TABLE_BYTES >> 20} MiB"
        raise CorruptFileError(path, cause, f"Name a CSV file with {expected}.")
    return read_table(data, path, is_header, expected)


def read_predictions(
    path: PathLike, *, column: str | None = None, order: str = "released"
) -> dict[str, int]:
    """Read one model's predictions from a CSV file, ready for `evaluate`.

    Args:
        path: A UTF-8 CSV file with a column of ids, and classes or seven probabilities.
        column: The title of the model's column, or the shared title of its seven. It is needed
            if the file holds several models, or leaves doubt about which column is one.
        order: How the file numbers the classes: a `LabelOrder`, such as `fer2013`.

    Returns:
        The released class id for each sample id.

    Raises:
        PredictionError: The choice of column is in doubt, a cell cannot be read, or the file's
            true labels contradict its ids.
    """
    models = read_models(path, [column] if column else [], LabelOrder(order))
    if len(models) > 1:
        cause = f"it holds {len(models)} models ({', '.join(model.name for model in models)})"
        raise PredictionError(path, cause, "Choose one with column=.")
    return next(iter(models.values()))


def read_models(path: PathLike, chosen: Sequence[str], order: LabelOrder) -> Models:
    """The chosen columns, or else every model in the file."""
    table = open_table(path, _is_header, "an id column and a prediction column")
    file = _PredictionFile(table, order)
    models = file.models_named(chosen) if chosen else file.find_models()
    file.check_true_labels(skip={at for model in models for at in model.positions})
    file.check_numbering(models)
    return models


def _is_header(keys: list[str]) -> bool:
    if any(key in ID_KEYS for key in keys):
        return sum(map(bool, keys)) > 1
    # pandas leaves an index of ids untitled.
    has_model = any(columns.says_prediction(key) or key in LIST_KEYS for key in keys)
    return keys[:1] == [""] and all(keys[1:]) and bool(has_model or columns.groups_of_seven(keys))


class _Row(NamedTuple):
    line: int
    sample_id: SampleId
    cells: list[str]


class _PredictionFile:
    def __init__(self, table: Table, order: LabelOrder) -> None:
        self._table, self._order = table, order
        id_at = next((table.column(key) for key in ID_KEYS if key in table.header), 0)
        self._rows = [_Row(line, self._id(line, cells[id_at]), cells) for line, cells in table.rows]
        if not self._rows:
            raise self._problem("it has no rows below its header", "Add one per sample.")
        self._predictions: dict[tuple[int, ...], dict[str, Prediction]] = {}
        self._groups = columns.groups_of_seven(table.titles)
        taken = {id_at, *(at for group in self._groups for at in group.positions)}
        # The keys of the single columns that may hold a model or the truth, by position.
        self._singles = {
            at: key
            for at, key in enumerate(table.header)
            if at not in taken and key not in INDEX_KEYS
        }

    def models_named(self, names: Sequence[str]) -> Models:
        return self._read_models([self._named(name)._replace(name=name) for name in names])

    def find_models(self) -> Models:
        """Classes titled as predictions; or else probabilities; or else a lone column."""
        classes = [
            self._column(key)
            for at, key in self._singles.items()
            if columns.says_prediction(key) and not self._is_flag(at)
        ]
        vectors = [group for group in self._groups if not columns.says_true(column_key(group.name))]
        vectors += [self._column(key) for key in self._singles.values() if key in LIST_KEYS]
        if not classes:
            return self._read_models(vectors) if vectors else self._lone_model()
        models = self._read_models(self._merge_duplicates(classes))
        for probabilities in vectors[:MAX_MODELS]:
            self._require_agreement(probabilities, models)
        return models

    def check_true_labels(self, skip: set[int]) -> None:
        """True labels come from the ids. A file's own reveal shifted rows, and another order."""
        for at, key in self._singles.items():
            if at in skip or columns.says_prediction(key):
                continue
            if not columns.says_label(key) and not self._follows_the_truth(at):
                continue
            if row := self._find_untrue_row(at):
                cause = (
                    f"the true label in {self._table.titles[at]!r:.60} is {row.cells[at]!r:.60}, "
                    f"but the id says {EMOTION_NAMES[row.sample_id.emotion]}"
                )
                remedy = (
                    f"Check that the rows are aligned, or {_ORDERS}. "
                    "If that column is not the true label, rename it."
                )
                raise self._problem(cause, remedy, row.line)

    def check_numbering(self, models: Models) -> None:
        """Reject class numbers that are a permutation of the class names in another column."""
        named = [group for group in self._groups if group.has_named_classes]
        named += [
            columns.single_column(self._table.titles, index)
            for index in self._singles
            if self._rows[0].cells[index].lower() in CLASSES_BY_NAME
        ]
        for other in named[: 2 * MAX_MODELS]:
            labels: dict[str, Prediction] = {}
            with suppress(PredictionError):  # a column that is not scored may hold anything
                labels = self._read(other)
            for model, classes in models.items():
                pairs = {(classes[id_], labels[id_].label) for id_ in labels}
                if _is_bijection(pairs) and any(a != b for a, b in pairs):
                    cause = f"{model.description} numbers the classes unlike {other.description}"
                    raise self._problem(cause, f"{_ORDERS.capitalize()}.")

    def _merge_duplicates(self, found: list[ModelColumns]) -> list[ModelColumns]:
        """Keep the shortest title of each model's columns, which must give the same classes."""
        models: dict[str, ModelColumns] = {}
        for model in found:
            first = models.setdefault(key := columns.get_model_key(model.name), model)
            if first is not model and self._read_classes(first) != self._read_classes(model):
                raise self._create_disagreement_error(first, model)
            models[key] = min(first, model, key=lambda candidate: len(candidate.name))
        return list(models.values())

    def _read_models(self, found: list[ModelColumns]) -> Models:
        if len(found) > MAX_MODELS:
            cause = f"it holds {len(found)} models, over the limit of {MAX_MODELS}"
            raise self._problem(cause, "Choose some with --column.")
        return {model: self._read_classes(model) for model in found}

    def _read_classes(self, model: ModelColumns) -> dict[str, int]:
        return {id_: prediction.label for id_, prediction in self._read(model).items()}

    def _read(self, model: ModelColumns) -> dict[str, Prediction]:
        if model.positions in self._predictions:
            return self._predictions[model.positions]
        results: dict[str, Prediction] = {}
        for line, sample_id, cells in self._rows:
            try:
                prediction = parse_prediction(model.read(cells), self._order)
            except ValueError as error:
                remedy = (
                    "Give a class name, a class id from 0 to 6 or 7 numbers, or choose a --column. "
                    "If the model numbers the classes differently from the dataset, add --order."
                )
                raise self._problem(f"{model.name:.60} has {error}", remedy, line) from None
            if results.setdefault(sample_id.id, prediction).label != prediction.label:
                cause = f"{sample_id.id} has another prediction further up"
                raise self._problem(cause, "Give each sample one prediction.", line)
        return self._predictions.setdefault(model.positions, results)

    def _require_agreement(self, probabilities: ModelColumns, models: Models) -> None:
        """Beside classes, probabilities must be those of one of these models."""
        predictions = self._read(probabilities)
        # Only a class, given in place of seven numbers, has no confidence.
        has_classes = any(math.isnan(prediction.confidence) for prediction in predictions.values())
        if has_classes or not any(
            all(classes[id_] in predictions[id_].tied_labels for id_ in predictions)
            for classes in models.values()
        ):
            raise self._create_disagreement_error(probabilities, next(iter(models)))

    def _create_disagreement_error(self, a: ModelColumns, b: ModelColumns) -> PredictionError:
        cause = f"{a.description} and {b.description} give different classes"
        remedy = f"If they are one model's, {_ORDERS}. Else choose with --column ({self._choices})."
        return self._problem(cause, remedy)

    def _lone_model(self) -> Models:
        if len(self._singles) != 1 or any(map(columns.says_true, self._singles.values())):
            cause = f"none of its columns ({self._choices}) is clearly the prediction"
            remedy = "Title the model's column 'prediction', or choose it with --column."
            raise self._problem(cause, remedy)
        ((at, key),) = self._singles.items()
        models = self._read_models([self._column(key)])
        title = self._table.titles[at]
        is_true = not self._find_untrue_row(at) or self._follows_the_truth(at)
        if self._is_flag(at):
            cause = f"its only column, {title!r:.60}, holds nothing but 0 and 1, like a flag"
        elif is_true and not columns.says_prediction(key):
            cause = f"its only column, {title!r:.60}, equals the true labels in some numbering"
        else:
            return models
        remedy = f"If it holds the predictions, confirm with --column {shlex.quote(title)}."
        raise self._problem(cause, remedy)

    def _find_untrue_row(self, index: int) -> _Row | None:
        """Return the first row whose class in this column is not the one in its id."""
        values = [(row, columns.parse_label_cell(row.cells[index])) for row in self._rows]
        values = [pair for pair in values if parse_label(pair[1], self._order) is not None]
        expected = [row.sample_id.emotion for row, _ in values]
        mismatch = find_label_mismatch([value for _, value in values], expected, self._order)
        return None if mismatch is None else values[mismatch][0]

    def _follows_the_truth(self, at: int) -> bool:
        """Whether a column has one value for each of the seven true classes, in any numbering."""
        return _is_bijection({(row.sample_id.emotion, row.cells[at]) for row in self._rows})

    def _is_flag(self, at: int) -> bool:
        """Whether it holds only numbers or booleans, and no class above 1. So does a confidence."""
        cells = {columns.unwrapped(row.cells[at]) for row in self._rows}
        has_class_above_1 = any(map(_CLASS_ABOVE_1.fullmatch, cells))
        return all(map(columns.is_number_or_boolean, cells)) and not has_class_above_1

    def _named(self, name: str) -> ModelColumns:
        key = column_key(name)
        groups = [group for group in self._groups if column_key(group.name) == key]
        if key in self._table.header or len(groups) > 1:
            return self._column(key)
        if not groups:
            raise self._problem(f"it has no column {name!r:.60}", f"Choose from: {self._choices}.")
        return groups[0]

    def _column(self, key: str) -> ModelColumns:
        return columns.single_column(self._table.titles, self._table.column(key))

    @property
    def _choices(self) -> str:
        titles = [self._table.titles[index] for index in self._singles]
        return ", ".join([*titles, *(group.name for group in self._groups)])[:400]

    def _id(self, line: int, cell: str) -> SampleId:
        if (sample_id := columns.id_in(cell)) is None:
            remedy = "Ids look like 1700478995850-2-1-1-0-0-0."
            raise self._problem(f"{cell!r:.80} is not a sample id", remedy, line)
        return sample_id

    def _problem(self, cause: str, remedy: str, line: int | None = None) -> PredictionError:
        where = f"{self._table.path}, line {line}" if line else self._table.path
        return PredictionError(where, cause, remedy)


def _is_bijection(pairs: Set[tuple[object, object]]) -> bool:
    """Whether the pairs map seven values one to one."""
    sizes = {len(pairs), *(len(set(side)) for side in zip(*pairs, strict=True))}
    return sizes == {len(EMOTION_NAMES)}
