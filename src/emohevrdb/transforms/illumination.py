"""Images that change little with the light: rg chromaticity and mapped local binary patterns."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.params import Chromaticity
from emohevrdb.pipeline.plan import Traits
from emohevrdb.pipeline.seeds import BatchRng
from emohevrdb.spec.arrays import PixelArray
from emohevrdb.spec.tasks import Example
from emohevrdb.transforms.base import CACHEABLE, BatchedTransform, Rng, Transform, map_clips
from emohevrdb.transforms.checks import check_range

MAX_RADIUS = 100
_NEIGHBOURS = 8
_ANGLES = 2 * np.pi * np.arange(_NEIGHBOURS) / _NEIGHBOURS
_CODES = np.arange(1 << _NEIGHBOURS)
# Half the longest move, which is the least that keeps the distance a metric.
_COST_OF_A_SURPLUS_BIT = _NEIGHBOURS // 4


@dataclass(frozen=True)
class RGChromaticity(BatchedTransform):
    """Divides each channel by R + G + B, so the three add up to 255. Black becomes neutral grey."""

    def get_traits(self) -> Traits:
        return CACHEABLE

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        batch.require_rgb()
        batch.update_pixels(lambda column: column.append(Chromaticity()))


@dataclass(frozen=True)
class MappedLBP(Transform):
    """Replaces each pixel by the colour of its local binary pattern; similar patterns look alike.

    With `keep_rgb`, the pixels get six channels: RGB, then the mapped pattern.
    """

    radius: float = 10
    keep_rgb: bool = False

    def __post_init__(self) -> None:
        check_range("radius", self.radius, 1, MAX_RADIUS)

    def get_traits(self) -> Traits:
        return CACHEABLE

    def apply(self, example: Example, rng: Rng) -> Example:
        return map_clips(example, lambda clip: np.stack([self._mapped(frame) for frame in clip]))

    def _mapped(self, frame: PixelArray) -> PixelArray:
        grey = np.asarray(Image.fromarray(frame).convert("L"))
        mapped = lbp_colours().take(lbp_codes(grey, self.radius), axis=0)
        return np.concatenate([frame, mapped], axis=-1) if self.keep_rgb else mapped


def lbp_codes(grey: PixelArray, radius: float = 10) -> NDArray[np.uint8]:
    """Bit k is set where the k-th of 8 points on a circle is at least as bright as its centre.

    The points run counter-clockwise from the right, and are interpolated; outside, all is black.
    """
    if grey.ndim != 2:
        raise ValueError(f"lbp_codes takes a grey image (H, W), not the shape {grey.shape}.")
    check_range("radius", radius, 1, MAX_RADIUS)
    (height, width), margin = grey.shape, math.ceil(radius) + 1
    padded = np.pad(grey, margin)
    centre, levels = grey.astype(np.float32), padded.astype(np.float32)
    difference, term = np.empty((2, height, width), np.float32)
    codes = np.zeros(grey.shape, np.uint8)
    for bit, angle in enumerate(_ANGLES):
        around = [
            (np.s_[top : top + height, left : left + width], share_y * share_x)
            for top, share_y in _between(margin - radius * math.sin(angle))
            for left, share_x in _between(margin + radius * math.cos(angle))
        ]
        if len(around) == 1:
            is_set = padded[around[0][0]] >= grey
        else:
            # Interpolating the differences keeps a flat area exactly tied with its centre.
            difference.fill(0)
            for window, share in around:
                np.subtract(levels[window], centre, out=term)
                difference += np.multiply(term, share, out=term)
            is_set = difference >= 0
        codes |= is_set.view(np.uint8) * np.uint8(1 << bit)
    return codes


def lbp_distances() -> NDArray[np.int64]:
    """The earth mover's distances between the 256 codes.

    Moving a set bit one place around the circle costs 1, and adding or removing one costs 2.
    """
    distances = np.full((len(_CODES),) * 2, _NEIGHBOURS * _COST_OF_A_SURPLUS_BIT, np.int64)
    for place in range(_NEIGHBOURS):
        bit, following = 1 << place, 1 << (place + 1) % _NEIGHBOURS
        distances[_CODES, _CODES ^ bit] = _COST_OF_A_SURPLUS_BIT
        movable = _CODES[(_CODES & bit > 0) != (_CODES & following > 0)]
        distances[movable, movable ^ bit ^ following] = 1
    np.fill_diagonal(distances, 0)
    for via in _CODES:  # the cheapest series of such steps, by Floyd and Warshall
        np.minimum(distances, distances[:, via, None] + distances[via], out=distances)
    return distances


@cache
def lbp_colours() -> PixelArray:
    """A colour for each code, (256, 3): classical multidimensional scaling of their distances."""
    centring = np.eye(len(_CODES)) - 1 / len(_CODES)
    values, vectors = np.linalg.eigh(-centring @ lbp_distances() ** 2 @ centring / 2)
    points = vectors[:, -3:] * np.sqrt(values[-3:])
    # Two eigenvalues are equal, so their axes differ between machines. Turn the points so that the
    # channels always tell how many neighbours are brighter, how far to the right and how far up.
    bits = _CODES[:, None] >> np.arange(_NEIGHBOURS) & 1
    axes = bits @ np.column_stack([np.ones(_NEIGHBOURS), np.cos(_ANGLES), np.sin(_ANGLES)])
    left, _, right = np.linalg.svd(points.T @ axes)
    points = points @ left @ right
    colours: PixelArray = np.rint(128 + 127 * points / abs(points).max()).astype(np.uint8)
    colours.flags.writeable = False
    return colours


def _between(position: float) -> list[tuple[int, float]]:
    """The one or two pixels around a position, with their weights."""
    low, share = divmod(round(position, 5), 1)
    return [(int(low), 1 - share), (int(low) + 1, share)] if share else [(int(low), 1.0)]
