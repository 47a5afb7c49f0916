"""Finds the samples behind whichever kind of dataset a caller holds, without importing torch."""

from typing import Any, Protocol

from emohevrdb.core.dataset import Dataset


class Samples(Protocol):
    """A `Dataset`, an `EmoHeVRDataset`, or a PyTorch `Subset` of either."""

    def __len__(self) -> int: ...


def find_source(item: Any) -> Dataset | None:
    """The samples of `item`, in its order and without its transforms. They may be none at all.

    Anything but `Samples`, such as a task's name or a root, gives None.
    """
    if isinstance(item, Dataset):
        return item
    if isinstance(source := getattr(item, "source", None), Dataset):
        return source
    if hasattr(item, "dataset") and hasattr(item, "indices"):
        if (whole := find_source(item.dataset)) is None:
            return None
        # A Subset looks up each index on its own, so it takes no mask.
        return whole[[whole.get_index(key) for key in item.indices]]
    return None


def source_of(dataset: Samples) -> Dataset:
    """`find_source` for a function that needs samples. It refuses all else, and an empty one."""
    source = find_source(dataset)
    if source is None:
        raise TypeError(
            "Expected what emohevrdb.load returns, an EmoHeVRDataset or a Subset of either, "
            f"not a {type(dataset).__name__}."
        )
    if not len(source):
        raise ValueError(f"{source!r} is empty.")
    return source
