"""Extracts downloaded archives into a dataset folder."""

from emohevrdb.unpacking.unpacker import unpack

__all__ = ["unpack"]
