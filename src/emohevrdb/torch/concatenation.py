"""The result of `+` on PyTorch datasets, which checks the participants of every further term."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from torch.utils import data

from emohevrdb.core.dataset import Dataset
from emohevrdb.core.sources import find_source


class CheckedConcatDataset(data.ConcatDataset[Any]):
    def __init__(self, left: data.Dataset[Any], right: data.Dataset[Any]) -> None:
        for first, second in product(_iter_sources(left), _iter_sources(right)):
            first.require_distinct_people(second)
        super().__init__([left, right])

    def __add__(self, other: data.Dataset[Any]) -> data.ConcatDataset[Any]:
        return CheckedConcatDataset(self, other)


def _iter_sources(dataset: data.Dataset[Any]) -> Iterator[Dataset]:
    if isinstance(dataset, data.ConcatDataset):
        for part in dataset.datasets:
            yield from _iter_sources(part)
    elif (source := find_source(dataset)) is not None:
        yield source
