"""The core's fields as TFDS features, with images that decode exactly as Pillow does."""

from typing import Any, assert_never

import numpy as np
import tensorflow_datasets as tfds

from emohevrdb.core.pixels import Jpeg, decode_into
from emohevrdb.spec.arrays import PixelArray
from emohevrdb.spec.errors import CorruptFileError
from emohevrdb.spec.facts import IMAGE_SHAPE
from emohevrdb.spec.tasks import Field, Kind


class ExactImage(tfds.features.Image):  # type: ignore[misc]
    """Stores a released JPEG unchanged. TFDS's own decoder would alter most pixel values."""

    def encode_example(self, image: Any) -> Any:
        return image.data if isinstance(image, Jpeg) else super().encode_example(image)

    def decode_example(self, jpeg: Any) -> Any:
        return decode_exactly(jpeg)

    def decode_batch_example(self, jpegs: Any) -> Any:
        import tensorflow as tf

        return tf.stack([self.decode_example(jpeg) for jpeg in tf.unstack(jpegs)])

    def decode_example_np(self, jpegs: Any) -> PixelArray:
        """Decode one JPEG, or an array of them, into one array."""
        jpegs = np.asarray(jpegs, object)
        frames = np.empty((jpegs.size, *IMAGE_SHAPE), np.uint8)
        for jpeg, frame in zip(jpegs.flat, frames, strict=True):
            if cause := decode_into(jpeg, frame):
                remedy = "Load it again, which rebuilds it."
                raise CorruptFileError("The data prepared for TFDS", cause, remedy)
        return frames.reshape(*jpegs.shape, *IMAGE_SHAPE)

    decode_batch_example_np = decode_example_np


def feature(field: Field) -> Any:
    match field.kind:
        case Kind.TEXT:
            return tfds.features.Text()
        case Kind.INTEGER:
            return tfds.features.Scalar(np.dtype(field.dtype).type)
        case Kind.CLASS_LABEL:
            return tfds.features.ClassLabel(names=field.class_names)
        case Kind.TENSOR:
            return tfds.features.Tensor(shape=field.shape, dtype=np.dtype(field.dtype).type)
        case Kind.IMAGE:
            image = ExactImage(shape=IMAGE_SHAPE, encoding_format="jpeg")
            is_clip = len(field.shape) > len(IMAGE_SHAPE)
            return tfds.features.Sequence(image, length=field.shape[0]) if is_clip else image
    assert_never(field.kind)


def decode_exactly(jpeg: Any) -> Any:
    import tensorflow as tf

    image = tf.io.decode_jpeg(jpeg, channels=3, dct_method="INTEGER_ACCURATE")
    image.set_shape(IMAGE_SHAPE)
    return image
