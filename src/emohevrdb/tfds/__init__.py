"""EmoHeVRDB for TensorFlow Datasets. Importing this package registers `emohevrdb/<task>`."""

from emohevrdb.spec.errors import needs_extra

with needs_extra("tfds"):
    from emohevrdb.tfds.builder import EmoHeVRDB

__all__ = ["EmoHeVRDB"]
