"""The two augmentation recipes that the dataset's authors trained with."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emohevrdb.pipeline.backends import append_axes, get_backend
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.params import ColorJitter, FrameMask
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import Traits
from emohevrdb.pipeline.schema import Role
from emohevrdb.pipeline.seeds import BatchRng
from emohevrdb.pipeline.warps import Floats, Warp
from emohevrdb.transforms.activations import MIRROR_REQUIREMENTS, mirror_activations
from emohevrdb.transforms.base import BatchedTransform
from emohevrdb.transforms.checks import (
    MAX_FRAMES,
    Invariant,
    check_count,
    check_range,
    require_opencv,
)
from emohevrdb.transforms.temporal import average_frames, get_labelled_indices

_SOLARIZE_LEVELS = 120, 160


@dataclass(frozen=True, eq=False, kw_only=True)
class Geometry:
    """A recipe's geometric parameters, in the order in which they act, with a last axis of B."""

    crop_sides: Floats | float = 1.0  # the crop is stretched back to the whole image
    crop_offsets: Floats  # x and y, as fractions of the margin around the crop
    is_flipped: NDArray[np.bool_]
    shifts: Floats  # right and down, as fractions of the image
    degrees: Floats  # counter-clockwise
    fields_of_view: Floats | float = 1.0  # above 1, the face becomes smaller

    def create_warp(self, size: tuple[int, int]) -> Warp:
        sides = np.array(size[::-1])[:, None]
        crop_sizes = np.maximum(1, np.floor(sides * self.crop_sides))
        starts = np.floor((sides - crop_sizes + 1) * self.crop_offsets)
        angles, aspect = np.radians(self.degrees), size[0] / size[1]
        cos, sin = self.fields_of_view * np.cos(angles), self.fields_of_view * np.sin(angles)
        # From the output to the crop: undo the zoom, the rotation, the shift and the flip.
        matrices = np.zeros((3, 3, len(angles)))
        matrices[0] = cos, -sin * aspect, -2 * self.shifts[0]
        matrices[1] = sin / aspect, cos, -2 * self.shifts[1]
        matrices[0] *= 1 - 2 * self.is_flipped
        matrices[2, 2] = 1
        return Warp(
            input_size=size,
            output_size=size,
            windows=np.concatenate([starts / sides, (starts + crop_sizes) / sides]).T,
            matrices=matrices.transpose(2, 0, 1),
            is_axis_aligned=False,
        )


@dataclass(frozen=True, kw_only=True)
class _Recipe(BatchedTransform):
    flip_p: float = 0.5
    max_degrees: float
    max_contrast: float = 0.1
    max_brightness: float
    leave_activations: bool = False

    def __post_init__(self) -> None:
        check_range("flip_p", self.flip_p, 0, 1)
        check_range("max_degrees", self.max_degrees, 0, 180)
        check_range("max_contrast", self.max_contrast, 0, 1)
        check_range("max_brightness", self.max_brightness, 0, 255)
        require_opencv()

    def get_traits(self) -> Traits:
        if self.leave_activations or not self.flip_p:
            return Traits(roles=Role.PIXELS)
        return Traits(roles=Role.PIXELS | Role.ACTIVATIONS, requires=MIRROR_REQUIREMENTS)

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        batch.reject_points()
        batch.require_rgb()
        geometry, colors = self._sample_geometry(rng), self._sample_colors(rng)
        if self.flip_p and not self.leave_activations:
            mirror_activations(batch, geometry.is_flipped)
        batch.update_pixels(
            lambda column: column.warp(geometry.create_warp(column.size)).append(colors)
        )

    def _sample_geometry(self, rng: BatchRng) -> Geometry:
        flips, rotations = rng.random(2)
        zeros = np.zeros((2, len(flips)))
        return Geometry(
            crop_offsets=zeros,
            is_flipped=flips < self.flip_p,
            shifts=zeros,
            degrees=self.max_degrees * (2 * rotations - 1),
        )

    def _sample_colors(self, rng: BatchRng) -> ColorJitter:
        contrast, brightness = 2 * rng.random(2) - 1
        return ColorJitter(
            contrast=1 + self.max_contrast * contrast,
            brightness=self.max_brightness * brightness,
            level_ranges=np.full((len(contrast), 2), (0.0, 255.0)),
            solarize_thresholds=np.full(len(contrast), np.inf),
        )


@dataclass(frozen=True, kw_only=True)
class StaticAugmentation(_Recipe):
    """The published recipe for stills: flip, shift, rotate, zoom, contrast and brightness.

    One set of parameters serves both views and all frames.

    Args:
        flip_p: The probability of a mirror flip.
        max_degrees: The largest rotation, in either direction.
        max_contrast: The largest change of contrast, as a fraction.
        max_brightness: The largest change of brightness, in levels of 255.
        leave_activations: Keep the activations unchanged, as the authors did. By default they
            follow the flip.
        max_shift: The largest shift along each axis, as a fraction of the image.
        max_zoom: The largest change of the field of view, as a fraction.
    """

    max_degrees: float = 36.0
    max_brightness: float = 25.5
    max_shift: float = 0.05
    max_zoom: float = 0.1

    def __post_init__(self) -> None:
        check_range("max_shift", self.max_shift, 0, 1)
        check_range("max_zoom", self.max_zoom, 0, 0.9)
        super().__post_init__()

    def _sample_geometry(self, rng: BatchRng) -> Geometry:
        geometry, values = super()._sample_geometry(rng), 2 * rng.random(3) - 1
        fields_of_view = 1 + self.max_zoom * values[2]
        return replace(geometry, shifts=self.max_shift * values[:2], fields_of_view=fields_of_view)

    def _sample_colors(self, rng: BatchRng) -> ColorJitter:
        """Keras clips between contrast and brightness, which shifts the range of levels."""
        colors = super()._sample_colors(rng)
        level_ranges = (colors.level_ranges + colors.brightness[:, None]).clip(0, 255)
        return replace(colors, level_ranges=level_ranges)


