"""Applies pixel parameters on the host, in OpenCV and NumPy, without holding the GIL.

A kernel takes the parameters of a whole batch, the `rows` to process, and their (N, T, H, W, C)
pixels. It never samples.
"""

from collections.abc import Iterator
from typing import Any, assert_never

import numpy as np

from emohevrdb.pipeline.copying import Array, copy_into, mirror_pixels, new_array, scale_into
from emohevrdb.pipeline.params import (
    Chromaticity,
    ColorJitter,
    FrameMask,
    FrameMean,
    Normalization,
    Occlusion,
    PixelParams,
)
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.warps import Warp

_LEVELS = np.arange(256, dtype=np.uint8)
_MAX_UNCOPIED_FRAME_BYTES = 1 << 16


def render_rows(column: PixelColumn, rows: slice, out: Array | None = None) -> Array:
    """Read and transform `rows` of `column`, into `out` if it is given, in either memory layout."""
    params = list(column.params)
    normalization = params.pop() if params and isinstance(params[-1], Normalization) else None
    frame_indices = column.frame_indices[rows]
    if not column.params and out is not None and out.flags.c_contiguous:
        column.store.read_into(frame_indices.ravel(), out.reshape(-1, *column.frame_shape))
        return out
    if params and isinstance(params[0], Warp) and frame_indices.shape[1] > 1:
        pixels = _warp_distinct_frames(column, params[0], rows)
        del params[0]
    else:
        pixels = column.store.read(frame_indices)
    for entry in params:
        pixels = apply_kernel(entry, rows, pixels)
    pixels = pixels.reshape(-1, *column.sample_shape)
    if isinstance(normalization, Normalization):
        return _normalize(normalization, pixels, out)
    if out is None:
        return pixels
    copy_into(out, pixels)
    return out


def apply_kernel(params: PixelParams, rows: slice, pixels: Array) -> Array:
    match params:
        case Warp():
            out = new_array((*pixels.shape[:2], *params.output_size, pixels.shape[4]), pixels.dtype)
            frames = _halve_frames(params, pixels)
            for row, clip, target in zip(range(rows.start, rows.stop), frames, out, strict=True):
                _warp_clip(params, row, clip, target)
            return out
        case ColorJitter():
            return _jitter_colors(params, rows, pixels)
        case FrameMask():
            for index in np.flatnonzero(params.has_mask[rows]):
                pixels[index, params.is_masked[rows][index]] = _average_frames(pixels[index])
            return pixels
        case FrameMean():
            means = np.stack([_average_frames(clip) for clip in pixels])
            return means[:, None].repeat(params.frame_count, axis=1)
        case Occlusion():
            return np.asarray(np.multiply(pixels, params.is_visible, out=new_array(pixels.shape)))
        case Chromaticity():
            frames = pixels.reshape(-1, *pixels.shape[2:])
            return np.stack([_compute_chromaticity(frame) for frame in frames]).reshape(
                pixels.shape
            )
        case Normalization():
            return _normalize(params, pixels, None)
    assert_never(params)


def _warp_distinct_frames(column: PixelColumn, warp: Warp, rows: slice) -> Array:
    """A repeated frame is decoded and warped once."""
    distinct, inverse = column.find_distinct_frames(rows)
    frames = _halve_frames(warp, column.store.read(distinct))
    frame_shape = *warp.output_size, frames.shape[-1]
    warped = new_array((inverse.size, *frame_shape), frames.dtype)  # one size, for the pool
    for row, (first, last) in enumerate(inverse[:, [0, -1]].tolist(), rows.start):
        _warp_clip(warp, row, frames[first : last + 1], warped[first : last + 1])
    if len(distinct) == inverse.size:
        return warped.reshape(*inverse.shape, *frame_shape)
    return warped.take(inverse, 0, new_array((*inverse.shape, *frame_shape), warped.dtype), "clip")


