"""Decides what to export, and in which form."""

import glob
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import cast

from emohevrdb._support.outputs import PathLike, output_path, unused_path
from emohevrdb._support.owned import atomic_file
from emohevrdb.core.loading import load, load_splits, require_as_loaded
from emohevrdb.core.root import DatasetRoot, Root, StorageOptions
from emohevrdb.core.sources import Samples, find_source
from emohevrdb.exporting.activations import write_csv, write_npz
from emohevrdb.exporting.tasks import chosen_tasks
from emohevrdb.spec.errors import OutputError
from emohevrdb.spec.facts import View
from emohevrdb.spec.names import parse_splits
from emohevrdb.spec.tasks import Task
from emohevrdb.storage.secrets import Password

_ACTIVATION_WRITERS = {".npz": write_npz, ".csv": write_csv}
_SUFFIXES = (".parquet", *_ACTIVATION_WRITERS)


def export(
    source: Root | Samples,
    destination: PathLike,
    *,
    tasks: str | Iterable[str] | None = None,
    split: str | None = None,
    view: str | View | None = None,
    allow_partial: bool = False,
    storage_options: StorageOptions = None,
    password: Password = None,
    embed_images: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> Path:
    """Write a self-contained, owner-only export, whole or not at all, and return its path.

    Args:
        source: A root as in `emohevrdb.load`, what that returns, an `EmoHeVRDataset`, or a
            `Subset` of either. The samples are written as released, without a dataset's transforms.
        destination: A directory, which `load_dataset` opens by task and split. Or a file, for one
            task: `.parquet`, which embeds the images, or, for activations, `.npz` or `.csv`.
        tasks: One task or several. It defaults to all that the present subsets allow.
        split: As in `emohevrdb.load`. It defaults to all three.
        view: As in `emohevrdb.load`. It defaults to `both`.
        allow_partial: As in `emohevrdb.load`.
        storage_options: As in `emohevrdb.load`.
        password: As in `emohevrdb.load`. The export is not encrypted.
        embed_images: Store a directory's JPEGs inside its Parquet tables, instead of as files.
            `load_dataset` then copies them into its cache, where other users may read them.
        overwrite: Replace an existing file, or a folder that holds only an unchanged export.
        progress: Show progress bars while writing.

    Raises:
        OutputError: The destination is in use, is a URL, lies inside a subset, or cannot be
            written. Or it is a directory whose path contains `[`, `*` or `?`.
    """
    target = output_path(destination)
    suffix = _suffix(Path(destination), target)
    if suffix:
        unused_path(target, overwrite=overwrite)
    elif glob.escape(str(target)) != str(target):
        cause = "load_dataset would read this path as a glob pattern, and open other files or none"
        raise OutputError(target, cause, "Choose a path without '[', '*' and '?'.")

    if (loaded := find_source(source)) is not None:
        if tasks is not None:
            raise TypeError("A loaded dataset already has its task.")
        require_as_loaded(loaded, split, view)
        if not len(loaded):
            raise ValueError("The dataset is empty, so there is nothing to export.")
        if not loaded.splits:
            raise ValueError(f"{loaded!r} cannot be exported, as it is not in the released layout.")
        if loaded.is_calibrated:
            raise ValueError(
                "An export holds the released activations, but these are calibrated. "
                "Export the uncalibrated dataset, or write to_numpy() through "
                "emohevrdb.exporting.OutputFolder, which keeps the file owner-only."
            )
        if not _can_hold(suffix, loaded.task):
            raise _has_pixels_error(suffix, loaded.task)
        datasets = [loaded]
    else:
        source = cast(Root, source)
        root = DatasetRoot(source, storage_options=storage_options, password=password)
        chosen = chosen_tasks(tasks, root)
        if suffix:
            chosen = [_single_task(chosen, suffix, is_named=tasks is not None)]
        view = "both" if view is None else view
        load_one = partial(
            load,
            root=source,
            view=view,
            allow_partial=allow_partial,
            storage_options=storage_options,
            password=password,
        )
        datasets = []
        for task in chosen:
            if split is None:
                datasets += load_splits(root, task, view=view, allow_partial=allow_partial).values()
            else:
                datasets += [load_one(task, each) for each in parse_splits(split)]

    if not suffix:
        from emohevrdb.exporting.standalone import export_folder  # needs pyarrow

        export_folder(
            datasets, target, embed_images=embed_images, overwrite=overwrite, progress=progress
        )
        return target
    with atomic_file(target, overwrite=overwrite) as path:
        if suffix in _ACTIVATION_WRITERS:
            _ACTIVATION_WRITERS[suffix](datasets, path, progress=progress)
        else:
            from emohevrdb.exporting.parquet import write_parquet  # needs pyarrow

            write_parquet(datasets, path, split_column=True, progress=progress)
    return target


def _suffix(destination: Path, target: Path) -> str:
    """The file format that the name asks for, or nothing for a folder."""
    suffix = destination.suffix.lower()
    if suffix in _SUFFIXES:
        return suffix
    if suffix[1:2].isalpha() and not target.is_dir():
        raise ValueError(
            f"{destination}: cannot export as {suffix}. Use {', '.join(_SUFFIXES)}, or a folder "
            "(create it first if its name has an extension)."
        )
    return ""


def _can_hold(suffix: str, task: Task) -> bool:
    return suffix not in _ACTIVATION_WRITERS or not task.has_pixels


def _has_pixels_error(suffix: str, task: Task) -> ValueError:
    return ValueError(
        f"A {suffix} file holds activations only, and {task} has pixels. "
        "Export an activation task, or export to a directory."
    )


def _single_task(tasks: list[Task], suffix: str, *, is_named: bool) -> Task:
    """The one task for a file. Tasks that the user has not named are passed over if unfit."""
    fitting = [task for task in tasks if _can_hold(suffix, task)]
    if not fitting or (is_named and fitting != tasks):
        raise _has_pixels_error(suffix, next(task for task in tasks if task.has_pixels))
    if len(fitting) > 1:
        raise ValueError(
            f"A {suffix} file holds one task. Choose it with --task, or tasks= in Python: "
            f"{', '.join(fitting)}."
        )
    return fitting[0]
