"""Lets `sample_params` run on tensors, and copies arrays to a device without synchronising."""

from typing import Any

import numpy as np
import torch

from emohevrdb.pipeline.backends import ArrayBackend, find_backend

# These copy from pinned memory in the background. MPS shares the host's memory instead.
_DEVICE_TYPES_WITH_STREAMS = ("cuda", "xpu")


def has_streams(device: torch.device) -> bool:
    return device.type in _DEVICE_TYPES_WITH_STREAMS


def copy_to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """PyTorch reuses pinned memory only after the copies from it have ended."""
    if tensor.is_cpu and has_streams(device):
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class TorchBackend(ArrayBackend):
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.is_on_host = device.type == "cpu"

    def asarray(self, values: Any) -> torch.Tensor:
        if not isinstance(values, torch.Tensor):
            values = torch.from_numpy(np.array(values, order="C"))
        return copy_to_device(self.cast(values, values.dtype), self._device)

    def where(self, condition: Any, if_true: Any, if_false: Any) -> torch.Tensor:
        return torch.where(condition, if_true, if_false)

    def cast(self, values: Any, dtype: Any) -> Any:
        dtype = getattr(torch, dtype) if isinstance(dtype, str) else dtype
        if dtype == torch.float64 and self._device.type == "mps":  # it has no float64
            dtype = torch.float32
        return values if values.dtype == dtype else values.to(dtype)

    def is_floating(self, values: Any) -> bool:
        return bool(values.is_floating_point())

    def take_channels(self, values: Any, channel_indices: Any) -> Any:
        return values.index_select(-1, self.asarray(channel_indices))


@find_backend.register
def _find_tensor_backend(tensor: torch.Tensor) -> ArrayBackend:
    return TorchBackend(tensor.device)
