"""Turns a root into a folder that `load_dataset` accepts."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from emohevrdb._support.outputs import PathLike
from emohevrdb._support.owned import cache_home
from emohevrdb.core.pixels import Jpeg
from emohevrdb.core.root import Root, StorageOptions
from emohevrdb.exporting.folder import write_folder
from emohevrdb.exporting.images import store_jpeg
from emohevrdb.huggingface import arrow_cache
from emohevrdb.huggingface.source import Source
from emohevrdb.spec.facts import View
from emohevrdb.storage.secrets import Password


def prepare(
    root: Root = None,
    *,
    tasks: str | Iterable[str] | None = None,
    view: str | View = "both",
    allow_partial: bool = False,
    storage_options: StorageOptions = None,
    password: Password = None,
    datasets_cache: PathLike | None = None,
    progress: bool = True,
) -> str:
    """Return a folder for `datasets.load_dataset`, with a config per task.

    The first call checks every file. Later calls return the same folder until a file changes.
    Rows only name their JPEGs, so `datasets` copies no face. Those of a zip or a URL are put in
    the folder, which is owner-only.

    Args:
        root: As in `emohevrdb.load`, like `view`, `allow_partial` and `storage_options`.
        tasks: One task or several. By default, all that the present subsets allow.
        password: Does not help: a password-protected root is refused, so extract it first.
        datasets_cache: The `cache_dir` that you will give to `load_dataset`, if any.
        progress: Show progress bars while writing.
    """
    source = Source(
        root,
        tasks,
        view=view,
        allow_partial=allow_partial,
        storage_options=storage_options,
        password=password,
    )
    arrow_parent = arrow_cache.datasets_cache(datasets_cache)
    cache = source.cache(cache_home() / "huggingface", "Parquet", also_in=(arrow_parent,))

    def write(staging: Path) -> None:
        link = partial(_link, staging, cache.path)
        write_folder(
            source.contents,
            staging,
            "1.0.0",  # the name of the directory already has the fingerprint
            link=link,
            file_per_shard=True,
            progress=progress,
            base_directory=cache.path,
        )

    cache.fill(write)
    # `load_dataset` names its own cache folder after the prepared one.
    description = f"Arrow cache of {source.description}"
    arrow = cache.namesake(arrow_parent, description, arrow_cache.ARROW_FILES)
    arrow_cache.build_for_folder(arrow, cache.path, source.contents)
    return str(cache.path)


def _link(staging: Path, final: Path, jpeg: Jpeg) -> str:
    return jpeg.local_path or str(final / store_jpeg(staging, jpeg))
