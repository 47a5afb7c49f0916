"""The device kernels as a module, for the batches of any loader."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import torch

from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import ExecutionPlan, Stage, StageType
from emohevrdb.pipeline.seeds import derive_seeds
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example
from emohevrdb.torch.device_kernels import render_column
from emohevrdb.torch.randomness import sample_seed
from emohevrdb.torch.tensors import TensorFrames
from emohevrdb.transforms.base import Compose, Step
from emohevrdb.transforms.checks import parse_names

_PIXEL_FIELDS_BY_RANK = {4: "image", 5: "frames"}


class BatchTransform(torch.nn.Module):
    """Applies this library's transforms to a batch of tensors, on the device of those tensors.

    Each sample gets its own parameters, which `torch.manual_seed` repeats.

    Args:
        steps: A transform, a `Compose` or a list of transforms.
        per_frame: The custom fields whose first axis in an example is time.

    Raises:
        TypeError: A step runs only on the host, as a function or `MappedLBP` does.
    """

    def __init__(self, steps: Step | Iterable[Step], *, per_frame: Collection[str] = ()) -> None:
        super().__init__()
        self.steps = Compose([steps] if callable(steps) else steps).steps
        self.per_frame = parse_names(per_frame)
        self._create_stage(())

    def forward(self, batch: Any) -> Any:
        """Return the transformed batch, in the same form. The input is not changed.

        Args:
            batch: A dict of fields, with uint8 pixels as (B, C, H, W) or (B, T, C, H, W); such a
                pixel tensor alone; or an `(input, label)` pair whose input is either.
        """
        if isinstance(batch, Mapping):
            return self._transform_fields(dict(batch))
        if isinstance(batch, list | tuple) and len(batch) == 2:
            pair = self.forward(batch[0]), batch[1]
            return list(pair) if isinstance(batch, list) else pair
        if isinstance(batch, torch.Tensor) and (name := _PIXEL_FIELDS_BY_RANK.get(batch.ndim)):
            return self._transform_fields({name: batch})[name]
        description = (
            tuple(batch.shape) if isinstance(batch, torch.Tensor) else type(batch).__name__
        )
        raise TypeError(
            "batch must be a dict of fields, a pixel tensor of (B, C, H, W) or (B, T, C, H, W), or "
            f"an (input, label) pair, got {description}. Pass activations as "
            "{'activations': tensor}."
        )

    def extra_repr(self) -> str:
        return ", ".join(map(repr, self.steps))

    def _create_stage(self, field_names: Collection[str]) -> Stage:
        stages = ExecutionPlan.create(self.steps, field_names).stages
        for stage in stages:
            for step in stage.steps:
                if stage.type is not StageType.BATCH or step.get_traits().reads_examples:
                    name = getattr(step, "__name__", type(step).__name__)
                    raise TypeError(
                        f"{name} runs only on the host, so BatchTransform cannot apply it. "
                        "Pass it to the dataset as example_transform=."
                    )
        return stages[0]

    def _transform_fields(self, fields: Example) -> Example:
        sample_count = _check_fields(fields)
        frames = {
            name: fields[name].flatten(0, -4).movedim(1, -1)
            for name in fields.keys() & PIXEL_FIELDS
        }
        for name, tensor in frames.items():
            indices = np.arange(len(tensor)).reshape(fields[name].shape[:-3])
            fields[name] = PixelColumn.from_store(TensorFrames(tensor), indices)
        stage = self._create_stage(fields)
        is_random = any(step.get_traits().is_random for step in stage.steps)
        seeds = derive_seeds(sample_seed() if is_random else 0, np.arange(sample_count))
        (batch,) = stage.sample_params(Batch.from_columns(fields, seeds, self.per_frame))
        return batch.columns | {
            name: render_column(column, frames[name], torch.contiguous_format)
            for name, column in batch.pixel_columns.items()
        }


def _check_fields(fields: Example) -> int:
    """Return the batch size."""
    inputs = {name: fields[name] for name in (*PIXEL_FIELDS, "activations") if name in fields}
    if not inputs:
        raise ValueError(
            f"batch must have activations or one of {', '.join(PIXEL_FIELDS)}, got {list(fields)}."
        )
    for name, value in fields.items():
        is_image = isinstance(value, torch.Tensor) and value.dtype == torch.uint8 and value.ndim > 3
        if is_image and not inputs.keys() & PIXEL_FIELDS:
            raise ValueError(
                f"The field {name!r} holds pixels, but transforms act only on "
                f"{', '.join(PIXEL_FIELDS)}. Rename it after the transform."
            )
    for name, value in inputs.items():
        if not isinstance(value, torch.Tensor):
            raise TypeError(f"{name} must be a tensor, got a {type(value).__name__}.")
        if name == "activations":
            expected, is_valid = "(B, 63) or (B, T, 63)", value.ndim in (2, 3)
        else:
            expected = "(B, T, 3, H, W)" if name.endswith("frames") else "(B, 3, H, W)"
            is_valid = _PIXEL_FIELDS_BY_RANK.get(value.ndim) == name.removeprefix("side_")
            is_valid = is_valid and value.shape[-3] in (3, 6)  # MappedLBP may add three
        if not is_valid or not value.numel():
            raise ValueError(f"{name} must have the shape {expected}, got {tuple(value.shape)}.")
    shapes = {name: tuple(value.shape) for name, value in inputs.items()}
    # (B,) for stills and (B, T) for clips.
    if len({shape[: -1 if name == "activations" else -3] for name, shape in shapes.items()}) > 1:
        raise ValueError(f"The fields must agree in batch size and clip length, got {shapes}.")
    return len(next(iter(inputs.values())))
