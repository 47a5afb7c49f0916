"""Tests whether one model beats another on the same reenactments."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from emohevrdb.evaluation.bootstrap import DRAWS, resample_sum
from emohevrdb.evaluation.predictions import PredictionError
from emohevrdb.evaluation.resampling import (
    Resampling,
    are_windows,
    jackknife_interval,
    sign_flip_p_value,
    totals_by,
)
from emohevrdb.evaluation.scores import Scores
from emohevrdb.evaluation.tables import Number, Table, percent, span
from emohevrdb.spec.errors import needs_extra
from emohevrdb.spec.names import listed

_HEADER = (
    "A", "B", "B - A", "95% interval", "p", "McNemar p", "Both", "Only A", "Only B", "Neither",
)  # fmt: skip
_METHODS = {
    Resampling.REENACTMENT: "Paired bootstrap over reenactments",
    Resampling.PARTICIPANT: "Paired jackknife and sign-flip test over participants",
}
_WINDOW_METHOD = "Paired jackknife and sign-flip test over emojis"


class Overlap(NamedTuple):
    """The numbers of samples, by which of two models is right.

    One prediction for a whole reenactment counts for each view of the other model.
    """

    both: int
    """Both models are right."""
    only_a: int
    """Only the first model is right."""
    only_b: int
    """Only the second model is right."""
    neither: int
    """Both models are wrong."""


@dataclass(frozen=True)
class Comparison:
    """How far model b is ahead of model a, which `compare` returns. Values are fractions.

    Attributes:
        difference: The mean over reenactments of b's correctness minus a's.
        interval: The 95% interval of the difference.
        p_value: The two-sided p-value for a true difference of 0.
        mcnemar_p_value: The p-value of McNemar's exact test. It is None if a model has two samples
            of one reenactment, or if participants are resampled.
        overlap: The numbers of samples, by which model is right.
        reenactments: The number of reenactments.
        draws: The number of bootstrap draws.
        data: Which data was scored, in words.
        resample: Whether the interval and the p-value resample reenactments or participants.
        is_of_windows: Whether the samples are windows of a log, whose emojis are resampled.
    """

    difference: float
    interval: tuple[float, float]
    p_value: float
    mcnemar_p_value: float | None
    overlap: Overlap
    reenactments: int
    draws: int
    data: str
    resample: Resampling = Resampling.REENACTMENT
    is_of_windows: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as plain values, ready for JSON."""
        return asdict(self) | {"overlap": self.overlap._asdict(), "resample": self.resample.value}

    def table(self, a: str = "a", b: str = "b") -> Table:
        """Make a table of this comparison, with `a` and `b` as the names of the models."""
        return comparison_table({(a, b): self})

    def __str__(self) -> str:
        return str(self.table())

    def _repr_html_(self) -> str:
        return self.table().render("html")


