"""Corrects TFDS's Parquet data source, which serves every row of each file that a slice touches.

TFDS has no option for that, so this replaces the source's undocumented `data_source` field. That is
why the version of tensorflow-datasets is capped.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass
class _Rows:
    table: Any
    rows: list[int]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> Any:
        return self.table[self.rows[position]]

    def __getitems__(self, positions: Iterable[int]) -> Any:
        return self.table.__getitems__([self.rows[position] for position in positions])


def cut_to_their_slices(sources: Any) -> None:
    """Make a data source, or each in a list or dict of them, serve only the rows of its slice."""
    if isinstance(sources, dict | list | tuple):
        for source in sources.values() if isinstance(sources, dict) else sources:
            cut_to_their_slices(source)
    elif len(sources) != len(rows := _rows_in_slice(sources)):
        sources.data_source = _Rows(sources.data_source, rows)


def _rows_in_slice(source: Any) -> list[int]:
    rows, start = list[int](), 0
    for file in source.dataset_info.splits[source.split].file_instructions:
        rows += range(start + file.skip, start + file.skip + file.take)
        start += file.examples_in_shard
    return rows
