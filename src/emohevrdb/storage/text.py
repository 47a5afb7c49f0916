"""Text from outside: read line by line in bounded memory, and shown without control codes."""

import codecs
import io
from collections.abc import Iterator

from emohevrdb.spec.errors import CorruptFileError

MAX_LINE_CHARACTERS = 1 << 16
UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
MAX_LINES = 1_100_000  # a spreadsheet may save all its 1,048,576 rows


def _require_plain_text(data: bytes, path: object) -> None:
    remedy = "Restore it, or save it as UTF-8 text."
    if data.startswith(UTF_16_MARKS):
        raise CorruptFileError(path, "it is saved as UTF-16", "Save it as UTF-8.")
    if (offset := data.find(b"\0")) >= 0:
        cause = f"it has a zero at byte {offset:,}, so it is damaged, or is not UTF-8 text"
        raise CorruptFileError(path, cause, remedy)
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise CorruptFileError(path, f"it is over the limit of {MAX_LINES:,} lines", remedy)


def lines_of(data: bytes, path: object) -> Iterator[str]:
    """Each line with its ending."""
    _require_plain_text(data, path)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace", newline="")
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            cause = f"line {number} is over the limit of {MAX_LINE_CHARACTERS:,} characters"
            raise CorruptFileError(path, cause, "Repair that line or restore the file.")
        yield line


def printable(line: str) -> str:
    """A file's name may hold a terminal's control codes, or bytes that are not text."""
    return line if line.isprintable() else repr(line)[1:-1]
