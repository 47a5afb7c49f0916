"""The parameters of the pixel kernels, other than `Warp`. Arrays have a leading batch axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emohevrdb.pipeline.warps import Floats, Warp


@dataclass(frozen=True, eq=False)
class ColorJitter:
    """Scales levels about the sample's mean colour, adds `brightness`, clips, then solarises."""

    contrast: Floats
    brightness: Floats
    level_ranges: Floats  # (B, 2): the lowest and the highest level after clipping
    solarize_thresholds: Floats  # levels above are inverted; infinite for none


@dataclass(frozen=True, eq=False)
class FrameMask:
    """Replaces frames by the mean of their clip. It follows a kernel that allocates its output."""

    has_mask: NDArray[np.bool_]  # (B,), always on the host
    is_masked: Any  # (B, T)


@dataclass(frozen=True, eq=False)
class FrameMean:
    """Replaces a clip by `frame_count` copies of its mean."""

    frame_count: int


@dataclass(frozen=True, eq=False)
class Occlusion:
    """Sets the same pixels of every frame to black."""

    is_visible: NDArray[np.uint8]  # (H, W, 3), of 0 and 1


@dataclass(frozen=True, eq=False)
class Chromaticity:
    """Divides each channel by the sum of all three, and multiplies by 255."""


@dataclass(frozen=True, eq=False)
class Normalization:
    """Converts to float32: each channel times its scale, plus its offset."""

    scales: tuple[float, ...]
    offsets: tuple[float, ...]


PixelParams = Warp | ColorJitter | FrameMask | FrameMean | Occlusion | Chromaticity | Normalization
