"""Lays reenactments out as the release does, for built and for synthetic data."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from emohevrdb.spec.facts import ACTIVATION_NAMES, EMOTION_NAMES, Split, View
from emohevrdb.spec.names import TIMESTAMP_DIGITS, SampleId, Subset

File = tuple[str, bytes]  # a path below the root, and its content


@dataclass(frozen=True)
class Take:
    """One reenactment: its id, and the times of its frames."""

    sample_id: SampleId
    timestamps: list[int]

    @property
    def split(self) -> Split:
        return Split(str(self.sample_id.split))

    @property
    def reference_index(self) -> int:
        return self.timestamps.index(self.sample_id.timestamp_ms)

    def image_files(self, view: View, jpegs: Sequence[bytes]) -> Iterator[File]:
        return self._files(Subset.SI, Subset.DI, f"{self.sample_id.id}-{view:d}", "jpg", jpegs)

    def activation_files(self, rows: Sequence[str]) -> Iterator[File]:
        """`rows` has each frame's 63 numbers, with commas between them."""
        arrays = [f"[{row}]".encode() for row in rows]
        return self._files(Subset.SFEA, Subset.DFEA, self.sample_id.id, "json", arrays)

    def csv_lines(self, rows: Sequence[str]) -> dict[Subset, list[str]]:
        timed = zip(self.timestamps, rows, strict=True)
        lines = [f"{self.sample_id.id},{t},{row},{self.sample_id.emotion:d}" for t, row in timed]
        return {Subset.DFEA_CSV: lines, Subset.SFEA_CSV: [lines[self.reference_index]]}

    def _files(
        self, static: Subset, dynamic: Subset, stem: str, suffix: str, frames: Sequence[bytes]
    ) -> Iterator[File]:
        below = f"{self.split.folder}/{EMOTION_NAMES[self.sample_id.emotion]}/{stem}"
        yield f"{static}/{below}.{suffix}", frames[self.reference_index]
        for time, frame in zip(self.timestamps, frames, strict=True):
            yield f"{dynamic}/{below}/{time}{stem[TIMESTAMP_DIGITS:]}.{suffix}", frame


def csv_file(subset: Subset, split: Split, lines: Sequence[str], *, header: bool = True) -> File:
    """Without the `header`, it continues an earlier part."""
    id_column = "sequence_id" if subset.is_dynamic else "file_id"
    titles = [",".join([id_column, "timestamp", *ACTIVATION_NAMES, "Label"])] if header else []
    return f"{subset}/{subset.entry_of(split)}", "\n".join([*titles, *lines, ""]).encode()


def write_files(folder: Path, files: Iterable[File], mode: int = 0o666) -> None:
    """Fill a new folder. A path that comes again continues its file.

    Only this thread writes, so nothing arrives after an interruption has cleaned up.
    """
    last_parent = None
    for path, data in files:
        if (parent := path.rpartition("/")[0]) != last_parent:
            os.makedirs(f"{folder}/{parent}", exist_ok=True)
            last_parent = parent
        with open(f"{folder}/{path}", "ab", opener=partial(os.open, mode=mode)) as file:
            file.write(data)
