"""Decoded pixels in memory-mapped files, which every process on a machine shares.

A file serves one split of one image subset: a checksum per frame, then the frames. A frame is
served only if all its bytes match its checksum, and is decoded again otherwise. So processes fill
a file together without locks, and neither a kill, a full disk nor damage gives a wrong frame.
"""

import math
import mmap
import os
import random
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, pairwise
from operator import call
from pathlib import Path
from threading import Lock

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from emohevrdb._support import threads
from emohevrdb._support.digests import digest
from emohevrdb._support.outputs import (
    PathLike,
    allocated_bytes,
    output_path,
    require_free_space,
    write_errors,
)
from emohevrdb._support.owned import Cache, OwnedFolder
from emohevrdb._support.progress import progress_bar
from emohevrdb.core.buffers import BufferPool
from emohevrdb.core.pixels import Pixels
from emohevrdb.spec.arrays import Indices, PixelArray
from emohevrdb.spec.facts import IMAGE_SHAPE
from emohevrdb.storage.files import Files

Flags = NDArray[np.bool_]

_FORMAT = 2
_FILE_NAME = "frames.pixels"
_FRAME_BYTES = math.prod(IMAGE_SHAPE)
_FRAMES_PER_WRITE = 30
_ALIGNMENT = 1 << 21


class CachedPixels(Pixels):
    """Serves the frames numbered in `needed`, after decoding those that the cache lacks."""

    def __init__(self, splits: Sequence[Files], needed: Indices, cache_dir: PathLike) -> None:
        super().__init__(splits)
        parent = output_path(cache_dir)
        self._starts = np.cumsum([0, *map(len, splits)])
        self._parts = [
            _CacheFile(parent, files, needed[(start <= needed) & (needed < end)] - start)
            for files, (start, end) in zip(splits, pairwise(self._starts), strict=True)
        ]
        self._opened = threads.PerProcess(partial(_open_all, self._parts))
        self._mappings = self._opened.get()

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_mappings": []}

    def read_into(self, frame_numbers: Indices, out: PixelArray) -> None:
        # A forked worker inherits the mappings; a spawned one maps the files anew.
        mappings = self._mappings or self._opened.get()
        verified = [mapping.verified_frames() for mapping in mappings]
        if len(mappings) == 1:
            mappings[0].read_into(frame_numbers, out, verified[0])
            return
        parts = np.searchsorted(self._starts, frame_numbers, side="right") - 1
        frame_numbers, start = frame_numbers - self._starts[parts], 0
        for part, run in groupby(parts.tolist()):
            span = slice(start, start := start + len(list(run)))
            mappings[part].read_into(frame_numbers[span], out[span], verified[part])


class _CacheFile:
    def __init__(self, parent: Path, files: Files, needed: Indices) -> None:
        self.files, self.needed = files, needed
        split = files.relative[0].partition(b"/")[0].decode()
        self.cache = Cache.locate(
            parent,
            "pixels",
            f"decoded pixels of {files.folder / split}",
            source=(files.folder, split),
            state=digest(_FORMAT, files.fingerprint()),
            patterns=(_FILE_NAME,),
        )
        self.path = self.cache.path / _FILE_NAME
        self.offset = math.ceil(8 * len(files) / _ALIGNMENT) * _ALIGNMENT
        self.size = self.offset + len(files) * _FRAME_BYTES

    def is_stored(self) -> Flags:
        """By frame, whether a checksum was written."""
        checksums = np.zeros(len(self.files), np.uint64)
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.readinto(checksums.data)
        return np.asarray(checksums != 0)

    def missing_bytes(self) -> int:
        """The space still needed. A file system without sparse files has given all of it."""
        is_wanted = self.is_stored()
        is_wanted[self.needed] = True
        return max(0, int(is_wanted.sum()) * _FRAME_BYTES - allocated_bytes(self.path))

    def store(self, first: int, frames: PixelArray, checksums: NDArray[np.uint64]) -> None:
        # Plain writes report a full disk as an error; a mapping would crash.
        with self.path.open("r+b") as file:
            file.seek(self.offset + first * _FRAME_BYTES)
            file.write(frames.data)
            file.seek(8 * first)
            file.write(checksums.data)


