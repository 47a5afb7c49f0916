"""Brings another dataset's images to the shape of ours."""

import os

from PIL import Image

from emohevrdb.core.pixels import Pixels, decode_into
from emohevrdb.folders.ignoring import format_ignore_hint
from emohevrdb.spec.arrays import Indices, PixelArray
from emohevrdb.spec.errors import CorruptFileError
from emohevrdb.spec.facts import IMAGE_SHAPE
from emohevrdb.storage.images import (
    MAX_IMAGE_BYTES,
    decode_image,
    may_specify_orientation,
    rgb_array,
)

FORMATS = ("JPEG", "PNG", "BMP", "DIB", "TIFF", "WEBP", "AVIF", "JPEG2000", "GIF", "PPM")
_SIZE = IMAGE_SHAPE[:2]


def get_image_suffixes() -> tuple[str, ...]:
    """Return every suffix that Pillow registers for `FORMATS`. Its JPEG reader also opens MPO."""
    formats = Image.registered_extensions()
    return tuple(suffix for suffix in formats if formats[suffix] in (*FORMATS, "MPO"))


class ResizedImages(Pixels):
    def read_into(self, frame_numbers: Indices, out: PixelArray) -> None:
        for position, data in enumerate(self.files.read(frame_numbers, MAX_IMAGE_BYTES)):
            if not may_specify_orientation(data) and decode_into(data, out[position]) is None:
                continue  # an upright JPEG of our size, as AffectNet's are, takes the quick way
            try:
                image = decode_image(data, FORMATS, _SIZE)
            except ValueError as error:
                path = self.files.describe(frame_numbers[position])
                relative_path = os.fsdecode(self.files.relative[frame_numbers[position]])
                remedy = f"Restore it, or {format_ignore_hint(relative_path)}."
                raise CorruptFileError(path, str(error), remedy) from None
            if image.mode == "RGBA":  # resizing would darken what is transparent
                image = image.convert("RGB")
            out[position] = rgb_array(image.resize(_SIZE, Image.Resampling.BILINEAR))
