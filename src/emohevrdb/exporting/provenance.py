"""What every export says about itself."""

from enum import IntEnum
from functools import reduce
from operator import or_
from typing import Any

from emohevrdb.core.dataset import Dataset
from emohevrdb.spec.provenance import Provenance


class FormatVersion(IntEnum):
    """Adding a key or a trailing column keeps a version. Read docs/export.md for other changes."""

    TABLES = 1  # the tables hold all data
    IMAGEFOLDER = 2  # the tables name JPEG files


def provenance_of(*datasets: Dataset) -> Provenance:
    return reduce(or_, (dataset.provenance for dataset in datasets))


def provenance(
    *datasets: Dataset, format_version: FormatVersion = FormatVersion.TABLES
) -> dict[str, Any]:
    whose = provenance_of(*datasets)
    return {
        "format_version": format_version.value,
        "synthetic": whose.is_synthetic,
        "notice": whose.notice,
    }
