"""Opens a task: lists its subsets, checks them, and joins them into an index."""

from collections.abc import Iterable

import numpy as np

from emohevrdb.core.checks import list_subset
from emohevrdb.core.dataset import Dataset
from emohevrdb.core.joining import build_index
from emohevrdb.core.listing import Listing
from emohevrdb.core.marker import BuildMarker, read_marker
from emohevrdb.core.root import DatasetRoot, Root, StorageOptions
from emohevrdb.spec.errors import NotFoundError, fail
from emohevrdb.spec.facts import Split, View, ViewMode
from emohevrdb.spec.names import Subset, parse_splits, parse_view
from emohevrdb.spec.tasks import Task
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.secrets import Password


def load(
    task: str,
    split: str = "train",
    root: Root = None,
    *,
    view: str | View = "both",
    allow_partial: bool = False,
    storage_options: StorageOptions = None,
    password: Password = None,
) -> Dataset:
    """Open one task of EmoHeVRDB. Names and counts are checked now, and content when it is read.

    Args:
        task: `static-` or `dynamic-`, then `image`, `activations` or `multimodal`.
        split: `train`, `validation` or `val`, `test`, or a sum such as `train+val`.
        root: The folder with the subsets, one subset, a zip, or an fsspec URL of any of them.
            Defaults to `$EMOHEVRDB_ROOT`.
        view: `both` makes each camera a sample; `central` and `side` keep one; `paired` gives
            one sample with both. Tasks without pixels ignore it.
        allow_partial: Accept absent splits, classes and whole reenactments.
        storage_options: Passed to fsspec for a URL.
        password: For an encrypted zip. Defaults to `$EMOHEVRDB_PASSWORD`.

    Returns:
        The samples of each split, sorted by id. The splits of a sum are in the order named.
    """
    task, splits, mode = Task(task), parse_splits(split), parse_view(view)
    found = DatasetRoot(root, storage_options=storage_options, password=password)
    return _join(task, mode, _list_task(found, task, splits, allow_partial).values())


def load_splits(
    root: DatasetRoot, task: str, *, view: str | View = "both", allow_partial: bool = False
) -> dict[Split, Dataset]:
    """Each split as a dataset of its own. With `allow_partial`, absent splits are left out."""
    task, mode = Task(task), parse_view(view)
    listed = _list_task(root, task, tuple(Split), allow_partial, skip_incomplete=True)
    return {split: _join(task, mode, [listings]) for split, listings in listed.items()}


def require_as_loaded(dataset: Dataset, split: str | None, view: str | View | None) -> None:
    """For functions that take a loaded dataset, or else the arguments to load one."""
    is_other_view = (
        view is not None and dataset.task.has_pixels and parse_view(view) != dataset.view
    )
    if is_other_view or (split is not None and parse_splits(split) != dataset.splits):
        raise TypeError(f"{dataset!r} already has its split and view. Load those that you want.")


def _list_task(
    root: DatasetRoot,
    task: Task,
    splits: tuple[Split, ...],
    allow_partial: bool,
    *,
    skip_incomplete: bool = False,
) -> dict[Split, list[Listing]]:
    """Per split with samples, a listing per modality. An incomplete split lacks one modality."""
    listed: dict[Split, list[Listing]] = {split: [] for split in splits}
    lacking: dict[Split, Subset] = {}
    for subset in root.sources(task):
        folder = root.folder(subset)
        found = list_subset(folder, subset, splits, allow_partial=allow_partial, on_problem=fail)
        for split in splits:
            if split in found and found[split].sample_ids:
                listed[split].append(found[split])
            else:
                lacking.setdefault(split, subset)
    if len(lacking) == len(splits):
        raise _no_samples(root.folder(lacking[splits[0]]), splits)
    for split, subset in lacking.items():
        if listed.pop(split) and not skip_incomplete:
            raise _no_samples(root.folder(subset), (split,))
    return listed


def _no_samples(folder: StoragePath, splits: tuple[Split, ...]) -> NotFoundError:
    cause = f"holds no sample of {' or '.join(split.folder for split in splits)}"
    if isinstance(read_marker(folder), BuildMarker):
        return NotFoundError(folder, cause, "Build it with participants for that split, and logs.")
    return NotFoundError(folder, cause, "Extract that split, or load another.")


def _join(task: Task, view: ViewMode, splits: Iterable[list[Listing]]) -> Dataset:
    index = build_index(
        task,
        view if task.has_pixels else ViewMode.BOTH,
        [list(listings) for listings in zip(*splits, strict=True)],
    )
    rows = np.argsort(index.columns["id"])
    rows = np.concatenate([rows[index.row_splits[rows] == split] for split in index.splits])
    return Dataset(index, rows)
