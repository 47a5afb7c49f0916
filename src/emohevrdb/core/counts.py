"""Compares how many reenactments a listing holds with how many it should."""

from collections import Counter

from emohevrdb.core.identification import find_foreign_data
from emohevrdb.core.listing import Listing
from emohevrdb.core.marker import PUBLISHED, class_counts
from emohevrdb.spec.errors import CountError, OnProblem
from emohevrdb.spec.facts import EMOTION_NAMES

_PARTIAL_REMEDY = (
    "Restore the missing reenactments from the original. To use only those that are present, pass "
    "allow_partial=True (--allow-partial)."
)
_UNMARKED_REMEDY = (
    "It is not a partial download of EmoHeVRDB. If `emohevrdb build` or `emohevrdb demo` wrote it, "
    "restore built.json or synthetic.json in the subset. Keep each dataset in its own root."
)
_SURPLUS_REMEDY = (
    "It has samples that its marker does not count. Restore it from the original, and keep each "
    "dataset in its own root."
)


def check_class_counts(listing: Listing, on_problem: OnProblem) -> None:
    expected = listing.marker.of(listing.subset, listing.split)
    found = class_counts(listing.all_ids)
    if found != expected:
        source = "published" if listing.marker is PUBLISHED else f"in its {listing.marker.FILE}"
        classes = ", ".join(
            f"{name} {have} of {want}"
            for name, have, want in zip(EMOTION_NAMES, found, expected, strict=False)
            if have != want
        )
        cause = f"holds {sum(found):,} reenactments, against {sum(expected):,} {source}"
        on_problem(CountError(listing.path, f"{cause} ({classes})", _choose_remedy(listing)))


def check_participant_counts(listing: Listing, on_problem: OnProblem) -> None:
    expected = listing.marker.people_in(listing.subset, listing.split)
    found = Counter({one.reenactment_id: one.participant for one in listing.all_ids}.values())
    people = ", ".join(
        f"participant {person} has {found[person]} of {expected[person]}"
        for person in sorted(found | expected)
        if found[person] != expected[person]
    )
    if people:
        cause = f"reenactments by participant differ ({people})"
        on_problem(CountError(listing.path, cause, _choose_remedy(listing)))


def _choose_remedy(listing: Listing) -> str:
    if not find_foreign_data(listing):
        return _PARTIAL_REMEDY
    return _UNMARKED_REMEDY if listing.marker is PUBLISHED else _SURPLUS_REMEDY
