"""Turns a camera's PNG frames into the dataset's JPEGs of a face."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emohevrdb.spec.errors import CorruptFileError, MismatchError
from emohevrdb.spec.facts import IMAGE_SHAPE, View
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.images import MAX_IMAGE_BYTES, decode_image, rgb_array
from emohevrdb.transforms.detector import Face, FaceDetector

# The authors' rules, in pixels of a 1280x720 frame.
_MIN_SCORE, _MIN_FACE = 0.1, 150
_MARGIN, _RAISED_BY = 1.8, 0.2
_SMALLEST, _LARGEST, _WITHOUT_FACE = 400, 720, 600
_QUALITY = 95


class Square(NamedTuple):
    left: int
    top: int
    side: int

    @classmethod
    def checked(cls, given: Sequence[int]) -> Square:
        if (
            np.shape(given) != (3,)
            or np.asarray(given).dtype.kind not in "iu"
            or min(given) < 0
            or given[2] < 2
        ):
            raise ValueError(f"A crop is (left, top, side) in whole pixels, not {given!r}.")
        return cls(*map(int, given))


def square_around(face: Face | None, width: int, height: int) -> Square:
    """The published crop. In a smaller frame than the game's, it is no larger than the frame."""
    x, y, side = width / 2, height / 2, float(_WITHOUT_FACE)
    if face:
        x, y = face.centre[0], face.centre[1] - _RAISED_BY * face.size[1]
        side = min(max(_MARGIN * face.size[0], face.size[1], _SMALLEST), _LARGEST)
    side = min(side, width, height)
    left, top = (min(max(at - side / 2, 0), end - side) for at, end in ((x, width), (y, height)))
    return Square(math.floor(left), math.floor(top), int(side))


class CroppedFrame(NamedTuple):
    jpeg: bytes
    source_size: tuple[int, int]  # width and height before cropping
    is_face_missing: bool  # whether the detector found no face


@dataclass(frozen=True)
class Cropper:
    placement: FaceDetector | Mapping[View, Square]

    @property
    def is_fixed(self) -> bool:
        return not isinstance(self.placement, FaceDetector)

    def crop_frame(self, file: StoragePath, view: View) -> CroppedFrame:
        from emohevrdb.pipeline.opencv import cv2

        try:
            frame = decode_image(file.read(MAX_IMAGE_BYTES), ["PNG"])
        except ValueError as error:
            remedy = "Restore it, or move it out of the recordings."
            raise CorruptFileError(file, str(error), remedy) from None
        if isinstance(self.placement, FaceDetector):
            face = self.placement.detect(rgb_array(frame), min_score=_MIN_SCORE, min_side=_MIN_FACE)
            square, is_missed = square_around(face, *frame.size), face is None
        else:
            square, is_missed = self.placement[view], False
        left, top, side = square
        if left + side > frame.width or top + side > frame.height:
            cause = f"its {frame.width}x{frame.height} pixels do not hold the crop {tuple(square)}"
            raise MismatchError(file, cause, "Give (left, top, side) inside the frame.")
        region = rgb_array(frame.crop((left, top, left + side, top + side)))
        small = cv2.resize(region, IMAGE_SHAPE[:2], interpolation=cv2.INTER_LANCZOS4)
        bgr = cv2.cvtColor(small, cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1]
        return CroppedFrame(jpeg.tobytes(), frame.size, is_missed)
