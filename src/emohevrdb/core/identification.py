"""Detects samples that cannot belong to the dataset that a subset's marker describes.

A subset without a marker is assumed to be the release, but a copy can lose its marker. Counts
alone cannot distinguish such a copy from a partial download, so the ids are checked too.
"""

from collections import Counter
from collections.abc import Collection
from datetime import datetime

from emohevrdb.core.listing import Listing
from emohevrdb.core.marker import PUBLISHED, Marker, class_counts
from emohevrdb.spec.facts import EMOTION_NAMES, PARTICIPANT_SPLITS
from emohevrdb.spec.names import SampleId
from emohevrdb.spec.provenance import Provenance

UNMARKED_NAME = "unmarked data"

# The number of participants that were recorded on each day, in the order of their numbers.
_PARTICIPANT_COUNTS_BY_DATE = {
    "2023-11-20": 6, "2023-11-21": 7, "2023-11-23": 5, "2023-11-24": 4,
    "2023-11-27": 5, "2023-11-28": 4, "2023-11-30": 3, "2023-12-01": 3,
}  # fmt: skip
_DAY_START_TIMES_MS = [
    1000 * int(datetime.fromisoformat(f"{date}T11:00Z").timestamp())
    for date, participant_count in _PARTICIPANT_COUNTS_BY_DATE.items()
    for _ in range(participant_count)
]
_DAY_DURATION_MS = 6 * 3_600_000


def identify_provenance(marker: Marker, listings: Collection[Listing]) -> Provenance:
    """Return the provenance of the `listings` of one subset, whose marker is `marker`."""
    if not any(map(find_foreign_data, listings)):
        return marker.provenance
    is_licensed = any(
        _is_on_study_day(sample_id) for listing in listings for sample_id in listing.all_ids
    )
    unmarked = Provenance(name=UNMARKED_NAME, is_licensed=is_licensed)
    return unmarked if marker is PUBLISHED else marker.provenance | unmarked


def find_foreign_data(listing: Listing) -> str | None:
    """Return why `listing` cannot be a part of its marker's dataset, or None if it can be."""
    marker, subset, split = listing.marker, listing.subset, listing.split
    reenactments = {sample_id.reenactment_id: sample_id for sample_id in listing.all_ids}
    for reenactment_id, sample_id in reenactments.items():
        if marker is PUBLISHED and not _is_on_study_day(sample_id):
            return f"{reenactment_id} was not recorded in the study"
    participant_counts = Counter(sample_id.participant for sample_id in reenactments.values())
    if surplus := participant_counts - marker.people_in(subset, split):
        return f"participant {min(surplus)} has more reenactments in {split.folder} than expected"
    expected_counts = dict(zip(EMOTION_NAMES, marker.of(subset, split), strict=False))
    for name, count in zip(EMOTION_NAMES, class_counts(reenactments.values()), strict=True):
        if count > expected_counts.get(name, 0):
            return f"{name} has more reenactments in {split.folder} than expected"
    return None


def _is_on_study_day(sample_id: SampleId) -> bool:
    if sample_id.participant not in PARTICIPANT_SPLITS:
        return False
    start_ms = _DAY_START_TIMES_MS[sample_id.participant - 1]
    return 0 <= sample_id.timestamp_ms - start_ms < _DAY_DURATION_MS
