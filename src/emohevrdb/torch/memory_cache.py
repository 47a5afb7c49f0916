"""Decoded frames and activations, held in the memory of the host or of a device."""

import math
from collections.abc import Sequence
from multiprocessing.context import get_spawning_popen
from typing import Any, Self

import numpy as np
import torch
from torch.utils.data import get_worker_info

from emohevrdb._support import threads
from emohevrdb._support.memory import get_available_host_bytes
from emohevrdb._support.progress import progress_bar
from emohevrdb.core.dataset import Dataset, Positions
from emohevrdb.core.decoding import UndecodedBatch
from emohevrdb.core.frame_stores import DecodedFrames, FrameStore
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.collation import Layout
from emohevrdb.pipeline.copying import BUFFERS
from emohevrdb.pipeline.executor import Schedule, schedule_batch
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import ExecutionPlan
from emohevrdb.pipeline.schema import POINT_FIELDS, Role
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.tasks import Example
from emohevrdb.torch.backend import TorchBackend
from emohevrdb.torch.tensors import TensorFrames
from emohevrdb.transforms.base import Step, Transform

_FRAMES_PER_CHUNK = 128
_RESERVED_BYTES = 1 << 28  # for the batches


class MemoryCache:
    """The inputs of `source`, after the cacheable transforms of `steps`. Its selections share it.

    Attributes:
        steps: The transforms that have been applied to the frames.
    """

    def __init__(self, source: Dataset, steps: Sequence[Step], device: torch.device) -> None:
        self.device = device
        self.steps = [steps[index] for index in find_cacheable_steps(steps, source)]
        self._source = source
        self._rows, self._row_indices = np.unique(source.get_rows(range(len(source))), True)
        # The placeholder keeps the activations from being read before memory has been checked.
        frame_indices = list(
            source.undecoded(self._row_indices, activations=()).references.values()
        )
        self._frame_numbers = np.unique(np.array(frame_indices, np.intp))
        self._tensors: dict[str, torch.Tensor] | None = self._fill()

    def __getstate__(self) -> dict[str, Any]:
        """A stored pickle holds no pixels, and refills. A child process shares the memory."""
        if not get_spawning_popen():
            return vars(self) | {"_tensors": None}
        self._tensors = {
            name: _copy_to_shared_memory(tensor) for name, tensor in self._get_tensors().items()
        }
        return vars(self)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def get_remaining_steps(self, steps: Sequence[Step], source: Dataset) -> list[Step]:
        """Return `steps` without those that the frames have been through."""
        indices = find_cacheable_steps(steps, source)[: len(self.steps)]
        if [repr(steps[index]) for index in indices] != list(map(repr, self.steps)):
            raise ValueError(
                f"The frames were cached after {self.steps}, so example_transform must begin with "
                f"the same, got {list(steps)}. To decode anew, wrap the dataset's `source`."
            )
        return [step for index, step in enumerate(steps) if index not in indices]

    def read(self, source: Dataset, indices: Positions, *, on_host: bool) -> UndecodedBatch:
        """Return samples of a selection of the cached dataset.

        Activations are a tensor on the cache's device, unless `on_host` asks for an array.
        """
        if self.device.type != "cpu" and get_worker_info() is not None:
            raise RuntimeError(
                f"A worker process cannot read the cache on {self.device}. "
                "Pass num_workers=0, or cache_device='cpu'."
            )
        tensors = self._get_tensors()
        activations: Any = None
        slots = np.searchsorted(self._rows, source.get_rows(indices))
        if "activations" in tensors and self.device.type == "cpu":
            activations = tensors["activations"].numpy()[slots]
        elif "activations" in tensors and not on_host:
            activations = tensors["activations"][TorchBackend(self.device).asarray(slots)]
        return self.replace_frames(source.undecoded(indices, activations))

    def replace_frames(self, batch: UndecodedBatch) -> UndecodedBatch:
        """Return `batch` with frame indices into the cache."""
        if (frames := self._get_tensors().get("frames")) is None:
            return batch
        store = (
            DecodedFrames(frames.numpy(), BUFFERS, is_shared=True)
            if frames.is_cpu
            else TensorFrames(frames)
        )
        references = {
            k: np.searchsorted(self._frame_numbers, v) for k, v in batch.references.items()
        }
        return batch._replace(references=references, store=store)

    def _get_tensors(self) -> dict[str, torch.Tensor]:
        if self._tensors is None:
            self._tensors = self._fill()
        return self._tensors

    def _fill(self) -> dict[str, torch.Tensor]:
        source, tensors, count = self._source, {}, len(self._frame_numbers)
        store = source.undecoded([], activations=()).store
        frame_shape = (
            self._schedule(store, self._frame_numbers[:1]).run()["image"].shape[1:] if count else ()
        )
        shapes = [field.shape for field in source.task.inputs() if field.name == "activations"]
        activation_bytes = sum(4 * len(self._rows) * math.prod(shape) for shape in shapes)
        self._require_memory(count * math.prod(frame_shape) + activation_bytes, frame_shape)
        if count:
            frames = torch.empty((count, *frame_shape), dtype=torch.uint8, device=self.device)
            starts = range(0, count, _FRAMES_PER_CHUNK)
            chunks = (self._frame_numbers[start : start + _FRAMES_PER_CHUNK] for start in starts)
            started = threads.ahead(self._schedule(store, chunk).start() for chunk in chunks)
            with progress_bar(f"Caching frames on {self.device}", count, " frames") as bar:
                for start, work in zip(starts, started, strict=True):
                    pixels = work.result()["image"]
                    if frames.is_cpu:  # PyTorch's threads would compete with the decoder's
                        frames.numpy()[start : start + len(pixels)] = pixels
                    else:
                        frames[start : start + len(pixels)] = torch.from_numpy(pixels)
                    bar.update(len(pixels))
            tensors["frames"] = frames
        if shapes:
            activations = source[self._row_indices].column("activations")
            tensors["activations"] = torch.from_numpy(activations).to(self.device)
        return tensors

    def _schedule(self, store: FrameStore, frame_numbers: Indices) -> Schedule[Example]:
        columns = {"image": PixelColumn.from_store(store, frame_numbers)}
        batch = Batch.from_columns(columns, np.zeros(len(frame_numbers), np.uint64))
        layout = Layout(is_planar=False, allocate=BUFFERS.empty)
        return schedule_batch(ExecutionPlan.create(self.steps, columns), batch, layout)

    def _require_memory(self, byte_count: int, frame_shape: tuple[int, ...]) -> None:
        required, available = byte_count + _RESERVED_BYTES, _get_available_bytes(self.device)
        if available is None or required <= available:
            return
        remedies = [
            "begin example_transform with a smaller Resize",
            "load one view or fewer samples",
        ]
        if self.device.type != "cpu":
            remedies.append("pass cache_device='cpu'")
        raise MemoryError(
            f"cache_device='{self.device}' needs {required / 1e9:,.2f} GB for "
            f"{len(self._frame_numbers):,} frames of shape {frame_shape}, but "
            f"{available / 1e9:,.2f} GB are free. To need less, {', '.join(remedies)}, "
            "or use cache_dir= instead."
        )


def find_cacheable_steps(steps: Sequence[Step], source: Dataset) -> list[int]:
    """Return the indices of the leading deterministic pixel transforms.

    Frame selections and transforms of activations commute with those, so they may lie between.
    """
    if not source.task.has_pixels or any(field.name in POINT_FIELDS for field in source.fields):
        return []
    indices = []
    for index, step in enumerate(steps):
        if not isinstance(step, Transform) or step.has_user_code:
            break
        traits = step.get_traits()
        if traits.is_cacheable:
            indices.append(index)
        elif Role.PIXELS in traits.roles:
            break
    return indices


def _copy_to_shared_memory(tensor: Any) -> Any:
    """A copy, because `share_memory_` would free memory that a reading thread may be using."""
    return (
        tensor
        if tensor.is_shared()
        else tensor.new_empty(tensor.shape).share_memory_().copy_(tensor)
    )


def _get_available_bytes(device: torch.device) -> int | None:
    if device.type == "cpu":
        return get_available_host_bytes()
    if device.type == "meta":
        return None
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    unused = torch.accelerator.memory_reserved(device) - torch.accelerator.memory_allocated(device)
    return torch.accelerator.get_memory_info(device)[0] + unused
