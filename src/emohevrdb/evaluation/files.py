"""Scores prediction files, against a dataset or by their ids alone."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from pathlib import Path

from emohevrdb._support.outputs import PathLike
from emohevrdb.core.dataset import Dataset
from emohevrdb.core.loading import load
from emohevrdb.core.root import ROOT_VARIABLE, DatasetRoot, Root
from emohevrdb.evaluation.ids import parse_ids
from emohevrdb.evaluation.labels import LabelOrder
from emohevrdb.evaluation.prediction_csv import read_models
from emohevrdb.evaluation.predictions import PredictionError, parse_predictions, require_ids
from emohevrdb.evaluation.published import has_official_test_reenactments
from emohevrdb.evaluation.scores import Scores
from emohevrdb.evaluation.scoring import score
from emohevrdb.spec.facts import ViewMode
from emohevrdb.spec.names import SampleId, parse_splits, parse_view
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import Task
from emohevrdb.storage.secrets import Password

_ID_ENDINGS = {
    ViewMode.BOTH: ["-0", "-1"],
    ViewMode.CENTRAL: ["-0"],
    ViewMode.SIDE: ["-1"],
    ViewMode.PAIRED: [""],
}


@dataclass(frozen=True)
class Model:
    """One model's predictions, as read from a file."""

    name: str
    path: str
    column: str
    order: LabelOrder
    classes: dict[str, int]
    task: Task | None = None


def read_files(
    paths: Sequence[PathLike], *, columns: Sequence[str], orders: Sequence[LabelOrder]
) -> list[Model]:
    """`columns` pairs up with as many files, and otherwise applies to each."""
    if len(orders) not in (1, len(paths)):
        raise ValueError(f"Give --order once, or once per file ({len(paths)} given).")
    is_paired = len(columns) == len(paths)
    are_stems_distinct = len({Path(path).stem for path in paths}) == len(paths)
    models = []
    for number, (path, order) in enumerate(zip(paths, cycle(orders))):
        found = read_models(path, [columns[number]] if is_paired else columns, order)
        file = Path(path).stem if are_stems_distinct else str(path)
        for own, classes in found.items():
            name = file
            if len(found) > 1 or columns:
                name = f"{file}: {own.name}" if len(paths) > 1 else own.name
            models.append(Model(name, str(path), own.description, order, classes))
    return models


def with_names_and_tasks(
    models: Sequence[Model], names: Sequence[str], tasks: Sequence[str]
) -> list[Model]:
    """Without `names`, the models keep theirs. One task applies to all."""
    names = names or [model.name for model in models]
    parsed: Sequence[Task | None] = [Task(task) for task in tasks] if tasks else [None]
    if len(parsed) not in (1, len(models)):
        raise ValueError(f"Give --task once, or once per model ({models_found(models)}).")
    if len(names) != len(models) or len(set(names)) != len(names):
        raise ValueError(f"Give each model a --name of its own ({models_found(models)}).")
    return [
        replace(model, name=name, task=task)
        for model, name, task in zip(models, names, cycle(parsed))
    ]


def models_found(models: Sequence[Model]) -> str:
    return f"{len(models)} found: {', '.join(model.name for model in models)}"


def score_model(
    model: Model,
    *,
    root: Root = None,
    split: str | None = None,
    view: str = "both",
    ids_only: bool = False,
    allow_partial: bool = False,
    password: Password = None,
) -> Scores:
    """Score a model against the dataset, which says what ids to expect and whether they are real.

    Without a dataset, only the official test split can be recognised. Other ids are scored as
    unverified, and only with `ids_only`.
    """
    classes, task = model.classes, model.task
    if task is not None and not task.has_pixels:
        # Beside an image model, an activation model's prediction stands in the row of each view.
        pairs = [(each.reenactment_id, classes[each.id]) for each in parse_ids(classes)]
        parsed = parse_predictions(pairs, LabelOrder.RELEASED, model.path)
        classes = {id_: prediction.label for id_, prediction in parsed.items()}
    sample_ids = parse_ids(classes)
    has_cameras = any(each.view is not None for each in sample_ids)
    mode = parse_view(view) if has_cameras else ViewMode.PAIRED
    splits = "+".join(sorted({str(each.split) for each in sample_ids}))
    if split and set(parse_splits(split)) != set(parse_splits(splits)):
        cause = f"its ids are of {splits}, not {split}"
        raise PredictionError(model.path, cause, "Name that split, or another file.")
    if ids_only or not (root or os.environ.get(ROOT_VARIABLE)):
        whose = _provenance_from_ids(model.path, sample_ids, mode, ids_only=ids_only)
        return score(sample_ids, classes, task, whose)

    open_task = partial(
        load, split=splits, root=root, view=mode, allow_partial=allow_partial, password=password
    )
    tasks = [task] if task else _likely_tasks(DatasetRoot(root, password=password), has_cameras)
    dataset = _first_with_ids(tasks, open_task, set(classes))
    require_ids(classes, dataset.ids, model.path, repr(dataset))
    return score(sample_ids, classes, task, dataset.provenance)


def _provenance_from_ids(
    path: str, sample_ids: list[SampleId], mode: ViewMode, *, ids_only: bool
) -> Provenance | None:
    reenactments = sorted({each.reenactment_id for each in sample_ids})
    wanted = [id_ + ending for id_ in reenactments for ending in _ID_ENDINGS[mode]]
    require_ids({each.id for each in sample_ids}, wanted, path, f"the view '{mode}'")
    if has_official_test_reenactments(sample_ids):
        return Provenance()
    if ids_only:
        return None
    cause = (
        f"its {len(reenactments):,} reenactments are not the 378 of the official test split, "
        "and there is no dataset to check them against"
    )
    remedy = "Name your dataset with --root, or score the ids as they stand with --ids-only."
    raise PredictionError(path, cause, remedy)


def _likely_tasks(root: DatasetRoot, has_cameras: bool) -> list[Task]:
    """A dynamic task has the ids of its static twin, and its subsets can serve that twin."""
    first = Task.STATIC_IMAGE if has_cameras else Task.STATIC_ACTIVATIONS
    second = Task.STATIC_MULTIMODAL if has_cameras else Task.STATIC_IMAGE
    return [task for task in (first, second) if task in root.tasks] or [first]


def _first_with_ids(
    tasks: list[Task], open_task: Callable[[Task], Dataset], ids: set[str]
) -> Dataset:
    """The first task that has these ids. Failing that, the first, for the error to refer to."""
    datasets = []
    for task in tasks:
        datasets.append(open_task(task))
        if set(datasets[-1].ids) == ids:
            return datasets[-1]
    return datasets[0]
