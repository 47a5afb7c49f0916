"""Puts the samples of two roots into one index, unless their participants conflict."""

from dataclasses import replace

import numpy as np

from emohevrdb._support.digests import digest
from emohevrdb.core.activations import Activations
from emohevrdb.core.index import Index
from emohevrdb.core.overlap import BUILD_TOGETHER, Selection, require_distinct_recordings
from emohevrdb.core.pixels import Pixels
from emohevrdb.spec.arrays import ActivationArray, Indices
from emohevrdb.spec.errors import MismatchError
from emohevrdb.spec.facts import CHANNELS


def combined(left: Selection, right: Selection) -> Selection:
    (first, first_rows), (second, second_rows) = left, right
    _require_alike(first, second)
    pixel_count = sum(map(len, first.pixels.splits))
    activations, activation_count = None, 0
    if first.activations is not None and second.activations is not None:
        activations = _Chained(first.activations, second.activations)
        activation_count = len(first.activations)
    index = replace(
        first,
        splits=tuple(dict.fromkeys(first.splits + second.splits)),
        provenance=first.provenance | second.provenance,
        people=people_of(left, right),
        recordings=first.recordings | second.recordings,
        image_only_ids=first.image_only_ids | second.image_only_ids,
        is_encrypted=first.is_encrypted or second.is_encrypted,
        columns={k: np.concatenate([v, second.columns[k]]) for k, v in first.columns.items()},
        row_splits=np.concatenate([first.row_splits, second.row_splits]),
        pixels=Pixels([*first.pixels.splits, *second.pixels.splits]),
        pixel_frames={
            name: np.concatenate([frames, second.pixel_frames[name] + pixel_count])
            for name, frames in first.pixel_frames.items()
        },
        activations=activations,
        activation_frames=np.concatenate(
            [first.activation_frames, second.activation_frames + activation_count]
        ),
    )
    return index, np.concatenate([first_rows, second_rows + len(first.row_splits)])


def people_of(left: Selection, right: Selection) -> dict[int, str]:
    """The `Index.people` of both, if no number has two people and no recording two numbers."""
    require_distinct_recordings(left, right)
    first, second = (index.get_participant_identities(rows) for index, rows in (left, right))
    if clashes := sorted(p for p in first.keys() & second.keys() if first[p] != second[p]):
        # Only a build can contain another build's recordings, possibly in a split not loaded.
        are_builds = left[0].provenance.name and right[0].provenance.name
        raise MismatchError(
            f"{left[0].provenance.title} and {right[0].provenance.title}",
            f"the participant numbers {clashes} mean other people in each",
            BUILD_TOGETHER
            if are_builds
            else "Build yours again, with an offset= (--offset) that keeps the numbers apart.",
        )
    return first | second


def _require_alike(first: Index, second: Index) -> None:
    if (first.task, first.view) != (second.task, second.view):
        raise ValueError(
            f"Cannot combine {first.task}, view {first.view}, with {second.task}, view "
            f"{second.view}. Load both alike."
        )
    for index in (first, second):
        if not index.splits:
            raise ValueError(
                f"{index.provenance.title} is not in the released layout. In PyTorch, wrap each "
                "in an EmoHeVRDataset, and add those."
            )
        if index.own_fields or index.resting_faces is not None:
            raise ValueError("Combine datasets first, then call with_field or calibrated.")


class _Chained(Activations):
    """The frames of `second` are numbered after those of `first`. Each reads its own."""

    def __init__(self, first: Activations, second: Activations) -> None:
        self._first, self._second = first, second

    def __reduce__(self) -> tuple[type[_Chained], tuple[Activations, Activations]]:
        return _Chained, (self._first, self._second)

    def __len__(self) -> int:
        return len(self._first) + len(self._second)

    def take(self, frame_numbers: Indices) -> ActivationArray:
        values = np.empty((*frame_numbers.shape, CHANNELS), np.float32)
        for part, is_its, own in self._parts(frame_numbers):
            values[is_its] = part.take(own)
        return values

    def paths(self, frame_numbers: Indices) -> list[str]:
        return [path for part, _, own in self._parts(frame_numbers) for path in part.paths(own)]

    def fingerprint(self, frame_numbers: Indices) -> str:
        return digest(*(part.fingerprint(own) for part, _, own in self._parts(frame_numbers)))

    def _parts(self, numbers: Indices) -> list[tuple[Activations, np.ndarray, Indices]]:
        is_first = numbers < len(self._first)
        parts = [(self._first, is_first, 0), (self._second, ~is_first, len(self._first))]
        return [(part, mask, numbers[mask] - start) for part, mask, start in parts if mask.any()]
