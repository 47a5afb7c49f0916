"""Applies pixel parameters in PyTorch operations, on any device, without reading a value back.

A kernel takes float32 (B, T, C, H, W) pixels, which it may overwrite. Levels are rounded only where
a later step is sensitive to that, so results differ from the host's by a fraction of a level.
"""

import math
from typing import Any, assert_never

import numpy as np
import torch
from torch.nn import functional

from emohevrdb.pipeline.backends import append_axes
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
from emohevrdb.pipeline.warps import Size, Warp
from emohevrdb.torch.backend import TorchBackend
from emohevrdb.torch.tensors import set_memory_format

Tensor = torch.Tensor


def render_column(
    column: PixelColumn, frames: Tensor, memory_format: torch.memory_format
) -> Tensor:
    """Gather the frames of `column` from the (N, H, W, C) `frames`, and apply its kernels."""
    backend = TorchBackend(frames.device)
    pixels = _gather_frames(frames, backend.asarray(column.frame_indices)).movedim(-1, -3)
    if column.params:
        has_levels = frames.dtype == torch.uint8
        if not isinstance(column.params[0], Warp):  # a warp converts as it masks
            pixels = _convert_to_float(pixels)
        for params in column.params:
            pixels = _apply_kernel(params, pixels, backend)
            if has_levels and isinstance(params, Warp) and params.is_axis_aligned:
                pixels.round_()  # so that a flip or a crop is exact
            has_levels &= not isinstance(params, Normalization)
        if has_levels:
            pixels = pixels.round_().to(torch.uint8)
    pixels = pixels if column.is_clip else pixels[:, 0]
    return set_memory_format(pixels, memory_format)


def _gather_frames(frames: Tensor, indices: Tensor) -> Tensor:
    """A GPU copies one element for each thread, so bytes move fastest as 64-bit words."""
    is_aligned = frames.storage_offset() % 8 == math.prod(frames.shape[1:]) % 8 == 0
    if not (frames.dtype == torch.uint8 and frames.is_contiguous() and is_aligned):
        return frames[indices]
    words = frames.flatten(1).view(torch.int64)[indices]
    return words.view(torch.uint8).view(*indices.shape, *frames.shape[1:])


def _convert_to_float(pixels: Tensor) -> Tensor:
    return pixels.to(torch.float32, memory_format=torch.contiguous_format).contiguous()


def _apply_kernel(params: PixelParams, pixels: Tensor, backend: TorchBackend) -> Tensor:
    match params:
        case Warp():
            return _warp(params, pixels, backend)
        case ColorJitter():
            return _jitter_colors(params, pixels, backend)
        case FrameMask():
            rows = backend.asarray(np.flatnonzero(params.has_mask))
            clips, is_masked = pixels[rows], backend.asarray(params.is_masked)[rows]
            masked = torch.where(append_axes(is_masked, 5), clips.mean(1, keepdim=True), clips)
            return pixels.index_copy_(0, rows, masked)
        case FrameMean():
            return pixels.mean(1, keepdim=True).repeat(1, params.frame_count, 1, 1, 1)
        case Occlusion():
            return pixels.mul_(backend.asarray(params.is_visible[..., 0]))
        case Chromaticity():
            pixels = pixels.round_().add_(pixels.sum(2, keepdim=True) == 0)
            return pixels.mul_(255 / pixels.sum(2, keepdim=True))
        case Normalization():
            scales, offsets = _upload([params.scales, params.offsets], backend)[..., None, None]
            return torch.addcmul(offsets, pixels, scales)
    assert_never(params)


