"""What an interval treats as drawn by chance: reenactments, as published, or whole participants."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from emohevrdb.evaluation.bootstrap import resample_sum
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.errors import needs_extra
from emohevrdb.spec.facts import UNKNOWN
from emohevrdb.spec.names import SampleId


class Resampling(StrEnum):
    """The unit that intervals and tests resample. `resample=` also takes the value as text."""

    REENACTMENT = "reenactment"
    """The authors' bootstrap. It describes new reenactments by the same people."""
    PARTICIPANT = "participant"
    """A jackknife over people, with Student's t. It describes new people."""

    @classmethod
    def _missing_(cls, value: object) -> Resampling:
        raise ValueError(f"Cannot resample {value!r}. Use one of: {', '.join(cls)}.")

    def require_enough(self, samples: Sequence[SampleId]) -> None:
        """Refuse to resample a single participant.

        :meta private:
        """
        if self is Resampling.PARTICIPANT and samples[0].participant == UNKNOWN:
            raise ValueError("These samples do not say whom they show, so people cannot be drawn.")
        if self is Resampling.PARTICIPANT and is_one_person(samples):
            raise ValueError(
                f"Resampling participants needs at least two, but all samples are of participant "
                f"{samples[0].participant}. Score the predictions of all folds together."
            )

    def method(self, samples: Sequence[SampleId]) -> str:
        """The unit as a caption names it.

        :meta private:
        """
        if are_windows(samples):
            return f"{len({sample.reenactment_id for sample in samples})} emojis (jackknife)"
        if self is Resampling.REENACTMENT:
            return "reenactments" if samples[0].split else "samples"
        return f"{len({sample.participant for sample in samples})} participants (jackknife)"

    def get_clusters(self, samples: Sequence[SampleId]) -> list[int] | list[str] | None:
        """Return each sample's unit for the jackknife, or None where the bootstrap applies.

        :meta private:
        """
        if self is Resampling.PARTICIPANT:
            return [sample.participant for sample in samples]
        return [sample.reenactment_id for sample in samples] if are_windows(samples) else None


def are_windows(samples: Sequence[SampleId]) -> bool:
    """Whether they are windows of a log, of which any number share one emoji's reenactment."""
    return samples[0].split is None and samples[0].reenactment_id != samples[0].id


def is_one_person(samples: Sequence[SampleId]) -> bool:
    return all(sample.participant == samples[0].participant for sample in samples)


def accuracy_interval(
    samples: Sequence[SampleId], is_right: ArrayLike, resample: Resampling, draws: int, seed: int
) -> tuple[float, float]:
    """For the mean accuracy of some runs. `is_right` has a row per run and a column per sample."""
    runs, right = len(np.atleast_2d(is_right)), np.atleast_2d(is_right).sum(axis=0)
    if clusters := resample.get_clusters(samples):
        sums, sizes = totals_by(clusters, right)
        return jackknife_interval(sums, sizes * runs, lowest=0)
    sums, views = totals_by([sample.reenactment_id for sample in samples], right)
    # Reenactments with one view and with two are resampled apart, which keeps the total fixed.
    strata = [sums[views == count] for count in np.unique(views)]
    return resample_sum(strata, draws, seed).interval(len(samples) * runs)


def totals_by(keys: ArrayLike, values: ArrayLike) -> tuple[Indices, Indices]:
    """For each distinct key, the sum of its whole numbers, and how many those are."""
    groups = np.unique(keys, return_inverse=True)[1]
    return np.bincount(groups, np.asarray(values)).astype(np.intp), np.bincount(groups)


def jackknife_interval(sums: Indices, sizes: Indices, *, lowest: float) -> tuple[float, float]:
    """The 95% interval of `sums.sum() / sizes.sum()`, from leaving out one cluster at a time.

    A percentile bootstrap of eight people would cover the truth in only about 88% of studies.
    """
    with needs_extra("evaluation"):
        from scipy.stats import t
    freedom, mean = len(sums) - 1, sums.sum() / sizes.sum()
    if not freedom:
        return float(lowest), 1.0
    without_each = (sums.sum() - sums) / (sizes.sum() - sizes)
    margin = t.ppf(0.975, freedom) * np.sqrt(freedom * without_each.var())
    return float(max(mean - margin, lowest)), float(min(mean + margin, 1))


def sign_flip_p_value(sums: Indices) -> float:
    """Exact and two-sided, if each cluster's difference could as well have had the other sign."""
    chances = np.ones(1)  # of each total of the positive ones
    for size in np.abs(sums).tolist():
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    totals = 2 * np.arange(len(chances)) - np.abs(sums).sum()
    return min(float(chances[np.abs(totals) >= abs(sums.sum())].sum()), 1.0)