def compare(
    a: Scores, b: Scores, *, resample: str | None = None, draws: int = DRAWS, seed: int = 0
) -> Comparison:
    """Test whether model b is more accurate than model a, on paired reenactments.

    Correctness is averaged over the views of each reenactment, so the models may be of different
    tasks and views.

    Args:
        a: The scores of the first model.
        b: The scores of the second model.
        resample: `reenactment` is the authors' bootstrap. `participant` gives a jackknife interval
            and an exact sign-flip test over people. By default, what both scores resample.
        draws: The number of bootstrap draws.
        seed: The same seed gives the same interval and p-value.

    Raises:
        PredictionError: The two were not scored on the same reenactments and classes.
    """
    if not isinstance(a, Scores) or not isinstance(b, Scores):
        raise TypeError("compare takes two results of emohevrdb.evaluate.")
    if (a.origin, a.name) != (b.origin, b.name) or a.class_names != b.class_names:
        cause = f"they score {len(a.class_names)} classes of {a.data} and "
        cause += f"{len(b.class_names)} of {b.data}"
        raise PredictionError("a and b", cause, "Score both alike, on one dataset.")
    hits_a, hits_b = _group_hits(a), _group_hits(b)
    if unshared := sorted(hits_a.keys() ^ hits_b.keys()):
        cause = f"their reenactments differ in {listed(unshared)}"
        raise PredictionError("a and b", cause, "Select the shared samples, and score both again.")
    if resample is None and a.resample != b.resample:
        raise ValueError(f"a and b resample differently. Pass resample=: {', '.join(Resampling)}.")
    unit = a.resample if resample is None else Resampling(resample)
    unit.require_enough(a.samples)
    pairs = [(hits_a[id_], hits_b[id_]) for id_ in hits_a]
    # In halves, a reenactment's mean correctness is a whole number.
    halves = [2 * sum(right) // len(right) - 2 * sum(left) // len(left) for left, right in pairs]
    samples = {key: sample for sample in a.samples for key in (sample.id, sample.reenactment_id)}
    if clusters := unit.get_clusters([samples[key] for key in hits_a]):
        totals, sizes = totals_by(clusters, halves)
        interval = jackknife_interval(totals, 2 * sizes, lowest=-1)
        p_value = sign_flip_p_value(totals)
    else:
        sums = resample_sum([np.array(halves)], draws, seed)
        interval, p_value = sums.interval(2 * len(pairs)), sums.p_value()
    outcomes = Counter(
        (left[view % len(left)], right[view % len(right)])
        for left, right in pairs
        for view in range(max(len(left), len(right)))
    )
    overlap = Overlap(*(outcomes[left, right] for left in (True, False) for right in (True, False)))
    are_independent = sum(overlap) == len(pairs) and not clusters
    return Comparison(
        difference=sum(halves) / (2 * len(pairs)),
        interval=interval,
        p_value=p_value,
        mcnemar_p_value=_mcnemar(overlap) if are_independent else None,
        overlap=overlap,
        reenactments=len(a.hits),
        draws=draws,
        data=" against ".join(dict.fromkeys([a.data, b.data])),
        resample=unit,
        is_of_windows=are_windows(a.samples),
    )


def comparison_table(comparisons: Mapping[tuple[str, str], Comparison]) -> Table:
    """Make a table with a row per comparison.

    Args:
        comparisons: Each comparison, by the names of its models a and b.
    """
    rows = [
        [
            *map(str, names),
            percent(result.difference, sign="+"),
            span(result.interval),
            _p_cell(result.p_value),
            "" if result.mcnemar_p_value is None else _p_cell(result.mcnemar_p_value),
            *map(Number.of, result.overlap),
        ]
        for names, result in comparisons.items()
    ]
    data = "; ".join(dict.fromkeys(result.data for result in comparisons.values()))
    methods = {
        _WINDOW_METHOD if result.is_of_windows else _METHODS[result.resample]
        for result in comparisons.values()
    }
    if len(methods) > 1:
        raise ValueError(f"These methods need a table each: {'; '.join(sorted(methods))}.")
    caption = f"{data}. {''.join(methods)}, in points; samples by who is right."
    shown = [n for n in range(len(_HEADER)) if n < 2 or any(row[n] for row in rows)]
    return Table(caption, [_HEADER[n] for n in shown], [[row[n] for n in shown] for row in rows])


def _group_hits(scores: Scores) -> dict[str, list[bool]]:
    """The views of a reenactment are paired as one. A log's windows are paired one by one."""
    if not are_windows(scores.samples):
        return scores.hits
    hits = (scores.labels == scores.predicted).tolist()
    return {id_: [hit] for id_, hit in zip(scores.ids, hits, strict=True)}


def _mcnemar(overlap: Overlap) -> float:
    with needs_extra("evaluation"):
        from scipy.stats import binomtest
    discordant = overlap.only_a + overlap.only_b
    return float(binomtest(overlap.only_a, discordant).pvalue) if discordant else 1.0


def _p_cell(value: float) -> Number:
    if value < 1e-5:
        return Number.of(value, "<0.00001")
    return Number.of(value, f"{value:.3f}" if value >= 0.001 else f"{value:.5f}")
