"""Copies pixels between memory layouts, with one release of the GIL for a whole clip.

They need only NumPy. OpenCV, if it is installed, makes them two to ten times as fast.
"""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emohevrdb.core.buffers import BufferPool

Array = NDArray[Any]
Numbers = Sequence[float]

_MAX_OPENCV_CHANNELS = 8

# For a clip between two steps. Fresh memory would cost more than most of the steps do.
BUFFERS = BufferPool()
new_array = BUFFERS.empty


def mirror_pixels(pixels: Array, out: Array) -> None:
    """Swap left and right in (..., H, W, C). `out` is contiguous, and may be `pixels`."""
    if cv2 := _find_opencv_for(pixels):
        rows = pixels.reshape(-1, *pixels.shape[-2:])
        cv2.flip(rows, 1, out.reshape(rows.shape))
        return
    for channel in range(pixels.shape[-1]):  # several times faster than pixels of three bytes
        out[..., channel] = pixels[..., ::-1, channel]


def copy_into(out: Array, pixels: Array) -> None:
    """Both are (..., H, W, C). In memory, `out` is that or (..., C, H, W)."""
    if not out.flags.c_contiguous and (cv2 := _find_opencv_for(pixels)):
        cv2.split(_flatten_frames(pixels), _get_planes(out))
    else:
        out[...] = pixels


def scale_into(out: Array, pixels: Array, scales: Numbers, offsets: Numbers) -> None:
    """As `copy_into`, while taking each channel times its scale, plus its offset, to float32."""
    frames, planes = _flatten_frames(pixels), _get_planes(out)
    if not (cv2 := _find_opencv_for(pixels)):
        for channel, plane in enumerate(planes):
            np.multiply(frames[..., channel], np.float32(scales[channel]), out=plane)
            plane += offsets[channel]
        return
    shape = len(planes), *planes[0].shape
    sources = cv2.split(frames, list(new_array(shape, pixels.dtype)))
    targets = list(new_array(shape, np.float32)) if out.flags.c_contiguous else planes
    for source, scale, offset, target in zip(sources, scales, offsets, targets, strict=True):
        cv2.addWeighted(source, scale, source, 0, offset, target, cv2.CV_32F)
    if targets is not planes:
        cv2.merge(targets, _flatten_frames(out))


def _flatten_frames(pixels: Array) -> Array:
    """A view with a row per frame, which OpenCV takes for one wide image."""
    height, width, channels = pixels.shape[-3:]
    return pixels.reshape(-1, height * width, channels)


def _get_planes(pixels: Array) -> list[Array]:
    return list(_flatten_frames(pixels).transpose(2, 0, 1))


def _find_opencv_for(pixels: Array) -> Any:
    is_known = pixels.dtype in (np.uint8, np.float32) and pixels.size > 0
    return _import_opencv() if is_known and pixels.shape[-1] <= _MAX_OPENCV_CHANNELS else None


@cache
def _import_opencv() -> Any:
    """Not through `pipeline.opencv`: reading alone must not change OpenCV's settings."""
    try:
        return import_module("cv2")
    except ImportError:
        return None
