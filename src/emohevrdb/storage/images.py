"""Images from outside the dataset, of any size and mode, as RGB."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from emohevrdb.spec.arrays import PixelArray

MAX_IMAGE_BYTES = 1 << 26
MAX_IMAGE_PIXELS = 64_000_000
_WHITE_IS_ZERO = 0  # a value of TIFF's PhotometricInterpretation


def may_specify_orientation(data: bytes) -> bool:
    """Whether a JPEG has Exif data or an XMP orientation, which `decode_image` would apply."""
    return b"Exif\0" in data or b"tiff:Orientation" in data


def decode_image(
    data: bytes, formats: Sequence[str], at_least: tuple[int, int] | None = None
) -> Image.Image:
    """Upright, in mode L, RGB or RGBA. A ValueError has the cause.

    A JPEG may come smaller, down to the size `at_least`, which is quicker.
    """
    try:
        image = Image.open(io.BytesIO(data), formats=list(formats))
        if image.width * image.height > MAX_IMAGE_PIXELS:
            raise Image.DecompressionBombError
        if image.format == "PNG":  # decoding alone skips the checksums
            Image.open(io.BytesIO(data)).verify()
        image.draft(None, at_least or image.size)
        ImageOps.exif_transpose(image, in_place=True)
        image.load()
    except UnidentifiedImageError:
        raise ValueError(
            f"not an image ({', '.join(formats)})" if data else "it is empty"
        ) from None
    except Image.DecompressionBombError:
        raise ValueError(f"it is over the limit of {MAX_IMAGE_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise ValueError(f"truncated or damaged image ({error})") from None
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
        return _reduce_to_8_bits(image)
    if image.mode in ("I", "F"):
        raise ValueError("its pixels are signed or have 32 bits, so the value of white is unknown")
    return image if image.mode in ("L", "RGB", "RGBA") else image.convert("RGBA")


def _reduce_to_8_bits(image: Image.Image) -> Image.Image:
    """Above 8 bits, Pillow's `convert` clips, and its TIFF reader neither scales nor inverts."""
    tags = getattr(image, "tag_v2", {})
    bit_depth = tags.get(Tag.BitsPerSample, (16,))[0]
    pixels = (np.asarray(image) >> (bit_depth - 8)).astype(np.uint8)
    is_inverted = tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO
    return Image.fromarray(~pixels if is_inverted else pixels)


def rgb_array(image: Image.Image) -> PixelArray:
    """Of what `decode_image` gives. Alpha is dropped, and the array is read-only."""
    colour = image.convert("RGB") if image.mode == "L" else image
    return np.frombuffer(colour.tobytes("raw", "RGB"), np.uint8).reshape(*image.size[::-1], 3)
