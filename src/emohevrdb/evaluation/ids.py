"""Parses sample ids that are known to be well formed."""

from collections.abc import Iterable
from typing import cast

from emohevrdb.spec.names import SampleId, parse_id


def parse_ids(ids: Iterable[str]) -> list[SampleId]:
    return [cast(SampleId, parse_id(id_)) for id_ in ids]
