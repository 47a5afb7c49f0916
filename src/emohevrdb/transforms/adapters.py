"""Runs a transform inside Hugging Face datasets, on rows that Pillow has decoded."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from emohevrdb._support.threads import free_threads
from emohevrdb.pipeline.batch import group_examples
from emohevrdb.pipeline.collation import collate_lists
from emohevrdb.pipeline.executor import schedule_examples
from emohevrdb.pipeline.plan import ExecutionPlan
from emohevrdb.pipeline.schema import Schema, check_example
from emohevrdb.pipeline.seeds import derive_seeds, sample_global_seed
from emohevrdb.spec.tasks import PIXEL_FIELDS
from emohevrdb.transforms.base import Compose, Step, flatten_steps
from emohevrdb.transforms.checks import parse_names

Columns = Mapping[str, Sequence[Any]]
_DTYPES = {"activations": np.float32, "frame_timestamps_ms": np.int64}


def for_huggingface(
    transform: Step, *, per_frame: Collection[str] = ()
) -> Callable[[Columns], dict[str, list[Any]]]:
    """Return a function for `with_transform` or `map(batched=True)`, giving lists of NumPy arrays.

    It is seeded from NumPy's global state, which PyTorch seeds apart for each worker and epoch.

    Args:
        transform: One of these transforms, or a function of an example.
        per_frame: The custom columns whose first axis is time, so that they follow the frames.
    """
    return partial(_transform_batch, Compose([transform]), per_frame=parse_names(per_frame))


def _transform_batch(
    transform: Step, batch: Columns, per_frame: Collection[str] = ()
) -> dict[str, list[Any]]:
    columns = dict(batch)
    if any(np.isscalar(column) or isinstance(column, Image.Image) for column in columns.values()):
        raise TypeError("for_huggingface takes batches. Pass batched=True to map.")
    examples = [
        {name: _from_row(name, value) for name, value in zip(columns, row, strict=True)}
        for row in zip(*columns.values(), strict=True)
    ]
    if not examples:
        return {name: [] for name in columns}
    for example in examples:
        check_example(example)
    schema = Schema.from_example(examples[0]).with_per_frame(per_frame)
    seeds = derive_seeds(sample_global_seed(examples[0].get("id")), np.arange(len(examples)))
    plan, results = ExecutionPlan.create(flatten_steps(transform), columns), []
    for group in group_examples(examples, seeds, schema):
        results += schedule_examples(plan, group, None, free_threads()).run()
    return {str(name): values for name, values in collate_lists(results).items()}


def _from_row(name: str, value: Any) -> Any:
    if name in _DTYPES:
        return np.asarray(value, _DTYPES[name])
    if name not in PIXEL_FIELDS:
        return value
    if isinstance(value, Image.Image):
        return np.array(value.convert("RGB"))
    if name.endswith("frames") and isinstance(value, list):
        return np.stack([_from_row("image", frame) for frame in value])
    return value
