"""Writes tables for a terminal, a paper or a spreadsheet. Text in a cell stays text."""

import csv
import html
import io
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from emohevrdb._support.markup import escape_formula, escape_markdown, replace_control_characters
from emohevrdb.spec.errors import needs_extra

if TYPE_CHECKING:
    import pandas

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}",
    # At the start of a row, these would be arguments of the line break before it.
    "[": "{[}", "]": "{]}", "*": "{*}",
    "±": r"$\pm$",
}  # fmt: skip


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    LATEX = "latex"
    HTML = "html"
    CSV = "csv"

    @classmethod
    def _missing_(cls, value: object) -> Format:
        raise ValueError(f"Unknown format {value!r}. Use one of: {', '.join(cls)}.")


class Number(str):
    """A cell that holds a formatted number. It is aligned right, and a spreadsheet may read it."""

    # What it shows, unrounded, by the ending that each value adds to the title of its column.
    values: Mapping[str, float] = {}

    @classmethod
    def of(cls, value: float | Mapping[str, float], text: str = "") -> Number:
        cell = cls(text or value)
        cell.values = value if isinstance(value, Mapping) else {"": value}
        return cell


def percent(fraction: float, sign: str = "") -> Number:
    return Number.of(100 * fraction, f"{100 * fraction:{sign}.2f}")


def mean_percent(fractions: Sequence[float]) -> Number:
    """One run's score, or the mean and sample deviation of several."""
    if len(fractions) == 1:
        return percent(fractions[0])
    mean, deviation = statistics.fmean(fractions), statistics.stdev(fractions)
    text = f"{percent(mean)} ± {percent(deviation)}"
    return Number.of({"": 100 * mean, " SD": 100 * deviation}, text)


def span(interval: tuple[float, float]) -> Number:
    low, high = interval
    return Number.of({" low": 100 * low, " high": 100 * high}, f"[{percent(low)}, {percent(high)}]")


@dataclass(frozen=True, repr=False)
class Table:
    """A table of results. It prints as text, shows as HTML in Jupyter, and renders for a paper.

    Attributes:
        caption: What the table shows, and which data was scored.
        header: The title of each column.
        rows: The cells of each row, as text.
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def render(self, format: str = "text") -> str:
        """Return the table as a string, with its cells escaped for the format.

        Args:
            format: One of `text`, `markdown`, `latex`, `html` and `csv`. LaTeX needs `booktabs`.
        """
        writers = {
            Format.TEXT: self._text,
            Format.MARKDOWN: self._markdown,
            Format.LATEX: self._latex,
            Format.HTML: self._repr_html_,
            Format.CSV: self._csv,
        }
        return writers[Format(format)]()

    def to_pandas(self) -> "pandas.DataFrame":
        """Return the table with unrounded numbers in its units, and the caption as a `Note`.

        An interval becomes the columns `low` and `high`, and a deviation over runs one of `SD`.
        Text that a spreadsheet would evaluate gets a leading apostrophe, as in `render("csv")`.
        """
        with needs_extra("tables"):
            import pandas
        columns: dict[str, list[object]] = {}
        for title, *cells in zip(self.header, *self.rows, strict=True):
            values = [cell.values if isinstance(cell, Number) else {} for cell in cells]
            for ending in dict.fromkeys(ending for each in values for ending in each):
                columns[title + ending] = [each.get(ending, math.nan) for each in values]
            if not any(values):
                columns[title] = list(map(escape_formula, cells))
        return pandas.DataFrame(columns).assign(Note=escape_formula(self.caption))

    def __repr__(self) -> str:
        return self._text()

    def _text(self) -> str:
        lines = ["  ".join(row).rstrip() for row in self._padded(self._cells())]
        caption = replace_control_characters(self.caption)
        return "\n".join([caption, *lines] if caption else lines)

    def _markdown(self) -> str:
        header, *rows = self._padded([[_markdown(cell) for cell in row] for row in self._cells()])
        rule = [
            "-" * max(len(title) - 1, 1) + (":" if is_right else "-")
            for title, is_right in zip(header, self._are_numbers(), strict=True)
        ]
        lines = [f"| {' | '.join(row)} |" for row in [header, rule, *rows]]
        return "\n".join([*lines, "", _markdown(self.caption)]).rstrip()

    def _latex(self) -> str:
        cells = self._padded([[_latex(cell) for cell in row] for row in self._cells()])
        header, *rows = ["    " + " & ".join(row) + r" \\" for row in cells]
        columns = "".join("r" if is_right else "l" for is_right in self._are_numbers())
        lines = [r"\begin{table}", r"  \centering"]
        lines += [rf"  \caption{{{_latex(replace_control_characters(self.caption))}}}"]
        lines += [rf"  \begin{{tabular}}{{{columns}}}", r"    \toprule", header, r"    \midrule"]
        return "\n".join([*lines, *rows, r"    \bottomrule", r"  \end{tabular}", r"\end{table}"])

    def _repr_html_(self) -> str:
        def line(tag: str, row: Iterable[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>"

        lines = [f"<caption>{html.escape(self.caption)}</caption>", line("th", self.header)]
        return "\n".join(["<table>", *lines, *(line("td", row) for row in self.rows), "</table>"])

    def _csv(self) -> str:
        file = io.StringIO()
        # The caption says whether the data is synthetic, so it stays with the numbers.
        rows = [[*self.header, "Note"], *([*row, self.caption] for row in self.rows)]
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows([_not_a_formula(cell) for cell in row] for row in rows)
        return file.getvalue().rstrip("\n")

    def _cells(self) -> list[list[str]]:
        return [
            [replace_control_characters(cell) for cell in row] for row in [self.header, *self.rows]
        ]

    def _are_numbers(self) -> list[bool]:
        columns = zip(self.header, *self.rows, strict=True)
        return [any(isinstance(cell, Number) for cell in column) for column in columns]

    def _padded(self, rows: list[list[str]]) -> list[list[str]]:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        pads = [str.rjust if is_right else str.ljust for is_right in self._are_numbers()]
        return [[p(cell, w) for cell, p, w in zip(row, pads, widths, strict=True)] for row in rows]


def _markdown(text: str) -> str:
    return text if isinstance(text, Number) else escape_markdown(text)


def _latex(text: str) -> str:
    escaped = text.translate(str.maketrans(_LATEX))
    return escaped.replace("-", "$-$") if isinstance(text, Number) else escaped


def _not_a_formula(text: str) -> str:
    return text if isinstance(text, Number) else escape_formula(text)
