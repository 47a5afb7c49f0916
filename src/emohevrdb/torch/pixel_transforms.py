"""Runs the `transform=` of another library, with one set of parameters for a whole sample."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import default_collate

from emohevrdb._support.references import find_references
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example
from emohevrdb.torch.randomness import get_global_state, sample_seed, set_global_state
from emohevrdb.transforms.checks import find_library, iterate_leaves

PixelTransform = Callable[..., Any]


class PixelTransformRunner:
    """Calls `transform` for each camera, and each frame if necessary, from one random state."""

    def __init__(self, transform: PixelTransform) -> None:
        self._transform = transform
        self._albumentations = find_albumentations(transform)
        self._is_albumentations = find_library(transform) == "albumentations"
        # Kornia would take a clip for a batch, and sample parameters for each frame.
        self._is_kornia = any(find_library(leaf) == "kornia" for leaf in iterate_leaves(transform))

    def __call__(self, example: Example) -> Example:
        fields = {name: example[name] for name in PIXEL_FIELDS if name in example}
        if self._is_kornia:
            fields |= {name: list(clip) for name, clip in fields.items() if name.endswith("frames")}
        if len(fields) < 2 and not any(isinstance(pixels, list) for pixels in fields.values()):
            return example | {name: self._call(pixels) for name, pixels in fields.items()}
        state = get_global_state()
        return example | {name: self._replay(pixels, state) for name, pixels in fields.items()}

    def _replay(self, pixels: Any, state: dict[str, Any]) -> Any:
        if isinstance(pixels, list):
            frames = [self._replay(frame, state) for frame in pixels]
            is_array = isinstance(frames[0], torch.Tensor | np.ndarray)
            return default_collate(frames) if is_array else frames
        set_global_state(state)
        return self._call(pixels)

    def _call(self, pixels: Any) -> Any:
        seed_albumentations(self._albumentations)
        if self._is_albumentations:
            key = "images" if pixels.ndim == 4 else "image"
            result = self._transform(**{key: pixels.movedim(-3, -1).numpy()})[key]
            if isinstance(result, torch.Tensor):  # ToTensorV2 has moved the channels
                return result
            return torch.from_numpy(np.ascontiguousarray(result)).movedim(-1, -3)
        result = self._transform(pixels)
        return result[0] if self._is_kornia and result.ndim == 4 else result


class SeededFunction:
    """A function of an example that calls Albumentations."""

    def __init__(self, function: Callable[[Example], Example]) -> None:
        self._function, self._albumentations = function, find_albumentations(function)
        self.__name__ = getattr(function, "__name__", type(function).__name__)

    def __call__(self, example: Example) -> Example:
        seed_albumentations(self._albumentations)
        return self._function(example)


def find_albumentations(transform: object) -> list[Any]:
    """Return the transforms of Albumentations that `transform` is or refers to."""
    if "albumentations" not in sys.modules:
        return []
    return find_references(
        transform,
        lambda value: find_library(value) == "albumentations" and hasattr(value, "set_random_seed"),
    )


def seed_albumentations(transforms: list[Any]) -> None:
    """They have generators of their own, which `torch.manual_seed` and new epochs do not reach."""
    for transform in transforms:
        transform.set_random_seed(sample_seed())


def convert_to_pillow(example: Example) -> Example:
    """Return the example with an image for each still, and a list of images for each clip."""
    images: Example = {}
    for name in example.keys() & PIXEL_FIELDS:
        pixels = np.asarray(example[name])
        if pixels.dtype != np.uint8 or pixels.shape[-1] != 3:
            raise ValueError(
                f"pil=True needs uint8 RGB, but example_transform= gives {name} as {pixels.dtype} "
                f"with {pixels.shape[-1]} channels. Convert the pixels in transform= instead."
            )
        is_clip = pixels.ndim == 4
        images[name] = list(map(Image.fromarray, pixels)) if is_clip else Image.fromarray(pixels)
    return example | images
