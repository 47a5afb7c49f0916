"""Many files below one folder, addressed by number."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from emohevrdb._support.digests import digest
from emohevrdb.spec.arrays import Indices
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.mounts import Mounts

_AS_NAMED = "surrogateescape"  # a file's name need not be valid text


class Files:
    """Numbered files below one folder.

    The paths sit in one array: a list of strings would be copied, page by page, into every
    forked worker as its reference counts change.
    """

    def __init__(
        self, folder: StoragePath, paths: Sequence[str | bytes] | NDArray[np.bytes_]
    ) -> None:
        self.folder = folder
        self.relative = np.asarray(paths, dtype=np.bytes_)

    def __len__(self) -> int:
        return len(self.relative)

    @staticmethod
    def joined(parts: Sequence[Files]) -> Files:
        if len(parts) == 1:
            return parts[0]
        if all(part.folder == parts[0].folder for part in parts):
            return Files(parts[0].folder, np.concatenate([part.relative for part in parts]))
        mounted = [np.char.add(b"%d/" % n, part.relative) for n, part in enumerate(parts)]
        mounts = Mounts([part.folder for part in parts])
        return Files(StoragePath(mounts, ""), np.concatenate(mounted))

    def paths(self, numbers: Indices) -> list[str]:
        prefix = self.folder.prefix
        return [prefix + path.decode(errors=_AS_NAMED) for path in self.relative[numbers].tolist()]

    def describe(self, number: int) -> str:
        return str(self.folder / self.relative[number].decode(errors=_AS_NAMED))

    def read(self, numbers: Indices, limit: int) -> Iterable[bytes]:
        return self.folder.storage.read_many(self.paths(numbers), limit)

    def fingerprint(self, numbers: Indices | None = None) -> str:
        """Changes with the folder's location and with any of these files, or of all."""
        paths = self.paths(np.arange(len(self)) if numbers is None else np.unique(numbers))
        stamp = self.folder.storage.stamp
        return digest(str(self.folder), *(f"{path} {stamp(path)}" for path in paths))
