"""A cache's life: it is created, filled, verified, used, and outdated by its successor."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from filelock import BaseFileLock

from emohevrdb._support.digests import digest
from emohevrdb._support.outputs import require_private, write_errors
from emohevrdb._support.owned import register
from emohevrdb._support.owned.folders import (
    BOOKKEEPING,
    RECEIPT,
    OwnedFolder,
    folder_facts,
    staging_folder,
    writing_lock,
)
from emohevrdb._support.owned.publishing import make_private
from emohevrdb._support.owned.receipts import Receipt, folders_above, walk
from emohevrdb.spec.errors import OutputError

_held_until_exit: dict[Path, BaseFileLock] = {}


@dataclass(frozen=True)
class Cache:
    """What can be made again from the dataset. Of one `series`, only the latest state is kept."""

    path: Path
    kind: str
    description: str
    series: str
    # Files that are written after the receipt, so that it can only say how they will be named.
    patterns: tuple[str, ...] = ()

    @staticmethod
    def locate(
        parent: Path,
        kind: str,
        description: str,
        *,
        source: tuple[object, ...],
        state: str,
        patterns: tuple[str, ...] = (),
        also_in: tuple[Path, ...] = (),
    ) -> Cache:
        """Choose the folder, and write nothing. A name that is taken by another is passed over.

        Args:
            source: The root and the options. With the owner, they make the series.
            state: Changes whenever the content would.
            also_in: Other parents where a folder of the same name will be needed.
        """
        series = f"emohevrdb-{kind}-{digest(register.owner(), *source)[:12]}"
        names = (f"{series}-{state}" + (f"-{n}" if n > 1 else "") for n in count(1))
        name = next(n for n in names if all(_is_usable(p / n) for p in (parent, *also_in)))
        return Cache(parent / name, kind, description, series, patterns)

    def create(self) -> None:
        """Make the folder and its receipt appear at once, unless they are there."""
        if not OwnedFolder.at(self.path):
            with staging_folder(self.path.parent, self.description) as staging:
                (staging / "new").mkdir(mode=0o700)
                (staging / "new" / BOOKKEEPING).mkdir(mode=0o700)
                Receipt(facts=self._facts).write(staging / "new" / RECEIPT)
                self._register()
                if not os.path.lexists(self.path):
                    with suppress(OSError):  # another process was first, as is checked below
                        (staging / "new").rename(self.path)
            self._owned()
        if self.path.stat().st_mode & 0o077:  # as after a `chmod -R` on its parent
            with suppress(OSError):
                self.path.chmod(0o700)
        require_private(self.path)
        self._register()

    def is_sound(self, suffixes: str | tuple[str, ...] = "") -> bool:
        """Whether `fill` has finished, and all files, or these, still are as they were written."""
        folder = OwnedFolder.at(self.path)
        if folder is None or not folder.receipt.checksums:
            return False
        names = (name for name in folder.receipt.checksums if name.endswith(suffixes))
        return all(folder.receipt.matches(self.path, name) for name in names)

    def fill(self, write: Callable[[Path], None], *, again: bool = False) -> None:
        """Have `write` fill an empty folder, and move the result here, unless that is done.

        Of several processes, one writes and the others wait. A kill at any point leaves a folder
        that is not sound, and whose receipt covers all that is in it.
        """
        self.create()
        self.hold_until_exit()
        self.remove_outdated()
        if not again and self.is_sound():  # without the lock, as it may be mounted read-only
            return
        with write_errors(self.path), writing_lock(self.path):
            if not again and self.is_sound():
                return
            self._owned().empty()
            with staging_folder(self.path, self.description) as staging:
                (staging / "new").mkdir(mode=0o700)
                write(staging / "new")
                make_private(staging / "new")
                receipt = Receipt.of(staging / "new", self._facts)
                self._require_room_for(receipt)
                receipt.write(staging / "receipt")
                os.replace(staging / "receipt", self.path / RECEIPT)
                _move_content(staging / "new", self.path)

    def discard_damage(self) -> None:
        if OwnedFolder.at(self.path) and not self.is_sound():
            with write_errors(self.path), writing_lock(self.path):
                if not self.is_sound():  # another process may have been filling it
                    self._owned().empty()

    def lease(self) -> BaseFileLock | None:
        """Keep this folder from being deleted as outdated, for as long as the result lives."""
        with suppress(OSError):  # it may be mounted read-only
            if folder := OwnedFolder.at(self.path):
                return folder.lease()
        return None

    def hold_until_exit(self) -> None:
        """`lease` for frameworks, which may open the files again at any time."""
        held = _held_until_exit.get(self.path)
        if (held is None or not os.path.exists(held.lock_file)) and (lease := self.lease()):
            _held_until_exit[self.path] = lease

    def remove_outdated(self) -> None:
        """Delete the other states of this series that no process uses."""
        for path in list(self.path.parent.glob(f"{self.series}-*")):
            with suppress(OSError, OutputError):
                folder = None if path == self.path else OwnedFolder.at(path)
                if folder and not folder.is_in_use():
                    folder.remove()

    def namesake(self, parent: Path, description: str, patterns: tuple[str, ...]) -> Cache:
        """The folder of the same name in one of the parents given as `also_in`."""
        return replace(
            self, path=parent / self.path.name, description=description, patterns=patterns
        )

    @property
    def _facts(self) -> dict[str, object]:
        return folder_facts(self.path, self.kind, self.description, self.patterns)

    def _owned(self) -> OwnedFolder:
        if folder := OwnedFolder.at(self.path):
            return folder
        raise OutputError(self.path, "was cleared or replaced meanwhile", "Load the data again.")

    def _require_room_for(self, receipt: Receipt) -> None:
        folders = folders_above(receipt.checksums)
        for name, entry in walk(self.path):
            is_folder = entry.is_dir(follow_symlinks=False)
            if name in receipt.checksums or (name in folders and not is_folder):
                cause = "was not written by this library, and is in the way"
                raise OutputError(entry.path, cause, "Move it away.")

    def _register(self) -> None:
        try:
            register.add(self.path)
        except (OutputError, OSError) as error:  # cluster nodes often have no writable home
            warnings.warn(f"`emohevrdb cache` will not list {self.path}: {error}", stacklevel=2)


def _is_usable(path: Path) -> bool:
    return not os.path.lexists(path) or OwnedFolder.at(path) is not None


def _move_content(source: Path, target: Path) -> None:
    for entry in list(source.iterdir()):
        if (target / entry.name).is_dir():  # it has stayed for somebody else's file
            _move_content(entry, target / entry.name)
        else:
            entry.rename(target / entry.name)
