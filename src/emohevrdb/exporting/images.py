"""Stores JPEGs as files that are named by their content."""

from pathlib import Path

from xxhash import xxh3_128_hexdigest

from emohevrdb.core.pixels import Jpeg


def store_jpeg(directory: Path, jpeg: Jpeg) -> str:
    """Write `jpeg` below `directory` unless it is there, and return its relative POSIX path.

    Tasks therefore share a file, and a stale cached path never names another image.
    """
    checksum = xxh3_128_hexdigest(jpeg.data)
    relative_path = f"images/{checksum[:2]}/{checksum}.jpg"
    path = directory / relative_path
    if not path.exists():
        for parent in (path.parent.parent, path.parent):
            parent.mkdir(mode=0o700, exist_ok=True)
        path.write_bytes(jpeg.data)
    return relative_path
