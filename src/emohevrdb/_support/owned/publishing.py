"""Puts a user's outputs in place, whole or not at all, and over nothing of theirs."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from emohevrdb._support.outputs import PathLike, already_exists, unused_path
from emohevrdb._support.owned.folders import (
    STAGING_PREFIX,
    OwnedFolder,
    remove_abandoned,
    staging_folder,
)
from emohevrdb._support.owned.receipts import Receipt, folders_above, walk
from emohevrdb.spec.errors import OutputError
from emohevrdb.spec.names import FILE_MANAGER_FILES

_ELSEWHERE = "Move it away, or choose another folder."


@contextmanager
def atomic_file(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path to write; it becomes `path`, owner-only, if the block ends without error."""
    target = unused_path(path, overwrite=overwrite)
    with staging_folder(target.parent, target) as staging:
        new = staging / target.name
        new.touch(0o600)
        yield new
        make_private(staging)
        try:
            if not overwrite:
                _reserve(new, target)
        except FileExistsError:
            raise already_exists(target) from None
        os.replace(new, target)


def _reserve(new: Path, target: Path) -> None:
    """Of several processes, only one gets the name."""
    try:
        os.link(new, target)
    except OSError:  # it exists, or this file system has no links
        target.touch(0o600, exist_ok=False)


@contextmanager
def atomic_folder(
    target: Path,
    receipt_name: str | None,
    *,
    overwrite: bool,
    private: bool = True,
    read_receipt: Callable[[Path], Receipt | None] = Receipt.read,
) -> Iterator[Path]:
    """Yield a folder to fill. Its content, with a receipt, then becomes that of `target`.

    `target` must be new, empty, or hold only what its receipt lists, unchanged. A folder that
    exists stays the same folder, with its permissions. If the block writes a JSON object at
    `receipt_name`, its keys stay in the receipt. Without that name, nothing can replace it later.
    """
    existed = os.path.lexists(target)
    if existed and not target.is_dir():
        raise OutputError(target, "is a file, not a folder", "Choose another name.")
    remove_abandoned(target.parent)
    earlier = read_receipt(target / receipt_name) if existed and receipt_name else None
    _require_only_listed(target, receipt_name, earlier)
    if earlier and not overwrite:
        raise already_exists(target)
    with staging_folder(target if existed else target.parent, target, private=private) as staging:
        if existed and remove_abandoned(target) != [staging.parent]:
            raise OutputError(target, "another process is writing here", "Wait until it ends.")
        new = staging / "new"
        new.mkdir(mode=0o700 if private else 0o777)
        yield new
        if receipt_name:
            _add_receipt(new, receipt_name, private)
        if private:
            make_private(new)
        if not OwnedFolder.at(staging.parent):
            raise OutputError(target, "its files were deleted while being written", "Start again.")
        if existed:
            _require_only_listed(target, receipt_name, earlier)  # again: writing takes minutes
            _swap_content(target, new, staging / "old", receipt_name)
        elif os.path.lexists(target):
            raise OutputError(target, "was created by somebody else meanwhile", _ELSEWHERE)
        else:
            new.rename(target)


def make_private(staged: Path) -> None:
    """Other libraries create their files with the user's umask."""
    for _, entry in walk(staged):
        if entry.stat().st_mode & 0o077:
            with suppress(OSError):  # then the mount decides, which `require_private` has checked
                os.chmod(entry.path, 0o700 if entry.is_dir() else 0o600)


def _add_receipt(folder: Path, name: str, private: bool) -> None:
    path = folder / name
    facts = json.loads(path.read_bytes()) if path.exists() else {}
    path.unlink(missing_ok=True)
    Receipt.of(folder, facts).write(path, 0o600 if private else 0o666)


def _require_only_listed(target: Path, receipt_name: str | None, receipt: Receipt | None) -> None:
    listed = receipt.checksums if receipt else {}
    folders = folders_above(listed)
    for name, entry in walk(target):
        is_file = entry.is_file(follow_symlinks=False)
        if name.startswith(STAGING_PREFIX) or (is_file and entry.name in FILE_MANAGER_FILES):
            continue
        if receipt is None:
            cause = f"is not empty (it holds {name})"
            if receipt_name:
                cause += ", and has no receipt of an earlier run"
            raise OutputError(target, cause, "Choose a new or empty directory.")
        if is_file and name in listed:
            if not receipt.matches(target, name):
                cause = "has changed since it was written, and would be lost"
                raise OutputError(entry.path, cause, _ELSEWHERE)
        elif name != receipt_name and not (name in folders and entry.is_dir(follow_symlinks=False)):
            cause = "was not written by this library, and would be lost"
            raise OutputError(entry.path, cause, _ELSEWHERE)


def _swap_content(target: Path, new: Path, old: Path, receipt_name: str | None) -> None:
    """The receipt leaves last and arrives first, so after a kill it covers all that is there."""

    def names(folder: Path) -> list[str]:
        movable = (p for p in folder.iterdir() if not p.name.startswith(STAGING_PREFIX))
        movable = (p for p in movable if p.name not in FILE_MANAGER_FILES)
        # Loose files come last: without its card, a half-moved export does not open.
        return [
            p.name for p in sorted(movable, key=lambda p: (p.name != receipt_name, p.is_file()))
        ]

    old.mkdir()
    moves = [(target / name, old / name) for name in reversed(names(target))]
    moves += [(new / name, target / name) for name in names(new)]
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not source.exists():
                destination.rename(source)
        raise
