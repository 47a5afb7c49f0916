"""Checks of a transform's arguments, and the invariants that constrain the order of transforms."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from importlib import import_module
from typing import Any

import numpy as np

from emohevrdb.pipeline.warps import Size

MAX_SIDE = 4096
MAX_FRAMES = 1000

_TENSOR_LIBRARIES = ("torchvision", "timm", "kornia", "albumentations")


class Invariant(Enum):
    """A property of a loaded example that one transform invalidates and another requires."""

    RAW_ACTIVATIONS = auto()
    LABELLED_FRAME = auto()
    LABELLED_FRAME_NEIGHBOURS = auto()
    TIME_ORDER = auto()


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {value}.")


def check_count(name: str, value: int, low: int, high: int) -> None:
    if not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    check_range(name, value, low, high)


def check_size(size: Size) -> None:
    if np.shape(size) != (2,):
        raise ValueError(f"size must be (height, width), not {size!r}.")
    for side in size:
        check_count("size", side, 2, MAX_SIDE)
    require_opencv()


def parse_names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def require_opencv() -> None:
    """Called by constructors, so that a missing extra shows before any worker starts."""
    import_module("emohevrdb.pipeline.opencv")


def check_function(step: object) -> None:
    if isinstance(step, type):
        raise TypeError(f"{step.__name__} is a class. Give an instance, as in {step.__name__}().")
    if not callable(step):
        raise TypeError(f"{step!r} is neither an emohevrdb Transform nor a function of an example.")
    for leaf in iterate_leaves(step):
        if library := find_library(leaf):
            raise TypeError(
                f"{type(leaf).__name__} of {library} takes pixels, not an example dict. "
                "Pass it to EmoHeVRDataset as transform=."
            )


def iterate_leaves(transform: Any) -> Iterator[object]:
    """Yield the steps of another library's chain of transforms, or else `transform` itself."""
    inner = getattr(transform, "transforms", transform)
    class_names = {base.__name__ for base in type(inner).__mro__}
    if isinstance(inner, list | tuple) or {"Sequential", "ModuleList"} & class_names:
        for step in inner:
            yield from iterate_leaves(step)
    else:
        yield transform


def find_library(step: object) -> str | None:
    """Return the augmentation library that defines a class of `step`, without importing any."""
    packages = (str(base.__module__).partition(".")[0] for base in type(step).__mro__)
    return next((package for package in packages if package in _TENSOR_LIBRARIES), None)
