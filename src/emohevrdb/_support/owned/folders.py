"""Folders that we made and may delete: caches, and the hidden ones where outputs are built."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from filelock import BaseFileLock, FileLock

from emohevrdb._support.outputs import allocated_bytes, require_private, write_errors
from emohevrdb._support.owned import register
from emohevrdb._support.owned.receipts import Receipt, folders_above, walk
from emohevrdb.spec.errors import OutputError

STAGING_PREFIX = ".emohevrdb-partial-"
UNFINISHED = "unfinished"
BOOKKEEPING = ".emohevrdb"  # holds the receipt and the locks
RECEIPT = f"{BOOKKEEPING}/receipt.json"


@dataclass(frozen=True)
class OwnedFolder:
    """A folder whose receipt proves that we created it, under this name."""

    path: Path
    receipt: Receipt

    @staticmethod
    def at(path: Path) -> OwnedFolder | None:
        receipt = None if os.path.islink(path) else Receipt.read(path / RECEIPT)
        is_proved = receipt is not None and receipt.facts.get("name") == path.name
        return OwnedFolder(path, receipt) if receipt and is_proved else None

    @property
    def kind(self) -> str:
        return str(self.receipt.facts["kind"])

    @property
    def description(self) -> str:
        return str(self.receipt.facts["description"])

    def size_bytes(self) -> int:
        return sum(allocated_bytes(self.path / name) for name in self._files())

    def is_in_use(self) -> bool:
        """Whether a living process holds a `lease`."""
        self._drop_dead_leases()
        return any((self.path / BOOKKEEPING).glob("*.lease"))

    def lease(self) -> BaseFileLock:
        """Mark the folder as in use, for as long as the result lives."""
        self._drop_dead_leases()
        lock = _lock(self.path / BOOKKEEPING / f"{uuid.uuid4().hex}.lease")
        lock.acquire()
        return lock

    def empty(self) -> None:
        """Delete our files, and the folders that this leaves empty. The caller holds the lock."""
        remove_abandoned(self.path)
        files = self._files()
        for name in files:
            with suppress(FileNotFoundError):
                os.unlink(f"{self.path}/{name}")
        for name in sorted(folders_above([*files, *self.receipt.checksums]), reverse=True):
            with suppress(OSError):
                os.rmdir(f"{self.path}/{name}")

    def remove(self) -> bool:
        """False if a process is writing here. Whatever somebody else has put here stays."""
        with write_errors(self.path):
            try:
                with writing_lock(self.path).acquire(timeout=0):
                    if current := OwnedFolder.at(self.path):
                        current.disown()
            except TimeoutError:
                return False
        _remove_bookkeeping(self.path)
        return True

    def disown(self) -> None:
        """Delete our files, then the receipt. The caller holds the lock."""
        if self.kind == UNFINISHED:
            with suppress(FileNotFoundError):
                shutil.rmtree(self.path / "work")
        else:
            self.empty()
        (self.path / RECEIPT).unlink()  # last, so that an interrupted removal can be repeated

    def _drop_dead_leases(self) -> None:
        for lease in list((self.path / BOOKKEEPING).glob("*.lease")):
            with suppress(TimeoutError):
                with _lock(lease).acquire(timeout=0):
                    pass
                lease.unlink(missing_ok=True)

    def _files(self) -> list[str]:
        listed, patterns = self.receipt.checksums, self.receipt.facts["patterns"]
        return [
            name
            for name, entry in walk(self.path)
            if entry.is_file(follow_symlinks=False)
            and not name.startswith(BOOKKEEPING)
            and (name in listed or any(fnmatchcase(name, pattern) for pattern in patterns))
        ]


def folder_facts(
    path: Path, kind: str, description: str, patterns: Iterable[str]
) -> dict[str, object]:
    """What a receipt must say for `OwnedFolder` to accept it."""
    return {"name": path.name, "kind": kind, "description": description, "patterns": list(patterns)}


def list_owned() -> list[OwnedFolder]:
    found = []
    for path in register.folders():
        if folder := OwnedFolder.at(path):
            found.append(folder)
        elif os.path.isdir(path.parent):  # otherwise its disk may just not be mounted
            register.discard(path)
    return sorted(found, key=lambda folder: (folder.kind, folder.description, folder.path))


@contextmanager
def staging_folder(parent: Path, purpose: object, *, private: bool = True) -> Iterator[Path]:
    """A hidden, owner-only folder to build in and rename out of. It is removed afterwards.

    After a kill it is removed by the next one in the same parent, or by `emohevrdb cache clear`.
    """
    with write_errors(parent):
        parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned(parent)
        path = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=parent))
        facts = folder_facts(path, UNFINISHED, str(purpose), ["work/*"])
        staging = OwnedFolder(path, Receipt(facts=facts))
        try:
            if private:
                require_private(path)
            (path / BOOKKEEPING).mkdir(mode=0o700)
            with writing_lock(path):
                staging.receipt.write(path / RECEIPT)
                try:
                    with suppress(OSError, OutputError):  # cluster nodes may have no writable home
                        register.add(path)
                    (path / "work").mkdir(mode=0o700)
                    yield path / "work"
                finally:
                    with suppress(OSError):  # it stays listed
                        staging.disown()
        finally:
            if not OwnedFolder.at(path):
                _remove_bookkeeping(path)


def remove_abandoned(parent: Path) -> list[Path]:
    """Remove the staging folders of dead processes, and return those of living ones."""
    living = []
    for path in list(parent.glob(f"{STAGING_PREFIX}*")):
        with suppress(OutputError):  # another user's
            if (staging := OwnedFolder.at(path)) and not staging.remove():
                living.append(path)
    return living


def writing_lock(folder: Path) -> BaseFileLock:
    return _lock(folder / BOOKKEEPING / "writing.lock")


def _lock(path: Path) -> BaseFileLock:
    return FileLock(path, mode=0o600, thread_local=False)


def _remove_bookkeeping(folder: Path) -> None:
    shutil.rmtree(folder / BOOKKEEPING, ignore_errors=True)
    with suppress(OSError):
        folder.rmdir()
    with suppress(OutputError):
        register.discard(folder)
