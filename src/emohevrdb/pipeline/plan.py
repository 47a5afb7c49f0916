"""Groups a list of transforms and functions into the stages that run them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import reduce
from itertools import groupby
from operator import or_
from typing import Any

import numpy as np

from emohevrdb.pipeline.batch import Batch, group_examples
from emohevrdb.pipeline.schema import POINT_FIELDS, Role, Schema
from emohevrdb.pipeline.seeds import BatchRng, Seeds
from emohevrdb.spec.tasks import Example


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What the planner knows about a transform. The defaults describe a user's transform.

    Attributes:
        roles: The fields that it acts on.
        is_cacheable: Whether it maps each uint8 frame to uint8 on its own, deterministically.
        reads_examples: Whether `sample_params` calls a user's code, with one example at a time.
        invalidates: The properties of an example that may no longer hold after it.
        requires: The properties that it needs, each with the message for an invalid order.
        expects_calibrated: Whether it was fitted on calibrated activations, if that is known.
    """

    roles: Role = Role(0)  # noqa: RUF009
    is_random: bool = True
    is_cacheable: bool = False
    reads_examples: bool = False
    invalidates: Collection[Enum] = ()
    requires: Mapping[Any, str] = field(default_factory=dict)
    expects_calibrated: bool | None = None


class PlannedTransform(ABC):
    """The interface between transforms and the planner."""

    def get_traits(self) -> Traits:
        """Describe the transform to the planner.

        :meta private:
        """
        return Traits()

    def can_sample_params(self, may_have_points: bool) -> bool:
        """Whether `sample_params` replaces `apply`. An example's points may need `apply`.

        :meta private:
        """
        return False

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        """Update the fields of `batch`, and add kernel parameters to its pixel columns.

        :meta private:
        """
        raise NotImplementedError(f"{self!r} transforms one example at a time.")

    @property
    def has_user_code(self) -> bool:
        return not type(self).__module__.startswith("emohevrdb.")

    @abstractmethod
    def apply_checked(self, example: Example, rng: np.random.Generator) -> Example:
        """Transform an example whose layout has been checked.

        :meta private:
        """


Step = PlannedTransform | Callable[[Example], Example]


class StageType(Enum):
    BATCH = auto()  # parameters for the whole batch, then kernels on the host or on a device
    EXAMPLE = auto()  # `apply` on each example, on the reading threads
    FUNCTION = auto()  # on each example, in order on the calling thread: it may use global state


@dataclass(frozen=True)
class Stage:
    """Consecutive steps of one type, each with the index of its random stream."""

    type: StageType
    steps: tuple[Any, ...] = ()
    streams: tuple[int, ...] = ()

    def sample_params(self, batch: Batch) -> list[Batch]:
        """Run a `BATCH` stage. A user's frame selection may give each clip another length."""
        is_ragged = any(step.get_traits().reads_examples for step in self.steps)
        parts = batch.split_rows() if is_ragged and len(batch) > 1 else [batch]
        for part in parts:
            for step, stream in zip(self.steps, self.streams, strict=True):
                step.sample_params(part, BatchRng(part.seeds, stream))
        return parts

    def sample_example_params(
        self, examples: Sequence[Example], seeds: Seeds, schema: Schema
    ) -> list[Batch]:
        """Run a `BATCH` stage on the results of an earlier stage."""
        for example in examples:
            _check_not_renamed(example, schema, self.steps)
        batches = group_examples(examples, seeds, schema)
        return [part for batch in batches for part in self.sample_params(batch)]

    def apply(self, examples: Sequence[Example], seeds: Seeds, schema: Schema) -> list[Example]:
        """Run an `EXAMPLE` or a `FUNCTION` stage."""
        results = []
        for index, example in enumerate(examples):
            for step, stream in zip(self.steps, self.streams, strict=True):
                if self.type is StageType.EXAMPLE:
                    _check_not_renamed(example, schema, [step])
                    generator = BatchRng(seeds, stream).create_generator(index)
                    result = step.apply_checked(example, generator)
                else:
                    result = step(example)
                example = schema.mark_per_frame_keys(_check_result(step, result))
            results.append(example)
        return results


@dataclass(frozen=True)
class ExecutionPlan:
    """The stages in order. The first is a `BATCH` stage, which may have no steps."""

    stages: tuple[Stage, ...]

    @staticmethod
    def create(steps: Sequence[Step], field_names: Collection[str]) -> ExecutionPlan:
        may_have_points = any(name in field_names for name in POINT_FIELDS)
        entries: list[tuple[StageType, Step, int]] = []
        stream = 0
        for step in steps:
            if not isinstance(step, PlannedTransform):
                entries.append((StageType.FUNCTION, step, 0))
                may_have_points = True
                continue
            is_batched = step.can_sample_params(may_have_points)
            entries.append((StageType.BATCH if is_batched else StageType.EXAMPLE, step, stream))
            may_have_points |= step.has_user_code and not is_batched
            # Adding or caching a deterministic transform leaves the others' parameters unchanged.
            stream += step.get_traits().is_random
        stages = []
        for stage_type, run in groupby(entries, lambda entry: entry[0]):
            _, stage_steps, streams = zip(*run, strict=True)
            stages.append(Stage(stage_type, stage_steps, streams))
        if not stages or stages[0].type is not StageType.BATCH:
            stages.insert(0, Stage(StageType.BATCH))
        return ExecutionPlan(tuple(stages))

    @property
    def roles(self) -> Role:
        """The fields that the library's transforms act on."""
        stages = [stage for stage in self.stages if stage.type is not StageType.FUNCTION]
        roles = (step.get_traits().roles for stage in stages for step in stage.steps)
        return reduce(or_, roles, Role(0))

    @property
    def has_user_code(self) -> bool:
        steps = [step for stage in self.stages for step in stage.steps]
        return any(getattr(step, "has_user_code", True) for step in steps)


def _check_not_renamed(example: Example, schema: Schema, steps: Sequence[PlannedTransform]) -> None:
    if not schema.ranks.keys() <= example.keys():
        for step in steps:
            schema.check_not_renamed(example, step.get_traits().roles, type(step).__name__)


def _check_result(step: object, result: object) -> Example:
    if not isinstance(result, Mapping):
        name = getattr(step, "__name__", type(step).__name__)
        raise TypeError(f"{name} must return the example as a dict, not a {type(result).__name__}.")
    return dict(result)
