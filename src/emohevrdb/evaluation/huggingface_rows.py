"""What a Hugging Face dataset says about its samples, without importing `datasets`."""

import io
import sys
from typing import Any

import numpy as np
from PIL import Image

from emohevrdb.spec.names import parse_id
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example, Task

Rows = Any  # a `datasets.Dataset`, or an `IterableDataset`


def are_rows(item: object) -> bool:
    datasets: Any = sys.modules.get("datasets")
    if not hasattr(datasets, "IterableDatasetDict"):  # many projects have a `datasets.py`
        return False
    if isinstance(item, datasets.DatasetDict | datasets.IterableDatasetDict):
        raise TypeError(f"This holds the splits {', '.join(map(str, item))}. Give one of them.")
    return isinstance(item, datasets.Dataset | datasets.IterableDataset)


def ids_of(rows: Rows) -> list[str]:
    """Every row's id, in order. No image is decoded, and no transform runs."""
    if rows.column_names is not None and "id" not in rows.column_names:
        raise ValueError("The dataset has no id column. Give it as it was before that was removed.")
    batches = rows.with_format(None).select_columns("id").iter(1024)
    ids = [id_ for batch in batches for id_ in batch["id"]]
    if not ids:
        raise ValueError("The dataset is empty.")
    for id_ in ids:
        if not isinstance(id_, str) or parse_id(id_) is None:
            raise ValueError(f"The dataset has the id {id_!r:.60}, which is none of EmoHeVRDB's.")
    return ids


def task_of(rows: Rows) -> Task | None:
    return Task(rows.config_name) if rows.config_name in tuple(Task) else None


def provenance_of(rows: Rows) -> Provenance | None:
    """None if the description is lost, as in a dataset made from a table or a single file."""
    return Provenance.stated_in(rows.info.description or "")


def select(rows: Rows, ids: list[str]) -> Rows:
    if not hasattr(rows, "select"):
        raise TypeError(
            "A stream cannot select rows by id. Score the split from emohevrdb.load, or from "
            "load_dataset(prepare(root), task) without streaming=True."
        )
    positions = {id_: position for position, id_ in enumerate(ids_of(rows))}
    return rows.select([positions[id_] for id_ in ids], keep_in_memory=True)


def with_labelled_frame(rows: Rows, position: int) -> Example:
    """A row without its format or transform, and with one frame as each pixel field."""
    row: Example = rows.with_format(None)[position]
    for name in row.keys() & PIXEL_FIELDS:
        frame = row[name][row["reference_index"]] if isinstance(row[name], list) else row[name]
        if isinstance(frame, dict):  # `with_decoder` has switched decoding off
            frame = Image.open(io.BytesIO(frame["bytes"]) if frame["bytes"] else frame["path"])
        row[name] = np.asarray(frame)
    return row
