"""Detects one recording in two datasets, whatever participant number and split each gives it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from emohevrdb.core.identification import UNMARKED_NAME
from emohevrdb.core.index import Index
from emohevrdb.core.marker import ParticipantRecording
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.errors import MismatchError
from emohevrdb.spec.facts import Split

Selection = tuple[Index, Indices]  # an index, and the rows that a dataset has of it

BUILD_TOGETHER = (
    "Put all recordings in one directory, each participant once, and use one build of it."
)
_MAX_EMOJI_DURATION_MS = 5000  # the game records an emoji for about 2,000 ms
_MIN_SHARED_FRACTION = 0.8  # two cameras on one 60 Hz clock share half of their timestamps


class _Reenactment(NamedTuple):
    timestamp_ms: int
    participant: int
    split: str
    dataset_identity: str
    row: int


def require_distinct_recordings(left: Selection, right: Selection) -> None:
    """Raise `MismatchError` if a recording may be in both. It reads no file."""
    path = f"{left[0].provenance.title} and {right[0].provenance.title}"
    for first, second in _find_shared_recordings(left, right):
        raise MismatchError(
            path, f"{_describe_pair(first, second)} are one recording", BUILD_TOGETHER
        )
    # Without digests on both sides, only the samples' timestamps can rule it out.
    with_digests = set(map(_get_key, left[0].recordings | right[0].recordings))
    pairs_by_participants = defaultdict(list)
    for pair in _find_concurrent_pairs(left, right):
        keys = _get_key(pair[0]), _get_key(pair[1])
        if not with_digests.issuperset(keys):
            pairs_by_participants[keys].append(pair)
    for pairs in pairs_by_participants.values():
        counts = [_count_frames(left[0], a.row, right[0], b.row) for a, b in pairs]
        shared_count, covered_count = np.sum(counts, axis=0)
        if shared_count >= _MIN_SHARED_FRACTION * covered_count:
            cause = (
                f"{_describe_pair(*pairs[0])} reenact one emoji at the same time, "
                f"{pairs[0][0].timestamp_ms}, so they may be one recording"
            )
            raise MismatchError(path, cause, BUILD_TOGETHER)


def _get_key(item: _Reenactment | ParticipantRecording) -> tuple[int, str]:
    return item.participant, item.dataset_identity


def _describe_pair[T: (_Reenactment, ParticipantRecording)](first: T, second: T) -> str:
    return (
        f"participant {first.participant} ({first.split}) of the first and "
        f"participant {second.participant} ({second.split}) of the second"
    )


def _find_shared_recordings(
    left: Selection, right: Selection
) -> Iterator[tuple[ParticipantRecording, ParticipantRecording]]:
    """Yield each recording that both select, or that one selects and the other build holds out."""
    right_by_digest = defaultdict(list)
    for recording in sorted(right[0].recordings):
        for key in recording.digests:
            right_by_digest[key].append(recording)
    left_keys, right_keys = (
        index.get_participant_identities(rows).items() for index, rows in (left, right)
    )
    for first in sorted(left[0].recordings):
        for second in sorted({match for key in first.digests for match in right_by_digest[key]}):
            is_in_left, is_in_right = _get_key(first) in left_keys, _get_key(second) in right_keys
            # Positive if the right build has it in a later split: train, validation, test.
            split_distance = list(Split).index(second.split) - list(Split).index(first.split)
            if first != second and (
                (is_in_left and (is_in_right or split_distance > 0))
                or (is_in_right and split_distance < 0)
            ):
                yield first, second


def _find_concurrent_pairs(
    left: Selection, right: Selection
) -> Iterator[tuple[_Reenactment, _Reenactment]]:
    """Yield the pairs with one prompt that may be one recording under two ids."""
    right_by_prompt = _group_by_prompt(*right)
    for prompt, reenactments in _group_by_prompt(*left).items():
        candidates = right_by_prompt.get(prompt, [])
        timestamps = [candidate.timestamp_ms for candidate in candidates]
        for first in reenactments:
            start = bisect_left(timestamps, first.timestamp_ms - _MAX_EMOJI_DURATION_MS)
            stop = bisect_right(timestamps, first.timestamp_ms + _MAX_EMOJI_DURATION_MS)
            for second in candidates[start:stop]:
                if _may_be_duplicates(first, second):
                    yield first, second


def _may_be_duplicates(first: _Reenactment, second: _Reenactment) -> bool:
    """Whether two concurrent reenactments may be one recording under two ids."""
    if _get_key(first) == _get_key(second) and first.split == second.split:
        return False
    # Within one dataset, a copied directory gives equal labelled frames.
    is_same_dataset = first.dataset_identity == second.dataset_identity != UNMARKED_NAME
    return not is_same_dataset or first.timestamp_ms == second.timestamp_ms


def _group_by_prompt(index: Index, rows: Indices) -> dict[tuple[int, ...], list[_Reenactment]]:
    """Return the reenactments of known participants by level, emoji and label, sorted by time."""
    rows = rows[np.unique(index.columns["reenactment_id"][rows], return_index=True)[1]]
    names = "timestamp_ms", "participant", "level", "emoji", "label"
    columns = [rows, index.row_splits[rows], *(index.columns[name][rows] for name in names)]
    groups = defaultdict(list)
    for row, split, timestamp_ms, participant, *prompt in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        if participant in index.people:
            identity = index.people[participant]
            groups[*prompt,].append(_Reenactment(timestamp_ms, participant, split, identity, row))
    return groups


def _count_frames(left: Index, left_row: int, right: Index, right_row: int) -> tuple[int, int]:
    """Count two clips' frames with a common timestamp, and in the interval that both cover."""
    if not (left.task.is_dynamic and right.task.is_dynamic):
        return 0, 0
    first = left.columns["frame_timestamps_ms"][left_row]
    second = right.columns["frame_timestamps_ms"][right_row]
    start, end = max(first[0], second[0]), min(first[-1], second[-1])
    timestamps = np.concatenate([first, second])
    covered_count = int(((start <= timestamps) & (timestamps <= end)).sum())
    return 2 * len(np.intersect1d(first, second)), covered_count
