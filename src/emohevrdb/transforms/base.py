"""The base classes of transforms, and `Compose`."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from emohevrdb.core.sample import Sample
from emohevrdb.pipeline.batch import Batch, check_rgb, group_examples
from emohevrdb.pipeline.executor import schedule_examples
from emohevrdb.pipeline.plan import ExecutionPlan, PlannedTransform, Stage, StageType, Traits
from emohevrdb.pipeline.schema import Role, Schema, check_example
from emohevrdb.pipeline.seeds import BatchRng, Seeds, sample_global_seed
from emohevrdb.spec.arrays import PixelArray
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example
from emohevrdb.transforms.checks import check_function

Rng = np.random.Generator

# The traits of a deterministic transform of single uint8 frames.
CACHEABLE = Traits(roles=Role.PIXELS, is_random=False, is_cacheable=True)


class Transform(PlannedTransform):
    """Maps an example of channels-last NumPy arrays to a new one, leaving its input unchanged.

    Transforms run on several threads at once, so `apply` samples only from its `rng`.
    """

    def __call__(self, example: Mapping[str, Any], rng: Rng | int | None = None) -> Example:
        """Transform an example. Without a generator or seed, NumPy's global state gives one."""
        check_example(example)
        check_raw_values(flatten_steps(self), example.get("activations", ()))
        return self.apply(dict(example), _get_generator(rng, example.get("id")))

    @abstractmethod
    def apply(self, example: Example, rng: Rng) -> Example:
        """Transform a checked example. The dict may be changed; its arrays may not."""

    def read(self, sample: Sample, rng: Rng | int | None = None) -> Example:
        """Read and transform a sample. Frames that selections drop are never decoded."""
        check_calibration(flatten_steps(self), sample.is_calibrated)
        if type(self) is not Compose and not self.can_sample_params(may_have_points=True):
            return self(sample.to_example(), rng)
        seeds = sample_seeds(_get_generator(rng, sample.id))
        batch = Batch.from_undecoded(sample.to_undecoded_batch(), seeds)
        return _run_plan(ExecutionPlan.create(flatten_steps(self), batch.columns), batch)

    def apply_checked(self, example: Example, rng: Rng) -> Example:
        if type(self).__call__ is Transform.__call__:
            return self.apply(example, rng)
        return self(example, rng)


Step = Transform | Callable[[Example], Example]


class BatchedTransform(Transform):
    """A transform that samples parameters for a batch, and leaves the pixels to the kernels.

    A subclass that overrides one of `_example_methods` runs on one example at a time instead.
    """

    _example_methods: tuple[str, ...] = ("__call__", "apply")

    @abstractmethod
    def sample_params(self, batch: Batch, rng: BatchRng) -> None: ...

    def can_sample_params(self, may_have_points: bool) -> bool:
        return not any(map(self._is_overridden, self._example_methods))

    def apply(self, example: Example, rng: Rng) -> Example:
        return run_on_example(example, sample_seeds(rng), Stage(StageType.BATCH, (self,), (0,)))

    def _is_overridden(self, method_name: str) -> bool:
        return not getattr(type(self), method_name).__module__.startswith("emohevrdb.")


class Compose(Transform):
    """Applies transforms, and plain functions from an example to an example, in order.

    Attributes:
        steps: The transforms and functions, with those of any inner `Compose` in its place.
    """

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps: list[Step] = [inner for step in steps for inner in flatten_steps(step)]
        for step in self.steps:
            if not isinstance(step, Transform):
                check_function(step)
        if type(self) is Compose:  # a subclass may run its steps in another order
            _check_order([step for step in self.steps if isinstance(step, Transform)])

    def apply(self, example: Example, rng: Rng) -> Example:
        plan = ExecutionPlan.create(self.steps, example)
        return run_on_example(example, sample_seeds(rng), *plan.stages)

    def __repr__(self) -> str:
        return f"Compose({self.steps})"


def flatten_steps(transform: Step) -> list[Step]:
    return transform.steps if type(transform) is Compose else [transform]


def get_checked_steps(transform: Step | None) -> list[Step]:
    """Return the steps of an adapter's optional argument, after the checks of `Compose`."""
    return [] if transform is None else Compose([transform]).steps


def check_calibration(steps: Sequence[Step], is_calibrated: bool) -> None:
    """Reject a transform that was fitted on raw activations for calibrated ones, or vice versa."""
    for step in steps:
        if not is_calibrated and (not isinstance(step, Transform) or step.has_user_code):
            return  # it may calibrate
        if _get_expected_calibration(step) == (not is_calibrated):
            expected, actual = ("raw", "calibrated") if is_calibrated else ("calibrated", "raw")
            raise ValueError(
                f"The {type(step).__name__} was fitted on {expected} activations, but these are "
                f"{actual}. Fit it on {actual} training data."
            )


def check_raw_values(steps: Sequence[Step], activations: Any) -> None:
    """Reject negative values for a transform that was fitted on raw activations."""
    for step in steps:
        if _get_expected_calibration(step) is False and (np.asarray(activations) < 0).any():
            raise ValueError(
                f"The {type(step).__name__} was fitted on raw activations, from 0 to 1, but got "
                f"{np.min(activations):.3g}. If these are calibrated, fit it on calibrated "
                "training data. Apply any other change after it."
            )


def _get_expected_calibration(step: Step) -> bool | None:
    return step.get_traits().expects_calibrated if isinstance(step, Transform) else None


def map_clips(example: Example, function: Callable[[PixelArray], PixelArray]) -> Example:
    """Map each pixel field as a uint8 (T, H, W, 3) array. A still is a clip of one frame."""
    for name in example.keys() & PIXEL_FIELDS:
        pixels = np.ascontiguousarray(example[name])
        check_rgb(name, pixels.dtype, pixels.shape[-1])
        example[name] = function(pixels) if pixels.ndim == 4 else function(pixels[None])[0]
    return example


def sample_seeds(rng: Rng) -> Seeds:
    return rng.integers(2**64, size=1, dtype=np.uint64)


def create_batch(example: Example, seeds: Seeds | None = None) -> Batch:
    """Return a batch of one example. Without `seeds`, it serves only deterministic operations."""
    seeds = np.zeros(1, np.uint64) if seeds is None else seeds
    return next(group_examples([example], seeds, Schema.from_example(example)))


def run_on_example(example: Example, seeds: Seeds, *stages: Stage) -> Example:
    return _run_plan(ExecutionPlan(stages), create_batch(example, seeds))


def render_example(batch: Batch) -> Example:
    """Apply the kernels of a batch of one example."""
    return _run_plan(ExecutionPlan.create([], ()), batch)


def _run_plan(plan: ExecutionPlan, batch: Batch) -> Example:
    return schedule_examples(plan, batch, None).run()[0]


def _check_order(transforms: list[Transform]) -> None:
    traits = [(transform, transform.get_traits()) for transform in transforms]
    for (earlier, before), (later, after) in combinations(traits, 2):
        for invariant in after.requires.keys() & set(before.invalidates):
            raise ValueError(
                f"{type(later).__name__} cannot follow {type(earlier).__name__}. "
                f"{after.requires[invariant]}"
            )


def _get_generator(rng: Rng | int | None, sample_id: object) -> Rng:
    return np.random.default_rng(sample_global_seed(sample_id) if rng is None else rng)
