"""Lists a subset and checks its items against each other, for loading, `info` and `validate`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from emohevrdb.core.counts import check_class_counts
from emohevrdb.core.identification import identify_provenance
from emohevrdb.core.listing import Listing, list_split
from emohevrdb.core.marker import Marker, read_marker
from emohevrdb.spec.errors import (
    RESTORE,
    IncompleteError,
    LayoutError,
    MismatchError,
    NotFoundError,
    OnProblem,
    reported_to,
)
from emohevrdb.spec.facts import VIEW_NAMES, Split, View
from emohevrdb.spec.names import Subset
from emohevrdb.spec.provenance import Provenance
from emohevrdb.storage.base import StoragePath


def list_subset(
    folder: StoragePath,
    subset: Subset,
    splits: Iterable[Split],
    *,
    allow_partial: bool,
    on_problem: OnProblem,
) -> dict[Split, Listing]:
    """Those of the splits that are present. `allow_partial` accepts absent ones, and any counts."""
    listings, marker = {}, read_marker(folder)
    for split in splits:
        with reported_to(on_problem):
            if listing := list_split(folder, subset, split, marker, on_problem):
                listings[split] = listing
                if subset.has_images:
                    _check_views(listing, on_problem)
            elif not allow_partial and any(marker.of(subset, split)):
                cause = f"{subset.entry_of(split)} is missing"
                raise NotFoundError(folder, cause, RESTORE)
    # Listing every split is worth its time only for somebody who belongs in another one.
    if any(map(_has_a_stranger, listings.values())):
        _check_participants(folder, subset, marker, listings, on_problem)
    if not allow_partial:
        for listing in listings.values():
            check_class_counts(listing, on_problem)
    provenance = identify_provenance(marker, listings.values())
    return {split: replace(listing, provenance=provenance) for split, listing in listings.items()}


def read_provenance(directory: StoragePath, subset: Subset) -> Provenance:
    """Return the provenance of all splits of `subset`, ignoring any errors in them."""
    listings = list_subset(directory, subset, Split, allow_partial=True, on_problem=_ignore)
    return identify_provenance(read_marker(directory), listings.values())


def match(left: Listing, right: Listing, on_problem: OnProblem) -> list[tuple[int, int]]:
    """Pair the items of two subsets by reenactment id, and check their frame times.

    Only the reenactments that were released or built without activations may lack a partner.
    """
    by_view = left.subset.has_images and right.subset.has_images
    left_keys, right_keys = (
        [one.id if by_view else one.reenactment_id for one in listing.sample_ids]
        for listing in (left, right)
    )
    _check_partners(left, left_keys, right, set(right_keys), on_problem)
    _check_partners(right, right_keys, left, set(left_keys), on_problem)
    partners = {key: item for item, key in enumerate(right_keys)}
    pairs = [(item, partners[key]) for item, key in enumerate(left_keys) if key in partners]
    _check_times(left, right, pairs, on_problem)
    return pairs


def _check_partners(
    listing: Listing, keys: list[str], other: Listing, other_keys: set[str], on_problem: OnProblem
) -> None:
    gaps_allowed = listing.subset.has_images and not other.subset.has_images
    for key, item in {key: item for item, key in enumerate(keys)}.items():
        sample_id = listing.sample_ids[item]
        if key in other_keys:
            continue
        if not (gaps_allowed and listing.marker.lacks_activations(sample_id)):
            cause = f"{key} is missing, although {listing.describe(item)} exists"
            absent = other.subset, sample_id.reenactment_id
            on_problem(IncompleteError(other.path, cause, RESTORE, absent=absent))


def _check_views(images: Listing, on_problem: OnProblem) -> None:
    """Every reenactment has both views, with the same frame times."""
    views: dict[str, list[int]] = {}
    for item, sample_id in enumerate(images.sample_ids):
        views.setdefault(sample_id.reenactment_id, []).append(item)
    for reenactment_id, items in views.items():
        first = images.sample_ids[items[0]]
        is_alone = first.view is View.CENTRAL and images.marker.lacks_side_view(first)
        if len(items) == 1 and not is_alone:
            other = 1 - (first.view or 0)
            cause = f"its {VIEW_NAMES[other]} view, {reenactment_id}-{other}, is missing"
            absent = images.subset, reenactment_id
            on_problem(IncompleteError(images.describe(items[0]), cause, RESTORE, absent=absent))
    pairs = [(items[0], items[1]) for items in views.values() if len(items) == 2]
    _check_times(images, images, pairs, on_problem)


def _check_times(
    left: Listing, right: Listing, pairs: list[tuple[int, int]], on_problem: OnProblem
) -> None:
    if not (pairs and left.subset.is_dynamic and right.subset.is_dynamic):
        return  # a still's timestamp is part of the id that was matched
    left_items, right_items = np.array(pairs).T
    left_times, right_times = left.timestamps_ms[left_items], right.timestamps_ms[right_items]
    differs = left_times != right_times
    for pair in np.flatnonzero(differs.any(axis=1)):
        frame = differs[pair].argmax()
        cause = (
            f"frame {frame} has the timestamp {left_times[pair, frame]}, but "
            f"{right_times[pair, frame]} in {right.describe(right_items[pair])}"
        )
        on_problem(MismatchError(left.describe(left_items[pair]), cause, RESTORE))


def _has_a_stranger(listing: Listing) -> bool:
    people = {sample_id.participant for sample_id in listing.sample_ids}
    return any(listing.marker.home_of(person) is not listing.split for person in people)


def _check_participants(
    folder: StoragePath,
    subset: Subset,
    marker: Marker,
    listed: dict[Split, Listing],
    on_problem: OnProblem,
) -> None:
    """Nobody is in two splits. A split's other problems concern only those who load it."""
    homes: dict[int, Split] = {}
    for split in Split:
        if (listing := listed.get(split)) is None:
            with reported_to(_ignore):
                listing = list_split(folder, subset, split, marker, _ignore)
        if listing is None:
            continue
        items = {one.participant: item for item, one in enumerate(listing.sample_ids)}
        for participant, item in items.items():
            if (home := homes.setdefault(participant, split)) is not split:
                cause = (
                    f"participant {participant} is in two splits, {home.folder} and {split.folder}"
                )
                on_problem(LayoutError(listing.describe(item), cause, RESTORE))


def _ignore(problem: Exception) -> None:
    pass
