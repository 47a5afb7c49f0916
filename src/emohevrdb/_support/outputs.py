"""Checks a place before anything is written there."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from emohevrdb._support.redaction import redact_url
from emohevrdb.spec.errors import OutputError
from emohevrdb.spec.names import SPLIT_FOLDERS, Subset, parse_id

TRUST_VARIABLE = "EMOHEVRDB_TRUST_MOUNT"
PathLike = str | os.PathLike[str]

_REMEDIES = {
    errno.ENOSPC: "Free some space, or choose another folder.",
    errno.EDQUOT: "Free some of your quota, or choose another folder.",
}


def output_path(path: PathLike) -> Path:
    """An absolute, local path to write to. The dataset itself is never written to."""
    text = os.fspath(path)
    if not text.strip():
        raise OutputError(repr(text), "an empty path names no place", "For here, give '.'.")
    if "://" in text:
        cause = "is not a local path, and nothing is ever uploaded"
        raise OutputError(redact_url(text), cause, "Choose a local one.")
    given = Path(text).expanduser().absolute()
    written, real = Path(os.path.normpath(given)), given.resolve()
    if any(map(_is_part_of_a_subset, {written, real, *written.parents, *real.parents})):
        raise OutputError(given, "is inside a subset of the dataset", "Choose a place outside it.")
    return real


def _is_part_of_a_subset(folder: Path) -> bool:
    if folder.name.lower() not in SPLIT_FOLDERS:
        return folder.name.lower() in tuple(Subset)
    # A subset may have been renamed, or be the target of a link.
    items = (item for item in folder.glob("*/*") if item.suffix.lower() in ("", ".jpg", ".json"))
    return any(parse_id(item.stem) for item in items)


def unused_path(path: PathLike, *, overwrite: bool = False) -> Path:
    """An `output_path` for a file, checked before the work that fills it."""
    target = output_path(path)
    if target.exists() and not target.is_file():
        raise OutputError(target, "already exists", "Choose another name.")
    if target.exists() and not overwrite:
        raise already_exists(target)
    return target


def already_exists(target: Path) -> OutputError:
    return OutputError(target, "already exists", "Choose another name, or ask to overwrite it.")


def require_private(folder: Path) -> None:
    """Refuse to go on where a folder that was created owner-only is not."""
    is_trusted = os.environ.get(TRUST_VARIABLE) == "1"
    if os.name == "posix" and folder.stat().st_mode & 0o077 and not is_trusted:
        cause = "its file system does not keep files owner-only, so others may read them"
        remedy = f"Choose another disk or, if only you can reach this one, set {TRUST_VARIABLE}=1."
        raise OutputError(folder.parent, cause, remedy)


def require_free_space(folder: Path, needed: int, purpose: str) -> None:
    free = shutil.disk_usage(nearest_existing(folder)).free
    if needed > free:
        cause = f"{purpose} needs {needed / 1e9:.2f} GB, but {free / 1e9:.2f} GB are free"
        raise OutputError(folder, cause, _REMEDIES[errno.ENOSPC])


def allocated_bytes(file: Path) -> int:
    """The space that a file takes, which for a sparse one is less than its size. 0 if absent."""
    try:
        status = file.lstat()
    except FileNotFoundError:
        return 0
    return min(status.st_size, 512 * getattr(status, "st_blocks", status.st_size))


def nearest_existing(path: Path) -> Path:
    return next(filter(Path.exists, [path, *path.parents]))


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "Choose a place where you may write.")
        raise OutputError(path, f"cannot be written ({error.strerror or error})", remedy) from None
