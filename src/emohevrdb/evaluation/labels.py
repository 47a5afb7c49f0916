"""Other projects' class numbers, and the grouping of emotions by valence."""

from enum import StrEnum
from typing import Any, Final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emohevrdb._support.values import stack_values
from emohevrdb.core.named_values import get_named_values, match_classes, sort_by_name
from emohevrdb.spec.facts import EMOTION_NAMES

Labels = NDArray[np.int64]

VALENCE_NAMES: Final = ("positive", "neutral", "negative")
# By class id. Happiness and Surprise are positive.
VALENCES: Final = np.array([2, 2, 2, 0, 1, 2, 0])


class LabelOrder(StrEnum):
    """The ways to number the seven classes. Every `order` option also takes the value as text."""

    RELEASED = "released"
    """The order of the dataset's file names, which this library uses."""
    STATIC_CHECKPOINTS = "static-checkpoints"
    """The order of the authors' static models."""
    FER2013 = "fer2013"
    """The order of the FER2013 dataset."""
    AFFECTNET = "affectnet"
    """The order of AffectNet, without its eighth class, contempt."""

    @classmethod
    def _missing_(cls, value: object) -> LabelOrder:
        if str(value).lower() in tuple(cls):
            return cls(str(value).lower())
        raise ValueError(f"Unknown label order {value!r}. Use one of: {', '.join(cls)}.")

    @property
    def names(self) -> tuple[str, ...]:
        """The name of the emotion for each of this order's class numbers."""
        return tuple(EMOTION_NAMES[label] for label in self.released_ids)

    @property
    def released_ids(self) -> tuple[int, ...]:
        """The released class id for each of this order's class numbers."""
        return _RELEASED_IDS[self]


_RELEASED_IDS = {
    LabelOrder.RELEASED: (0, 1, 2, 3, 4, 5, 6),
    LabelOrder.STATIC_CHECKPOINTS: (4, 3, 5, 6, 2, 1, 0),
    LabelOrder.FER2013: (0, 1, 2, 3, 5, 6, 4),
    LabelOrder.AFFECTNET: (4, 3, 5, 6, 2, 1, 0),
}


def convert_labels(
    labels: ArrayLike, *, source: str = "released", target: str = "released"
) -> Labels:
    """Renumber class ids from one `LabelOrder` to another.

    Args:
        labels: Class ids from 0 to 6, in an array of any shape.
        source: The order that they have.
        target: The order to give them.
    """
    return _positions(of=source, within=target)[checked_labels(labels)]


def convert_probabilities(
    values: ArrayLike, *, source: str = "released", target: str = "released"
) -> NDArray[Any]:
    """Rearrange values per class from one `LabelOrder` to another.

    Args:
        values: An array whose last axis has a probability, logit or weight for each class.
        source: The order that the last axis has. Class names, as in a DataFrame, outrank it.
        target: The order to give it.
    """
    if named := get_named_values(values):
        if (group := match_classes(named.names)) is None:
            raise ValueError(f"values must name the 7 classes, got {list(named.names)!r:.120}.")
        source = LabelOrder.RELEASED if group.has_class_names else source
    elif isinstance(values, list | tuple) and values and get_named_values(values[0]):
        return np.stack(
            [convert_probabilities(row, source=source, target=target) for row in values]
        )
    array = np.asarray(sort_by_name(values))
    if array.shape[-1:] != (len(EMOTION_NAMES),):
        raise ValueError(f"The last axis must have a value per class, 7. The shape: {array.shape}.")
    return array[..., _positions(of=target, within=source)]


def checked_labels(labels: ArrayLike) -> Labels:
    if isinstance(labels, list | tuple):
        labels = stack_values("labels", labels, [f"index {index}" for index in range(len(labels))])
    array = np.asarray(labels)
    is_valid = np.isin(array, range(len(EMOTION_NAMES))) & (array.dtype.kind in "iuf")
    if not is_valid.all():
        raise ValueError(f"Class ids are 0 to 6, not {array[~is_valid].tolist()[0]!r}.")
    return array.astype(np.int64)


def _positions(*, of: str, within: str) -> Labels:
    return np.array([LabelOrder(within).names.index(name) for name in LabelOrder(of).names])
