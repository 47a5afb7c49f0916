"""Finds what `emohevrdb show` draws: the kind of picture, its task, and the samples."""

from collections.abc import Sequence

from emohevrdb.core.dataset import Dataset
from emohevrdb.core.loading import load
from emohevrdb.core.root import DatasetRoot, Root
from emohevrdb.core.sample import Sample
from emohevrdb.plotting.kinds import KINDS
from emohevrdb.spec.facts import Split, View
from emohevrdb.spec.names import SampleId
from emohevrdb.spec.tasks import Task
from emohevrdb.storage.secrets import Password


def find_subject(
    root: Root,
    *,
    kind: str | None,
    task: Task | None,
    split: str | None,
    view: str | View,
    sample_id: SampleId | None,
    emotions: Sequence[str] | None,
    participants: Sequence[int] | None,
    allow_partial: bool,
    password: Password,
) -> tuple[Sample | Dataset, str]:
    """Return the item and the kind to give to `plot`. Of several samples, the first is taken."""
    if split is None and sample_id:
        split = str(sample_id.split)
    elif split is None:
        split = "+".join(Split) if kind == "distribution" or participants else Split.TRAIN
    if sample_id and view == "both":  # an id says which camera or, without one, that both are meant
        view = "paired" if sample_id.view is None else sample_id.view
    defaults = ["strip", "image", "timeline", "bars"] if sample_id else ["grid", "bars"]
    tasks = [task] if task else DatasetRoot(root, password=password).tasks
    kind, needed = _first_possible([kind] if kind else defaults, tasks)

    dataset = load(
        task or needed, split, root, view=view, allow_partial=allow_partial, password=password
    ).select(emotions=emotions, participants=participants)
    if sample_id:
        dataset = dataset[dataset.column("reenactment_id") == sample_id.reenactment_id]
    if not len(dataset):
        raise ValueError(f"No sample of {dataset.task} in {split} matches.")
    is_overview = kind in ("grid", "distribution") or (kind == "bars" and not sample_id)
    return dataset if is_overview else dataset[0], kind


def _first_possible(kinds: Sequence[str], tasks: Sequence[Task]) -> tuple[str, Task]:
    """The first kind that one of these tasks can give. Failing that, `load` says what lacks."""
    for kind in kinds:
        for task in tasks:
            if KINDS[kind].is_met_by(task):
                return kind, task
    return kinds[0], KINDS[kinds[0]].task or Task.STATIC_IMAGE
