"""Samples from outside the released layout: another dataset's faces, or a headset's log.

They have all the fields of their task, so that they batch with released ones. They have no split.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emohevrdb.core.activations import Activations
from emohevrdb.core.dataset import Dataset
from emohevrdb.core.index import Index
from emohevrdb.core.pixels import Pixels
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.facts import UNKNOWN, ViewMode
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import Task


def foreign_dataset(
    task: Task,
    provenance: Provenance,
    known: Mapping[str, NDArray[Any]],
    content: Pixels | Activations,
    frame_numbers: Indices,
) -> Dataset:
    """`known` has the `id` column, and any others. The task has a single input, `content`."""
    (given,) = task.inputs()
    known = {"reenactment_id": known["id"], **known}
    unknown = np.full(len(frame_numbers), UNKNOWN, np.int64)
    index = Index(
        task=task,
        view=ViewMode.BOTH,
        splits=(),
        provenance=provenance,
        people={},
        is_encrypted=False,
        columns={f.name: known.get(f.name, unknown) for f in task.fields() if f != given},
        row_splits=np.full(len(frame_numbers), ""),
        pixels=content if isinstance(content, Pixels) else Pixels([]),
        activations=content if isinstance(content, Activations) else None,
        pixel_frames={given.name: frame_numbers} if task.has_pixels else {},
        activation_frames=frame_numbers,
    )
    return Dataset(index, np.arange(len(frame_numbers)))
