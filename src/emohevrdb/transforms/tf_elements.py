"""What a tf.data dataset's elements are: example dicts or (input, label) pairs, batched or not."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from emohevrdb.spec.facts import CHANNELS, EMOTION_NAMES
from emohevrdb.spec.tasks import Example, Task

# The axes that a field may have in one example. The other fields are numbers, maybe made one-hot.
_RANKS = {
    "id": (0,), "reenactment_id": (0,), "frame_timestamps_ms": (1,), "activations": (1, 2),
    "image": (3,), "side_image": (3,), "frames": (4,), "side_frames": (4,),
}  # fmt: skip
_NUMBERS = [field.name for field in Task.DYNAMIC_IMAGE.fields() if field.name not in _RANKS]
_READINGS = ("one example", "a batch", "a batch of batches")


@dataclass(frozen=True)
class Elements:
    """Turns elements into dicts of named fields, and back."""

    is_pair: bool
    is_batched: bool = False
    input_name: str | None = None  # of a pair whose input is a bare tensor

    def named(self, element: Any) -> Example:
        if not self.is_pair:
            return dict(element)
        inputs, label = element
        return {**({self.input_name: inputs} if self.input_name else inputs), "label": label}

    def restored(self, fields: Example) -> Any:
        if not self.is_pair:
            return fields
        inputs = {name: value for name, value in fields.items() if name != "label"}
        if "label" not in fields or (self.input_name and list(inputs) != [self.input_name]):
            raise ValueError(
                f"A pair holds {self.input_name or 'its inputs'} and label, but the transform "
                f"gives {', '.join(fields)}. Transform example dicts, and make pairs afterwards."
            )
        return inputs[self.input_name] if self.input_name else inputs, fields["label"]


def check_structure(spec: Any) -> None:
    import tensorflow as tf

    leaves = list(spec.values()) if isinstance(spec, Mapping) else [None]
    if isinstance(spec, tuple) and len(spec) == 2:
        inputs, label = spec
        leaves = [*(inputs.values() if isinstance(inputs, Mapping) else [inputs]), label]
        if isinstance(inputs, Mapping) and "label" in inputs:
            raise ValueError("The inputs of these pairs hold a second label. Remove it.")
    if not all(isinstance(leaf, tf.TensorSpec) for leaf in leaves):
        raise TypeError(
            "The dataset must hold example dicts of tensors, or (input, label) pairs whose input "
            f"is a tensor or such a dict, or batches of either. It holds {spec}. "
            "Add weights and other structure after the transform."
        )


def recognize(spec: Any, first: Any) -> Elements:
    """Tell the form from a checked `element_spec` and the first element, as NumPy values."""
    elements = Elements(is_pair=isinstance(spec, tuple))
    if not elements.is_pair or isinstance(spec[0], Mapping):
        axes = _batch_axes(elements.named(spec), elements.named(first), _RANKS)
        return Elements(elements.is_pair, bool(axes))
    values = np.asarray(first[0])
    if values.ndim >= 3 and values.shape[-1] == 3:
        names = {3: "image", 4: "frames"}
    elif values.shape[-1:] == (CHANNELS,) and values.dtype.kind == "f":
        names = {1: "activations", 2: "activations"}
    else:
        raise ValueError(
            f"The input, {values.dtype} of shape {values.shape}, is not image (H, W, 3), frames "
            f"(T, H, W, 3) or activations ({CHANNELS},) or (T, {CHANNELS}). Name it, as in "
            "({'activations': input}, label), or transform it before you change it."
        )
    unnamed = Elements(is_pair=True, input_name="input")
    axes = _batch_axes(unnamed.named(spec), unnamed.named(first), {"input": tuple(names)})
    return Elements(True, bool(axes), names[values.ndim - axes])


def _batch_axes(specs: Example, first: Example, ranks: Mapping[str, tuple[int, ...]]) -> int:
    """0 or 1. A batch of stills has the shape of a clip, so the other fields must tell."""
    shapes = {name: np.shape(value) for name, value in first.items()}
    # Undecoded images have too few axes for any reading. The transform's own check names those.
    telling = [name for name in shapes if name in ranks and len(shapes[name]) >= min(ranks[name])]
    numbers = [name for name in _NUMBERS if name in shapes]
    if not telling and not numbers:
        return 0
    possible = {
        axes
        for axes in range(min(map(len, shapes.values())) + 1)
        if len({shape[:axes] for shape in shapes.values()}) == 1
        and all(len(shapes[name]) - axes in ranks[name] for name in telling)
    }
    for name in numbers:
        rank = len(shapes[name])
        if rank in possible and not _may_be_one_hot(specs[name], shapes[name]):
            possible = {rank}
        possible = possible & {rank - 1, rank} or possible

    if possible == {1} and not next(iter(shapes.values()))[0]:
        raise ValueError("The first batch is empty. Filter out empty batches.")
    if possible in ({0}, {1}):
        return possible.pop()
    if not possible:
        raise ValueError(
            f"The shapes {shapes} fit neither one example nor a batch. An example has image "
            "(H, W, 3), frames (T, H, W, 3), activations (63,) or (T, 63), and a batch puts the "
            "same first axis before every field."
        )
    if min(possible) > 1:
        raise ValueError(f"The shapes {shapes} are a batch of batches. Transform it earlier.")
    raise ValueError(
        f"The shapes {shapes} may be {' or '.join(_READINGS[min(n, 2)] for n in sorted(possible))}."
        " Transform before you batch or make labels one-hot, and keep the label or the id."
    )


def _may_be_one_hot(spec: Any, shape: tuple[int, ...]) -> bool:
    """Whether the last axis may count classes rather than examples."""
    if not shape or (spec.shape.rank and spec.shape[-1] is None):
        return False
    return not spec.dtype.is_integer or shape[-1] == len(EMOTION_NAMES)
