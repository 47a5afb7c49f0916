"""Remembers where our folders are, so that `emohevrdb cache` finds them on any disk."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from emohevrdb._support.digests import digest
from emohevrdb._support.outputs import output_path

CACHE_VARIABLE = "EMOHEVRDB_CACHE"


def cache_home() -> Path:
    return output_path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_path("emohevrdb"))


def owner() -> str:
    """Part of the names of our folders, because several users may share their parent."""
    return str(os.getuid()) if hasattr(os, "getuid") else os.environ.get("USERNAME", "")


def add(folder: Path) -> None:
    record = _record(folder)
    record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    record.touch(0o600)
    if record.read_bytes() != os.fsencode(folder):
        record.write_bytes(os.fsencode(folder))


def discard(folder: Path) -> None:
    with suppress(OSError):
        _record(folder).unlink()


def folders() -> list[Path]:
    """Where to look. Only a folder's own receipt proves that it is ours."""
    found = []
    for record in _home().glob("*.path"):
        with suppress(FileNotFoundError):  # another process has just finished
            found.append(Path(os.fsdecode(record.read_bytes())))
    return found


def _home() -> Path:
    return cache_home() / f"register-{owner()}"


def _record(folder: Path) -> Path:
    return _home() / f"{digest(folder)}.path"
