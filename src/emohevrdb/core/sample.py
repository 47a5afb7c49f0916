"""One immutable sample."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from emohevrdb.core.decoding import FramePositions, UndecodedBatch, UndecodedExample
from emohevrdb.core.display import examples_html
from emohevrdb.core.index import Index
from emohevrdb.core.indices import is_single_key, parse_index, parse_indices
from emohevrdb.spec.arrays import ActivationArray, PixelArray
from emohevrdb.spec.facts import FRAMES_PER_CLIP, Emotion, Split, View
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import Example, Task


@dataclass(frozen=True, slots=True)
class Sample:
    """A still or a clip. Each access to pixels or activations gives a fresh array.

    A field from `Dataset.with_field` is an attribute too. One that the task does not have raises
    AttributeError.

    Attributes:
        id: The file's or clip's name without its extension. It is unique within a task.
        reenactment_id: The id without the camera, which both views and all tasks share.
        timestamp_ms: When the labelled frame was recorded, in Unix milliseconds.
        split: The set that the participant belongs to. None in an `EmotionFolder`.
        participant: The person's number: 1 to 37 in the release.
        level: The level of the game, from 1 to 4.
        emoji: The position, within its level, of the emoji that the person reenacted.
        emotion: The class.
        view: The camera. It is None without pixels, and when the views are paired.
        task: The task that the sample was loaded for.
        is_synthetic: Whether it was drawn by `emohevrdb demo`.
    """

    id: str
    reenactment_id: str = field(repr=False)
    timestamp_ms: int = field(repr=False)
    split: Split | None
    participant: int
    level: int = field(repr=False)
    emoji: int = field(repr=False)
    emotion: Emotion
    view: View | None
    task: Task
    is_synthetic: bool
    _index: Index = field(repr=False, compare=False)
    _row: int = field(repr=False, compare=False)

    @property
    def provenance(self) -> Provenance:
        """Whose data it is.

        :meta private:
        """
        return self._index.provenance

    @property
    def is_calibrated(self) -> bool:
        """Whether its activations are those of `Dataset.calibrated`."""
        return self._index.resting_faces is not None

    @property
    def label(self) -> int:
        """The emotion as a plain integer from 0 to 6."""
        return int(self.emotion)

    @property
    def image(self) -> PixelArray:
        """A still's pixels, as uint8 RGB of (224, 224, 3). If paired, the central camera's."""
        return cast(PixelArray, self._read("image"))

    @property
    def side_image(self) -> PixelArray:
        """The side camera's `image`, when the views are paired."""
        return cast(PixelArray, self._read("side_image"))

    @property
    def frames(self) -> PixelArray:
        """A clip's pixels, as uint8 RGB of (30, 224, 224, 3), in the order of time."""
        return cast(PixelArray, self._read("frames"))

    @property
    def side_frames(self) -> PixelArray:
        """The side camera's `frames`, when the views are paired."""
        return cast(PixelArray, self._read("side_frames"))

    @property
    def activations(self) -> ActivationArray:
        """The headset's values, as float32 (63,) or (30, 63), ordered as `ACTIVATION_NAMES`."""
        return cast(ActivationArray, self._read("activations"))

    @property
    def frame_timestamps_ms(self) -> NDArray[np.int64]:
        """When each of a clip's frames was recorded, in Unix milliseconds."""
        return cast(NDArray[np.int64], self._read("frame_timestamps_ms"))

    @property
    def reference_index(self) -> int:
        """The position of a clip's labelled frame, which is not always the last."""
        return int(self._read("reference_index"))

    @property
    def paths(self) -> tuple[str, ...]:
        """Its files: the central and then any side frames, then those with its activations.

        In a zip or behind a URL, they read as in error messages, without credentials.
        """
        return tuple(self._index.paths(self._row))

    def to_example(self, *, pixels: bool = True) -> Example:
        """Return the sample as the dict that every framework serves."""
        example = self.undecoded()
        return example.fields | example.read_pixels() if pixels else example.fields

    def read_pixels(self, frames: FramePositions | None = None) -> Example:
        """Return the pixel fields alone. Given frame positions, only those frames are decoded."""
        if frames is not None and not self.task.is_dynamic:
            raise ValueError(f"{self.task} has no frames to choose from.")
        if frames is not None:
            parse = parse_index if is_single_key(frames) else parse_indices
            frames = cast(FramePositions, parse(frames, FRAMES_PER_CLIP))
        references = self._index.pixel_references(self._row)
        return UndecodedExample({}, references, self._index.frame_store).read_pixels(frames)

    def undecoded(self) -> UndecodedExample:
        """Return the sample for code that decodes only some of its frames.

        :meta private:
        """
        return self.to_undecoded_batch().examples()[0]

    def to_undecoded_batch(self) -> UndecodedBatch:
        """Return the sample as a batch of one.

        :meta private:
        """
        return self._index.undecoded(np.array([self._row]))

    def _read(self, name: str) -> Any:
        index = self._index
        if name in index.pixel_frames:
            return index.frame_store.read(index.pixel_frames[name][self._row])
        if (column := index.column(name, np.array([self._row]))) is not None:
            return column[0] if column.ndim > 1 else column.item()
        names = ", ".join(field.name for field in index.fields)
        raise AttributeError(f"A {self.task} sample has no {name}. It has: {names}.")

    if not TYPE_CHECKING:  # type checkers would accept any name

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            return self._read(name)

    def _repr_html_(self) -> str:
        return examples_html(repr(self), [self.undecoded()], self.is_synthetic)
