"""Reads a dataset's examples and batches through its transforms."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from emohevrdb._support import threads
from emohevrdb.core.buffers import BufferPool
from emohevrdb.core.dataset import Dataset, Positions
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.collation import Layout
from emohevrdb.pipeline.executor import schedule_batch, schedule_examples
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import ExecutionPlan, StageType
from emohevrdb.pipeline.seeds import Seeds, derive_seeds
from emohevrdb.spec.tasks import Example
from emohevrdb.torch.chunks import Chunk
from emohevrdb.torch.compatibility import check_transforms
from emohevrdb.torch.memory_cache import MemoryCache
from emohevrdb.torch.pixel_transforms import (
    PixelTransform,
    PixelTransformRunner,
    SeededFunction,
    convert_to_pillow,
    find_albumentations,
)
from emohevrdb.torch.randomness import sample_seed
from emohevrdb.torch.staging import start_staging
from emohevrdb.torch.tensors import collate_columns, convert_to_tensors, set_batch_format
from emohevrdb.transforms.base import Step, Transform
from emohevrdb.transforms.checks import Invariant


class Reader:
    """A dataset's samples and transforms. The constructor checks that they fit together.

    Attributes:
        source_values: The number of pixel values that are read for one sample.
        result_values: The number that the first stage makes of them.
    """

    def __init__(
        self,
        source: Dataset,
        steps: Sequence[Step],
        *,
        transform: PixelTransform | None,
        pil: bool,
        as_supervised: bool,
        cache: MemoryCache | None,
        buffers: BufferPool,
    ) -> None:
        check_transforms(source, steps, transform, pil)
        self.source, self.as_supervised, self.cache = source, as_supervised, cache
        self._pil, self._buffers = pil, buffers
        self._transform = None if transform is None else PixelTransformRunner(transform)
        field_names = [field.name for field in source.fields]
        self._input_names = [field.name for field in source.task.inputs(source.view)]
        self._is_random = any(isinstance(s, Transform) and s.get_traits().is_random for s in steps)
        steps = cache.get_remaining_steps(steps, source) if cache else steps
        steps = [SeededFunction(step) if find_albumentations(step) else step for step in steps]
        self.plan = ExecutionPlan.create(steps, field_names)
        columns = self._check_first_stage()
        self.source_values = sum(
            column.frame_indices.shape[1] * math.prod(column.store.frame_shape)
            for column in columns
        )
        self.result_values = sum(math.prod(column.sample_shape) for column in columns)

    @property
    def has_user_code(self) -> bool:
        return self._needs_examples or self.plan.has_user_code

    def runs_on(self, device: torch.device | None) -> bool:
        """Whether the last stage's kernels run on `device`, and not on the reading threads."""
        is_accelerator = device is not None and device.type != "cpu"
        is_batched = self.plan.stages[-1].type is StageType.BATCH and not self._needs_examples
        return is_accelerator and is_batched

    def is_resident_on(self, device: torch.device | None) -> bool:
        """Whether a batch for `device` needs no reading thread and no copy of frames."""
        is_cached_there = self.cache is not None and self.cache.device == device
        return not self.source.task.has_pixels or (is_cached_there and self.runs_on(device))

    def read_examples(self, indices: Positions) -> list[Any]:
        if not len(indices):
            return []
        seeds = derive_seeds(sample_seed() if self._is_random else 0, np.arange(len(indices)))
        batch = self._create_batch(indices, seeds, on_host=True)
        layout = Layout(not self._needs_examples, self._buffers.empty)
        examples = schedule_examples(self.plan, batch, layout, threads.free_threads()).run()
        return [self.format(self._finish_example(batch, example)) for example in examples]

    def start_batch(
        self,
        indices: Positions,
        seeds: Seeds,
        memory_format: torch.memory_format,
        device: torch.device | None,
    ) -> threads.Work[Chunk]:
        """Start reading in the background. `format` has yet to see the result."""
        if device is not None and self.runs_on(device):
            on_host = self.plan.has_user_code or len(self.plan.stages) > 1
            batch = self._create_batch(indices, seeds, on_host=on_host)
            return start_staging(self.plan, batch, device, memory_format)
        batch = self._create_batch(indices, seeds, on_host=True)
        if self._needs_examples:
            # Pillow, and torchvision's fastest routines, take pixels as they are decoded.
            examples = schedule_examples(self.plan, batch, Layout(False, self._buffers.empty))
            return examples.start().then(partial(self._collate_examples, batch, memory_format))
        layout = Layout(memory_format == torch.contiguous_format, self._buffers.empty)
        work = schedule_batch(self.plan, batch, layout).start()
        return work.then(
            lambda columns: Chunk([collate_columns(columns, batch.schema, memory_format)])
        )

    def format(self, fields: Example) -> Any:
        """Return an example or a batch in its final form."""
        if not self.as_supervised:
            return fields
        names = self._input_names
        if missing := [name for name in (*names, "label") if name not in fields]:
            raise ValueError(f"as_supervised=True needs {missing}, which a transform has removed.")
        inputs = {name: fields[name] for name in names}
        return (inputs if len(names) > 1 else inputs[names[0]]), fields["label"]

    @property
    def _needs_examples(self) -> bool:
        return self._pil or self._transform is not None

    def _create_batch(self, indices: Positions, seeds: Seeds, *, on_host: bool) -> Batch:
        if self.cache is None:
            return Batch.from_undecoded(self.source.undecoded(indices), seeds)
        return Batch.from_undecoded(self.cache.read(self.source, indices, on_host=on_host), seeds)

    def _check_first_stage(self) -> list[PixelColumn]:
        """Sample parameters without reading any file, so that invalid transforms raise now."""
        stage, source = self.plan.stages[0], self.source
        all_traits = [step.get_traits() for step in stage.steps]
        if not len(source) or any(traits.reads_examples for traits in all_traits):
            return []
        # Whether the labelled frame survives depends on each clip's timestamps.
        needs_all = any(Invariant.LABELLED_FRAME in traits.requires for traits in all_traits)
        indices = np.arange(len(source) if needs_all else 1)
        shape = (len(indices), *source.task.inputs()[-1].shape)
        undecoded = source.undecoded(indices, np.broadcast_to(np.float32(0), shape))
        if self.cache is not None:
            undecoded = self.cache.replace_frames(undecoded)
        (batch,) = stage.sample_params(Batch.from_undecoded(undecoded, derive_seeds(0, indices)))
        return list(batch.pixel_columns.values())

    def _finish_example(self, batch: Batch, example: Example) -> Example:
        added_pixel_fields = batch.schema.find_added_pixel_fields(example)
        example = convert_to_pillow(example) if self._pil else example
        example = convert_to_tensors(example, added_pixel_fields)
        return example if self._transform is None else self._transform(example)

    def _collate_examples(
        self, batch: Batch, memory_format: torch.memory_format, examples: list[Example]
    ) -> Chunk:
        collated = default_collate([self._finish_example(batch, example) for example in examples])
        return Chunk([set_batch_format(collated, memory_format)])
