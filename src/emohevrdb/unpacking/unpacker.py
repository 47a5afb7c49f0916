"""`unpack`: finds the archives, has them extracted, validates the result and moves it in place."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from emohevrdb._support.outputs import PathLike, nearest_existing, output_path
from emohevrdb._support.owned import staging_folder
from emohevrdb.core.root import StorageOptions, locate
from emohevrdb.spec.errors import EmoHeVRDBError, NotFoundError, OutputError
from emohevrdb.spec.names import Subset
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.remote import has_archive_name
from emohevrdb.storage.secrets import Password
from emohevrdb.storage.zip_directory import is_volume
from emohevrdb.unpacking.assembly import (
    Assembly,
    is_archive_file,
    likely_subset_names,
    refuse_present_subsets,
)
from emohevrdb.unpacking.formats import open_archive
from emohevrdb.validation import validate


def unpack(
    archives: PathLike | Iterable[PathLike],
    destination: PathLike,
    *,
    password: Password = None,
    storage_options: StorageOptions = None,
    allow_partial: bool = False,
    progress: bool = False,
) -> Path:
    """Extract zip and 7z archives into a dataset folder, and validate it.

    If extraction fails, nothing is left behind. If validation finds problems, the error lists
    them and the files are kept, since they are what the archives hold.

    Args:
        archives: The paths or fsspec URLs of archives, or of folders that hold archives.
        destination: The dataset folder. It may exist and hold other subsets, and none of them is
            ever replaced.
        password: The archives' password. The default is `$EMOHEVRDB_PASSWORD`.
        storage_options: The options that fsspec needs to open a URL.
        allow_partial: Whether to accept absent splits, classes and whole reenactments.
        progress: Whether to show progress bars.

    Returns:
        The destination, which can be passed as `root` to every interface.

    Raises:
        PasswordError: An archive is encrypted, and the password is absent or wrong.
        CorruptFileError: An archive is damaged or incomplete.
        LayoutError: An archive is unsafe, exceeds a limit or has an unsupported format.
        NotFoundError: An archive does not exist, or holds no subset.
        OutputError: The destination holds one of the subsets already, or cannot be written.
        EmoHeVRDBError: The files were extracted, but validation found problems in them.
    """
    root = output_path(destination)
    if root.is_file() or has_archive_name(root.name):
        raise OutputError(root, "is not a folder", "Name the destination folder last.")
    paths = _find_archives(archives, storage_options)
    with ExitStack() as stack:
        opened = {path: stack.enter_context(open_archive(path, password)) for path in paths}
        for path, archive in opened.items():
            refuse_present_subsets(root, likely_subset_names(path, archive))
        assembly = Assembly(
            # Staging in a folder that exists already leaves no new parent folders after a failure.
            staging=stack.enter_context(staging_folder(nearest_existing(root), root)),
            root=root,
            packed_bytes=sum(map(_file_size, paths)),
            password=password,
            progress=progress,
        )
        for path, archive in opened.items():
            if assembly.add(archive, str(path)) == 0:
                cause = f"holds no subset, such as {Subset.SI}"
                raise NotFoundError(path, cause, "Name the archives of your download.")
        report = validate(assembly.result, allow_partial=allow_partial, progress=progress)
        assembly.publish()
    if not report.ok:
        problems = str(report).replace(str(assembly.result), str(root))
        cause = "extracted, but the archives' content has problems"
        raise EmoHeVRDBError(root, cause, f"\n{problems}")
    return root


def _find_archives(
    given: PathLike | Iterable[PathLike], storage_options: StorageOptions
) -> list[StoragePath]:
    """The named archives and those in the named folders, each once."""
    archives: dict[str, StoragePath] = {}
    for argument in [given] if isinstance(given, str | os.PathLike) else given:
        path = locate(argument, storage_options)
        if (names := path.names()) is None:
            found = [path]
        else:
            found = [path / name for name in names if is_archive_file(name) or is_volume(name)]
        if not found:
            raise NotFoundError(path, "holds no zip or 7z archive", "Name your download.")
        archives |= {str(archive): archive for archive in sorted(found, key=str)}
    if not archives:
        raise ValueError("Name at least one archive.")
    return list(archives.values())


def _file_size(path: StoragePath) -> int:
    with path.open() as file:
        return file.seek(0, os.SEEK_END)
