"""Runs an `ExecutionPlan` on the host, for every interface.

The calling thread samples the first stage's parameters. Each job then reads a few samples,
transforms them, and writes them into the batch while they are still in the CPU cache.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from emohevrdb._support import threads
from emohevrdb.core.frame_stores import DecodedFrames, split_into_jobs
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.collation import Layout, PixelOutput
from emohevrdb.pipeline.copying import BUFFERS
from emohevrdb.pipeline.host_kernels import render_rows
from emohevrdb.pipeline.params import Normalization
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import ExecutionPlan, Stage, StageType
from emohevrdb.pipeline.schema import Schema, check_example
from emohevrdb.pipeline.seeds import Seeds
from emohevrdb.spec.tasks import Example

_FRAMES_IN_CPU_CACHE = 16


class Schedule[T](NamedTuple):
    """Jobs for the thread pool, and the function that makes one result of theirs."""

    jobs: Sequence[Callable[[], Any]]
    finish: Callable[[list[Any]], T]
    byte_count: int = 0  # the memory that the result takes, as far as it is known

    def run(self) -> T:
        return self.finish(threads.run(self.jobs))

    def start(self) -> threads.Work[T]:
        return threads.Work(self.jobs, self.finish, self.byte_count)


def schedule_batch(
    plan: ExecutionPlan, batch: Batch, layout: Layout, thread_count: int = 1
) -> Schedule[Example]:
    """The result has an array for each pixel field, and an array or a list for each other.

    `thread_count` threads share the jobs. It is 1 where other batches keep the threads busy.
    """
    parts = _sample_first_stage(plan, batch, thread_count)
    if len(plan.stages) == len(parts) == 1:
        return _schedule_columns(parts[0], layout, thread_count)
    output = PixelOutput(len(batch), layout, is_stacked=True)
    run = _StageRunner(plan.stages[1:], batch.seeds, batch.schema, output)
    jobs, finish, byte_count = run.schedule(parts, thread_count)
    return Schedule(jobs, lambda results: output.collate(finish(results)), byte_count)


def schedule_examples(
    plan: ExecutionPlan, batch: Batch, layout: Layout | None, thread_count: int = 1
) -> Schedule[list[Example]]:
    """The examples may differ in shape. Without `layout`, unchanged pixels are not copied."""
    parts = _sample_first_stage(plan, batch, thread_count)
    output = layout and PixelOutput(len(batch), layout, is_stacked=False)
    run = _StageRunner(plan.stages[1:], batch.seeds, batch.schema, output)
    return run.schedule(parts, thread_count)


def _sample_first_stage(plan: ExecutionPlan, batch: Batch, thread_count: int) -> list[Batch]:
    parts = plan.stages[0].sample_params(batch)
    if len(parts) == 1 and len(batch) % thread_count:
        parts[0].update_pixels(_preload_clips)
    return parts


def _preload_clips(column: PixelColumn) -> PixelColumn:
    """Decode on all threads first, because jobs of whole clips would leave some threads idle."""
    is_long = column.frame_indices.shape[1] > _FRAMES_IN_CPU_CACHE
    if not is_long or not _has_per_sample_params(column) or isinstance(column.store, DecodedFrames):
        return column
    distinct, inverse = column.find_distinct_frames(slice(None))
    store = DecodedFrames(column.store.read(distinct), BUFFERS)
    return replace(column, store=store, frame_indices=inverse)


def _has_per_sample_params(column: PixelColumn) -> bool:
    return not all(isinstance(params, Normalization) for params in column.params)


def _schedule_columns(batch: Batch, layout: Layout, thread_count: int) -> Schedule[Example]:
    """No step needs an example, so the fields other than pixels are final."""
    arrays, jobs = {}, []
    for name, column in batch.pixel_columns.items():
        arrays[name] = out = layout.empty((len(batch), *column.sample_shape), column.dtype)
        if _has_per_sample_params(column):
            frame_count = column.frame_indices.shape[1]
            spans = split_into_jobs(len(batch), thread_count, frame_count, _FRAMES_IN_CPU_CACHE)
        else:  # a job may take any run of frames
            column = replace(
                column, frame_indices=column.frame_indices.reshape(-1, 1), is_clip=False
            )
            out = out.reshape(-1, *column.frame_shape)
            spans = split_into_jobs(len(out), thread_count)
        jobs += [partial(render_rows, column, rows, out[rows]) for rows in spans]
    byte_count = sum(array.nbytes for array in arrays.values())
    return Schedule(jobs, lambda _: batch.columns | arrays, byte_count)


@dataclass(frozen=True)
class _StageRunner:
    """Takes one batch through `stages`, which follow the plan's first stage, as examples."""

    stages: tuple[Stage, ...]
    seeds: Seeds
    schema: Schema
    output: PixelOutput | None

    def schedule(self, parts: list[Batch], thread_count: int) -> Schedule[list[Example]]:
        jobs, byte_count = [], 0
        for part, start in zip(parts, accumulate(map(len, parts), initial=0), strict=False):
            columns = part.pixel_columns.values()
            frame_count = sum(column.frame_indices.shape[1] for column in columns)
            spans = _split_rows(len(part), frame_count, thread_count)
            jobs += [partial(self._run_first_job, part, rows, start + rows.start) for rows in spans]
            # A later stage may convert to float32.
            factor = np.dtype(np.float32).itemsize if self.stages else 1
            byte_count += factor * len(part) * sum(column.sample_bytes for column in columns)
        return Schedule(jobs, partial(self._finish, frame_count), byte_count)

    def _run_first_job(self, part: Batch, rows: slice, first_row: int) -> list[Example]:
        examples = self._render(part, rows, first_row, is_final=not self.stages)
        return self._run_thread_stages(0, examples, first_row) if self.stages else examples

    def _finish(self, frame_count: int, results: list[list[Example]]) -> list[Example]:
        examples = list(chain.from_iterable(results))
        for index, stage in enumerate(self.stages):
            if stage.type is StageType.FUNCTION:
                examples = stage.apply(examples, self.seeds, self.schema)
                if index + 1 < len(self.stages):
                    for example in examples:
                        check_example(example)
                jobs = [
                    partial(self._run_thread_stages, index + 1, examples[rows], rows.start)
                    for rows in _split_rows(len(examples), frame_count, threads.free_threads())
                ]
                # On another pool, or these jobs would wait behind those of later batches.
                examples = list(chain.from_iterable(threads.run(jobs, "transform")))
        return examples

    def _run_thread_stages(
        self, first_index: int, examples: list[Example], first_row: int
    ) -> list[Example]:
        """Run the stages from `first_index` up to the next function, or to the output."""
        seeds = self.seeds[first_row : first_row + len(examples)]
        for index, stage in enumerate(self.stages[first_index:], first_index):
            if stage.type is StageType.FUNCTION:
                return examples
            if stage.type is StageType.EXAMPLE:
                examples = stage.apply(examples, seeds, self.schema)
                continue
            is_final = index + 1 == len(self.stages)
            parts, examples = stage.sample_example_params(examples, seeds, self.schema), []
            for part in parts:
                rows = slice(0, len(part))
                examples += self._render(part, rows, first_row + len(examples), is_final)
            if is_final:
                return examples
        if self.output:
            self.output.copy_examples(examples, first_row)
        return examples

    def _render(self, part: Batch, rows: slice, first_row: int, is_final: bool) -> list[Example]:
        pixels = {}
        for name, column in part.pixel_columns.items():
            out = None
            if is_final and self.output:
                output_rows = slice(first_row, first_row + rows.stop - rows.start)
                out = self.output.get_array(name, output_rows, column.sample_shape, column.dtype)
            pixels[name] = render_rows(column, rows, out)
        return part.get_examples(rows, pixels)


def _split_rows(row_count: int, frames_per_row: int, thread_count: int) -> list[slice]:
    if not frames_per_row:  # nothing would release the GIL
        return [slice(0, row_count)]
    return split_into_jobs(row_count, thread_count, frames_per_row, _FRAMES_IN_CPU_CACHE)
