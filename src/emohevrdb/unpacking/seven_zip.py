"""Extracts a 7z archive with py7zr, in one pass and in bounded memory."""

import io
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import IO, BinaryIO, cast

import py7zr
from py7zr.io import NullIO, Py7zIO, WriterFactory

from emohevrdb.spec.errors import EmoHeVRDBError
from emohevrdb.storage.archive_checks import (
    MAX_MEMBERS,
    damaged,
    duplicate_member,
    explained_by,
    member_path,
    password_problem,
    too_many_members,
    unsupported,
)
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.secrets import Password, password_text
from emohevrdb.unpacking.target import Target

_BUFFER_BYTES = 1 << 22
_SHORT_READ_BYTES = 1 << 13


class SevenZipArchive:
    """7z has no password check: a wrong one shows only as damage to the first file."""

    def __init__(self, path: StoragePath, file: IO[bytes], password: Password) -> None:
        self._path, self._password = path, password_text(password)
        self._file = _ShortReadFile(file)
        self._is_password_unproven = False
        with explained_by(self._explain):
            try:
                self._opened = self._open(password=None)
                self._is_password_unproven = self._opened.needs_password()
            except py7zr.PasswordRequired:  # the names are encrypted too
                self._is_password_unproven = True
            if self._is_password_unproven:
                if not self._password:
                    raise password_problem(path, None)
                self._opened = self._open(self._password)
        with explained_by(partial(damaged, path)):
            self.sizes = self._checked_sizes()

    def extract(self, target: Target) -> None:
        unwritten = dict(self.sizes)
        has_written_content = False

        def start_file(name: str) -> Py7zIO:
            nonlocal has_written_content
            current_file.close()
            if has_written_content:  # a whole file has passed its checksum
                self._is_password_unproven = False
            path = member_path(self._path, name)
            has_written_content = unwritten.pop(path) > 0
            return _Writer(current_file.enter_context(target.create(path)))

        self._file.max_read_bytes = _SHORT_READ_BYTES
        with explained_by(self._explain), ExitStack() as current_file:
            self._opened.extractall(factory=_WriterFactory(start_file))
        if unwritten:
            raise damaged(self._path, ValueError(f"{next(iter(unwritten))} has no content"))

    def _open(self, password: str | None) -> py7zr.SevenZipFile:
        self._file.seek(0)
        return py7zr.SevenZipFile(cast(BinaryIO, self._file), password=password)

    def _checked_sizes(self) -> dict[str, int]:
        if len(self._opened.files) > MAX_MEMBERS:
            raise too_many_members(self._path)
        sizes: dict[str, int] = {}
        for member in self._opened.files:
            is_link = member.is_symlink or member.is_junction
            path = member_path(self._path, member.filename, is_link=is_link)
            if path in sizes:
                raise duplicate_member(self._path, path)
            if not member.is_directory:
                sizes[path] = member.uncompressed
        return sizes

    def _explain(self, error: Exception) -> EmoHeVRDBError:
        if isinstance(error, py7zr.UnsupportedCompressionMethodError):
            return unsupported(self._path, "it has an unsupported compression method")
        if self._is_password_unproven:
            return password_problem(self._path, self._password, is_certain=False)
        return damaged(self._path, error)


class _ShortReadFile(io.BufferedIOBase):
    """Gives less than is asked for, once `max_read_bytes` is set.

    py7zr reads a megabyte for each small file and keeps the surplus, so it would end up holding
    the whole archive in memory.
    """

    max_read_bytes: int | None = None

    def __init__(self, file: IO[bytes]) -> None:
        self._file = io.BufferedReader(cast(io.RawIOBase, file), _BUFFER_BYTES)

    def read(self, size: int | None = -1) -> bytes:
        if size and self.max_read_bytes:
            size = min(size, self.max_read_bytes)
        return self._file.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)


class _Writer(NullIO):
    """Passes each piece on, and ignores py7zr's requests to rewind."""

    def __init__(self, write_piece: Callable[[bytes], None]) -> None:
        self._write_piece = write_piece

    def write(self, data: bytes | bytearray) -> int:
        self._write_piece(bytes(data))
        return len(data)


class _WriterFactory(WriterFactory):
    def __init__(self, start_file: Callable[[str], Py7zIO]) -> None:
        self._start_file = start_file

    def create(self, filename: str) -> Py7zIO:
        return self._start_file(filename)
