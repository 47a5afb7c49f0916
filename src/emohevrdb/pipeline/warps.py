"""The parameters of geometric transforms, their composition and their antialiasing."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

Size = tuple[int, int]  # height, width
Floats = NDArray[np.float64]

# A rotation interpolates between all pixels, which removes the aliasing of a smaller reduction.
_MAX_UNFILTERED_REDUCTION = 1.25


@dataclass(frozen=True, eq=False, kw_only=True)
class Warp:
    """Crops each sample to its window, and resamples that to `output_size`.

    A kernel halves the frames `halving_count` times, blurs them with `blur_weights`, and samples
    them bilinearly.

    Attributes:
        windows: (B, 4): left, top, right and bottom, as fractions of the input.
        matrices: (B, 3, 3): from the output to the window, each with (x, y) from -1 to 1.
        reduction: The nominal number of input pixels for each output pixel, down and across.
        is_axis_aligned: Whether `matrices` only flip horizontally. The window's edge is then
            repeated. Otherwise everything outside the window is black.
    """

    input_size: Size
    output_size: Size
    windows: Floats
    matrices: Floats
    reduction: tuple[float, float] = (1.0, 1.0)
    is_axis_aligned: bool

    def compose(self, following: Warp) -> Warp | None:
        """Return one warp with the effect of this one and `following`, or None if there is none."""
        restores_resolution = max(self.reduction) > 1 > min(following.reduction)
        has_two_fills = not (self.is_axis_aligned or following.is_axis_aligned)
        # A crop or resize of a resized image depends on the pixel grid between the two.
        needs_pixel_grid = (
            self.is_axis_aligned
            and self.is_scaled
            and following.is_axis_aligned
            and (following.is_scaled or following.is_cropped)
        )
        if restores_resolution or has_two_fills or needs_pixel_grid:
            return None
        windows, matrices = self.windows, self.matrices
        corners = following.windows.reshape(-1, 2, 2)
        if self.is_axis_aligned:
            corners = np.sort(0.5 + (corners - 0.5) * matrices[:, None, [0, 1], [0, 1]], axis=1)
            extents = windows[:, None, 2:] - windows[:, None, :2]
            windows = (windows[:, None, :2] + corners * extents).reshape(-1, 4)
        elif following.is_cropped:
            extents = corners[:, 1] - corners[:, 0]
            matrices = matrices @ _create_scalings(extents, corners.sum(axis=1) - 1)
        (down, across), (next_down, next_across) = self.reduction, following.reduction
        return replace(
            self,
            output_size=following.output_size,
            windows=windows,
            matrices=matrices @ following.matrices,
            reduction=(down * next_down, across * next_across),
            is_axis_aligned=self.is_axis_aligned and following.is_axis_aligned,
        )

    @property
    def is_scaled(self) -> bool:
        return self.reduction != (1, 1)

    @cached_property
    def is_cropped(self) -> bool:
        return bool((self.windows != (0, 0, 1, 1)).any())

    @cached_property
    def halving_count(self) -> int:
        """Averaging 2x2 pixels is cheap, but antialiases enough only before a rotation."""
        count, (height, width) = 0, self.input_size
        while not self.is_axis_aligned and min(self.reduction) >= (factor := 2 << count):
            if height % factor or width % factor:
                break
            count += 1
        return count

    @cached_property
    def source_size(self) -> Size:
        """The size of a frame after halving."""
        return self.input_size[0] >> self.halving_count, self.input_size[1] >> self.halving_count

    @cached_property
    def blur_weights(self) -> tuple[NDArray[np.float32], NDArray[np.float32]] | None:
        """The separable filter, down and across, or None if none is needed."""
        down, across = (factor / 2**self.halving_count for factor in self.reduction)
        if max(down, across) <= (1 if self.is_axis_aligned else _MAX_UNFILTERED_REDUCTION):
            return None
        return _compute_blur_weights(down), _compute_blur_weights(across)

    @cached_property
    def pixel_windows(self) -> NDArray[np.int64]:
        """`windows` in pixels of `source_size`. None is empty."""
        sides = np.array(self.source_size[::-1])
        starts = np.minimum(np.rint(self.windows[:, :2] * sides), sides - 1)
        stops = np.maximum(np.rint(self.windows[:, 2:] * sides), starts + 1)
        return np.concatenate([starts, stops], axis=1).astype(np.int64)

    @cached_property
    def image_matrices(self) -> Floats:
        """From the output's pixel indices to the input, with (x, y) from -1 to 1."""
        starts, stops = self.windows[:, :2], self.windows[:, 2:]
        to_image = _create_scalings(stops - starts, starts + stops - 1)
        return to_image @ self.matrices @ get_pixel_normalization(self.output_size)

    @cached_property
    def pixel_matrices(self) -> Floats:
        """From the output's pixel indices to those of the crop that `pixel_windows` gives."""
        half_sides = np.array([self.source_size[::-1]]) / 2
        offsets = half_sides - 0.5 - self.pixel_windows[:, :2]
        return _create_scalings(half_sides, offsets) @ self.image_matrices

    @cached_property
    def is_affine(self) -> bool:
        return not self.matrices[:, 2, :2].any()


def create_resize(
    sample_count: int,
    input_size: Size,
    output_size: Size,
    window: tuple[int, int, int, int] | None = None,
    is_flipped: NDArray[np.bool_] | bool = False,
) -> Warp:
    """Return an axis-aligned warp. `window` is left, top, right and bottom, in pixels."""
    height, width = input_size
    left, top, right, bottom = window or (0, 0, width, height)
    scales = np.ones((sample_count, 2))
    scales[:, 0] -= 2 * is_flipped
    fractions = left / width, top / height, right / width, bottom / height
    return Warp(
        input_size=input_size,
        output_size=(int(output_size[0]), int(output_size[1])),
        windows=np.full((sample_count, 4), fractions),
        matrices=_create_scalings(scales, np.zeros_like(scales)),
        reduction=((bottom - top) / output_size[0], (right - left) / output_size[1]),
        is_axis_aligned=True,
    )


@lru_cache
def get_pixel_normalization(size: Size) -> Floats:
    """Return the matrix from pixel indices to (x, y) from -1 to 1."""
    height, width = size
    return np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])


def _create_scalings(scales: Floats, offsets: Floats) -> Floats:
    matrices = np.zeros((len(offsets), 3, 3))
    matrices[:, 0, 0], matrices[:, 1, 1], matrices[:, 2, 2] = scales[:, 0], scales[:, 1], 1
    matrices[:, :2, 2] = offsets
    return matrices


@lru_cache
def _compute_blur_weights(factor: float) -> NDArray[np.float32]:
    """The weights that, with a bilinear step after them, spread as far as Pillow's filter does.

    For a whole factor that is a triangle of that width. Between two, it is a blend of both.
    OpenCV's own antialiasing, by area, takes three times as long for most sizes.
    """
    factor = max(factor, 1)
    low = int(factor)
    distances = np.abs(np.arange(-low, low + 1))
    narrow, wide = (np.maximum(0, side - distances) / side**2 for side in (low, low + 1))
    weights = narrow + (wide - narrow) * (factor**2 - low**2) / (2 * low + 1)
    return np.asarray(weights[weights > 0], np.float32)
