"""Several folders, of any storages, side by side as `0/`, `1/` and so on."""

from collections.abc import Iterable, Sequence
from typing import IO

from emohevrdb.storage.base import Storage, StoragePath


class Mounts(Storage):
    def __init__(self, folders: Sequence[StoragePath]) -> None:
        self._folders = folders

    def names(self, folder: str) -> list[str] | None:
        return self._resolve(folder).names()

    def read(self, path: str, limit: int) -> bytes:
        return self._resolve(path).read(limit)

    def read_many(self, paths: Sequence[str], limit: int) -> Iterable[bytes]:
        """One request to each storage, so that a remote one still reads its files at once."""
        files = [self._resolve(path) for path in paths]
        pending = {
            storage: iter(storage.read_many([f.path for f in files if f.storage is storage], limit))
            for storage in {file.storage for file in files}
        }
        return (next(pending[file.storage]) for file in files)

    def open(self, path: str) -> IO[bytes]:
        return self._resolve(path).open()

    def stamp(self, path: str) -> str:
        file = self._resolve(path)
        return file.storage.stamp(file.path)

    def describe(self, path: str) -> str:
        return str(self._resolve(path)) if path else " and ".join(map(str, self._folders))

    def _resolve(self, path: str) -> StoragePath:
        number, _, below = path.partition("/")
        return self._folders[int(number)] / below
