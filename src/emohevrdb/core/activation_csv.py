"""Reads the CSV form of the activations: one row per frame, in any order."""

import math
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from emohevrdb.core.activations import NOT_FINITE, parse_rows
from emohevrdb.spec.arrays import ActivationArray
from emohevrdb.spec.errors import RESTORE, CorruptFileError, OnProblem, pre_release
from emohevrdb.spec.facts import ACTIVATION_NAMES, CHANNELS
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.tables import Table, column_key, parse_timestamp, read_table

MAX_CSV_BYTES = 1 << 29
MAX_EXTRA_COLUMNS = 5
_ID_KEYS = ("fileid", "sequenceid")
_CHANNEL_KEYS = [column_key(name) for name in ACTIVATION_NAMES]


class CsvRow(NamedTuple):
    """What a row says besides its activations, with the id and the label still as text."""

    line: int
    id: str
    timestamp_ms: int
    label: str


def read_activation_csv(
    file: StoragePath, on_problem: OnProblem
) -> tuple[list[CsvRow], ActivationArray]:
    expected = "file_id or sequence_id, timestamp, the 63 activation names and Label"
    table = read_table(file.read(MAX_CSV_BYTES), file, _is_header, expected, on_problem)
    activations_of = itemgetter(*_activation_columns(table))
    facts_of = itemgetter(table.column(*_ID_KEYS), table.column("timestamp"), table.column("label"))
    rows: list[CsvRow] = []

    def activation_cells() -> Iterator[Sequence[str]]:
        for line, cells in table.rows:
            id_, timestamp, label = facts_of(cells)
            if (timestamp_ms := parse_timestamp(timestamp)) is None:
                cause = f"the timestamp {timestamp!r:.40} is not in Unix milliseconds"
                on_problem(CorruptFileError(f"{file}, line {line}", cause, RESTORE))
            else:
                rows.append(CsvRow(line, id_, timestamp_ms, label))
                yield activations_of(cells)

    def describe(row: int) -> str:
        return f"{file}, line {rows[row].line}"

    return rows, parse_rows(_parse_cells, activation_cells(), describe, on_problem)


def _is_header(keys: list[str]) -> bool:
    return "fau0" in keys or len({"timestamp", "label", *_ID_KEYS, *_CHANNEL_KEYS} & set(keys)) > 9


def _activation_columns(table: Table) -> list[int]:
    if "fau0" in table.header:
        raise pre_release(table.path, "its columns are named FAU_0 to FAU_62")
    missing = [name for name in ACTIVATION_NAMES if column_key(name) not in table.header]
    if missing:
        cause = (
            f"has {CHANNELS - len(missing)} of the {CHANNELS} activations; {missing[0]} is missing"
        )
        raise CorruptFileError(table.path, cause, RESTORE)
    # An index or a column of notes is harmless. Seven more channels are another headset's format.
    value_columns = sum(map(bool, table.header)) - len(("id", "timestamp", "label"))
    if value_columns > CHANNELS + MAX_EXTRA_COLUMNS:
        cause = f"has {value_columns} value columns instead of {CHANNELS}"
        raise CorruptFileError(table.path, cause, RESTORE)
    return [table.column(key) for key in _CHANNEL_KEYS]


def _parse_cells(cells: Sequence[str]) -> list[float]:
    text, spelled = "".join(cells), cells
    if "," in text or "_" in text:  # `float` refuses decimal commas, and would accept 0.1_5
        spelled = [cell.replace(",", ".").replace("_", "?") for cell in cells]
    numbers: list[float] = []
    try:
        numbers.extend(map(float, spelled))
    except ValueError:
        name, cell = ACTIVATION_NAMES[len(numbers)], cells[len(numbers)]
        raise ValueError(f"{name} is {cell!r:.40}, not a number") from None
    if not math.isfinite(sum(numbers)):
        raise ValueError(NOT_FINITE)
    return numbers
