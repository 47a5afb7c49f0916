"""A synthetic stand-in for EmoHeVRDB, in the released layout. It shows no real person."""

from emohevrdb.synthetic.sessions import write_recordings
from emohevrdb.synthetic.writing import write

__all__ = ["write", "write_recordings"]
