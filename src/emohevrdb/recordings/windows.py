"""Cuts a log's rows into examples that are shaped and paced like the dataset's clips."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from emohevrdb.core.activations import Activations
from emohevrdb.core.dataset import Dataset, Positions
from emohevrdb.core.foreign import foreign_dataset
from emohevrdb.core.indices import is_single_key
from emohevrdb.spec.arrays import ActivationArray, Indices
from emohevrdb.spec.facts import FRAMES_PER_CLIP, UNKNOWN
from emohevrdb.spec.game import CAMERA_RATE_HZ
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import Example, Task
from emohevrdb.transforms.checks import check_count
from emohevrdb.transforms.temporal import nearest_frames

MAX_STEP = 1_000_000


class Windows(Sequence[Example]):
    """The examples that `Recording.windows` returns, in the order of time.

    They have the fields of `dynamic-activations`. The last frame stands for the labelled one,
    `label` is what the game asked for, and what is not known is -1. The windows of one emoji share
    a `reenactment_id`. `EmoHeVRDataset` takes them.

    Attributes:
        source: The same windows as an `emohevrdb.Dataset`.
    """

    def __init__(self, source: Dataset) -> None:
        self.source = source

    def __len__(self) -> int:
        return len(self.source)

    def __repr__(self) -> str:
        return f"Windows({self.source!r})"

    @overload
    def __getitem__(self, key: int) -> Example: ...
    @overload
    def __getitem__(self, key: slice | Positions) -> Windows: ...
    def __getitem__(self, key: Any) -> Example | Windows:
        if not is_single_key(key):
            return Windows(self.source[key])
        return self.source.undecoded([self.source.get_index(key)]).examples()[0].fields

    @property
    def ids(self) -> list[str]:
        """Every window's id, in order."""
        return self.source.ids

    @property
    def labels(self) -> NDArray[np.int64]:
        """Every window's label, in order."""
        return self.source.labels

    def to_numpy(self) -> Example:
        """Return every window, as one array per field."""
        return self.source.to_numpy()


def cut_windows(
    path: str,
    times: NDArray[np.int64],
    activations: ActivationArray,
    columns: Mapping[str, NDArray[np.int64]],
    *,
    starts: Indices,
    step: int,
    provenance: Provenance,
) -> Windows:
    """The arrays have a row per time. A gap lies before each row in `starts`."""
    check_count("step", step, 1, MAX_STEP)
    instants = [np.empty((0, FRAMES_PER_CLIP), np.int64)]
    rows = [np.empty((0, FRAMES_PER_CLIP), np.intp)]
    for start, stretch in zip([0, *starts], np.split(times, starts), strict=True):
        periods = np.ptp(stretch) * CAMERA_RATE_HZ // 1000 if len(stretch) else 0
        if periods + 1 >= FRAMES_PER_CLIP:
            paced = stretch[0] + np.arange(periods + 1) * 1000 // CAMERA_RATE_HZ
            instants.append(sliding_window_view(paced, FRAMES_PER_CLIP)[::step])
            rows.append(start + nearest_frames(stretch, instants[-1]))
    frame_times, frame_rows = np.concatenate(instants), np.concatenate(rows)
    emoji_starts = np.flatnonzero(np.diff(list(columns.values()), prepend=UNKNOWN - 1).any(axis=0))
    first_rows = emoji_starts[np.searchsorted(emoji_starts, frame_rows[:, -1], "right") - 1]
    known = {name: column[frame_rows[:, -1]] for name, column in columns.items()} | {
        "id": frame_times[:, -1].astype("U13"),
        "reenactment_id": times[first_rows].astype("U13"),
        "timestamp_ms": frame_times[:, -1],
        "frame_timestamps_ms": frame_times,
        "reference_index": np.full(len(frame_times), FRAMES_PER_CLIP - 1, np.int64),
    }
    content = Activations(activations, [(path, len(activations))])
    return Windows(
        foreign_dataset(Task.DYNAMIC_ACTIVATIONS, provenance, known, content, frame_rows)
    )
