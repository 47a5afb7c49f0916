"""Lets TFDS's ways of naming splits use an alias, such as `val`, without listing it as a split."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import tensorflow_datasets as tfds

from emohevrdb.spec.names import spell_out_splits


class SplitInfos(tfds.core.SplitDict):  # type: ignore[misc]
    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(spelled_out(key))


def spelled_out(split: Any) -> Any:
    return spell_out_splits(split, _instruction)


def _instruction(split: Any) -> Any:
    """A `ReadInstruction`, a sum of them and what `even_splits` returns are all dataclasses."""
    if not is_dataclass(split) or isinstance(split, type):
        return split
    return replace(split, **{f.name: spelled_out(getattr(split, f.name)) for f in fields(split)})