def _halve_frames(warp: Warp, pixels: Array) -> Array:
    """All frames form one tall image, because no 2x2 block spans two of them."""
    for _ in range(warp.halving_count):
        from emohevrdb.pipeline.opencv import cv2

        *leading, height, width, channels = pixels.shape
        out = new_array((*leading, height // 2, width // 2, channels), pixels.dtype)
        source, target = pixels.reshape(-1, width, channels), out.reshape(-1, width // 2, channels)
        cv2.resize(source, target.shape[1::-1], target, interpolation=cv2.INTER_AREA)
        pixels = out
    return pixels


def _warp_clip(warp: Warp, row: int, clip: Array, out: Array) -> None:
    left, top, right, bottom = warp.pixel_windows[row].tolist()
    clip = clip[:, top:bottom, left:right]
    is_flipped = warp.is_axis_aligned and warp.matrices[row, 0, 0] < 0
    if warp.is_axis_aligned and clip.shape == out.shape:  # this needs no OpenCV
        if is_flipped:
            mirror_pixels(clip, out)
        else:
            out[...] = clip
        return

    from emohevrdb.pipeline.opencv import cv2

    size = warp.output_size[::-1]
    pairs = zip(_filter_frames(warp, clip), out, strict=True)
    if warp.is_axis_aligned:
        for frame, target in pairs:
            cv2.resize(frame, size, target)
        if is_flipped:
            mirror_pixels(out, out)
        return
    resample: Any = cv2.warpAffine if warp.is_affine else cv2.warpPerspective
    matrix = warp.pixel_matrices[row, : 2 if warp.is_affine else 3]
    for frame, target in pairs:
        resample(frame, matrix, size, target, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _filter_frames(warp: Warp, clip: Array) -> Iterator[Array]:
    """Yield each frame, blurred if it is reduced, in a buffer that the next one overwrites."""
    from emohevrdb.pipeline.opencv import cv2

    weights = warp.blur_weights
    if weights is None and (warp.is_axis_aligned or clip[0].nbytes <= _MAX_UNCOPIED_FRAME_BYTES):
        yield from clip
        return
    buffer = np.empty(clip.shape[1:], clip.dtype)
    for frame in clip:
        if weights is None:
            buffer[...] = frame  # a rotation reads out of order; a copy fills the CPU cache sooner
        else:
            cv2.sepFilter2D(frame, -1, weights[1], weights[0], buffer)
        yield buffer


def _jitter_colors(params: ColorJitter, rows: slice, pixels: Array) -> Array:
    from emohevrdb.pipeline.opencv import cv2

    out = new_array(pixels.shape)
    shape = len(pixels), -1, *pixels.shape[-2:]
    arrays = params.contrast, params.brightness, params.level_ranges, params.solarize_thresholds
    values = (array[rows].tolist() for array in arrays)
    samples = zip(pixels.reshape(shape), out.reshape(shape), *values, strict=True)
    for source, target, gain, brightness, (low, high), threshold in samples:
        red, green, blue = ((1 - gain) * mean + brightness for mean in cv2.mean(source)[:3])
        matrix = np.array([[gain, 0, 0, red], [0, gain, 0, green], [0, 0, gain, blue]])
        cv2.transform(source, matrix, target)
        if low > 0:
            cv2.max(target, (round(low),) * 4, target)
        if high < 255:
            cv2.threshold(target, round(high), 0, cv2.THRESH_TRUNC, target)
        if threshold < 255:
            cv2.LUT(target, np.where(threshold < _LEVELS, ~_LEVELS, _LEVELS), target)
    return out


def _average_frames(clip: Array) -> Array:
    mean = clip.mean(axis=0, dtype=np.float32 if clip.dtype == np.uint8 else np.float64)
    return np.asarray(mean if clip.dtype.kind == "f" else np.rint(mean), clip.dtype)


def _compute_chromaticity(frame: Array) -> Array:
    planes = np.moveaxis(frame, -1, 0).astype(np.float32, order="C")
    planes += ~planes.any(axis=0)
    return np.stack(list(np.rint(255 * planes / planes.sum(axis=0)).astype(np.uint8)), axis=-1)


def _normalize(params: Normalization, pixels: Array, out: Array | None) -> Array:
    out = new_array(pixels.shape, np.float32) if out is None else out
    scale_into(out, pixels, params.scales, params.offsets)
    return out
