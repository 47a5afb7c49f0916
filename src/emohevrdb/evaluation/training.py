"""Class weights, sampling weights and standardisation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import MethodType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emohevrdb.core.named_values import sort_by_name
from emohevrdb.core.sources import Samples, find_source, source_of
from emohevrdb.evaluation.labels import Labels, convert_labels
from emohevrdb.pipeline.backends import get_backend
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.plan import Traits
from emohevrdb.pipeline.schema import Role
from emohevrdb.pipeline.seeds import BatchRng
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.facts import EMOTION_NAMES, UNKNOWN
from emohevrdb.transforms.base import BatchedTransform, check_calibration, check_raw_values
from emohevrdb.transforms.checks import Invariant

# The headset reports a resting channel as 0 or a subnormal. Scaling that up would amplify noise.
_CONSTANT_BELOW = 1e-6


def class_weights(dataset: Samples, scheme: str = "balanced") -> NDArray[np.float32]:
    """Return a loss weight for each class id, inverse to the class's count n.

    An absent class gets 0, and is left out of the scaling.

    Args:
        dataset: What `emohevrdb.load` returns, an `EmoHeVRDataset`, or a `Subset` of either.
        scheme: `balanced` is N / (7 n) for N samples, as in scikit-learn. `sum-to-one` and
            `mean-one` scale 1 / n to that sum or mean.
    """
    counts = _class_counts(source_of(dataset).labels)
    present = np.count_nonzero(counts)
    inverse = np.divide(1, counts, out=np.zeros(len(counts)), where=counts > 0)
    scales = {
        "balanced": counts.sum() / present,
        "sum-to-one": 1 / inverse.sum(),
        "mean-one": present / inverse.sum(),
    }
    if scheme not in scales:
        raise ValueError(f"Unknown scheme {scheme!r}. Use one of: {', '.join(scales)}.")
    return np.asarray(inverse * scales[scheme], np.float32)


def sample_weights(dataset: Samples) -> NDArray[np.float64]:
    """Return each sample's probability in a sampler that draws every class equally often.

    Args:
        dataset: What `emohevrdb.load` returns, an `EmoHeVRDataset`, or a `Subset` of either.
    """
    labels = source_of(dataset).labels
    counts = _class_counts(labels)
    return np.asarray(1 / (counts[labels] * np.count_nonzero(counts)))


def mixing_weights(
    dataset: Samples, other_labels: ArrayLike, *, other_share: float = 0.2, order: str = "released"
) -> NDArray[np.float64]:
    """Return sampling probabilities for this dataset's samples, followed by another dataset's.

    Both are drawn with the class frequencies of `dataset`.

    Args:
        dataset: What `emohevrdb.load` returns, an `EmoHeVRDataset`, or a `Subset` of either.
        other_labels: The class id of each of the other dataset's samples.
        other_share: The fraction of draws from the other dataset. 0.2 is the paper's 1:4.
        order: How `other_labels` numbers the classes.
    """
    if not 0 <= other_share <= 1:
        raise ValueError(f"other_share is a fraction from 0 to 1, not {other_share}.")
    labels = source_of(dataset).labels
    others = convert_labels(other_labels, source=order)
    if others.ndim != 1:
        raise ValueError(f"other_labels needs one class id per sample. The shape: {others.shape}.")
    counts = _class_counts(labels)
    if lacking := [EMOTION_NAMES[label] for label in np.setdiff1d(labels, others)]:
        raise ValueError(
            f"The other dataset has no {', '.join(lacking)}, "
            "so it cannot follow the class frequencies of the first."
        )
    own_weights = np.full(len(labels), (1 - other_share) / len(labels))
    per_sample = counts[others] / len(labels) / _class_counts(others)[others]
    return np.append(own_weights, other_share * per_sample)


class _FitMethod:
    """A method that, called on the class, is bound to a new instance."""

    def __init__(self, function: Callable[..., Standardizer]) -> None:
        self._function = function

    def __get__(self, instance: object, owner: type) -> Callable[..., Standardizer]:
        return MethodType(self._function, owner() if instance is None else instance)


@dataclass(eq=False)
class Standardizer(BatchedTransform):
    """Scales each activation channel by the mean and deviation of the data it was fitted on.

    Make one with `Standardizer.fit(train)`. Call it on an example, like any transform, or pass a
    dataset or an array to `transform`. `Standardizer()` is a step for a scikit-learn `Pipeline`.

    Attributes:
        mean: The mean of each channel.
        std: The standard deviation of each channel, or 1 for a constant channel.
        is_calibrated: Whether it was fitted on a calibrated dataset. None if that is not known.
    """

    mean: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    std: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    is_calibrated: bool | None = None

    @_FitMethod
    def fit(self, dataset: Samples | ArrayLike, y: object = None) -> Standardizer:
        """Measure every sample, and every frame of a clip. A constant channel is only centred.

        Called on the class, it returns a new standardizer. Called on an instance, it updates that.

        Args:
            dataset: A dataset, or an array whose last axis is the channels.
            y: Ignored, as in scikit-learn.
        """
        values, is_calibrated = _get_activations(dataset)
        if values.ndim < 2 or not values.size:
            raise ValueError(f"fit needs a row for each sample, got the shape {values.shape}.")
        rows = values.reshape(-1, values.shape[-1])
        std = rows.std(axis=0, dtype=np.float64)
        self.mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.std = np.where(std < _CONSTANT_BELOW, 1, std).astype(np.float32)
        self.is_calibrated = is_calibrated
        return self

    def transform(self, activations: Samples | ArrayLike) -> NDArray[np.float32]:
        """Standardise a dataset's activations, or an array whose last axis is the channels."""
        values, is_calibrated = _get_activations(activations)
        if is_calibrated is None:
            check_raw_values([self], values)
        else:
            check_calibration([self], is_calibrated)
        return np.asarray(self._standardize(values))

    def get_traits(self) -> Traits:
        return Traits(
            roles=Role.ACTIVATIONS,
            is_random=False,
            invalidates=[Invariant.RAW_ACTIVATIONS],
            expects_calibrated=self.is_calibrated,
        )

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        if "activations" in batch:
            values = batch["activations"]
            is_array = isinstance(values, np.ndarray)
            values = values.astype(np.float32, copy=False) if is_array else values
            batch["activations"] = self._standardize(values)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return no hyperparameter, so that scikit-learn's `clone` gives an unfitted copy.

        :meta private:
        """
        return {}

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self.mean.size)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags(["float32"]))

    def _standardize(self, values: Any) -> Any:
        if not self.mean.size:
            raise ValueError("This Standardizer is not fitted. Use Standardizer.fit(train).")
        if values.shape[-1:] != self.mean.shape:
            raise ValueError(
                f"Fitted on {len(self.mean)} channels, but the activations have the shape "
                f"{tuple(values.shape)}. Standardise before selecting channels."
            )
        backend = get_backend(values)
        mean, std = backend.asarray(np.stack([self.mean, self.std]))
        return (values - mean) / std


def _get_activations(data: Any) -> tuple[NDArray[np.float32], bool | None]:
    """Return the activations, and whether they are calibrated if `data` is a dataset."""
    if (source := find_source(data)) is None:
        return np.asarray(sort_by_name(data), np.float32), None
    source = source_of(source)  # rejects an empty dataset
    if not source.task.has_activations:
        raise ValueError(f"{source.task} has no activations to standardise.")
    return source.column("activations"), source.is_calibrated


def _class_counts(labels: Labels) -> Indices:
    if unlabelled := np.count_nonzero(labels == UNKNOWN):
        raise ValueError(
            f"{unlabelled} of the {len(labels)} samples have no label, so they have no weight. "
            f"Keep only the positions at which `labels` is not {UNKNOWN}."
        )
    return np.bincount(labels, minlength=len(EMOTION_NAMES))
