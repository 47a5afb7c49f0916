"""Reads every file of a listing, and keeps just enough to compare subsets."""

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emohevrdb._support import threads
from emohevrdb.core.activation_csv import MAX_CSV_BYTES
from emohevrdb.core.activations import MAX_JSON_BYTES, parse_json, parse_rows
from emohevrdb.core.listing import Listing
from emohevrdb.core.pixels import MAX_JPEG_BYTES, decode_into
from emohevrdb.spec.arrays import Indices, PixelArray
from emohevrdb.spec.errors import RESTORE, CorruptFileError, EmoHeVRDBError, ServerError
from emohevrdb.spec.facts import CHANNELS, IMAGE_SHAPE
from emohevrdb.storage.files import Files

_IMAGES_PER_JOB = 120
_DOCUMENTS_PER_JOB = 1200
_THUMBNAIL_SIDE = 4


@dataclass
class Findings:
    problems: list[EmoHeVRDBError] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)  # by path below the subset's folder


class Contents:
    """Keeps each frame's activations, or a checksum and a thumbnail of each labelled frame.

    They are NaN for a frame that is damaged.
    """

    def __init__(self, listing: Listing, *, with_checksums: bool) -> None:
        self.listing = listing
        self._with_checksums = with_checksums
        times = np.array([one.timestamp_ms for one in listing.sample_ids], np.int64)
        self.is_labelled = listing.timestamps_ms == times[:, None]
        self._rows: NDArray[Any]
        if isinstance(listing.content, Files):
            folder = listing.content.folder
            extra = [str(path) for item in listing.left_out for path in item.frames]
            self._files = Files.joined([listing.content, Files(folder, extra)])
            shape = len(self._files), CHANNELS
            if listing.subset.has_images:
                shape = len(listing.sample_ids), 1 + 3 * _THUMBNAIL_SIDE**2
            self._rows = np.full(shape, np.nan)
        else:
            self._rows = listing.content

    def compared(self, whole_clips: bool) -> NDArray[Any]:
        """(items, frames, width), of all frames or of the labelled one."""
        if self.listing.subset.has_images:
            return self._rows[:, None]
        shape = (*self.is_labelled.shape, self._rows.shape[1])
        values = self._rows[: self.is_labelled.size].reshape(shape)
        return values if whole_clips else values[self.is_labelled][:, None]

    @property
    def file_count(self) -> int:
        return 1 if self.listing.subset.is_csv else len(self._files)

    def read(self, advance: Callable[[int], object]) -> Findings:
        found = Findings()
        if self.listing.subset.is_csv:  # listing it has parsed it
            file = self.listing.path
            if self._with_checksums:
                found.checksums[file.name] = hashlib.sha256(file.read(MAX_CSV_BYTES)).hexdigest()
            advance(1)
            return found
        has_images = self.listing.subset.has_images
        step = _IMAGES_PER_JOB if has_images else _DOCUMENTS_PER_JOB
        chunks = np.split(np.arange(len(self._files)), range(step, len(self._files), step))
        # Parsing JSON holds the GIL, so threads would only slow it down.
        parts = threads.in_order(self._decode, chunks) if has_images else map(self._parse, chunks)
        for chunk, part in zip(chunks, parts, strict=True):
            found.problems += part.problems
            found.checksums |= part.checksums
            advance(len(chunk))
        return found

    def _decode(self, frame_numbers: Indices) -> Findings:
        found, scratch = Findings(), np.empty(IMAGE_SHAPE, np.uint8)
        is_labelled = self.is_labelled.ravel()
        for number, data in self._readable(frame_numbers, MAX_JPEG_BYTES, found).items():
            if cause := decode_into(data, scratch):
                path = self._files.describe(number)
                found.problems.append(CorruptFileError(path, cause, RESTORE))
            elif number < len(is_labelled) and is_labelled[number]:
                self._rows[number // self.listing.frames_per_item] = [
                    zlib.crc32(scratch.data),
                    *_thumbnail(scratch),
                ]
        return found

    def _parse(self, frame_numbers: Indices) -> Findings:
        found = Findings()
        documents = self._readable(frame_numbers, MAX_JSON_BYTES, found)
        read = list(documents)
        self._rows[read] = parse_rows(
            parse_json,
            list(documents.values()),
            lambda row: self._files.describe(read[row]),
            found.problems.append,
        )
        return found

    def _readable(self, frame_numbers: Indices, limit: int, found: Findings) -> dict[int, bytes]:
        try:
            files = dict(
                zip(frame_numbers.tolist(), self._files.read(frame_numbers, limit), strict=True)
            )
        except ServerError:
            raise
        except EmoHeVRDBError as problem:
            if len(frame_numbers) == 1:
                found.problems.append(problem)
                return {}
            singles = (self._readable(one, limit, found) for one in frame_numbers[:, None])
            return {number: data for single in singles for number, data in single.items()}
        if self._with_checksums:
            for number, data in files.items():
                path = cast(bytes, self._files.relative[number]).decode()
                found.checksums[path] = hashlib.sha256(data).hexdigest()
        return files


def _thumbnail(pixels: PixelArray) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(pixels).reduce(len(pixels) // _THUMBNAIL_SIDE)).ravel()
