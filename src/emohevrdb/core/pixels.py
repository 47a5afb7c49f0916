"""Decodes JPEG files, exactly as Pillow does, into memory that the caller provides."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import simplejpeg

from emohevrdb.spec.arrays import Indices, PixelArray
from emohevrdb.spec.errors import RESTORE, CorruptFileError
from emohevrdb.spec.facts import IMAGE_SHAPE
from emohevrdb.storage.files import Files
from emohevrdb.storage.local import LocalStorage

MAX_JPEG_BYTES = 1 << 22


class Jpeg(NamedTuple):
    """A released file, known to decode."""

    data: bytes
    local_path: str | None  # None in an archive or behind a URL


def decode_into(data: bytes, out: PixelArray) -> str | None:
    """Decode without the GIL into a (224, 224, 3) array. Returns the cause, if that fails."""
    try:
        # Given a buffer, simplejpeg refuses a larger image before it allocates anything.
        if simplejpeg.decode_jpeg(data, buffer=out).shape == IMAGE_SHAPE:
            return None
        reason = ""
    except ValueError as error:
        reason = str(error)
    if not data.startswith(b"\xff\xd8"):
        return "not a JPEG image" if data else "the file is empty"
    try:
        height, width = simplejpeg.decode_jpeg_header(data)[:2]
    except ValueError, KeyError:
        height, width = IMAGE_SHAPE[:2]
    if (height, width) != IMAGE_SHAPE[:2]:
        return f"the image is {width}x{height} pixels instead of 224x224"
    return f"truncated or damaged JPEG ({reason})"


class Pixels:
    """Frames, numbered through the splits, that are decoded on every read."""

    def __init__(self, splits: Sequence[Files]) -> None:
        self.splits = splits

    @cached_property
    def files(self) -> Files:
        return Files.joined(self.splits)

    def read_into(self, frame_numbers: Indices, out: PixelArray) -> None:
        """Fill `out`, of shape (len(frame_numbers), 224, 224, 3)."""
        for position, data in enumerate(self.files.read(frame_numbers, MAX_JPEG_BYTES)):
            self._decode(data, out[position], frame_numbers, position)

    def read_jpegs(self, frame_numbers: Indices) -> list[Jpeg]:
        """The files as they are. Decoding them here keeps damaged ones from other decoders."""
        scratch = np.empty(IMAGE_SHAPE, np.uint8)
        is_local = isinstance(self.files.folder.storage, LocalStorage)
        paths = self.files.paths(frame_numbers)
        jpegs = []
        for position, data in enumerate(self.files.read(frame_numbers, MAX_JPEG_BYTES)):
            self._decode(data, scratch, frame_numbers, position)
            jpegs.append(Jpeg(data, paths[position] if is_local else None))
        return jpegs

    def _decode(self, data: bytes, out: PixelArray, frame_numbers: Indices, position: int) -> None:
        if cause := decode_into(data, out):
            raise CorruptFileError(self.files.describe(frame_numbers[position]), cause, RESTORE)
