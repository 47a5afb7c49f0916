"""Puts a self-contained export directory in place, replacing nothing but an earlier export."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from emohevrdb._support.digests import digest
from emohevrdb._support.owned import atomic_folder
from emohevrdb._support.owned.register import owner
from emohevrdb.core.dataset import Dataset
from emohevrdb.exporting.card import Contents, version_of
from emohevrdb.exporting.folder import MANIFEST, fingerprint_of, write_folder
from emohevrdb.exporting.imagefolder import write_imagefolder
from emohevrdb.spec.facts import Split
from emohevrdb.spec.tasks import Task


def export_folder(
    datasets: Sequence[Dataset],
    target: Path,
    *,
    embed_images: bool,
    overwrite: bool,
    progress: bool,
) -> None:
    contents: dict[Task, dict[Split, Dataset]] = {}
    for dataset in datasets:
        for split in dataset.splits:
            if part := dataset[dataset.column("split") == split]:
                contents.setdefault(dataset.task, {})[split] = part
    with atomic_folder(target, MANIFEST, overwrite=overwrite) as folder:
        fingerprint = digest(fingerprint_of(contents), owner(), target, embed_images)
        version = version_of(fingerprint)
        if not embed_images and any(task.has_pixels for task in contents):
            write_imagefolder(contents, folder, fingerprint, progress=progress)
        else:  # format version 1 promises one file for each split
            write_folder(
                contents, folder, version, link=None, file_per_shard=False, progress=progress
            )
    if find_spec("datasets"):
        _reserve_private_cache(contents, target, version)


def _reserve_private_cache(contents: Contents, target: Path, version: str) -> None:
    """`load_dataset` copies the rows to a folder that others may read, unless it exists already.

    Only this export has this version, so its folder is new. It is `datasets`' from then on.
    """
    from datasets import load_dataset_builder

    with suppress(Exception):  # the export is whole, and `load_dataset` would fail the same way
        for task in contents:
            folder = Path(load_dataset_builder(str(target), task.value).cache_dir).parent
            if folder.name == version and not folder.resolve().is_relative_to(target):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
