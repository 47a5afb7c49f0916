"""The base classes of transforms that select frames."""

from abc import abstractmethod
from typing import Any, NoReturn

import numpy as np

from emohevrdb.pipeline.backends import get_backend
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.plan import Traits
from emohevrdb.pipeline.schema import Role
from emohevrdb.pipeline.seeds import BatchRng
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.tasks import Example
from emohevrdb.transforms.base import BatchedTransform, Rng, create_batch, render_example


class FrameSelection(BatchedTransform):
    """Keeps, reorders or repeats frames, choosing them without looking at pixels."""

    _example_methods = ("__call__", "apply", "take")

    @abstractmethod
    def choose(self, example: Example, rng: Rng) -> Indices:
        """Return the indices of the frames to keep, in their new order.

        A pixel field of `example` has a length and a shape, but no values.
        """

    def take(self, example: Example, positions: Indices) -> Example:
        """Return the example with the frames at `positions`."""
        batch = create_batch(example)
        self._select_frames(batch, np.arange(batch.clip_length)[positions][None])
        return render_example(batch)

    def apply(self, example: Example, rng: Rng) -> Example:
        if not self._is_overridden("take"):
            return super().apply(example, rng)
        is_clip = create_batch(example).clip_length > 0
        return self.take(example, self.choose(example, rng)) if is_clip else example

    def get_traits(self) -> Traits:
        return Traits(roles=Role.TIME, reads_examples=True)

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        if batch.clip_length:
            self._select_frames(batch, self._sample_indices(batch, rng))

    def _sample_indices(self, batch: Batch, rng: BatchRng) -> Any:
        """Call `choose`. The stage gives a user's selection one example at a time."""
        columns = batch.pixel_columns.items()
        pixels = {name: [_UnreadPixels(column.sample_shape)] for name, column in columns}
        (example,) = batch.get_examples(slice(None), pixels)
        return np.arange(batch.clip_length)[self.choose(example, rng.create_generator(0))][None]

    def _select_frames(self, batch: Batch, indices: Any) -> None:
        batch.select_frames(indices)


class DeterministicSelection(FrameSelection):
    """A selection that computes the frame indices of a whole batch at once."""

    @abstractmethod
    def _compute_indices(self, batch: Batch) -> Any:
        """Return an array of the shape (B, N)."""

    def choose(self, example: Example, rng: Rng) -> Indices:
        pixels = {k: v for k, v in example.items() if isinstance(v, _UnreadPixels)}
        placeholders = {k: np.empty((*v.shape[:-3], 1, 1, 3), np.uint8) for k, v in pixels.items()}
        return np.array(self._compute_indices(create_batch(example | placeholders))[0])

    def get_traits(self) -> Traits:
        is_custom = self._is_overridden("choose")
        return Traits(roles=Role.TIME, is_random=is_custom, reads_examples=is_custom)

    def _sample_indices(self, batch: Batch, rng: BatchRng) -> Any:
        if self._is_overridden("choose"):
            return super()._sample_indices(batch, rng)
        return self._compute_indices(batch)


def is_any_true(condition: Any) -> bool:
    """False for a tensor on a device, because reading it would synchronise."""
    return get_backend(condition).is_on_host and bool(condition.any())


class _UnreadPixels:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape

    def __len__(self) -> int:
        return self.shape[0]

    def _reject_access(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "FrameSelection.choose runs before frames are decoded, so it cannot read pixels. "
            "Override apply instead."
        )

    __array__ = __getitem__ = mean = std = astype = _reject_access
