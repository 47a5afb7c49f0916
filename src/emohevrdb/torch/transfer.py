"""Copies chunks to a device one step ahead. The host never waits for a copy."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch

from emohevrdb.torch.backend import copy_to_device, has_streams
from emohevrdb.torch.chunks import Chunk
from emohevrdb.torch.tensors import map_tensors


def resolve_device(device: torch.device | str | int) -> torch.device:
    """Add the current index to a device such as "cuda". Raises if the device is unavailable."""
    return torch.empty(0, device=device).device


def start_copy(chunk: Chunk, device: torch.device, overlaps: bool) -> Callable[[], Chunk]:
    """Start copying, and return the function that hands the result to the current stream.

    With `overlaps`, the copy runs on a stream of its own, beside the model.
    """
    if not (overlaps and has_streams(device)):
        result = replace(
            chunk, parts=map_tensors(partial(copy_to_device, device=device), chunk.parts)
        )
        return lambda: result
    module, copies = torch.get_device_module(device), []

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.device != device:
            copies.append(tensor := copy_to_device(tensor, device))
        return tensor

    with module.stream(stream := _get_copy_stream(device)):
        result = replace(chunk, parts=map_tensors(copy, chunk.parts))
    event = stream.record_event()

    def receive() -> Chunk:
        (current := module.current_stream(device)).wait_event(event)
        for tensor in copies:  # or the allocator would reuse it while the model still reads it
            tensor.record_stream(current)
        return result

    return receive


class DevicePrefetcher:
    """Yields each chunk once the copy of the next has started. An error keeps its chunk's turn."""

    def __init__(self, chunks: Iterator[Chunk], device: torch.device, overlaps: bool) -> None:
        self._chunks, self._device, self._overlaps = chunks, device, overlaps
        self._prefetched: Callable[[], Chunk] | Exception | None = None

    def __iter__(self) -> Iterator[Chunk]:
        return self

    def __next__(self) -> Chunk:
        current = self._start_next() if self._prefetched is None else self._prefetched
        self._prefetched = self._start_next()
        if not isinstance(current, Exception):
            return current()
        try:
            raise current
        finally:
            del current  # its traceback holds this frame

    def _start_next(self) -> Callable[[], Chunk] | Exception:
        try:
            return start_copy(next(self._chunks), self._device, self._overlaps)
        except StopIteration:
            return StopIteration()  # without a traceback, whose frames would keep the last batch
        except Exception as error:
            return error


@cache
def _get_copy_stream(device: torch.device) -> Any:
    """One for all epochs, since PyTorch keeps freed memory apart for each stream."""
    return torch.get_device_module(device).Stream(device)
