"""The six tasks and their fields, declared once for every framework."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, Self

from emohevrdb.spec.facts import (
    CHANNELS,
    EMOTION_NAMES,
    FRAMES_PER_CLIP,
    IMAGE_SHAPE,
    VIEW_NAMES,
    ViewMode,
)

# One sample's fields by name, or, in a batch, the same fields with a leading axis.
Example = dict[str, Any]

PIXEL_FIELDS = ("image", "side_image", "frames", "side_frames")
_INPUT_FIELDS = (*PIXEL_FIELDS, "activations")


def inputs_first(example: Example) -> Example:
    """Given a dict, torchvision takes its first tensor for the image. That must not be a label."""
    return {name: example[name] for name in _INPUT_FIELDS if name in example} | example


class PerFrameName(str):
    """The name of a user's field whose first axis is time, as long as it has `ndim` axes.

    The key carries that fact, so it survives any copy of the dict, and any new value.
    """

    ndim: int

    def __new__(cls, name: str, ndim: int = 0) -> Self:
        key = super().__new__(cls, name)
        key.ndim = ndim
        return key


def with_per_frame_names(example: Example, names: Sequence[PerFrameName]) -> Example:
    """The example with these in place of the plain keys that equal them."""
    keys: dict[str, str] = {name: name for name in names}
    return {keys.get(name, name): value for name, value in example.items()} if keys else example


class Kind(Enum):
    """What an adapter must know to store a field."""

    TEXT = auto()
    INTEGER = auto()
    CLASS_LABEL = auto()
    TENSOR = auto()
    IMAGE = auto()


@dataclass(frozen=True)
class Field:
    """One entry of an example. An image field with four axes is a clip."""

    name: str
    kind: Kind
    dtype: str = "int64"
    shape: tuple[int, ...] = ()
    class_names: tuple[str, ...] = ()
    is_per_frame: bool = False  # of a custom field: whether its first axis is time


class Task(StrEnum):
    """What a model is given: stills or clips, of pixels, of activations or of both."""

    STATIC_IMAGE = "static-image"
    STATIC_ACTIVATIONS = "static-activations"
    STATIC_MULTIMODAL = "static-multimodal"
    DYNAMIC_IMAGE = "dynamic-image"
    DYNAMIC_ACTIVATIONS = "dynamic-activations"
    DYNAMIC_MULTIMODAL = "dynamic-multimodal"

    @classmethod
    def _missing_(cls, value: object) -> Task:
        raise ValueError(f"Unknown task {value!r}. Use one of: {', '.join(cls)}.")

    @property
    def is_dynamic(self) -> bool:
        """Whether its samples are clips of 30 frames."""
        return self.startswith("dynamic")

    @property
    def has_pixels(self) -> bool:
        """Whether its samples have images or frames."""
        return not self.endswith("activations")

    @property
    def has_activations(self) -> bool:
        """Whether its samples have the headset's activations."""
        return not self.endswith("image")

    def inputs(self, view: ViewMode = ViewMode.BOTH) -> tuple[Field, ...]:
        """The fields that a model takes: pixels, then activations."""
        time = (FRAMES_PER_CLIP,) if self.is_dynamic else ()
        pixels = "frames" if self.is_dynamic else "image"
        fields = []
        if self.has_pixels:
            names = (pixels, f"side_{pixels}") if view is ViewMode.PAIRED else (pixels,)
            fields += [Field(name, Kind.IMAGE, "uint8", (*time, *IMAGE_SHAPE)) for name in names]
        if self.has_activations:
            fields.append(Field("activations", Kind.TENSOR, "float32", (*time, CHANNELS)))
        return tuple(fields)

    def fields(self, view: ViewMode = ViewMode.BOTH) -> tuple[Field, ...]:
        """Every field of an example."""
        fields = [
            Field("id", Kind.TEXT, "str"),
            Field("reenactment_id", Kind.TEXT, "str"),
            Field("label", Kind.CLASS_LABEL, class_names=EMOTION_NAMES),
            Field("participant", Kind.INTEGER),
            Field("level", Kind.INTEGER),
            Field("emoji", Kind.INTEGER),
            Field("timestamp_ms", Kind.INTEGER),
        ]
        if self.has_pixels and view is not ViewMode.PAIRED:
            fields.append(Field("view", Kind.CLASS_LABEL, class_names=VIEW_NAMES))
        if self.is_dynamic:
            fields.append(Field("frame_timestamps_ms", Kind.TENSOR, shape=(FRAMES_PER_CLIP,)))
            fields.append(Field("reference_index", Kind.INTEGER))
        return (*fields, *self.inputs(view))


RELEASED_FIELDS = {field.name for task in Task for view in ViewMode for field in task.fields(view)}
