"""A folder that `load_dataset` opens: a card, a manifest and Parquet for each task and split."""

import glob
import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from emohevrdb._support.digests import digest
from emohevrdb._support.version import __version__
from emohevrdb.exporting.card import Config, Contents, datasets_in, render_card
from emohevrdb.exporting.features import Link
from emohevrdb.exporting.parquet import write_parquet
from emohevrdb.exporting.provenance import FormatVersion, provenance
from emohevrdb.exporting.shards import SHARDS, shards
from emohevrdb.spec.tasks import Task

CARD = "README.md"
MANIFEST = "emohevrdb.json"


def fingerprint_of(contents: Contents) -> str:
    """Changes with anything that would change what is written."""
    parts = (dataset.fingerprint() for dataset in datasets_in(contents))
    return digest(__version__, max(FormatVersion), SHARDS, *parts)


def write_folder(
    contents: Contents,
    folder: Path,
    version: str,
    *,
    link: Link | None,
    file_per_shard: bool,
    progress: bool,
    base_directory: Path = Path(),
) -> None:
    """Fill an empty staging folder. `version` is part of the cache key of `load_dataset`.

    With an absolute `base_directory`, the card is valid only there, even if that path contains
    glob characters, which `load_dataset` does not escape.
    """
    base_pattern = PurePosixPath(glob.escape(base_directory.as_posix()))
    files: list[str] = []
    configs: dict[Task, Config] = {task: {"data_files": []} for task in contents}
    for task, splits in contents.items():
        for split, dataset in splits.items():
            count = len(shards(len(dataset))) if file_per_shard else 1
            pattern, names = _file_names(f"{task}/{split}", count)
            configs[task]["data_files"] += [{"split": split, "path": str(base_pattern / pattern)}]
            files += names
            (folder / task).mkdir(mode=0o700, exist_ok=True)
            paths = (folder / name for name in names)
            write_parquet([dataset], *paths, link=link, progress=progress)
    write_metadata(contents, folder, version, configs, files, FormatVersion.TABLES)


def write_metadata(
    contents: Contents,
    directory: Path,
    version: str,
    configs: Mapping[Task, Config],
    file_names: list[str],
    format_version: FormatVersion,
) -> None:
    """Write the manifest and the card."""
    manifest = provenance(*datasets_in(contents), format_version=format_version)
    manifest["files"] = [CARD, MANIFEST, *file_names]
    (directory / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")
    card = render_card(contents, version, configs, format_version)
    (directory / CARD).write_text(card, "utf-8")


def _file_names(stem: str, count: int) -> tuple[str, list[str]]:
    """A pattern for the card, and the names that it matches. They sort in the order of the rows."""
    name = f"{stem}.parquet" if count == 1 else f"{stem}-{{}}-of-{count:05}.parquet"
    # `load_dataset` resolves one pattern much faster than a list of names.
    return name.format("?????"), [name.format(f"{number:05}") for number in range(count)]