def _warp(warp: Warp, pixels: Tensor, backend: TorchBackend) -> Tensor:
    """A clip's frames are the channels of one `grid_sample`."""
    is_masked = warp.is_cropped and not warp.is_axis_aligned
    is_filtered = warp.halving_count or warp.blur_weights is not None
    if is_masked and not is_filtered:
        out = pixels.new_empty(pixels.shape, dtype=torch.float32)
        planes = torch.mul(pixels, _create_window_masks(warp, backend)[:, None], out=out).flatten(
            1, 2
        )
    else:
        planes = _filter_planes(warp, _convert_to_float(pixels).flatten(1, 2))
        planes = planes.mul_(_create_window_masks(warp, backend)) if is_masked else planes
    x, y = _get_pixel_indices(warp.output_size, pixels.device)
    matrices = _upload(warp.image_matrices[:, : 2 if warp.is_affine else 3], backend)
    along_x, along_y, offsets = matrices[:, None, None].unbind(-1)
    grid = torch.addcmul(torch.addcmul(offsets, along_x, x), along_y, y)
    if not warp.is_affine:
        grid = grid[..., :2] / grid[..., 2:]
    if warp.is_axis_aligned:  # clamp to the centres of the window's outermost pixels
        centres = warp.pixel_windows.reshape(-1, 2, 2) + np.array([[0.5], [-0.5]])
        bounds = _upload(2 * centres / warp.source_size[::-1] - 1, backend)
        grid = grid.clamp_(*bounds[:, None, None].unbind(-2))
    padding_mode = "border" if warp.is_axis_aligned else "zeros"
    planes = functional.grid_sample(planes, grid, "bilinear", padding_mode, align_corners=False)
    return planes.view(*pixels.shape[:3], *warp.output_size)


def _filter_planes(warp: Warp, planes: Tensor) -> Tensor:
    if warp.halving_count:
        planes = functional.avg_pool2d(planes, 2**warp.halving_count)
    for axis, weights in enumerate(warp.blur_weights or (), 2):
        planes = _blur(planes, weights.tolist(), axis)
    return planes


def _create_window_masks(warp: Warp, backend: TorchBackend) -> Tensor:
    (height, width), (left, top, right, bottom) = warp.source_size, warp.pixel_windows.T[..., None]
    rows, columns = np.arange(height), np.arange(width)
    is_inside = [(top <= rows) & (rows < bottom), (left <= columns) & (columns < right)]
    down, across = _upload(np.concatenate(is_inside, 1), backend).split_with_sizes(
        [height, width], 1
    )
    return down[:, None, :, None] * across[:, None, None]


def _blur(planes: Tensor, weights: list[float], axis: int) -> Tensor:
    """A sum of shifted views. Unlike a convolution, it is not subject to autocast or TF32."""
    if not (radius := len(weights) // 2):
        return planes
    length = planes.shape[axis]
    padding = [radius, radius, 0, 0] if axis == 3 else [0, 0, radius, radius]
    padded = functional.pad(planes, padding, "reflect" if radius < length else "replicate")
    blurred = padded.narrow(axis, 0, length) * weights[0]
    for start, weight in enumerate(weights[1:], 1):
        blurred.add_(padded.narrow(axis, start, length), alpha=weight)
    return blurred


def _jitter_colors(params: ColorJitter, pixels: Tensor, backend: TorchBackend) -> Tensor:
    values = [params.contrast, 1 - params.contrast, params.brightness, *params.level_ranges.T]
    gain, mean_gain, brightness, low, high = append_axes(_upload(values, backend), 6).unbind()
    means = pixels.mean((3, 4), keepdim=True).mean(1, keepdim=True)
    offsets = torch.addcmul(brightness, means, mean_gain)
    pixels = torch.addcmul(offsets, pixels, gain)
    if (params.level_ranges == (0, 255)).all():
        pixels.clamp_(0, 255)
    else:
        pixels.clamp_(low, high)
    if len(indices := np.flatnonzero(params.solarize_thresholds < 255)):
        rows = backend.asarray(indices)
        thresholds = append_axes(_upload(params.solarize_thresholds[indices], backend), 5)
        levels = pixels[rows].round_()
        pixels.index_copy_(0, rows, torch.where(levels > thresholds, 255 - levels, levels))
    return pixels


def _upload(values: Any, backend: TorchBackend) -> Tensor:
    return backend.asarray(np.asarray(values, np.float32))


def _get_pixel_indices(size: Size, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return x as (W, 1) and y as (H, 1, 1)."""
    indices = torch.arange(max(size), dtype=torch.float32, device=device)
    return indices[: size[1], None], indices[: size[0], None, None]
