"""Reads CSV files as spreadsheets, pandas and people save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from emohevrdb.spec.errors import CorruptFileError, OnProblem, fail
from emohevrdb.storage.text import lines_of

HEADER_SEARCH_LINES = 50
_DELIMITERS = ",;\t|"
_SCIENTIFIC = re.compile(r"\d([.,]\d{1,20})?e\+?12", re.IGNORECASE)
_GROUPED = re.compile(r"(\d(?:[., '\u00a0\u202f]?\d{3}){4})([.,]0+)?")
_REPAIR = "Repair that line or restore the file."
_MAX_INDEX_COLUMNS = 3  # each round trip through pandas' defaults adds one
_UNNAMED = re.compile(r"Unnamed: [\d.]+")  # what pandas writes for an empty cell of its header

Rows = Iterator[tuple[int, list[str]]]  # line numbers and stripped cells


def column_key(title: str) -> str:
    """A column title without letter case, spaces and punctuation: `File ID` is `fileid`."""
    return re.sub(r"[\W_]+", "", title).casefold()


@dataclass(frozen=True)
class Table:
    """A CSV file whose header has been found, and whose rows can be read once."""

    path: str
    titles: list[str]
    header: list[str]  # the titles as `column_key` gives them
    rows: Rows  # with one cell per column

    def column(self, *keys: str) -> int:
        """The position of the one column that has any of these keys."""
        found = [position for position, key in enumerate(self.header) if key in keys]
        if len(found) != 1:
            cause = f"the header has {len(found) or 'no'} columns named {' or '.join(keys)}"
            raise CorruptFileError(self.path, cause, "It needs exactly one.")
        return found[0]


def has_most_keys(expected_keys: Sequence[str], keys: list[str]) -> bool:
    """Whether `keys` is the header. If it lacks an expected key, `Table.column` names that one."""
    return 2 * len(set(expected_keys) & set(keys)) > len(expected_keys)


def read_table(
    data: bytes,
    path: object,
    is_header: Callable[[list[str]], bool],
    expected: str,
    on_problem: OnProblem = fail,
) -> Table:
    """Find the header below any title rows, with whichever delimiter makes it one.

    `is_header` gets a row's column keys. `expected` describes a good header for the error.
    """
    if not data.strip():
        raise CorruptFileError(path, "it is empty", f"Restore it. It needs {expected}.")
    lines = lines_of(data, path)
    for number, line in enumerate(islice(lines, HEADER_SEARCH_LINES), 1):
        for delimiter, titles in _splittings(line):
            if is_header(header := [column_key(title) for title in titles]):
                rows = _under(header, _rows(lines, delimiter, number, path), path, on_problem)
                width = _titled_width(header)
                return Table(str(path), titles[:width], header[:width], rows)
    cause = f"no header with {expected} in its first {HEADER_SEARCH_LINES} lines"
    raise CorruptFileError(path, cause, "Save it as UTF-8 CSV with those column titles.")


def read_rows(
    data: bytes,
    path: object,
    is_row: Callable[[list[str]], bool],
    like_data: re.Pattern[str],
    expected: str,
) -> Rows:
    """Read a file that needs no header, with whichever delimiter makes its first row one.

    Lines above that row are skipped, unless they match `like_data`. Index columns that pandas has
    prepended are dropped.
    """
    lines = lines_of(data, path)
    titles = 0
    for number, line in enumerate(lines, 1):
        for delimiter, cells in _splittings(line):
            cells = ["" if _UNNAMED.fullmatch(cell) else cell for cell in cells]
            if (start := _find_first_data_column(cells, is_row)) is not None:
                yield number, cells[start:]
                for line_number, row in _rows(lines, delimiter, number, path):
                    if any(row[start:]) or len(row) <= start:  # not an indexed empty row
                        yield line_number, row[start:]
                return
        titles += bool(line.strip())
        if like_data.search(line) or titles == HEADER_SEARCH_LINES:
            cause = f"line {number} is not a row of {expected}: it starts with {line[:60]!r}"
            raise CorruptFileError(path, cause, _REPAIR)
    if titles:
        raise CorruptFileError(path, f"it has no row of {expected}", "Name another file.")


def parse_timestamp(cell: str) -> int | None:
    """Unix milliseconds, also as a spreadsheet groups or rounds them."""
    if grouped := _GROUPED.fullmatch(cell):
        return int(re.sub(r"\D", "", grouped[1]))
    if _SCIENTIFIC.fullmatch(cell):
        return int(Decimal(cell.replace(",", ".")))
    return None


def whole_number(cell: str) -> int:
    """pandas and spreadsheets may save 3 as 3.0."""
    if not re.fullmatch(r"\d{1,6}([.,]0{1,2})?", cell):
        raise ValueError(f"{cell!r:.40} is not a whole number")
    return int(float(cell.replace(",", ".")))


def _find_first_data_column(cells: list[str], is_row: Callable[[list[str]], bool]) -> int | None:
    """Return the number of index columns before a data row, or None if `cells` is no data row."""
    for start, cell in enumerate(cells[: _MAX_INDEX_COLUMNS + 1]):
        if is_row(cells[start:]):
            return start
        if cell and not cell.isdecimal():
            break
    return None


def _splittings(line: str) -> Iterator[tuple[str, list[str]]]:
    for delimiter in _DELIMITERS:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        yield delimiter, [cell.strip() for cell in cells]


def _titled_width(header: list[str]) -> int:
    """Spreadsheets add untitled columns at the end."""
    return max(position for position, key in enumerate(header) if key) + 1


def _repeats_header(cells: list[str], header: list[str]) -> bool:
    """A header repeats where files were concatenated."""
    return all(column_key(cell) == key for cell, key in zip(cells, header, strict=True))


def _rows(lines: Iterator[str], delimiter: str, lines_above: int, path: object) -> Rows:
    """Those that are not empty."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            if "".join(raw).strip():
                yield lines_above + reader.line_num, [cell.strip() for cell in raw]
    except csv.Error as error:
        cause = f"line {lines_above + reader.line_num} is not CSV ({error})"
        raise CorruptFileError(path, cause, _REPAIR) from None


def _under(header: list[str], rows: Rows, path: object, on_problem: OnProblem) -> Rows:
    width, needed = len(header), _titled_width(header)
    for line, cells in rows:
        if len(cells) < needed or any(cells[width:]):
            cause = f"line {line} has {len(cells)} cells under a header of {needed}"
            on_problem(CorruptFileError(path, cause, _REPAIR))
        elif not _repeats_header(cells[:needed], header[:needed]):
            yield line, cells[:needed]
