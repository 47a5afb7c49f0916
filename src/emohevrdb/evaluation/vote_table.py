"""Reads and writes a table of votes in the authors' form."""

import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from emohevrdb._support.outputs import PathLike
from emohevrdb.evaluation.prediction_csv import open_table
from emohevrdb.spec.errors import CorruptFileError
from emohevrdb.spec.facts import EMOTION_NAMES
from emohevrdb.spec.names import parse_emotion
from emohevrdb.storage.tables import column_key, has_most_keys, whole_number

VOTES_TO_KEEP = 2
CORRECT_THE_TABLE = "Correct it, in the form of the authors' labels-master-table.csv."

_TARGET = "target_emotion"
_PROBABILITY = "model_probability"
_VOTES = ("label_1", "label_2", "label_3")
_TITLES = ("participant", "level", "emoji", "image", _TARGET, _PROBABILITY, *_VOTES)
_KEYS = [column_key(title) for title in _TITLES if title != _PROBABILITY]


class Reenactment(NamedTuple):
    """An id without its split, which the discarded reenactments never had."""

    timestamp_ms: int
    participant: int
    level: int
    emoji: int
    target: int


class VoteRow(NamedTuple):
    line: int
    reenactment: Reenactment
    votes: list[int]


def read_votes(path: PathLike) -> list[VoteRow]:
    """The distinct rows, in the order of recording."""
    expected = "participant, level, emoji, image, target_emotion and label_1 to label_3"
    table = open_table(path, partial(has_most_keys, _KEYS), expected)
    positions = [table.column(key) for key in _KEYS]
    found: dict[tuple[int, int], VoteRow] = {}
    for line, cells in table.rows:
        participant, level, emoji, image, target, *votes = (cells[at] for at in positions)
        try:
            numbers = list(
                map(_parse_number, _TITLES[:3], (participant, level, emoji), strict=True)
            )
            timestamp_ms = _timestamp(image)
            classes = list(map(_parse_class, (_TARGET, *_VOTES), (target, *votes), strict=True))
            key = Reenactment._make([timestamp_ms, *numbers, classes[0]])
        except ValueError as error:
            cause = f"line {line}: {str(error).removesuffix('.'):.200}"
            raise CorruptFileError(path, cause, CORRECT_THE_TABLE) from None
        row = VoteRow(line, key, classes[1:])
        if found.setdefault((key.timestamp_ms, key.participant), row)[1:] != row[1:]:
            cause = f"line {line} contradicts an earlier row for {image}"
            raise CorruptFileError(path, cause, CORRECT_THE_TABLE)
    if not found:
        raise CorruptFileError(path, "it has no rows below its header", CORRECT_THE_TABLE)
    return [found[frame] for frame in sorted(found)]


def vote_table(
    probabilities: Mapping[Reenactment, float], votes: Mapping[Reenactment, list[int]]
) -> str:
    """A row for each reenactment with a model's probability of its target, and any votes on it."""
    rows: list[tuple[str, ...]] = [_TITLES]
    for one, probability in probabilities.items():
        names = [EMOTION_NAMES[vote] for vote in votes.get(one, ())] or [""] * len(_VOTES)
        numbers = map(str, (one.participant, one.level, one.emoji))
        image, target = f"{one.timestamp_ms}.png", EMOTION_NAMES[one.target]
        rows.append((*numbers, image, target, f"{probability:g}", *names))
    return "".join(";".join(row) + "\r\n" for row in rows)


def _parse_number(column_name: str, cell: str) -> int:
    try:
        return whole_number(cell)
    except ValueError:
        raise ValueError(f"{column_name} is {cell!r:.40}, not a whole number") from None


def _parse_class(column_name: str, cell: str) -> int:
    """The error lists only names, because another numbering of the classes would be misread."""
    if not cell:
        raise ValueError(f"{column_name} has not been filled in")
    try:
        return int(parse_emotion(cell))
    except ValueError:
        names = ", ".join(EMOTION_NAMES)
        raise ValueError(f"{column_name} is {cell!r:.40}, not one of {names}") from None


def _timestamp(image: str) -> int:
    if not re.fullmatch(r"\d{13}(\.[A-Za-z]+)?", image):
        raise ValueError(f"{image!r} is not an image name such as 1700478995850.png")
    return int(image[:13])
