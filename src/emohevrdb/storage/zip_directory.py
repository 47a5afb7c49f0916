"""Reads and checks the list of a zip's members."""

import os
import re
import stat
import zipfile
import zlib
from functools import partial
from typing import IO

import numpy as np

from emohevrdb.spec.errors import INTO_PRIVATE_DIRECTORY, LayoutError
from emohevrdb.storage.archive_checks import (
    MAX_DIRECTORY_BYTES,
    MAX_MEMBERS,
    damaged,
    duplicate_member,
    explained_by,
    member_path,
    too_many_members,
    unsupported,
)
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.zip_decompression import DECOMPRESS_BY_METHOD
from emohevrdb.storage.zip_format import (
    AES_FIELD,
    AES_FIELD_ID,
    AES_METHOD,
    AES_STRENGTHS,
    AES_WITH_CRC,
    ENCRYPTED,
    FIELD_HEADER,
    NO_CRC,
    STRONG_ENCRYPTION,
    UTF8_NAME,
    Member,
)

_ENTRY_SIGNATURE = b"PK\x01\x02"
_END_RECORD_SIGNATURE = b"PK\x05\x06"
_END_RECORD_BYTES = 22


class ZipDirectory:
    """A zip's files. Unlike a ZipFile, it is small and holds no handle, so workers can share it."""

    def __init__(self, archive: StoragePath) -> None:
        self.rows: dict[str, int] = {}  # by safe relative path, in the order of the archive
        members: list[Member] = []
        with archive.open() as file, explained_by(partial(damaged, archive)):
            if is_last_volume(file):
                raise split_archive(archive)
            opened = zipfile.ZipFile(_LimitedDirectoryFile(file, archive))
            infos = sorted(opened.infolist(), key=lambda info: info.header_offset)
            ends = [info.header_offset for info in infos[1:]] + [opened.start_dir]
            for info, end in zip(infos, ends, strict=False):
                is_link = stat.S_ISLNK(info.external_attr >> 16)
                path = member_path(archive, info.filename, is_link=is_link)
                if not path or info.filename.endswith(("/", "\\")):
                    continue
                if path in self.rows:
                    raise duplicate_member(archive, path)
                self.rows[path] = len(members)
                members.append(_member(archive, info, end))
            self._table = np.array(members, np.int64).reshape(-1, len(Member._fields))

    def __getitem__(self, path: str) -> Member:
        return Member._make(self._table[self.rows[path]].tolist())

    def column(self, field: str) -> list[int]:
        """One field of every member, in the order of `rows`."""
        return list(self._table[:, Member._fields.index(field)].tolist())


def is_volume(name: str) -> bool:
    """Whether this is named as a part of an archive that was cut into several files."""
    return re.search(r"\.(z\d\d+|(zip|7z)\.\d{3})$", name, re.IGNORECASE) is not None


def is_last_volume(file: IO[bytes]) -> bool:
    """The part that is named .zip ends in a record with its number, which is otherwise 0."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _END_RECORD_BYTES))
    record = file.read(_END_RECORD_BYTES)
    return record.startswith(_END_RECORD_SIGNATURE) and record[4:6] not in (b"\0\0", b"\xff\xff")


def split_archive(archive: object) -> LayoutError:
    cause = "it is one part of a split archive"
    remedy = f"Keep all parts together, and extract them with 7-Zip, {INTO_PRIVATE_DIRECTORY}."
    return LayoutError(archive, cause, remedy)


def _member(archive: StoragePath, info: zipfile.ZipInfo, end: int) -> Member:
    method, crc, aes_strength = info.compress_type, info.CRC, 0
    if method == AES_METHOD:
        version, _, aes_strength, method = AES_FIELD.unpack_from(_aes_field(info.extra))
        if aes_strength not in AES_STRENGTHS:
            raise ValueError(f"{info.filename} has an AES key of unknown length")
        if version != AES_WITH_CRC:
            crc = NO_CRC
    if method not in DECOMPRESS_BY_METHOD or info.flag_bits & STRONG_ENCRYPTION:
        cause = f"{info.filename} has an unsupported cipher or compression method ({method})"
        raise unsupported(archive, cause)
    name = info.orig_filename.encode("utf-8" if info.flag_bits & UTF8_NAME else "cp437")
    return Member(
        offset=info.header_offset,
        end=end,
        packed_size=info.compress_size,
        size=info.file_size,
        crc=crc,
        name_crc=zlib.crc32(name),
        method=method,
        is_encrypted=info.flag_bits & ENCRYPTED,
        aes_strength=aes_strength,
    )


def _aes_field(extra: bytes) -> bytes:
    start = 0
    while True:
        field_id, length = FIELD_HEADER.unpack_from(extra, start)
        start += FIELD_HEADER.size
        if field_id == AES_FIELD_ID:
            return extra[start:]
        start += length


class _LimitedDirectoryFile:
    """Refuses an oversized directory before zipfile, which has no limit, parses it."""

    def __init__(self, file: IO[bytes], archive: StoragePath) -> None:
        self._file, self._archive = file, archive
        self.seek, self.tell = file.seek, file.tell

    def read(self, size: int = -1) -> bytes:
        if size <= MAX_DIRECTORY_BYTES:
            data = self._file.read(size)
            if data.count(_ENTRY_SIGNATURE) <= MAX_MEMBERS:
                return data
        raise too_many_members(self._archive)
