"""The votes of the study's three annotators, and agreement among them and with a model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emohevrdb._support.outputs import PathLike
from emohevrdb.core.sources import Samples, source_of
from emohevrdb.evaluation.labels import VALENCE_NAMES, VALENCES, Labels, checked_labels
from emohevrdb.evaluation.scores import Scores, sklearn_metrics
from emohevrdb.evaluation.vote_table import (
    VOTES_TO_KEEP,
    Reenactment,
    read_votes,
)
from emohevrdb.spec.errors import MismatchError
from emohevrdb.spec.facts import EMOTION_NAMES
from emohevrdb.spec.names import SampleId, parse_id

_ANNOTATORS = (1, 2, 3)


class Agreement(NamedTuple):
    """How well a model agrees with the annotators, which `Annotations.agreement_with` returns."""

    cohen: dict[int, float]
    """Cohen's kappa between the model and each of the annotators 1, 2 and 3."""
    fleiss: float
    """Fleiss' kappa with the model as a fourth annotator."""


@dataclass(frozen=True, eq=False, repr=False)
class Annotations:
    """The votes of the study's three annotators, which `read_annotations` returns.

    There is a row per reenactment or, after `select`, per sample.

    Attributes:
        path: The file that was read.
        reenactments: The `timestamp_ms`, `participant`, `level`, `emoji` and `target` of each row.
        votes: The class id that each annotator chose, with the shape (rows, 3).
    """

    path: str
    reenactments: tuple[Reenactment, ...]
    votes: Labels

    @property
    def targets(self) -> Labels:
        """The class id of the emotion that was to be reenacted, for each row."""
        return np.array([row.target for row in self.reenactments], np.int64)

    @property
    def soft_labels(self) -> NDArray[np.float32]:
        """Each class's share of the votes, with the shape (rows, 7)."""
        return (_tally(self.votes) / len(_ANNOTATORS)).astype(np.float32)

    @property
    def target_agreement(self) -> float:
        """The fraction of all votes that went to the target emotion."""
        return float((self.votes == self.targets[:, None]).mean())

    @property
    def cohen_kappa(self) -> dict[tuple[int, int], float]:
        """Cohen's kappa for each pair of the annotators 1, 2 and 3."""
        pairs = combinations(_ANNOTATORS, 2)
        return {(a, b): cohen_kappa(self.votes[:, a - 1], self.votes[:, b - 1]) for a, b in pairs}

    @property
    def fleiss_kappa(self) -> float:
        """Fleiss' kappa of the three annotators."""
        return fleiss_kappa(self.votes)

    def agreed(self, at_least: int = VOTES_TO_KEEP) -> Annotations:
        """Return the rows with enough votes for the target emotion.

        Args:
            at_least: The number of votes. Two made a reenactment eligible for the dataset.
        """
        for_target = (self.votes == self.targets[:, None]).sum(axis=1)
        return self._take(np.flatnonzero(for_target >= at_least).tolist())

    def select(self, dataset: Samples) -> Annotations:
        """Return a row for each sample of a dataset, in the dataset's order.

        Raises:
            MismatchError: The dataset is synthetic, or one of its samples has no row.
        """
        source = source_of(dataset)
        return self._rows_of(source.sample_ids(), is_synthetic=source.is_synthetic)

    def votes_for(self, id_: str) -> Labels:
        """Return the three votes on the sample or reenactment with this id."""
        sample_id = parse_id(id_)
        if sample_id is None:
            raise ValueError(f"{id_!r} is not a sample id.")
        return np.array(self._rows_of([sample_id], is_synthetic=False).votes[0])

    def agreement_with(self, scores: Scores) -> Agreement:
        """Measure how well a model agrees with the annotators on the samples that it was scored on.

        Args:
            scores: What `evaluate` returns or, for agreement on valence, its `valence`.
        """
        votes = self._rows_of(scores.samples, is_synthetic=scores.is_synthetic).votes
        if scores.class_names == VALENCE_NAMES:
            votes = VALENCES[votes]
        cohen = {n: cohen_kappa(scores.predicted, votes[:, n - 1]) for n in _ANNOTATORS}
        return Agreement(cohen, fleiss_kappa(np.column_stack([votes, scores.predicted])))

    def __len__(self) -> int:
        return len(self.reenactments)

    def __repr__(self) -> str:
        return f"<Annotations: {len(self):,} rows of 3 votes, from {self.path}>"

    def _rows_of(self, sample_ids: Sequence[SampleId], *, is_synthetic: bool) -> Annotations:
        if is_synthetic:
            cause = "nobody voted on synthetic data"
            raise MismatchError(self.path, cause, "Load the real dataset.")
        # By participant only where that is in doubt, since a build may have shifted the numbers.
        rows: dict[tuple[int, ...], dict[int, int]] = defaultdict(dict)
        for row, (timestamp_ms, participant, *prompt) in enumerate(self.reenactments):
            rows[timestamp_ms, *prompt][participant] = row
        chosen = []
        for one in sample_ids:
            people = rows[one.timestamp_ms, one.level, one.emoji, one.emotion]
            if (person := min(people) if len(people) == 1 else one.participant) not in people:
                cause = f"no row matches the sample {one.id}"
                raise MismatchError(
                    self.path, cause, "Read the table that the data was built from."
                )
            chosen.append(people[person])
        return self._take(chosen)

    def _take(self, rows: list[int]) -> Annotations:
        reenactments = tuple(self.reenactments[row] for row in rows)
        return Annotations(self.path, reenactments, self.votes[rows])


def read_annotations(path: PathLike) -> Annotations:
    """Read the annotators' votes.

    Args:
        path: Your download of `labels-master-table.csv`, from the authors' public repository,
            or the table that you built a dataset from.

    Raises:
        CorruptFileError: The file is not such a table.
    """
    _, reenactments, votes = zip(*read_votes(path), strict=True)
    return Annotations(str(path), reenactments, np.array(votes, np.int64))


def cohen_kappa(a: ArrayLike, b: ArrayLike) -> float:
    """Return Cohen's kappa, the agreement beyond chance between two raters' class ids."""
    return float(sklearn_metrics().cohen_kappa_score(checked_labels(a), checked_labels(b)))


def fleiss_kappa(votes: ArrayLike) -> float:
    """Return Fleiss' kappa, the agreement beyond chance among several raters.

    It is NaN if only one class was ever chosen.

    Args:
        votes: Class ids with the shape (items, raters).
    """
    labels = checked_labels(votes)
    if labels.ndim != 2 or not len(labels) or labels.shape[1] < 2:
        raise ValueError(f"Expected (items, raters) with two raters or more, not {labels.shape}.")
    tally, raters = _tally(labels), labels.shape[1]
    observed = (tally * (tally - 1)).sum(axis=1).mean() / (raters * (raters - 1))
    by_chance = np.square(tally.sum(axis=0) / labels.size).sum()
    return float((observed - by_chance) / (1 - by_chance)) if by_chance < 1 else float("nan")


def _tally(votes: Labels) -> Labels:
    return np.asarray((votes[..., None] == np.arange(len(EMOTION_NAMES))).sum(axis=1))
