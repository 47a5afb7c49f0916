"""EmoHeVRDB through Hugging Face `datasets`."""

from emohevrdb.spec.errors import needs_extra

with needs_extra("huggingface"):
    import datasets  # noqa: F401

from emohevrdb.huggingface import builder
from emohevrdb.huggingface.builder import EmoHeVRDB
from emohevrdb.huggingface.decoding import BatchDecoder, with_decoder
from emohevrdb.huggingface.preparing import prepare

#: The path to give `load_dataset` as a loading script, up to datasets 3.6.
SCRIPT: str = builder.__file__

__all__ = ["SCRIPT", "BatchDecoder", "EmoHeVRDB", "prepare", "with_decoder"]
