"""Zip and 7z archives behind one interface: the files' sizes first, then their content."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from emohevrdb._support.threads import in_order
from emohevrdb.spec.errors import INTO_PRIVATE_DIRECTORY, LayoutError, needs_extra
from emohevrdb.storage.archive import ZipStorage
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.secrets import Password
from emohevrdb.storage.zip_directory import is_last_volume, is_volume, split_archive
from emohevrdb.unpacking.target import Target

_7Z_SIGNATURE = b"7z\xbc\xaf\x27\x1c"
_ZIP_SIGNATURE = b"PK"
_MEMBERS_PER_JOB = 64


class Archive(Protocol):
    """An opened archive whose members' paths have been checked."""

    sizes: dict[str, int]  # of its files, by safe relative path

    def extract(self, target: Target) -> None: ...


@contextmanager
def open_archive(path: StoragePath, password: Password) -> Iterator[Archive]:
    """Tell the format by content, since a download's name may not say it."""
    if is_volume(path.name):
        raise split_archive(path)
    with path.open() as file:
        start = file.read(len(_7Z_SIGNATURE))
        if start == _7Z_SIGNATURE:
            with needs_extra("archives"):
                from emohevrdb.unpacking.seven_zip import SevenZipArchive
            yield SevenZipArchive(path, file, password)
        elif start.startswith(_ZIP_SIGNATURE) or is_last_volume(file):
            yield _ZipArchive(path, password)
        else:
            remedy = (
                f"Download it again, or extract it with another tool, {INTO_PRIVATE_DIRECTORY}."
            )
            raise LayoutError(path, "not a zip or 7z archive", remedy)


class _ZipArchive:
    """Extracts a zip on the thread pool."""

    def __init__(self, path: StoragePath, password: Password) -> None:
        self._storage = ZipStorage(path, password)
        directory = self._storage.directory
        self.sizes = dict(zip(directory.rows, directory.column("size"), strict=True))

    def extract(self, target: Target) -> None:
        def write(paths: list[str]) -> None:
            for path, pieces in self._storage.stream_many(paths):
                with target.create(path) as write_piece:
                    for piece in pieces:
                        write_piece(piece)

        paths = list(self.sizes)
        starts = range(0, len(paths), _MEMBERS_PER_JOB)
        for _ in in_order(write, (paths[start : start + _MEMBERS_PER_JOB] for start in starts)):
            pass
