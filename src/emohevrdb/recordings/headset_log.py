"""Reads the game's log of the headset's activations."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

import numpy as np
import orjson
from numpy.typing import NDArray

from emohevrdb._support.outputs import PathLike
from emohevrdb.core.activation_csv import MAX_CSV_BYTES
from emohevrdb.core.activations import checked_numbers, parse_rows
from emohevrdb.core.marker import Marker
from emohevrdb.recordings.layout import Take
from emohevrdb.recordings.windows import Windows, cut_windows
from emohevrdb.spec.arrays import ActivationArray, Indices
from emohevrdb.spec.errors import CorruptFileError, EmoHeVRDBError
from emohevrdb.spec.facts import CHANNELS, UNKNOWN
from emohevrdb.spec.game import HEADSET_LOG, WEIGHTS_KEY, WEIGHTS_WITH_TONGUE, level_number
from emohevrdb.spec.names import CLASSES_BY_NAME, TIMESTAMP_DIGITS
from emohevrdb.spec.provenance import Provenance
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.local import local_path
from emohevrdb.storage.tables import parse_timestamp, read_rows, whole_number

_REMEDY = "Use the file as the game wrote it. If only this line is damaged, delete the line."

_EXPECTED = "Unix milliseconds, level, emoji, emotion and JSON"
_LIKE_DATA = re.compile(
    rf"\d{{13}}|\d[.,]\d+e\+?12|level \d\W+\d|{WEIGHTS_KEY}\W+\d", re.IGNORECASE
)
_TOLERANCES_MS = (5, 10, 15, 20, 30)  # the labelled frame gets only the first
# The longest pause between two frames of the published clips that we know of is 98 ms.
_MAX_PAUSE_MS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """A headset's log, which `read_recording` returns. Its arrays have the rows with tracking.

    Attributes:
        path: The file that was read.
        timestamps_ms: When each row was recorded, in Unix milliseconds and in ascending order.
        activations: float32 with the shape (rows, 63), ordered as `ACTIVATION_NAMES`.
        labels: The class that the game asked for in each row, or -1.
        levels: The number of each row's level, or -1 for one with another name.
        emojis: The position of each row's emoji within its level, or -1.
        lines: Each row's line in the file.
        untracked_ms: When each row without tracking was recorded. Its weights are absent or all 0.
        is_synthetic: Whether `emohevrdb demo --raw` wrote it.
    """

    path: str
    timestamps_ms: NDArray[np.int64]
    activations: ActivationArray
    labels: NDArray[np.int64]
    levels: NDArray[np.int64]
    emojis: NDArray[np.int64]
    lines: NDArray[np.int64]
    untracked_ms: NDArray[np.int64]
    is_synthetic: bool

    @property
    def untracked(self) -> int:
        """How many rows had no tracking, and so are not in the arrays."""
        return len(self.untracked_ms)

    def __len__(self) -> int:
        return len(self.timestamps_ms)

    def __repr__(self) -> str:
        kind = "Synthetic recording" if self.is_synthetic else "Recording"
        return f"<{kind}: {len(self):,} rows, and {self.untracked:,} without tracking; {self.path}>"

    def windows(self, step: int = 1) -> Windows:
        """Cut the log into examples of `dynamic-activations`: 30 frames at the cameras' 30 Hz.

        Each frame is the nearest row. No window spans a row without tracking, a pause of over
        100 ms, or two emojis.

        Args:
            step: How many frames each window starts after the one before. 30 gives no overlap.
        """
        times = self.timestamps_ms
        prompts = {"label": self.labels, "level": self.levels, "emoji": self.emojis}
        lost_before = np.searchsorted(self.untracked_ms, times)
        is_gap = np.diff([lost_before, *prompts.values()]).any(axis=0)
        starts = np.flatnonzero(is_gap | (np.diff(times) > _MAX_PAUSE_MS)) + 1
        whose = Provenance.of_path(self.path, is_synthetic=self.is_synthetic)
        return cut_windows(
            self.path, times, self.activations, prompts, starts=starts, step=step, provenance=whose
        )

    def of_clip(self, take: Take) -> ActivationArray | None:
        """Each frame's row by the published rule, or None if a frame has none.

        :meta private:
        """
        frame_times, reach = take.timestamps, _TOLERANCES_MS[-1]
        first = np.searchsorted(self.timestamps_ms, frame_times[0] - reach)
        end = np.searchsorted(self.timestamps_ms, frame_times[-1] + reach, "right")
        if first == end:
            return None
        near = first + np.argsort(self.lines[first:end])
        distances = abs(np.array(frame_times)[:, None] - self.timestamps_ms[near])
        tolerances = np.searchsorted(_TOLERANCES_MS, distances)  # the first that admits each row
        needed = tolerances.min(axis=1)
        if needed[take.reference_index] > 0 or needed.max() == len(_TOLERANCES_MS):
            return None
        rows: Indices = near[tolerances.argmin(axis=1)]
        return self.activations[rows]


def read_recording(path: PathLike) -> Recording:
    """Read the log of a headset's activations that the game EmojiHeroVR writes.

    Args:
        path: A `faceexpressions.csv`. Of 70 weights, the last seven, the tongue's, are dropped.

    Raises:
        CorruptFileError: The file is not such a log, or one of its lines is damaged.
    """
    file = local_path(path)
    recording = read_log(file)
    if not len(recording) + recording.untracked:
        raise CorruptFileError(file, f"it has no row of {_EXPECTED}", f"Name a {HEADSET_LOG}.")
    return recording


def read_log(file: StoragePath) -> Recording:
    """It may be empty, as the game leaves it when it is told not to log expressions."""
    facts: list[tuple[int, ...]] = []
    untracked: list[int] = []

    def weights() -> Iterator[object]:
        for line, cells in read_rows(
            file.read(MAX_CSV_BYTES), file, _is_row, _LIKE_DATA, _EXPECTED
        ):
            try:
                timestamp_ms, prompt, values = _parse_row(cells)
            except ValueError as error:
                raise damaged_line(file, line, error) from None
            if values == []:
                untracked.append(timestamp_ms)
            else:
                facts.append((timestamp_ms, *prompt, line))
                yield values

    values = parse_rows(
        partial(checked_numbers, counts=(CHANNELS, WEIGHTS_WITH_TONGUE)),
        weights(),
        lambda row: f"{file}, line {facts[row][-1]}",
        _refuse,
    )
    columns = np.array(facts, np.int64).reshape(-1, 5).T
    is_tracked = values.any(axis=1)  # an inactive tracker reports 0 for every weight
    untracked += columns[0, ~is_tracked].tolist()
    order = np.argsort(columns[0], kind="stable")
    order = order[is_tracked[order]]
    times, labels, levels, emojis, lines = columns[:, order]
    return Recording(
        path=str(file),
        timestamps_ms=times,
        activations=values[order],
        labels=labels,
        levels=levels,
        emojis=emojis,
        lines=lines,
        untracked_ms=np.sort(np.array(untracked, np.int64)),
        is_synthetic=file.storage.is_file(f"{file.path.removesuffix(file.name)}{Marker.FILE}"),
    )


def damaged_line(file: StoragePath, line: int, error: ValueError) -> CorruptFileError:
    return CorruptFileError(f"{file}, line {line}", str(error).removesuffix("."), _REMEDY)


def exact_timestamp(cell: str) -> int:
    if (timestamp_ms := parse_timestamp(cell)) is None:
        raise ValueError(f"the timestamp {cell!r:.40} is not in Unix milliseconds")
    if sum(map(str.isdigit, cell.lower().partition("e")[0])) < TIMESTAMP_DIGITS:
        raise ValueError(f"a spreadsheet has rounded the timestamp to {cell}, so the time is lost")
    return timestamp_ms


def _is_row(cells: list[str]) -> bool:
    """One valid timestamp, emotion or JSON cell suffices, so `_parse_row` names an invalid one."""
    return len(cells) >= 4 and (
        parse_timestamp(cells[0]) is not None
        or cells[3].lower() in ("none", *CLASSES_BY_NAME)
        or any(cell.startswith("{") and WEIGHTS_KEY in cell for cell in cells[4:5])
    )


def _parse_row(cells: list[str]) -> tuple[int, tuple[int, int, int], object]:
    """Its time; its label, level and emoji; and its weights, which are [] without tracking."""
    if len(cells) < 4:
        raise ValueError(f"not a row of {_EXPECTED}")
    time, level, emoji, emotion, *state = cells
    timestamp_ms = exact_timestamp(time)
    label = UNKNOWN if emotion.lower() in ("", "none") else CLASSES_BY_NAME.get(emotion.lower())
    if label is None:
        raise ValueError(f"{emotion!r:.40} is not an emotion")
    number = UNKNOWN if emoji in ("", "-1") else whole_number(emoji)
    if any(state[1:]):
        raise ValueError(f"over five cells: its JSON is split, or this is no {HEADSET_LOG}")
    try:
        document = orjson.loads(state[0]) if any(state) else {}
    except orjson.JSONDecodeError as error:
        raise ValueError(f"its fifth cell is not valid JSON ({error.msg})") from None
    if not isinstance(document, dict) or (document and WEIGHTS_KEY not in document):
        raise ValueError(f"its JSON has no {WEIGHTS_KEY}")
    prompt = label, level_number(level) or UNKNOWN, number
    return timestamp_ms, prompt, document.get(WEIGHTS_KEY, [])


def _refuse(problem: EmoHeVRDBError) -> NoReturn:
    raise CorruptFileError(problem.path, problem.cause, _REMEDY) from None
