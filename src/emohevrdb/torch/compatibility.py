"""Rejects other libraries' transforms where they would misread or misalign an example."""

import io
import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.context import get_spawning_popen
from typing import Any

from emohevrdb.core.dataset import Dataset
from emohevrdb.spec.facts import ViewMode
from emohevrdb.spec.tasks import Task
from emohevrdb.torch.pixel_transforms import find_albumentations
from emohevrdb.transforms.base import Step, Transform, check_calibration
from emohevrdb.transforms.checks import find_library, iterate_leaves
from emohevrdb.transforms.normalize import Normalize

_FLIPS = "RandomHorizontalFlip", "HorizontalFlip", "Hflip", "D4", "SquareSymmetry", "Transpose"
# Transforms that change what the activations describe, and the ones that keep them aligned.
_REPLACEMENTS = dict.fromkeys(_FLIPS, "MirrorFlip") | {"UniformTemporalSubsample": "Subsample"}
# Given a uint8 tensor, these fail or pass it on unscaled.
_NEED_PILLOW = "ToTensor", "MaybeToTensor"
_MAY_CONVERT = "ToPILImage", "Lambda", "ConvertImageDtype", "ToDtype"
# The classes, or base classes, that expect values from 0 to 1 or normalise.
_NEED_UNIT_RANGE = {
    "AugMix", "AutoAugment", "ColorJitter", "GaussianNoise", "JPEG", "Normalize", "RandAugment",
    "RandomAdjustSharpness", "RandomAutocontrast", "RandomEqualize", "RandomInvert",
    "RandomPhotometricDistort", "RandomPosterize", "RandomSolarize", "ToPILImage",
    "TrivialAugmentWide", "IntensityAugmentationBase2D", "ImageOnlyTransform",
}  # fmt: skip
_ACCEPT_ANY_RANGE = {
    "RandomErasing", "RandomBoxBlur", "RandomGaussianBlur", "RandomMedianBlur", "RandomMotionBlur",
    "RandomChannelDropout", "RandomGaussianNoise", "Denormalize",
}  # fmt: skip


def check_alignment(task: Task, transform: object) -> None:
    """Reject a `transform=` that would change the pixels but not the activations."""
    for leaf in _iterate_all_leaves(transform):
        if isinstance(leaf, Transform):
            raise TypeError(
                "transform= gets only the pixel tensor. Pass emohevrdb's own transforms as "
                "example_transform=, so that they keep activations and timestamps consistent."
            )
        name = type(leaf).__name__
        if task.has_activations and find_library(leaf) and name in _REPLACEMENTS:
            raise ValueError(
                f"{name} would change the pixels of {task}, but not its activations. "
                f"Pass emohevrdb.transforms.{_REPLACEMENTS[name]} as example_transform=."
            )


def check_transforms(source: Dataset, steps: Sequence[Step], transform: object, pil: bool) -> None:
    """Check `example_transform`, whose `steps` run first, together with `transform`."""
    task = source.task
    if not task.has_pixels and (transform is not None or pil):
        argument = "pil=True" if transform is None else "transform="
        raise ValueError(f"{task} has no pixels for {argument}; use example_transform=.")
    check_alignment(task, transform)
    check_calibration(steps, source.is_calibrated)
    _check_albumentations(source, steps, transform, pil)
    is_built_in = [isinstance(step, Transform) and not step.has_user_code for step in steps]
    normalize = None
    for step, is_known in zip(steps, is_built_in, strict=True):
        normalize = step if isinstance(step, Normalize) else normalize if is_known else None
    if normalize and {*normalize.mean, *(std - 1 for std in normalize.std)} != {0}:
        _check_value_range(transform, normalize)
    _check_input_type(transform, pil, is_uint8=all(is_built_in) and not normalize)


def check_importable(*objects: object) -> None:
    """While a worker is being started, reject functions and classes that it cannot import."""
    main_module = sys.modules["__main__"]
    if get_spawning_popen() and not (hasattr(main_module, "__file__") or main_module.__spec__):
        with suppress(pickle.PicklingError, AttributeError):  # the caller's pickle reports those
            _InteractiveCodeFinder(io.BytesIO()).dump(objects)


class _InteractiveCodeFinder(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if getattr(value, "__module__", None) == "__main__":
            name = getattr(value, "__qualname__", type(value).__qualname__)
            raise RuntimeError(
                f"{name} is defined in a notebook or an interactive session, from which a worker "
                "process cannot import it. Move it to a .py file and import it, or pass "
                "num_workers=0, or on Linux multiprocessing_context='fork'."
            )
        return NotImplemented


def _check_albumentations(
    source: Dataset, steps: Sequence[Step], transform: object, pil: bool
) -> None:
    """A function may call Albumentations once for each frame or camera, with new parameters."""
    has_several_images = source.task.is_dynamic or source.view is ViewMode.PAIRED
    wrappers = [step for step in steps if has_several_images or isinstance(step, Transform)]
    if find_library(transform) == "albumentations":
        if pil:
            raise TypeError("Albumentations takes arrays, not Pillow images. Pass pil=False.")
    elif source.task.is_dynamic and not pil:
        wrappers.append(transform)  # type: ignore[arg-type]
    for wrapper in wrappers:
        if find_albumentations(wrapper):
            raise TypeError(
                f"{getattr(wrapper, '__name__', type(wrapper).__name__)} calls Albumentations, "
                "whose parameters could then differ within a sample, or ignore the seed. Pass the "
                "Albumentations transform itself as transform=."
            )
    for step in steps:
        for inner in find_albumentations(step):
            check_alignment(source.task, inner)


def _check_value_range(transform: object, normalize: Normalize) -> None:
    for leaf in _iterate_all_leaves(transform):
        name, class_names = type(leaf).__name__, {base.__name__ for base in type(leaf).__mro__}
        if find_library(leaf) and class_names & _NEED_UNIT_RANGE and name not in _ACCEPT_ANY_RANGE:
            raise ValueError(
                f"{name} expects values from 0 to 1, but transform= runs after the {normalize} of "
                "example_transform=. Use Normalize(0, 1) there, and normalise last in transform=."
            )


def _check_input_type(transform: object, pil: bool, is_uint8: bool) -> None:
    if type(transform).__name__ == "VideoSequential":
        raise TypeError("transform= gives Kornia one frame at a time. Use AugmentationSequential.")
    is_unconverted = not pil
    for leaf in iterate_leaves(transform):
        name, library = type(leaf).__name__, find_library(leaf)
        if is_unconverted and library in ("torchvision", "timm") and name in _NEED_PILLOW:
            raise TypeError(f"{name} needs Pillow images, not tensors. Pass pil=True.")
        if is_unconverted and is_uint8 and library == "kornia":
            raise TypeError(
                f"Kornia's {name} needs floats from 0 to 1, not uint8. "
                "End example_transform= with Normalize(0, 1)."
            )
        is_unconverted = is_unconverted and bool(library) and name not in _MAY_CONVERT


def _iterate_all_leaves(transform: object) -> Iterator[object]:
    for root in (transform, *find_albumentations(transform)):
        yield from iterate_leaves(root)
