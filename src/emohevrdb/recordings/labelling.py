"""Finds each reenactment's labelled frame: in a table of votes, or in the game's predictions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from emohevrdb._support.outputs import PathLike
from emohevrdb.core.activation_csv import MAX_CSV_BYTES
from emohevrdb.evaluation.vote_table import VOTES_TO_KEEP, Reenactment, VoteRow, read_votes
from emohevrdb.recordings.headset_log import damaged_line, exact_timestamp
from emohevrdb.recordings.report import Findings
from emohevrdb.recordings.sessions import Attempt, Session
from emohevrdb.spec.errors import MismatchError, NotFoundError
from emohevrdb.spec.facts import EMOTION_NAMES, View
from emohevrdb.spec.game import PREDICTION_LOG, PREDICTION_TITLES
from emohevrdb.spec.names import CLASS_FOLDERS
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.tables import column_key, has_most_keys, read_table

Labelled = tuple[Attempt, int]  # with the time of its labelled frame

_FIRST_CANDIDATE = 15  # before the 16th frame, the expression may not have formed
_KEYS = (column_key(PREDICTION_TITLES[0]), *CLASS_FOLDERS)


class ByVotes:
    """Keeps the table's rows with enough votes for their target."""

    def __init__(self, table: PathLike, sessions: list[Session], findings: Findings) -> None:
        self._table, self._findings = table, findings
        self._rows: dict[int, list[VoteRow]] = defaultdict(list)
        for row in read_votes(table):
            self._rows[row.reenactment.participant].append(row)
        for absent in sorted(self._rows.keys() - {session.participant for session in sessions}):
            findings.leave_out(findings.raw / str(absent), "has votes, but no recordings")

    def labelled(self, session: Session, attempts: Iterable[Attempt]) -> Iterator[Labelled]:
        by_frame = {
            Reenactment(time, session.participant, one.level, one.emoji, one.emotion): one
            for one in attempts
            for time in one.timestamps
        }
        lines: dict[Attempt, int] = {}
        for line, reenactment, votes in self._rows[session.participant]:
            frame, attempt = _frame_path(session.folder, reenactment), by_frame.get(reenactment)
            where = f"{self._table}, line {line}"
            if attempt and lines.setdefault(attempt, line) != line:
                cause = f"line {lines[attempt]} is about {attempt.folder} too"
                raise MismatchError(where, cause, "Keep one row for each reenactment.")
            if votes.count(reenactment.target) < VOTES_TO_KEEP:
                self._findings.leave_out(frame, "fewer than two votes for the target")
            elif attempt:
                yield attempt, reenactment.timestamp_ms
            else:
                remedy = "Correct the row, or restore it."
                raise MismatchError(where, f"its frame {frame} does not exist", remedy)
        for attempt in dict.fromkeys(one for one in by_frame.values() if one not in lines):
            self._findings.leave_out(attempt.folder, "no row in the table of votes")


class ByPredictions:
    """Keeps every attempt, at the frame where the game was surest of its target."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.probabilities: dict[Reenactment, float] = {}

    def labelled(self, session: Session, attempts: Iterable[Attempt]) -> Iterator[Labelled]:
        if (log := session.file(PREDICTION_LOG)) is None:
            remedy = "Restore it, or name the labelled frames in a table of votes."
            raise NotFoundError(session.folder, f"has no {PREDICTION_LOG}", remedy)
        predicted = _read_predictions(log)
        for one in attempts:
            candidates = [time for time in one.timestamps[_FIRST_CANDIDATE:] if time in predicted]
            if not candidates:
                self._findings.leave_out(one.folder, "no prediction from the 16th frame on")
                continue
            # The game logs seven zeros when the request to its model fails.
            scores = {t: predicted[t][one.emotion] for t in candidates if any(predicted[t])}
            if not scores:
                reason = "only failed predictions (seven zeros) from the 16th frame on"
                self._findings.leave_out(one.folder, reason)
                continue
            time = max(scores, key=scores.__getitem__)
            if not scores[time]:
                frame = one.folder / one.names[View.CENTRAL][time]
                self._findings.note_incomplete(frame, ["a probability of 0 for the target emotion"])
            key = Reenactment(time, session.participant, one.level, one.emoji, one.emotion)
            self.probabilities[key] = scores[time]
            yield one, time


def _frame_path(session: StoragePath, one: Reenactment) -> StoragePath:
    emoji = f"{one.emoji}-{EMOTION_NAMES[one.target]}"
    return session / f"Level {one.level}/{emoji}/{one.timestamp_ms}.png"


def _read_predictions(log: StoragePath) -> dict[int, list[float]]:
    """The seven probabilities, by the time of their frame."""
    expected = f"{PREDICTION_TITLES[0]} and the seven emotions"
    table = read_table(log.read(MAX_CSV_BYTES), log, partial(has_most_keys, _KEYS), expected)
    positions = [table.column(key) for key in _KEYS]
    predicted: dict[int, list[float]] = {}
    for line, cells in table.rows:
        time, *chances = (cells[at] for at in positions)
        try:
            timestamp_ms = exact_timestamp(time)
            probabilities = list(map(_probability, EMOTION_NAMES, chances, strict=True))
        except ValueError as error:
            raise damaged_line(log, line, error) from None
        if any(probabilities) or timestamp_ms not in predicted:
            predicted[timestamp_ms] = probabilities
    return predicted


def _probability(emotion: str, cell: str) -> float:
    """The game writes them with the decimal sign of its machine."""
    with suppress(ValueError):
        if 0 <= (value := float(cell.replace(",", "."))) <= 1:
            return value
    raise ValueError(f"{emotion} is {cell!r:.40}, not a probability")
