"""The proof of ownership: a JSON file with the checksum of each file that we wrote."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import xxhash

MAX_RECEIPT_BYTES = 1 << 30


@dataclass(frozen=True)
class Receipt:
    checksums: dict[str, str] = field(default_factory=dict)  # by path below the folder
    facts: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(folder: Path, facts: dict[str, Any] | None = None) -> Receipt:
        """List what is in a folder that we have just filled."""
        files = sorted((name, entry.path) for name, entry in walk(folder) if entry.is_file())
        return Receipt({name: _checksum(path) for name, path in files}, facts or {})

    @staticmethod
    def read(path: Path) -> Receipt | None:
        """None if the file is absent, or is not exactly as we wrote it."""
        try:
            if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_RECEIPT_BYTES:
                return None
            facts = json.loads(path.read_bytes())
            seal = facts.pop("seal")
            return Receipt(facts.pop("checksums"), facts) if seal == _seal(facts) else None
        except OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError:
            return None

    def write(self, path: Path, mode: int = 0o600) -> None:
        content = self.facts | {"checksums": self.checksums}
        with open(path, "x", encoding="ascii", opener=partial(os.open, mode=mode)) as file:
            file.write(json.dumps(content | {"seal": _seal(content)}, indent=2) + "\n")

    def matches(self, folder: Path, name: str) -> bool:
        """Whether this file is listed, and still has every byte as we wrote it."""
        try:
            return name in self.checksums and _checksum(f"{folder}/{name}") == self.checksums[name]
        except OSError:
            return False


def walk(folder: Path | str, below: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every entry with its relative path, a folder before its content. Links are not followed."""
    try:
        entries = list(os.scandir(folder))
    except FileNotFoundError, PermissionError:  # another process's, or another user's
        return
    for entry in entries:
        yield below + entry.name, entry
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path, f"{below}{entry.name}/")


def folders_above(names: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for name in names:
        while (name := name.rpartition("/")[0]) and name not in folders:
            folders.add(name)
    return folders


def checksum_of(content: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(content)


def _checksum(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def _seal(content: dict[str, Any]) -> str:
    return checksum_of(json.dumps(content).encode())