class _Mapping:
    """A cache file in memory. Each frame is verified on first use, and again after any write."""

    def __init__(self, part: _CacheFile) -> None:
        self._part, self._source = part, Pixels([part.files])
        part.cache.create()
        self._lease = part.cache.lease()
        flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
        self._descriptor = os.open(part.path, flags, 0o600)
        weakref.finalize(self, os.close, self._descriptor)
        if os.fstat(self._descriptor).st_size < part.size:
            os.ftruncate(self._descriptor, part.size)
        memory = mmap.mmap(self._descriptor, part.size, access=mmap.ACCESS_READ)
        self._checksums = np.frombuffer(memory, np.uint64, len(part.files))
        self._frames = np.frombuffer(memory, np.uint8, offset=part.offset).reshape(-1, *IMAGE_SHAPE)
        self._verified: tuple[int, Flags] | None = None  # the file's time of change, and by frame

    def verified_frames(self) -> Flags | None:
        """Those known to be sound since the last write. None if the file was cut short."""
        status = os.fstat(self._descriptor)
        if status.st_size < self._part.size:
            return None
        known = self._verified
        if known is None or known[0] != status.st_mtime_ns:
            known = self._verified = status.st_mtime_ns, np.zeros(len(self._frames), bool)
        return known[1]

    def read_into(self, frame_numbers: Indices, out: PixelArray, is_verified: Flags | None) -> None:
        if is_verified is None:  # touching a mapping beyond the file would crash
            self._source.read_into(frame_numbers, out)
            return
        self._frames.take(frame_numbers, axis=0, out=out, mode="clip")  # "raise" would copy twice
        if is_verified[frame_numbers].all():
            return
        for at, number in enumerate(frame_numbers.tolist()):
            if _checksum(out[at], number) == self._checksums[number]:
                is_verified[number] = True
            else:
                self._source.read_into(frame_numbers[at : at + 1], out[at : at + 1])
                with suppress(OSError):  # the frame is right either way
                    self._part.store(number, out[at], _checksums(out[at : at + 1], number))

    def fill(self, buffers: BufferPool, turn: Lock, run: Indices) -> int:
        """Store consecutive frames, unless another process has done so meanwhile."""
        if not self._checksums[run].all():
            decoded = buffers.empty((len(run), *IMAGE_SHAPE))
            self._source.read_into(run, decoded)
            checksums = _checksums(decoded, int(run[0]))
            # The kernel lets one thread write at a time. Without a turn that covers both
            # writes, the small one would spin through another thread's large one.
            with turn:
                self._part.store(int(run[0]), decoded, checksums)
        return len(run)


def _open_all(parts: list[_CacheFile]) -> list[_Mapping]:
    parent = parts[0].cache.path.parent
    with write_errors(parent):
        for part in parts:
            part.cache.remove_outdated()
        require_free_space(parent, sum(part.missing_bytes() for part in parts), "the decoded cache")
        mappings = _map_all(parts)
        buffers, turn = BufferPool(), Lock()
        jobs, total = [], 0
        for part, mapping in zip(parts, mappings, strict=True):
            lacking = part.needed[~part.is_stored()[part.needed]]
            jobs += [partial(mapping.fill, buffers, turn, run) for run in _runs(lacking)]
            total += len(lacking)
        if jobs:
            # Processes that start together begin in different places, and so share the work.
            start = random.SystemRandom().randrange(len(jobs))
            with progress_bar("Caching decoded pixels", total, " frames") as bar:
                for count in threads.in_order(call, jobs[start:] + jobs[:start]):
                    bar.update(count)
    return mappings


def _map_all(parts: list[_CacheFile]) -> list[_Mapping]:
    try:
        return [_Mapping(part) for part in parts]
    except OSError:  # without sparse files, even an empty cache takes its whole size
        for part in parts:
            if (folder := OwnedFolder.at(part.cache.path)) and not part.is_stored().any():
                folder.remove()
        raise


def _runs(frame_numbers: Indices) -> list[Indices]:
    """Cut sorted frame numbers into short runs without gaps."""
    starts_run = (np.diff(frame_numbers) != 1) | (frame_numbers[1:] % _FRAMES_PER_WRITE == 0)
    return np.split(frame_numbers, np.flatnonzero(starts_run) + 1) if len(frame_numbers) else []


def _checksum(frame: PixelArray, number: int) -> int:
    """Never 0. It covers the number too, so a sound frame in the wrong place does not pass."""
    return (xxh3_64_intdigest(frame.data) ^ number << 1) | 1


def _checksums(frames: PixelArray, first: int) -> NDArray[np.uint64]:
    return np.array([_checksum(frame, first + at) for at, frame in enumerate(frames)], np.uint64)
