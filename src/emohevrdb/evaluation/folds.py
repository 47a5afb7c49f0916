"""Cross-validation folds of whole participants."""

import numpy as np

from emohevrdb.core.sources import Samples, source_of
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.facts import UNKNOWN


def participant_folds(
    dataset: Samples, folds: int | None = 5, *, seed: int = 0
) -> list[tuple[Indices, Indices]]:
    """Split a dataset into folds that keep each participant whole and the classes even.

    For the same splits and seed, each fold has the same participants in every task and view.
    Participants without activations are assigned last, so they change no other assignment.

    Args:
        dataset: What `emohevrdb.load` returns, an `EmoHeVRDataset`, or a `Subset` of either.
        folds: The number of folds. None leaves out one participant at a time.
        seed: The same seed gives the same folds.

    Returns:
        The (training, held-out) indices of each fold. scikit-learn takes the list as `cv=`.
    """
    source = source_of(dataset)
    participants = source.column("participant")
    if UNKNOWN in participants:
        raise ValueError(f"Folds require participant ids, but {source!r} has participant=-1.")
    source.require_distinct_people(source)  # one recording under two numbers would span two folds
    counts = source.count_shared_reenactments()
    numbers = np.unique(participants).tolist()
    shared = [number for number in numbers if number in counts]
    image_only = [number for number in numbers if number not in counts]
    fold_count = len(numbers) if folds is None else folds
    if not isinstance(fold_count, int | np.integer) or not 2 <= fold_count <= len(numbers):
        raise ValueError(f"folds must be from 2 to the {len(numbers)} participants, not {folds}.")
    if fold_count < len(shared):
        shared = np.random.default_rng(seed).permutation(shared).tolist()
    members = _assign_folds([*shared, *image_only], counts, fold_count)
    masks = [np.isin(participants, fold) for fold in members]
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]


def _assign_folds(
    participants: list[int], counts: dict[int, Indices], fold_count: int
) -> list[list[int]]:
    """Add each participant to the fold, among the smallest, that has least of their classes."""
    totals = np.maximum(sum(counts.get(participant, 0) for participant in participants), 1)
    members: list[list[int]] = [[] for _ in range(fold_count)]
    fractions = np.zeros((fold_count, np.size(totals)))
    for participant in participants:
        added = counts.get(participant, 0) / totals
        costs = list(zip(map(len, members), (fractions * added).sum(axis=1), strict=True))
        fold = costs.index(min(costs))
        members[fold].append(participant)
        fractions[fold] += added
    return members
