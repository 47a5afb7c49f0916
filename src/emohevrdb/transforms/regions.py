"""Hiding, cropping and straightening parts of a face.

Points are (x, y) in pixels, with the centre of the top left pixel at (0, 0). A transform removes
the field of points that it uses.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emohevrdb._support.outputs import PathLike
from emohevrdb.pipeline.batch import Batch, reject_points
from emohevrdb.pipeline.host_kernels import apply_kernel
from emohevrdb.pipeline.params import Occlusion
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import Traits
from emohevrdb.pipeline.seeds import BatchRng
from emohevrdb.pipeline.warps import Size, Warp, create_resize, get_pixel_normalization
from emohevrdb.spec.arrays import PixelArray
from emohevrdb.spec.facts import IMAGE_SHAPE
from emohevrdb.spec.tasks import Example
from emohevrdb.transforms.base import CACHEABLE, BatchedTransform, Rng, Transform, map_clips
from emohevrdb.transforms.checks import check_range, check_size
from emohevrdb.transforms.detector import FaceDetector

# The authors' simulated headset, and their stand-in for it where no face was detected.
_HEADSET_ASPECT = 0.6
_FALLBACK_HEIGHT, _FALLBACK_WIDTH = 0.54, 0.9

Points = NDArray[np.float64]


@dataclass(frozen=True)
class SimulatedHeadset(BatchedTransform):
    """Blacks out what a headset would hide, for faces from other datasets.

    `example["keypoints"]` holds both eyes, then both ears' tragions. Where it is absent or None,
    `detector` finds them in each frame: a `FaceDetector`, or the path of its model. Without a
    detector or a face, or for NaN, the top 54% of the image is hidden, at 90% of its width.
    """

    detector: FaceDetector | PathLike | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.detector, FaceDetector | None):
            object.__setattr__(self, "detector", FaceDetector(self.detector))

    def get_traits(self) -> Traits:
        return CACHEABLE

    def can_sample_params(self, may_have_points: bool) -> bool:
        needs_apply = may_have_points or self.detector is not None
        return not needs_apply and super().can_sample_params(may_have_points)

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        batch.require_rgb()
        batch.update_pixels(
            lambda column: column.append(Occlusion(_get_default_visibility(*column.size)))
        )

    def apply(self, example: Example, rng: Rng) -> Example:
        if example.get("keypoints") is not None:
            keypoints = _pop_points(example, "keypoints", 4, allow_nan=True)
            return map_clips(example, lambda clip: _occluded(clip, keypoints))
        example.pop("keypoints", None)
        if isinstance(detector := self.detector, FaceDetector):
            return map_clips(example, lambda clip: _occluded(clip, _detected(clip, detector)))
        return super().apply(example, rng)


@dataclass(frozen=True)
class LowerFaceCrop(BatchedTransform):
    """Cuts off the `top` share of the image and resizes the rest, unless `size` is None."""

    top: float = _FALLBACK_HEIGHT
    size: Size | None = IMAGE_SHAPE[:2]

    def __post_init__(self) -> None:
        check_range("top", self.top, 0, 0.99)
        if self.size is not None:
            check_size(self.size)

    def get_traits(self) -> Traits:
        return CACHEABLE

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        batch.reject_points()
        batch.require_rgb()
        batch.update_pixels(self._crop)

    def _crop(self, column: PixelColumn) -> PixelColumn:
        height, width = column.size
        top = min(round(self.top * height), height - 1)
        size = (height - top, width) if self.size is None else self.size
        return column.warp(create_resize(len(column), column.size, size, (0, top, width, height)))


@dataclass(frozen=True)
class EyeRegionCrop(Transform):
    """Crops what a surgical mask leaves visible, from the 68 points in `example["landmarks"]`."""

    size: Size = IMAGE_SHAPE[:2]

    def __post_init__(self) -> None:
        check_size(self.size)

    def get_traits(self) -> Traits:
        return replace(CACHEABLE, is_cacheable=False)

    def apply(self, example: Example, rng: Rng) -> Example:
        landmarks = _pop_points(example, "landmarks", 68)
        reject_points(example)
        return map_clips(example, partial(_warp_frames, self._create_warp, landmarks))

    def _create_warp(self, landmarks: Points, input_size: Size) -> Warp:
        # The paper counts from 1: between points 1 and 17, below 20 and 25, above 2 and 16.
        x, y = np.rint(landmarks).astype(int).clip(0, input_size[::-1]).T.tolist()
        left, top, right, bottom = x[0], max(y[19], y[24]), x[16], min(y[1], y[15])
        if left >= right or top >= bottom:
            raise ValueError(
                "The landmarks enclose no eye region in the image. They must be (x, y) in dlib's "
                "order, of a face that is about upright."
            )
        return create_resize(1, input_size, self.size, (left, top, right, bottom))


@dataclass(frozen=True)
class Rectify(BatchedTransform):
    """Straightens a quadrilateral into an image of `size`, by a perspective transform.

    Its corners run clockwise from the top left. `example["corners"]` takes precedence over
    `corners`, which serves every example.
    """

    corners: Sequence[Sequence[float]] | None = None
    size: Size = IMAGE_SHAPE[:2]

    def __post_init__(self) -> None:
        check_size(self.size)
        if self.corners is not None:
            _check_quadrilateral(_as_points(self.corners, "corners", 4))

    def get_traits(self) -> Traits:
        return CACHEABLE

    def can_sample_params(self, may_have_points: bool) -> bool:
        needs_apply = may_have_points or np.ndim(self.corners) != 2  # type: ignore[arg-type]
        return not needs_apply and super().can_sample_params(may_have_points)

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        batch.reject_points()
        batch.require_rgb()
        corners = np.asarray(self.corners, np.float64)
        batch.update_pixels(
            lambda column: column.warp(self._create_warp(corners, column.size, len(column)))
        )

    def apply(self, example: Example, rng: Rng) -> Example:
        if self.corners is None or "corners" in example:
            corners = _pop_points(example, "corners", 4)
        else:
            corners = np.asarray(self.corners, np.float64)
        _check_quadrilateral(corners)
        reject_points(example)
        return map_clips(example, partial(_warp_frames, self._create_warp, corners))

    def _create_warp(self, corners: Points, input_size: Size, sample_count: int = 1) -> Warp:
        from emohevrdb.pipeline.opencv import cv2

        height, width = size = int(self.size[0]), int(self.size[1])
        target = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (width - 1, height - 1)
        to_input = cv2.getPerspectiveTransform(target.astype("f4"), corners.astype("f4"))
        from_output = np.linalg.inv(get_pixel_normalization(size))
        matrix = get_pixel_normalization(input_size) @ to_input @ from_output
        top, right, bottom, left = np.linalg.norm(
            np.roll(corners, -1, 0) - corners, axis=1
        ).tolist()
        return Warp(
            input_size=input_size,
            output_size=size,
            windows=np.full((sample_count, 4), (0.0, 0.0, 1.0, 1.0)),
            matrices=np.full((sample_count, 3, 3), matrix),
            reduction=((left + right) / (2 * height), (top + bottom) / (2 * width)),
            is_axis_aligned=False,
        )


def _occluded(clip: PixelArray, keypoints: Points) -> PixelArray:
    masks = [_headset(points, *clip.shape[1:3]) for points in keypoints.reshape(-1, 4, 2)]
    return clip * ~np.stack(masks)[..., None].repeat(3, axis=-1)


def _detected(clip: PixelArray, detector: FaceDetector) -> Points:
    """A detection counts from the top left pixel's corner, and not from its centre."""
    faces = map(detector.detect, clip)
    return np.stack([face.keypoints - 0.5 if face else np.full((4, 2), np.nan) for face in faces])


