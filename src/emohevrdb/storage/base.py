"""The interface that every kind of storage offers, and a path in one."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO

from emohevrdb.spec.errors import RESTORE, CorruptFileError


class Storage(ABC):
    """Read-only access to files by `/`-separated path."""

    is_encrypted = False
    # Whether each file costs so much to open that one CSV beats many JSON files.
    is_slow = False

    @abstractmethod
    def names(self, folder: str) -> list[str] | None:
        """The entries of a folder, in any order; None if it is not a folder."""

    @abstractmethod
    def read(self, path: str, limit: int) -> bytes:
        """A whole file. Refuses one of more than `limit` bytes without reading it all."""

    @abstractmethod
    def open(self, path: str) -> IO[bytes]:
        """A seekable file, for archives."""

    @abstractmethod
    def stamp(self, path: str) -> str:
        """A text that changes whenever the file does."""

    @abstractmethod
    def describe(self, path: str) -> str:
        """The path as a user should see it, without credentials."""

    def is_file(self, path: str) -> bool:
        """Asked only to explain why a root cannot be read."""
        return False

    def read_many(self, paths: Sequence[str], limit: int) -> Iterable[bytes]:
        return (self.read(path, limit) for path in paths)

    def expect_walk(self, folder: str) -> None:  # noqa: B027
        """A hint that everything below this folder is about to be listed."""

    def too_large(self, path: str, limit: int) -> CorruptFileError:
        cause = f"larger than {limit:,} bytes, the limit for this kind of file"
        return CorruptFileError(self.describe(path), cause, RESTORE)


@dataclass(frozen=True)
class StoragePath:
    """A file or folder in a storage."""

    storage: Storage
    path: str

    def __truediv__(self, name: str) -> StoragePath:
        return StoragePath(self.storage, self.prefix + name)

    def __str__(self) -> str:
        return self.storage.describe(self.path)

    @property
    def prefix(self) -> str:
        """What stands before the name of an entry in this folder."""
        return self.path if self.path.endswith("/") or not self.path else f"{self.path}/"

    @property
    def name(self) -> str:
        return os.path.basename(str(self).rstrip("/"))

    def names(self) -> list[str] | None:
        return self.storage.names(self.path)

    def read(self, limit: int) -> bytes:
        return self.storage.read(self.path, limit)

    def open(self) -> IO[bytes]:
        return self.storage.open(self.path)


def folder_tree(paths: Iterable[str]) -> dict[str, list[str]]:
    """The entries of every folder above these files."""
    tree: dict[str, list[str]] = {}
    for path in paths:
        while path:
            path, _, name = path.rpartition("/")
            is_known = path in tree
            tree.setdefault(path, []).append(name)
            if is_known:
                break
    return tree
