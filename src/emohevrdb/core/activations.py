"""Parses and checks activation values, and keeps those already read."""

import codecs
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import orjson

from emohevrdb._support.digests import digest
from emohevrdb.spec.arrays import ActivationArray, Indices
from emohevrdb.spec.errors import RESTORE, CorruptFileError, OnProblem, fail
from emohevrdb.spec.facts import ACTIVATION_NAMES, CHANNELS
from emohevrdb.spec.tasks import Example
from emohevrdb.storage.files import Files
from emohevrdb.storage.text import UTF_16_MARKS

MAX_JSON_BYTES = 1 << 16
ROUNDING_ERROR = 1e-5  # what float32 arithmetic, or writing six digits, may add to a value
NOT_FINITE = "holds NaN or infinity, where numbers in [0, 1] belong"

_FILES_PER_STEP = 1024
_ROW = struct.Struct(f"{CHANNELS}d")


def parse_rows[T](
    parse: Callable[[T], Sequence[float]],
    sources: Iterable[T],
    describe: Callable[[int], str],
    on_problem: OnProblem = fail,
) -> ActivationArray:
    """A checked row of 63 values per source. A row whose problem was reported holds NaN."""
    packed = bytearray()
    for row, source in enumerate(sources):
        try:
            packed += _ROW.pack(*parse(source))
        except ValueError as error:
            on_problem(CorruptFileError(describe(row), str(error), RESTORE))
            packed += _ROW.pack(*[np.nan] * CHANNELS)
    values = np.frombuffer(packed).reshape(-1, CHANNELS)
    outside = (values < -ROUNDING_ERROR) | (values > 1 + ROUNDING_ERROR)
    for row in np.flatnonzero(outside.any(axis=1)).tolist():
        channel = int(outside[row].argmax())
        cause = f"{ACTIVATION_NAMES[channel]} is {values[row, channel]}, outside [0, 1]"
        on_problem(CorruptFileError(describe(row), cause, RESTORE))
    values[outside] = np.nan
    with np.errstate(under="ignore"):  # subnormal values are common
        return values.astype(np.float32)


def parse_json(document: bytes) -> list[float]:
    try:
        values = orjson.loads(document.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise ValueError(_why_not_json(document, error)) from None
    return checked_numbers(values)


def checked_numbers(values: object, counts: Sequence[int] = (CHANNELS,)) -> list[float]:
    """The first 63 of a parsed JSON array, which has one of these `counts`."""
    if not isinstance(values, list):
        raise ValueError(f"not a bare array of {CHANNELS} numbers")
    if len(values) not in counts:
        raise ValueError(f"holds {len(values)} values instead of {' or '.join(map(str, counts))}")
    values = values[:CHANNELS]
    if others := set(map(type, values)) - {int, float}:
        channel = next(at for at, value in enumerate(values) if type(value) in others)
        raise ValueError(f"{ACTIVATION_NAMES[channel]} is {values[channel]!r:.40}, not a number")
    return values


def _why_not_json(document: bytes, error: Exception) -> str:
    if not document.strip():
        return "the file is empty"
    if document.startswith(UTF_16_MARKS):
        return "it is saved as UTF-16 instead of UTF-8"
    if b"nan" in document.lower() or b"inf" in document.lower():
        return NOT_FINITE
    return f"not valid UTF-8 JSON ({error})"


def labelled_activations(fields: Example) -> ActivationArray:
    """The 63 values of an example, or of each row of a batch. A clip gives its labelled frame's."""
    values = np.asarray(fields["activations"])
    if values.ndim == np.ndim(fields["id"]) + 1:
        return values
    frame = np.expand_dims(fields["reference_index"], (-2, -1))
    return np.take_along_axis(values, frame, -2).squeeze(-2)


class Activations:
    """Activations by frame number: parsed already from a CSV, or read from JSON on first use."""

    def __init__(
        self, source: Files | ActivationArray, tables: Sequence[tuple[str, int]] = ()
    ) -> None:
        self._source = source
        self._tables = tables  # each CSV file's path, and how many frames it gave
        if isinstance(source, Files):
            self._values = np.empty((len(source), CHANNELS), np.float32)
        else:
            self._values = source
        self._is_read = np.full(len(source), not isinstance(source, Files))

    def __reduce__(self) -> tuple[Any, ...]:
        return Activations, (self._source, self._tables)

    def __len__(self) -> int:
        return len(self._values)

    def take(self, frame_numbers: Indices) -> ActivationArray:
        """A fresh array with a last axis of 63 after the shape of `frame_numbers`."""
        unread = frame_numbers[~self._is_read[frame_numbers]]
        if unread.size and isinstance(self._source, Files):
            unread = np.unique(unread)
            for start in range(0, len(unread), _FILES_PER_STEP):
                self._read(self._source, unread[start : start + _FILES_PER_STEP])
        return self._values[frame_numbers]

    def _read(self, files: Files, frame_numbers: Indices) -> None:
        documents = files.read(frame_numbers, MAX_JSON_BYTES)
        values = parse_rows(parse_json, documents, lambda row: files.describe(frame_numbers[row]))
        self._values[frame_numbers] = values
        self._is_read[frame_numbers] = True

    def paths(self, frame_numbers: Indices) -> list[str]:
        """The JSON file of each of one sample's frames, or the CSV file that has them all."""
        if isinstance(self._source, Files):
            return [self._source.describe(number) for number in frame_numbers]
        paths, lengths = zip(*self._tables, strict=True)
        return [paths[np.searchsorted(np.cumsum(lengths), frame_numbers[0], "right")]]

    def fingerprint(self, frame_numbers: Indices) -> str:
        if isinstance(self._source, Files):
            return self._source.fingerprint(frame_numbers)
        return digest(self._values[frame_numbers].tobytes().hex())