@lru_cache(4)
def _get_default_visibility(height: int, width: int) -> PixelArray:
    is_visible = ~_headset(np.full((4, 2), np.nan), height, width)
    return is_visible[..., None].repeat(3, axis=-1).astype(np.uint8)


def _headset(keypoints: Points, height: int, width: int) -> NDArray[np.bool_]:
    """The hidden pixels."""
    y, x = np.arange(height)[:, None], np.arange(width)
    if np.isnan(keypoints).any():
        is_central = abs(x - (width - 1) / 2) <= _FALLBACK_WIDTH * width / 2
        return np.asarray((y < round(_FALLBACK_HEIGHT * height)) & is_central)
    centre, (dx, dy) = keypoints[:2].mean(axis=0), keypoints[3] - keypoints[2]
    x, y, half = x - centre[0], y - centre[1], (dx**2 + dy**2) / 2
    hidden = (abs(x * dx + y * dy) < half) & (abs(y * dx - x * dy) < _HEADSET_ASPECT * half)
    if not hidden.any():
        raise ValueError(f"keypoints {keypoints.tolist()} hide none of a {width}x{height} image.")
    return np.asarray(hidden)


def _warp_frames(
    create_warp: Callable[[Points, Size], Warp], points: Points, clip: PixelArray
) -> PixelArray:
    """`points` has one set for the clip, or one for each frame."""
    point_sets = points.reshape(-1, *points.shape[-2:])
    runs = [clip] if points.ndim == 2 else clip[:, None]
    warped = [
        apply_kernel(create_warp(point_set, clip.shape[1:3]), slice(0, 1), frames[None])[0]
        for point_set, frames in zip(point_sets, runs, strict=True)
    ]
    return np.concatenate(warped)


def _pop_points(example: Example, name: str, count: int, allow_nan: bool = False) -> Points:
    if example.get(name) is None:
        raise ValueError(f"This transform needs example[{name!r}]: {count} points (x, y).")
    points = _as_points(example.pop(name), name, count, allow_nan)
    if example.keys() & {"side_image", "side_frames"} and not np.isnan(points).all():
        raise ValueError(f"{name} fit one camera, but the example has two. Load a single view.")
    if points.ndim == 3 and "image" in example:
        raise ValueError(f"A still's {name} must have the shape ({count}, 2), not {points.shape}.")
    return points


def _as_points(given: ArrayLike, name: str, count: int, allow_nan: bool = False) -> Points:
    points = np.asarray(given, np.float64)
    if points.ndim not in (2, 3) or points.shape[-2:] != (count, 2):
        raise ValueError(
            f"{name} must have the shape ({count}, 2), or (T, {count}, 2) for a clip, "
            f"not {points.shape}."
        )
    if np.isinf(points).any() or (np.isnan(points).any() and not allow_nan):
        raise ValueError(f"{name} must be finite numbers.")
    if (np.ptp(points, axis=-2).max(axis=-1) < 2).any():
        raise ValueError(
            f"{name} span less than two pixels. If they are shares of the image, "
            "multiply them by its width and height."
        )
    return points


def _check_quadrilateral(corners: Points) -> None:
    edges = np.roll(corners, -1, axis=-2) - corners
    following = np.roll(edges, -1, axis=-2)
    if (edges[..., 0] * following[..., 1] <= edges[..., 1] * following[..., 0]).any():
        raise ValueError(
            "corners must be (x, y) points that run clockwise around a convex region: "
            "top left, top right, bottom right, bottom left."
        )