@dataclass(frozen=True, kw_only=True)
class ClipAugmentation(_Recipe):
    """The published recipe for clips: crop, flip, rotate, tone, solarise, roll, repeat and mask.

    One set of parameters serves both views and all frames. The labelled frame is never replaced.

    Args:
        flip_p: The probability of a mirror flip.
        max_degrees: The largest rotation, in either direction.
        max_contrast: The largest change of contrast, as a fraction.
        max_brightness: The largest change of brightness, in levels of 255.
        leave_activations: Keep the activations unchanged, as the authors did. By default they
            follow the flip and the changes to time.
        min_crop_side: The side of the smallest crop, as a fraction of the image's.
        solarize_p: The probability of inverting the bright values.
        max_roll: The largest circular shift of the frames, in either direction.
        repeat_p: For each frame, the probability that the one before takes its place.
        mask_p: The probability of replacing a run of frames by the clip's mean.
        max_masked: The longest such run, as a fraction of the clip.
    """

    max_degrees: float = 30.0
    max_brightness: float = 20.0
    min_crop_side: float = 0.9
    solarize_p: float = 0.05
    max_roll: int = 2
    repeat_p: float = 0.1
    mask_p: float = 0.1
    max_masked: float = 0.2

    def __post_init__(self) -> None:
        for name in ("min_crop_side", "solarize_p", "repeat_p", "mask_p", "max_masked"):
            check_range(name, getattr(self, name), 0, 1)
        check_count("max_roll", self.max_roll, 0, MAX_FRAMES)
        super().__post_init__()

    def get_traits(self) -> Traits:
        traits = super().get_traits()
        invalidates = [Invariant.TIME_ORDER, Invariant.LABELLED_FRAME_NEIGHBOURS]
        return replace(
            traits, roles=traits.roles | Role.TIME, invalidates=invalidates if self.max_roll else []
        )

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        super().sample_params(batch, rng)
        if not (length := batch.clip_length):
            return
        excluded_fields = ["activations"] if self.leave_activations else []
        labelled_indices, steps = get_labelled_indices(batch), np.arange(length)
        backend = get_backend(labelled_indices)
        rolls, masks, mask_lengths, mask_starts = rng.random(4)[..., None]

        rolled = (steps - np.floor(rolls * (2 * self.max_roll + 1) - self.max_roll)) % length
        is_repeated = (self.repeat_p > rng.random(length).T) & (steps > 0)
        repeated = backend.asarray(((rolled - is_repeated) % length).astype(np.int64))
        is_labelled = backend.asarray(rolled.astype(np.int64)) == labelled_indices
        batch.select_frames(backend.where(is_labelled, labelled_indices, repeated), excluded_fields)

        if (has_mask := masks < self.mask_p).any():
            counts = 1 + np.floor(mask_lengths * max(1, int(self.max_masked * length)))
            starts = np.floor(mask_starts * (length - counts + 1))
            is_in_run = backend.asarray(has_mask & (starts <= steps) & (steps < starts + counts))
            mask = FrameMask(has_mask[:, 0], is_in_run & ~is_labelled)
            for name in set(batch.time_fields) - set(excluded_fields):
                batch[name] = _mask_frames(batch[name], mask)
            batch.update_pixels(partial(_append_to_clip, mask))

    def _sample_geometry(self, rng: BatchRng) -> Geometry:
        geometry, values = super()._sample_geometry(rng), rng.random(3)
        crop_sides = self.min_crop_side + (1 - self.min_crop_side) * values[2]
        return replace(geometry, crop_sides=crop_sides, crop_offsets=values[:2])

    def _sample_colors(self, rng: BatchRng) -> ColorJitter:
        colors, (solarizations, levels) = super()._sample_colors(rng), rng.random(2)
        low, high = _SOLARIZE_LEVELS
        thresholds = np.where(solarizations < self.solarize_p, low + (high - low) * levels, np.inf)
        return replace(colors, solarize_thresholds=thresholds)


def _mask_frames(values: Any, mask: FrameMask) -> Any:
    """Integers, such as timestamps and labels, have no meaningful mean and stay unchanged."""
    backend = get_backend(values, mask.is_masked)
    if not backend.is_floating(values := backend.asarray(values)):
        return values
    condition = backend.asarray(append_axes(mask.is_masked, values.ndim))
    return backend.where(condition, average_frames(values), values)


def _append_to_clip(mask: FrameMask, column: PixelColumn) -> PixelColumn:
    return column.append(mask) if column.is_clip else column
