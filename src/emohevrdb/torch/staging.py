"""The host's part of a batch whose last stage runs on a device: parameters and uint8 frames."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch.utils.data import get_worker_info

from emohevrdb._support import threads
from emohevrdb.core.frame_stores import FrameStore
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.copying import new_array
from emohevrdb.pipeline.executor import schedule_examples
from emohevrdb.pipeline.plan import ExecutionPlan, StageType
from emohevrdb.pipeline.schema import check_example
from emohevrdb.spec.tasks import Example
from emohevrdb.torch.backend import has_streams
from emohevrdb.torch.chunks import Chunk
from emohevrdb.torch.tensors import TensorFrames, collate_columns, get_torch_dtype


def start_staging(
    plan: ExecutionPlan, batch: Batch, device: torch.device, memory_format: torch.memory_format
) -> threads.Work[Chunk]:
    """Run all of `plan` but the kernels of its last stage, which is a `BATCH` stage."""
    *host_stages, device_stage = plan.stages
    if not host_stages:
        chunk, jobs, byte_count = _create_chunk(
            device_stage.sample_params(batch), device, memory_format
        )
        return threads.Work(jobs, lambda _: chunk, byte_count)

    def stage_examples(examples: list[Example]) -> Chunk:
        if host_stages[-1].type is StageType.FUNCTION:
            for example in examples:
                check_example(example)
        parts = device_stage.sample_example_params(examples, batch.seeds, batch.schema)
        chunk, jobs, _ = _create_chunk(parts, device, memory_format)
        threads.run(jobs, "transform")
        return chunk

    schedule = schedule_examples(ExecutionPlan(tuple(host_stages)), batch, None)
    return schedule.start().then(stage_examples)


def _create_chunk(
    parts: list[Batch], device: torch.device, memory_format: torch.memory_format
) -> tuple[Chunk, list[Callable[[], None]], int]:
    """Return a chunk, the jobs that read its frames, and the size of those in bytes."""
    part_fields, part_columns, jobs, byte_count = [], [], [], 0
    for part in parts:
        columns, frames = part.pixel_columns, {}
        for name, column in columns.items():
            if isinstance(column.store, TensorFrames) and column.store.frames.device == device:
                frames[name], frame_indices = column.store.frames, column.frame_indices
            else:
                distinct, frame_indices = column.find_distinct_frames(slice(None))
                capacity = column.frame_indices.size  # one size for every batch, for the allocator
                frames[name] = _allocate_frames(column.store, capacity, device)[: len(distinct)]
                jobs += column.store.create_read_jobs(distinct, frames[name].numpy(), 1)
                byte_count += frames[name].nbytes
            # Without its store, the column can be sent from a worker.
            columns[name] = replace(column, store=None, frame_indices=frame_indices)  # type: ignore[arg-type]
        part_fields.append(collate_columns(part.columns, part.schema, memory_format) | frames)
        part_columns.append(columns)
    return Chunk(part_fields, part_columns), jobs, byte_count


def _allocate_frames(store: FrameStore, count: int, device: torch.device) -> torch.Tensor:
    shape = count, *store.frame_shape
    if has_streams(device) and get_worker_info() is None:  # a worker must not initialise CUDA
        return torch.empty(shape, dtype=get_torch_dtype(store.dtype), device="cpu", pin_memory=True)
    return torch.from_numpy(new_array(shape, store.dtype))
