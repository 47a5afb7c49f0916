"""Lists the folders that the game writes: one per participant, with the frames of each emoji."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from emohevrdb.core.marker import Marker
from emohevrdb.recordings.headset_log import Recording, read_log
from emohevrdb.recordings.report import Findings
from emohevrdb.spec.errors import LayoutError, NotFoundError
from emohevrdb.spec.facts import Emotion, View
from emohevrdb.spec.game import HEADSET_LOG, level_number
from emohevrdb.spec.names import CLASS_FOLDERS, is_system_file
from emohevrdb.storage.base import StoragePath

MAX_PARTICIPANT = 999_999
# The game adds a level that is played again to the same folders.
_REPLAY_AFTER_MS = 1000
_EMOJI_FOLDER = re.compile(rf"(\d\d?)-({'|'.join(CLASS_FOLDERS)})", re.ASCII)
_FRAME = re.compile(r"([1-9]\d{12})(-1)?\.png", re.ASCII)
_TABLES = (".csv", ".json")  # logs, votes and markers lie beside the folders
_MOVE_IT = "Restore its name, or move it out of the recordings."


@dataclass(frozen=True, eq=False)
class Attempt:
    """The frames that were recorded while one emoji was shown."""

    folder: StoragePath
    level: int
    emoji: int
    emotion: Emotion
    timestamps: list[int]  # of the central camera, in order
    names: dict[View, dict[int, str]]  # of the folder's files, by timestamp


@dataclass(frozen=True)
class Session:
    """One participant's folder."""

    folder: StoragePath
    participant: int

    @property
    def is_synthetic(self) -> bool:
        return self.file(Marker.FILE) is not None

    def file(self, name: str) -> StoragePath | None:
        found = [entry for entry in _entries(self.folder) if entry.lower() == name]
        if len(found) > 1:
            raise LayoutError(self.folder, f"{' and '.join(found)} are the same log", "Keep one.")
        return self.folder / found[0] if found else None

    def headset_log(self) -> Recording | None:
        return None if (file := self.file(HEADSET_LOG)) is None else read_log(file)

    def attempts(self, findings: Findings) -> Iterator[Attempt]:
        for name in _entries(self.folder):
            level_folder = self.folder / name
            if level := level_number(name):
                for entry in _entries(level_folder):
                    yield from _attempts_in(level_folder / entry, level, findings)
            elif not name.lower().endswith(_TABLES):
                findings.leave_out(level_folder, "not one of the numbered levels")


def find_sessions(
    raw: StoragePath, numbers: Mapping[str, int], findings: Findings
) -> list[Session]:
    """Sorted by participant. `numbers` has those that a folder's name does not give."""
    if raw.names() is None:
        raise NotFoundError(raw, "no such folder", "Name the game's folder SaveFiles.")
    names = []
    for name in _entries(raw):
        if any(map(level_number, _entries(raw / name))):
            names.append(name)
        elif not name.lower().endswith(_TABLES):
            findings.leave_out(raw / name, "not a folder with a numbered level")
    if not names:
        cause = "none of its folders holds a level, such as 7/Level 1"
        raise NotFoundError(raw, cause, "Name the folder that has a folder for each participant.")
    if unknown := sorted(set(numbers) - set(names)):
        raise ValueError(f"{raw} has no participant's folder {unknown[0]!r}. It has {names}.")
    sessions: dict[int, Session] = {}
    for name in names:
        number = numbers.get(name, int(name) if re.fullmatch(r"[0-9]{1,20}", name) else 0)
        option = f"participants={{{name!r}: N}} (--participant {shlex.quote(f'{name}=N')})"
        if not 1 <= number <= MAX_PARTICIPANT:
            remedy = f"Pass its participant's number as {option}."
            raise LayoutError(raw / name, f"needs a number from 1 to {MAX_PARTICIPANT:,}", remedy)
        if number in sessions:
            cause = f"needs a number of its own, as {sessions[number].folder.name} is {number} too"
            remedy = (
                "If both show one person, merge their directories and logs: two numbers could put "
                f"that person in two splits. Otherwise pass another number as {option}."
            )
            raise LayoutError(raw / name, cause, remedy)
        sessions[number] = Session(raw / name, number)
    return [sessions[number] for number in sorted(sessions)]


def _attempts_in(folder: StoragePath, level: int, findings: Findings) -> Iterator[Attempt]:
    if (emoji := _EMOJI_FOLDER.fullmatch(folder.name.lower())) is None:
        raise LayoutError(folder, "unexpected name; expected a folder such as 0-Anger", _MOVE_IT)
    names: dict[View, dict[int, str]] = {view: {} for view in View}
    for name in _entries(folder):
        if (frame := _FRAME.fullmatch(name.lower())) is None:
            cause = "unexpected name; expected <milliseconds>.png or <milliseconds>-1.png"
            raise LayoutError(folder / name, cause, _MOVE_IT)
        if names[View(bool(frame[2]))].setdefault(int(frame[1]), name) != name:
            raise LayoutError(folder / name, "this frame is here twice", "Keep one of them.")
    times = np.array(sorted(names[View.CENTRAL]), np.int64)
    if not len(times):
        findings.leave_out(folder, "no frame of the central camera")
        return
    for played in np.split(times, np.flatnonzero(np.diff(times) > _REPLAY_AFTER_MS) + 1):
        yield Attempt(folder, level, int(emoji[1]), CLASS_FOLDERS[emoji[2]], played.tolist(), names)


def _entries(folder: StoragePath) -> list[str]:
    return sorted(name for name in folder.names() or () if not is_system_file(name))
