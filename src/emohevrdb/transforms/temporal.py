"""Transforms of time. They treat a clip's fields alike, and leave a still as it is."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emohevrdb.pipeline.backends import find_first, get_backend, take_per_row
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.params import FrameMean
from emohevrdb.pipeline.plan import Traits
from emohevrdb.pipeline.schema import Role
from emohevrdb.pipeline.seeds import BatchRng
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.facts import FRAMES_PER_CLIP
from emohevrdb.transforms.base import BatchedTransform
from emohevrdb.transforms.checks import MAX_FRAMES, Invariant, check_count, check_range
from emohevrdb.transforms.selection import DeterministicSelection, is_any_true

_NEEDS_LABELLED_FRAME = (
    "Window needs the labelled frame's reference_index. Keep that field, and put Window before any "
    "transform that may drop the frame."
)
_NEEDS_NEIGHBOURS = (
    "A roll can move the labelled frame to the clip's start, where its neighbours are missing. "
    "Put Window first, or pass max_roll=0."
)
_NEEDS_TIME_ORDER = (
    "Resample needs frame_timestamps_ms in order. Keep that field, and put Resample before any "
    "transform that reorders frames."
)


@dataclass(frozen=True)
class _FrameCount(DeterministicSelection):
    count: int

    def __post_init__(self) -> None:
        check_count("count", self.count, 1, MAX_FRAMES)

    def get_traits(self) -> Traits:
        invalidates = [Invariant.LABELLED_FRAME] if self.count < FRAMES_PER_CLIP else []
        return replace(super().get_traits(), invalidates=invalidates)

    def _get_clip_length(self, batch: Batch) -> int:
        if self.count > (length := batch.clip_length):
            raise ValueError(f"{self} needs more frames than the clip's {length}.")
        return length


class Subsample(_FrameCount):
    """Keeps `count` evenly spaced frames, from the first to the last. One frame is the last."""

    def _compute_indices(self, batch: Batch) -> Indices:
        backwards = np.linspace(self._get_clip_length(batch) - 1, 0, self.count)
        return np.tile(np.rint(backwards[::-1]).astype(np.int64), (len(batch), 1))


class Prefix(_FrameCount):
    """Keeps the first `count` frames."""

    def _compute_indices(self, batch: Batch) -> Indices:
        return np.tile(np.arange(self._get_clip_length(batch))[: self.count], (len(batch), 1))


@dataclass(frozen=True)
class Window(DeterministicSelection):
    """Keeps the labelled frame and its neighbours. Past an end of the clip, that end repeats."""

    before: int
    after: int = 0

    def __post_init__(self) -> None:
        check_count("before", self.before, 0, MAX_FRAMES)
        check_count("after", self.after, 0, MAX_FRAMES)

    def get_traits(self) -> Traits:
        requires = {
            Invariant.LABELLED_FRAME: _NEEDS_LABELLED_FRAME,
            Invariant.LABELLED_FRAME_NEIGHBOURS: _NEEDS_NEIGHBOURS,
        }
        return replace(super().get_traits(), requires=requires)

    def _compute_indices(self, batch: Batch) -> Any:
        length = batch.clip_length
        centres = batch["reference_index"] if "reference_index" in batch else np.array([-1])
        if is_any_true((centres < 0) | (centres >= length)):
            raise ValueError(_NEEDS_LABELLED_FRAME)
        offsets = get_backend(centres).asarray(np.arange(-self.before, self.after + 1))
        return (centres[:, None] + offsets).clip(0, length - 1)


@dataclass(frozen=True)
class FixedShuffle(DeterministicSelection):
    """Permutes the frames: one order per reenactment and `seed`, in every view, task and epoch."""

    seed: int = 0

    def get_traits(self) -> Traits:
        return replace(super().get_traits(), invalidates=[Invariant.TIME_ORDER])

    def _compute_indices(self, batch: Batch) -> Indices:
        clip_ids = batch.columns.get("reenactment_id", batch.columns.get("id"))
        if clip_ids is None:
            raise ValueError("FixedShuffle needs the example's reenactment_id or id.")
        frames = range(batch.clip_length)
        # A hash, because NumPy does not promise the same random numbers in its next version.
        keys = [
            [hashlib.sha256(f"{self.seed} {clip} {frame}".encode()).hexdigest() for frame in frames]
            for clip in clip_ids
        ]
        return np.argsort(keys)


@dataclass(frozen=True)
class Resample(DeterministicSelection):
    """Takes the nearest frame at each of `count` regular instants, which become the timestamps.

    The instants are aligned with the labelled frame and end as late as the clip allows. Before the
    clip's start, its first frame repeats. `interpolate` blends the activations linearly instead.
    """

    rate_hz: float
    count: int
    interpolate: bool = False

    def __post_init__(self) -> None:
        check_range("rate_hz", self.rate_hz, 0.1, 1000)
        check_count("count", self.count, 1, MAX_FRAMES)

    def get_traits(self) -> Traits:
        return replace(super().get_traits(), requires={Invariant.TIME_ORDER: _NEEDS_TIME_ORDER})

    def _compute_indices(self, batch: Batch) -> Any:
        times, instants, _ = self._compute_instants(batch)
        doubled_midpoints = times[:, :-1] + times[:, 1:]
        return (doubled_midpoints[:, None] < 2 * instants[..., None]).sum(2)

    def _select_frames(self, batch: Batch, indices: Any) -> None:
        times, instants, anchors = self._compute_instants(batch)
        interpolates = self.interpolate and "activations" in batch
        batch.select_frames(indices, ["activations"] if interpolates else [])
        batch["frame_timestamps_ms"] = instants
        if "reference_index" in batch:
            nearest, exact = batch["reference_index"], find_first(instants == anchors)
            is_exact = (nearest >= 0) & (exact > nearest)
            batch["reference_index"] = get_backend(exact).where(is_exact, exact, nearest)
        if interpolates:
            batch["activations"] = _interpolate(batch["activations"], times, instants)

    def _compute_instants(self, batch: Batch) -> tuple[Any, Any, Any]:
        """Return the timestamps, the instants and the labelled frame's timestamp, in rows."""
        times = batch["frame_timestamps_ms"] if "frame_timestamps_ms" in batch else None
        if times is None or is_any_true(times[:, 1:] < times[:, :-1]):
            raise ValueError(_NEEDS_TIME_ORDER)
        backend, period = get_backend(times), 1000 / self.rate_hz
        anchors = take_per_row(times, get_labelled_indices(batch))
        # Instants are rounded to whole milliseconds, hence the half.
        periods = (backend.cast(times[:, -1:] - anchors, "float64") + 0.5) / period
        steps = -(-periods // 1) - 1 + backend.asarray(np.arange(1 - self.count, 1))
        return times, anchors + backend.cast((steps * period).round(), "int64"), anchors


@dataclass(frozen=True)
class TemporalMean(BatchedTransform):
    """Averages a clip into a clip of one frame.

    A custom field of integers or booleans takes its value at the labelled frame instead.
    """

    def get_traits(self) -> Traits:
        return Traits(roles=Role.TIME, is_random=False, invalidates=[Invariant.LABELLED_FRAME])

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        if batch.clip_length < 2:
            return
        labelled_indices = get_labelled_indices(batch)
        for name in batch.time_fields:
            backend = get_backend(values := batch[name])
            if name == "frame_timestamps_ms":
                origins = values[:, :1] // 2 * 2  # even, so that ties round as they would without
                offsets = _compute_mean(values - origins).round()
                batch[name] = origins + backend.cast(offsets, values.dtype)
            elif backend.is_floating(values):
                batch[name] = average_frames(values)
            else:
                batch[name] = take_per_row(values, labelled_indices)
        batch.update_pixels(
            lambda column: column.append(FrameMean(1)) if column.is_clip else column
        )
        if "reference_index" in batch:
            batch["reference_index"] = 0 * batch["reference_index"] - 1


def get_labelled_indices(batch: Batch) -> Any:
    """Return the labelled frame's index as (B, 1), or the last frame's where that is unknown."""
    references = batch["reference_index"] if "reference_index" in batch else np.full(len(batch), -1)
    return references[:, None] % batch.clip_length


def average_frames(values: Any) -> Any:
    """Return the mean of floating-point (B, T, ...) `values` as (B, 1, ...), in their dtype."""
    return get_backend(values).cast(_compute_mean(values), values.dtype)


def nearest_frames(times: NDArray[Any], instants: NDArray[Any]) -> Indices:
    """For each instant, the index of the nearest of the ascending `times`."""
    return np.searchsorted((times[:-1] + times[1:]) / 2, instants)


def _compute_mean(values: Any) -> Any:
    """In float64, so that the order of the additions does not show in a float32 result."""
    return get_backend(values).cast(values, "float64").mean(1)[:, None]


def _interpolate(values: Any, times: Any, instants: Any) -> Any:
    last_index, backend = times.shape[1] - 1, get_backend(values, times)
    before = ((times[:, None] <= instants[..., None]).sum(2) - 1).clip(0, last_index)
    after = (before + 1).clip(0, last_index)
    start, stop = take_per_row(times, before), take_per_row(times, after)
    elapsed = get_backend(times).cast(instants - start, "float64")
    weights = backend.asarray((elapsed / (stop - start).clip(1)).clip(0, 1))[..., None]
    first, second = (
        backend.cast(take_per_row(values, indices), "float64") for indices in (before, after)
    )
    return backend.cast(first + (second - first) * weights, values.dtype)
