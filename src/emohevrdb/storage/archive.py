"""Reads a zip archive in place, plain or encrypted, without writing anything.

A member is read at its offset, decrypted, decompressed and verified, all without a lock. zipfile
lists the members but does not read them, because its threads share one position in the file.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, compress, islice
from typing import IO, Any

from emohevrdb._support.threads import PerProcess
from emohevrdb.spec.errors import RESTORE, EmoHeVRDBError, LayoutError
from emohevrdb.storage.archive_checks import damaged, explained_by, password_problem
from emohevrdb.storage.base import Storage, StoragePath, folder_tree
from emohevrdb.storage.ranges import ReadRange, range_reader
from emohevrdb.storage.remote import RemoteStorage, concurrently
from emohevrdb.storage.secrets import Password, Secret, password_text
from emohevrdb.storage.zip_decompression import DECOMPRESS_BY_METHOD
from emohevrdb.storage.zip_decryption import WrongPasswordError, decrypt_aes, decrypt_zipcrypto
from emohevrdb.storage.zip_directory import ZipDirectory
from emohevrdb.storage.zip_format import (
    LOCAL_HEADER,
    LOCAL_HEADER_SIGNATURE,
    NO_CRC,
    LocalHeader,
    Member,
)

_BLOCK_BYTES = 1 << 22
_MAX_REQUEST_BYTES = 1 << 26
# ZipCrypto's check lets one wrong password in 256 through, so several members are tried.
_PASSWORD_TRIALS = 4
_PASSWORD_TRIAL_BYTES = 1 << 12


def extract_first(archive: object, cause: str) -> LayoutError:
    return LayoutError(archive, cause, "Extract it with `emohevrdb unpack ARCHIVE DEST`.")


class ZipStorage(Storage):
    """The files in a zip. An absent or wrong password is refused on opening."""

    def __init__(self, archive: StoragePath, password: Password) -> None:
        self._shown = str(archive)
        self._is_remote = isinstance(archive.storage, RemoteStorage)
        self._password = Secret(password_text(password))
        self._aes_keys: dict[bytes, bytes] = {}
        self._stamp = archive.storage.stamp(archive.path)
        self.directory = ZipDirectory(archive)
        self._read_range = PerProcess(partial(_open_ranges, archive))
        # Holding the file open from now on keeps reads right even if the archive is replaced.
        read_range = self._read_range.get()

        encrypted = compress(self.directory.rows, self.directory.column("is_encrypted"))
        trials = {path: self.directory[path] for path in islice(encrypted, _PASSWORD_TRIALS)}
        for path, member in trials.items():
            with explained_by(partial(damaged, self.describe(path))):
                next(self._compressed_blocks(member, read_range, _PASSWORD_TRIAL_BYTES), None)
        is_zipcrypto = any(not member.aes_strength for member in trials.values())
        self._is_password_unproven = is_zipcrypto and len(trials) < _PASSWORD_TRIALS
        self.is_encrypted = bool(trials)
        self.is_slow = self.is_encrypted or archive.storage.is_slow

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_tree"}
        return state | {"_aes_keys": {}}  # they are as secret as the password

    @cached_property
    def _tree(self) -> dict[str, list[str]]:
        return folder_tree(self.directory.rows)

    def names(self, folder: str) -> list[str] | None:
        return self._tree.get(folder)

    def read(self, path: str, limit: int) -> bytes:
        if path not in self.directory.rows:
            raise LayoutError(self.describe(path), "expected a file, found a directory", RESTORE)
        member = self.directory[path]
        if member.size > limit:
            raise self.too_large(path, limit)
        return b"".join(self._content(path, member, self._read_range.get()))

    def read_many(self, paths: Sequence[str], limit: int) -> Iterable[bytes]:
        if self._is_remote:
            return concurrently(partial(self.read, limit=limit), paths)
        return super().read_many(paths, limit)

    def stream_many(self, paths: Sequence[str]) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Members of any size, in pieces. Damage may show only after a member's last piece."""
        members = {path: self.directory[path] for path in paths}
        read_range = self._reader_for(list(members.values()))
        for path, member in members.items():
            yield path, self._content(path, member, read_range)

    def open(self, path: str) -> IO[bytes]:
        raise extract_first(self._shown, "archives inside an archive cannot be read in place")

    def stamp(self, path: str) -> str:
        return self._stamp

    def describe(self, path: str) -> str:
        return f"{self._shown}/{path}" if path else self._shown

    def _reader_for(self, members: list[Member]) -> ReadRange:
        """Behind a URL, neighbouring members come in one request."""
        read_range = self._read_range.get()
        start = min(member.offset for member in members)
        end = max(member.end for member in members)
        if not self._is_remote or end - start > _MAX_REQUEST_BYTES:
            return read_range
        fetched = read_range(end - start, start)
        return lambda size, offset: fetched[offset - start : offset - start + size]

    def _content(self, path: str, member: Member, read_range: ReadRange) -> Iterator[bytes]:
        size = crc = 0
        with explained_by(partial(self._explain, path)):
            blocks = self._compressed_blocks(member, read_range, _BLOCK_BYTES)
            for piece in DECOMPRESS_BY_METHOD[member.method](blocks):
                size += len(piece)
                if size > member.size:
                    raise ValueError(f"it inflates beyond its stated {member.size:,} bytes")
                if member.crc != NO_CRC:
                    crc = zlib.crc32(piece, crc)
                yield piece
            if size != member.size or member.crc not in (crc, NO_CRC):
                raise ValueError("its size or checksum does not match")

    def _compressed_blocks(
        self, member: Member, read_range: ReadRange, first_bytes: int
    ) -> Iterator[bytes]:
        header, blocks = _stored_blocks(member, read_range, first_bytes)
        return self._decrypted(blocks, member, header) if member.is_encrypted else blocks

    def _decrypted(
        self, blocks: Iterator[bytes], member: Member, header: LocalHeader
    ) -> Iterator[bytes]:
        if not (text := self._reveal()):
            raise password_problem(self._shown, None)
        password = text.encode(errors="surrogateescape")
        try:
            if member.aes_strength:
                yield from decrypt_aes(blocks, member, password, self._aes_keys)
            else:
                yield from decrypt_zipcrypto(blocks, member, header, password)
        except WrongPasswordError:
            raise password_problem(self._shown, text) from None

    def _explain(self, path: str, error: Exception) -> EmoHeVRDBError:
        if self._is_password_unproven:
            return password_problem(self._shown, self._reveal(), is_certain=False)
        return damaged(self.describe(path), error)

    def _reveal(self) -> str | None:
        """The password. A process that was not given it looks in the environment."""
        return password_text(self._password.reveal())


