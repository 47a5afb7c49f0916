"""The owner-only folder in which `datasets` keeps its copy of our rows."""

from collections.abc import Callable, Iterable
from pathlib import Path

import datasets

from emohevrdb._support.outputs import PathLike, output_path
from emohevrdb._support.owned import Cache

# What `datasets` adds later, for `map`, `sort` and other options of `load_dataset`.
ARROW_FILES = (
    "*/*/emohevrdb-*.arrow", "*/*/cache-*.arrow", "*/*/dataset_info.json", "*/*/LICENSE",
    "*/*/tmp????????", "*/*_builder.lock", "*/*.incomplete_info.lock",
)  # fmt: skip


def datasets_cache(cache_dir: PathLike | None) -> Path:
    return output_path(cache_dir or datasets.config.HF_DATASETS_CACHE)


def build(cache: Cache, final: str, write: Callable[[str], None], staging: Path) -> None:
    """Have `datasets` write into a staging folder what it will later look for in `final`.

    It reuses a folder unchecked, so only our receipt can tell that one is damaged.
    """
    output_directory = staging / "tmp"  # the nested path would exceed the limit of Windows
    write(str(output_directory))
    for lock in list(staging.rglob("*.lock")):
        lock.unlink()
    destination = staging / Path(final).relative_to(cache.path)
    destination.parent.mkdir(parents=True, exist_ok=True)
    output_directory.rename(destination)


def build_for_folder(cache: Cache, folder: Path, tasks: Iterable[str]) -> None:
    """Do what `load_dataset(folder, task)` would do first. The rows hold no pixels."""

    def write(staging: Path) -> None:
        for task in tasks:
            builder = datasets.load_dataset_builder(
                str(folder), str(task), cache_dir=str(cache.path.parent)
            )
            build(cache, builder.cache_dir, builder.download_and_prepare, staging)

    was_quiet = datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()
    try:
        cache.fill(write)
    finally:
        if not was_quiet:
            datasets.enable_progress_bars()
