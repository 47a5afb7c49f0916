"""Draws a cartoon face under a headset, with enough grain to compress like a photograph."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from emohevrdb.spec.arrays import ActivationArray
from emohevrdb.spec.facts import IMAGE_SHAPE, View
from emohevrdb.spec.names import SampleId
from emohevrdb.synthetic.expressions import channels

_SIDE = IMAGE_SHAPE[0]
_OVERSAMPLING = 2
_GRAIN_LEVELS = 10
_MUSCLES = {
    "smile": channels("LipCornerPuller"),
    "frown": channels("LipCornerDepressor"),
    "jaw": channels("JawDrop"),
    "stretch": channels("LipStretcher"),
    "press": channels("LipPressor"),
    "sneer": channels("UpperLipRaiser"),
    "wrinkle": channels("NoseWrinkler"),
    "funnel": channels("LipFunneler"),
    "chin": channels("ChinRaiser"),
    "cheek": channels("CheekRaiser"),
}
Colour = tuple[int, ...]


def draw_faces(
    sample_id: SampleId, activations: ActivationArray, view: View, seed: int
) -> Iterator[Image.Image]:
    """What one camera sees for each row of activations."""
    face = _Face(sample_id, view, seed)
    for values in activations.tolist():
        pull = {
            name: sum(values[c] for c in group) / len(group) for name, group in _MUSCLES.items()
        }
        yield face.draw(**pull)


def draw_clip(
    sample_id: SampleId, activations: ActivationArray, view: View, seed: int
) -> Iterator[bytes]:
    """The same as grainy JPEG files."""
    rng = np.random.default_rng([seed, sample_id.timestamp_ms, view])
    for face in draw_faces(sample_id, activations, view, seed):
        top, left = rng.integers(_SIDE, size=2)
        pixels = np.asarray(face) + _grain()[top : top + _SIDE, left : left + _SIDE]
        yield simplejpeg.encode_jpeg(pixels, quality=95, colorsubsampling="420")


@cache
def _grain() -> NDArray[np.uint8]:
    # No drawn colour is brighter than 255 minus this, so adding it cannot overflow.
    grey = np.random.default_rng(0).integers(_GRAIN_LEVELS, size=(2 * _SIDE, 2 * _SIDE, 1))
    return grey.repeat(3, axis=2).astype(np.uint8)


def _shade(colour: Colour, factor: float) -> Colour:
    return tuple(min(int(part * factor), 255 - _GRAIN_LEVELS) for part in colour)


class _Face:
    """One participant in one pose. Coordinates are pixels from the middle of the face."""

    def __init__(self, sample_id: SampleId, view: View, seed: int) -> None:
        person = np.random.default_rng([seed, sample_id.participant, 1])
        pose = np.random.default_rng([seed, sample_id.timestamp_ms, 2])
        tone = person.random()
        self.skin = (int(238 - 85 * tone), int(196 - 88 * tone), int(168 - 88 * tone))
        self.lips = (int(self.skin[0] * 0.8), int(self.skin[1] * 0.45), int(self.skin[2] * 0.52))
        self.mouth_width = person.uniform(24, 28)
        self.x, self.y = _SIDE / 2 + pose.uniform(-3, 3), _SIDE / 2 + pose.uniform(-3, 3)
        self.turn = 0.0 if view is View.CENTRAL else 1.0
        wall, hair, shirt = (
            tuple(person.integers(low, high, 3).tolist())
            for low, high in ((165, 205), (30, 75), (40, 170))
        )
        width = person.uniform(68, 78)

        self.still = Image.new("RGB", (_SIDE * _OVERSAMPLING,) * 2, wall)
        self.pen = ImageDraw.Draw(self.still)
        self._oval(0, 135, 115, 42, shirt, depth=-0.3)
        self._oval(0, 92, 36, 28, _shade(self.skin, 0.8), depth=-0.2)
        self._oval(0, -42, width + 8, 66, hair, depth=-0.2)
        for side in (-1, 1):
            self._oval(side * (width + 2), 4, 9, 17, _shade(self.skin, 0.88), depth=0)
        for step in range(8):
            size = 1 - 0.035 * step
            light = _shade(self.skin, 0.86 + 0.02 * step)
            self._oval(0, 10, width * size, 94 * size, light, depth=0.05 * step)
        self._box(-width - 8, -42, width + 8, -20, (45, 45, 50), depth=0)
        self._box(-width - 4, -66, width + 4, 4, (62, 64, 70), depth=0.7)
        self._box(-width + 2, -60, width - 2, -4, (24, 25, 31), depth=1)
        self._box(-width + 16, -52, -8, -46, (84, 88, 104), depth=1)
        self._oval(0, 17, 13, 10, _shade(self.skin, 0.9), depth=1.3)

    def draw(
        self,
        *,
        smile: float,
        frown: float,
        jaw: float,
        stretch: float,
        press: float,
        sneer: float,
        wrinkle: float,
        funnel: float,
        chin: float,
        cheek: float,
    ) -> Image.Image:
        image = self.still.copy()
        self.pen = ImageDraw.Draw(image)
        for side in (-1, 1):
            blush = (self.skin[0], int(self.skin[1] * (1 - 0.22 * cheek)), self.skin[2])
            self._oval(side * 40, 28 - 5 * cheek, 14 * cheek, 10 * cheek, blush, depth=0.7)
            self._oval(side * 6, 22 - 3 * wrinkle, 3 + 2 * wrinkle, 2, (70, 40, 35), depth=1.3)
            fold = [(side * 16.0, 14.0), (side * 29, 28), (side * 34, 46)]
            self._line(fold, _shade(self.skin, 1 - 0.6 * wrinkle), 2.5)
        self._line([(-13, 86), (0, 81), (13, 86)], _shade(self.skin, 0.96 - 0.5 * chin), 2)

        half = self.mouth_width * (1 + 0.45 * smile + 0.7 * stretch - 0.7 * funnel - 0.4 * press)
        across = np.linspace(-1, 1, 15)
        bulge = np.sqrt(1 - across**2)
        middle = 54 + (20 * frown - 22 * smile + 6 * stretch) * (across**2 - 0.4)
        upper = middle - (1 + 12 * jaw + 15 * sneer) * bulge
        lower = middle + (1 + 23 * jaw + 7 * smile) * bulge
        lip = 6 * (1 - 0.9 * press) * bulge + 1
        teeth = np.minimum(upper + (11 * sneer + 7 * smile + 6 * stretch) * bulge, lower)
        for top, bottom, colour in (
            (upper - lip, lower + lip, self.lips),
            (upper, lower, (48, 16, 20)),
            (upper, teeth, (236, 234, 224)),
        ):
            if (bottom - top).max() > 1.5:
                xs = np.concatenate([across, across[::-1]]) * half
                outline = zip(
                    xs.tolist(), np.concatenate([top, bottom[::-1]]).tolist(), strict=True
                )
                self.pen.polygon([self._at(x, y, 1) for x, y in outline], colour)
        return image.reduce(_OVERSAMPLING)

    def _at(self, x: float, y: float, depth: float) -> tuple[float, float]:
        """Seen from the side, the face is narrower and what sticks out moves sideways."""
        x = x * (1 - 0.2 * self.turn) + self.turn * (26 * depth - 8)
        return (self.x + x) * _OVERSAMPLING, (self.y + y) * _OVERSAMPLING

    def _oval(self, x: float, y: float, rx: float, ry: float, colour: Colour, depth: float) -> None:
        self.pen.ellipse([self._at(x - rx, y - ry, depth), self._at(x + rx, y + ry, depth)], colour)

    def _box(
        self, x0: float, y0: float, x1: float, y1: float, colour: Colour, depth: float
    ) -> None:
        corners = [self._at(x0, y0, depth), self._at(x1, y1, depth)]
        self.pen.rounded_rectangle(corners, min(40, y1 - y0 - 2), colour)

    def _line(self, points: list[tuple[float, float]], colour: Colour, width: float) -> None:
        self.pen.line([self._at(x, y, 0.9) for x, y in points], colour, int(width * _OVERSAMPLING))