def _open_ranges(archive: StoragePath) -> ReadRange:
    if isinstance(archive.storage, RemoteStorage):
        return partial(archive.storage.read_range, archive.path)
    return range_reader(archive.open())


def _stored_blocks(
    member: Member, read_range: ReadRange, first_bytes: int
) -> tuple[LocalHeader, Iterator[bytes]]:
    """A member's header and its data. One read gets both, unless it exceeds `first_bytes`."""
    first = read_range(min(member.end - member.offset, first_bytes), member.offset)
    header = LocalHeader._make(LOCAL_HEADER.unpack_from(first))
    name = first[LOCAL_HEADER.size : LOCAL_HEADER.size + header.name_bytes]
    header_bytes = LOCAL_HEADER.size + header.name_bytes + header.extra_bytes
    end = member.offset + header_bytes + member.packed_size
    if (
        header.signature != LOCAL_HEADER_SIGNATURE
        or zlib.crc32(name) != member.name_crc
        or end > member.end
    ):
        raise ValueError("the member is not where the archive's directory says")
    offsets = range(member.offset + max(len(first), header_bytes), end, _BLOCK_BYTES)
    rest = (read_range(min(end - offset, _BLOCK_BYTES), offset) for offset in offsets)
    return header, chain([first[header_bytes : header_bytes + member.packed_size]], rest)
