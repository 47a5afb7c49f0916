"""Files behind an fsspec URL."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Any, cast

from emohevrdb._support.pools import abandon, pool, result_of
from emohevrdb._support.redaction import redact_url
from emohevrdb._support.threads import PerProcess
from emohevrdb.spec.errors import NotFoundError
from emohevrdb.storage.backends import CONCURRENT_REQUESTS
from emohevrdb.storage.base import Storage, StoragePath, folder_tree
from emohevrdb.storage.connection import (
    AbsentError,
    Connection,
    backends_of,
    is_concurrent,
    is_transient,
)
from emohevrdb.storage.ranges import RangeFile
from emohevrdb.storage.secrets import Secret, plain

ARCHIVE_SUFFIXES = (".zip", ".7z")
# Paths start from here rather than from the URL, which may hold credentials.
_ROOT = "."
# The protocols whose backends list a whole tree in one call.
_OBJECT_STORES = frozenset({"s3", "gs", "abfs", "oss"})
# What the backends call a checksum or a time of change, in lower case without separators.
_CHECKSUM_KEYS = {"etag", "md5hash", "contentmd5", "digest", "generation", "sha", "blobid"}
_TIME_KEYS = {"lastmodified", "mtime", "modify", "modificationtime", "updated", "created"}
_VERSION_KEYS = _CHECKSUM_KEYS | _TIME_KEYS


def open_url(url: str, storage_options: Mapping[str, Any] | None) -> StoragePath:
    return StoragePath(RemoteStorage(url, plain(storage_options or {})), _ROOT)


def concurrently(fetch: Callable[[str], bytes], paths: Sequence[str]) -> Iterator[bytes]:
    """`map`, with many requests under way at once."""
    futures = [pool("fetch", CONCURRENT_REQUESTS).submit(fetch, path) for path in paths]
    try:
        yield from map(result_of, futures)
    finally:
        abandon(futures)


class RemoteStorage(Storage):
    """Lists a split in one call, and fetches files concurrently, where the backend can."""

    is_slow = True

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._shown = redact_url(url).rstrip("/")
        public_url = url if not options and redact_url(url) == url else None
        self._connection = PerProcess(partial(Connection, Secret((url, options)), public_url))
        self._folders: dict[str, list[str] | None] = {}  # None for what is not a folder
        self._stamps: dict[str, str] = {}
        self._walked: set[str] = set()
        # Where a backend cannot tell that a file changed, no later run may reuse a cache.
        self._unique_version = uuid.uuid4().hex
        self._lists_recursively = self._request(_ROOT, lambda fs, _: _is_object_store(fs))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_folders": {}, "_stamps": {}}

    def names(self, folder: str) -> list[str] | None:
        if folder not in self._folders:
            is_listing = not has_archive_name(self.describe(folder))
            try:
                names = self._request(folder, partial(self._list, folder), is_listing=is_listing)
                self._folders[folder] = names or None
            except AbsentError:
                self._folders[folder] = None
        return self._folders[folder]

    def is_file(self, path: str) -> bool:
        try:
            return bool(self._request(path, lambda fs, fs_path: fs.info(fs_path))["size"])
        except AbsentError:
            return False

    def _list(self, folder: str, fs: Any, fs_path: str) -> list[str]:
        # A link to one archive often grants no right to list anything.
        if (
            has_archive_name(self.describe(folder))
            and (info := fs.info(fs_path))["type"] == "file"
            and info["size"]
        ):
            self._stamps[folder] = self._stamp(info)
            return []
        entries = {info["name"].rstrip("/"): info for info in fs.ls(fs_path, detail=True)}
        named = {path.rpartition("/")[2]: info for path, info in entries.items() if path != fs_path}
        for name, info in named.items():
            if info["type"] == "file" and info.get("size"):  # a web page's links have no size
                self._folders[f"{folder}/{name}"] = None
            if info["type"] == "file" and (info.get("size") or not has_archive_name(name)):
                self._stamps[f"{folder}/{name}"] = self._stamp(info)
        return list(named)

    def expect_walk(self, folder: str) -> None:
        if not self._lists_recursively or (folder in self._walked and folder in self._folders):
            return
        fs_path, found = self._request(
            folder, lambda fs, fs_path: (fs_path, fs.find(fs_path, detail=True))
        )
        # Names that end in a slash are the folder markers of S3 consoles.
        stamps = {
            folder + name.removeprefix(fs_path): self._stamp(info)
            for name, info in found.items()
            if not name.endswith("/")
        }
        self._stamps.update(stamps)
        tree = folder_tree(stamps)
        self._folders.update({path: tree[path] for path in tree if path.startswith(folder)})
        self._folders.setdefault(folder, None)
        self._walked.add(folder)

    def read(self, path: str, limit: int) -> bytes:
        def fetch(fs: Any, fs_path: str) -> bytes:
            try:
                return bytes(fs.cat_file(fs_path, start=0, end=limit + 1))
            except Exception as error:
                with suppress(Exception):  # servers reject any byte range of an empty file
                    if not is_transient(error) and fs.size(fs_path) == 0:
                        return b""
                raise

        data = self._request(path, fetch)
        if len(data) > limit:
            raise self.too_large(path, limit)
        return data

    def read_many(self, paths: Sequence[str], limit: int) -> Iterable[bytes]:
        return concurrently(partial(self.read, limit=limit), paths)

    def read_range(self, path: str, size: int, offset: int) -> bytes:
        if size <= 0:
            return b""

        def fetch(fs: Any, fs_path: str) -> bytes | None:
            try:
                return bytes(fs.cat_file(fs_path, start=offset, end=offset + size))
            except ValueError as error:
                if "range requests" in str(error):  # fsspec has no class of error for this
                    return None
                raise

        data = self._request(path, fetch)
        if data is None or len(data) > size:
            cause = "its server cannot send part of a file"
            raise NotFoundError(self.describe(path), cause, "Download the archive first.")
        return data

    def open(self, path: str) -> IO[bytes]:
        size = self._request(path, lambda fs, fs_path: int(fs.size(fs_path)))
        # fsspec's own files read ahead, and their errors can quote credentials.
        return cast(IO[bytes], RangeFile(partial(self.read_range, path), size))

    def stamp(self, path: str) -> str:
        if path not in self._stamps:  # pickles leave the listings behind
            for folder in [folder for folder in self._walked if path.startswith(f"{folder}/")]:
                self.expect_walk(folder)
            if not has_archive_name(self.describe(path)):
                self.names(path.rpartition("/")[0] or _ROOT)
        if path not in self._stamps:
            self._stamps[path] = self._stamp(
                self._request(path, lambda fs, fs_path: fs.info(fs_path))
            )
        return self._stamps[path]

    def describe(self, path: str) -> str:
        return self._shown + path.removeprefix(_ROOT)

    def _request[T](
        self, path: str, action: Callable[[Any, str], T], *, is_listing: bool = False
    ) -> T:
        """Call `action` with the fsspec file system and its own spelling of the path."""
        return self._connection.get().request(
            action, path.removeprefix(_ROOT), self.describe(path), is_listing=is_listing
        )

    def _stamp(self, info: Mapping[str, Any]) -> str:
        versions = [str(value) for key, value in info.items() if value and _is_version(key)]
        return ":".join([str(info.get("size")), *(sorted(versions) or [self._unique_version])])


def has_archive_name(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES)


def _is_version(key: str) -> bool:
    return key.lower().replace("-", "").replace("_", "") in _VERSION_KEYS


def _is_object_store(fs: Any) -> bool:
    """Elsewhere, `find` asks folder by folder, skips links, and drops a folder that fails."""
    protocol = backends_of(fs)[-1].protocol
    protocols = [protocol] if isinstance(protocol, str) else protocol
    return is_concurrent(fs) and not _OBJECT_STORES.isdisjoint(protocols)
