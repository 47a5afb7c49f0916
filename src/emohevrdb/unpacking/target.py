"""The folder that one archive is extracted into."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from emohevrdb._support.outputs import write_errors
from emohevrdb._support.owned.receipts import folders_above
from emohevrdb.storage.archive_checks import unsafe_archive

_STOP_SECONDS = 2


class Target:
    """Creates owner-only files, never over another. Several threads may write at once.

    Leaving its block stops the writers and waits for them, so the folder can then be removed.
    Errors name the `archive` or the `destination`, since the folder itself is a hidden one.
    """

    def __init__(
        self, folder: Path, *, archive: str, destination: Path, on_written: Callable[[int], object]
    ) -> None:
        self._folder, self._archive, self._destination = folder, archive, destination
        self._on_written = on_written
        self._state = threading.Condition()
        self._open_files = 0
        self._is_closed = False

    def __enter__(self) -> Target:
        return self

    def __exit__(self, *_: object) -> None:
        with self._state:
            self._is_closed = True
            # A writer may be waiting for a stalled server. It can create no further file.
            self._state.wait_for(lambda: not self._open_files, _STOP_SECONDS)

    def make_folders(self, paths: Iterable[str]) -> None:
        """Create the folders above these files."""
        with write_errors(self._destination):
            for folder in ["", *sorted(folders_above(paths))]:
                Path(f"{self._folder}/{folder}").mkdir(mode=0o700, exist_ok=True)

    @contextmanager
    def create(self, path: str) -> Iterator[Callable[[bytes], None]]:
        """Yield a function that appends to a new file."""

        def write(piece: bytes) -> None:
            with write_errors(self._destination):
                file.write(piece)
                file.flush()
            with self._state:
                self._require_open()
                self._on_written(len(piece))

        with self._state:
            self._require_open()
            self._open_files += 1
        try:
            with write_errors(self._destination), self._new_file(path) as file:
                yield write
        finally:
            with self._state:
                self._open_files -= 1
                self._state.notify_all()

    def _new_file(self, path: str) -> IO[bytes]:
        try:
            return open(f"{self._folder}/{path}", "xb", opener=partial(os.open, mode=0o600))
        except FileExistsError:
            cause = f"{path} clashes with another of its members"
            raise unsafe_archive(self._archive, cause) from None

    def _require_open(self) -> None:
        if self._is_closed:
            raise CancelledError
