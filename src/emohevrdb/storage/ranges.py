"""Turns a file into a function that reads a range of bytes, and the other way round."""

import io
import os
import threading
import weakref
from collections.abc import Callable
from typing import IO, Any

ReadRange = Callable[[int, int], bytes]  # size, offset


def range_reader(file: IO[bytes]) -> ReadRange:
    """Any number of threads may call the result, which closes the file when it is dropped."""
    descriptor, lock = file.fileno(), threading.Lock()

    def read_at_offset(size: int, offset: int) -> bytes:
        data = os.pread(descriptor, size, offset)
        # Network and WSL mounts return less than asked.
        while len(data) < size and (
            more := os.pread(descriptor, size - len(data), offset + len(data))
        ):
            data += more
        return data

    def seek_and_read(size: int, offset: int) -> bytes:  # Windows has no pread
        with lock:
            file.seek(offset)
            return file.read(size)

    read_range = read_at_offset if hasattr(os, "pread") else seek_and_read
    weakref.finalize(read_range, file.close)
    return read_range


class RangeFile(io.RawIOBase):
    """A seekable file that asks for exactly the bytes that are read from it."""

    def __init__(self, read_range: ReadRange, size: int) -> None:
        self._read_range, self._size, self._position = read_range, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        position = origins[whence] + offset
        if position < 0:
            raise OSError("the file is too short")
        self._position = position
        return position

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""

    def readinto(self, buffer: Any) -> int:
        data = self._read_range(min(len(buffer), self._size - self._position), self._position)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
