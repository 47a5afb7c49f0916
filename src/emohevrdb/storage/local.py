"""Files on a local or mounted disk."""

import os
from typing import IO
from urllib.parse import quote

from emohevrdb.spec.errors import NotFoundError
from emohevrdb.storage.base import Storage, StoragePath

FILE_SCHEME = "file://"
# Opening a named pipe would otherwise block for ever.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_FIRST_READ_BYTES = 1 << 16


class LocalStorage(Storage):
    """Plain system calls, which list a subset ten times as fast as fsspec's local file system."""

    def names(self, folder: str) -> list[str] | None:
        try:
            return os.listdir(folder)
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise _unreadable(folder, error) from None

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def read(self, path: str, limit: int) -> bytes:
        try:
            descriptor = os.open(path, _READ_FLAGS)
            try:
                # Only an empty read is the end: network and WSL mounts return less than asked.
                data = os.read(descriptor, _FIRST_READ_BYTES)
                if not os.read(descriptor, 1):
                    return data
                if os.fstat(descriptor).st_size > limit:
                    raise self.too_large(path, limit)
                with open(descriptor, "rb", buffering=0, closefd=False) as file:
                    file.seek(0)
                    return file.readall()
            finally:
                os.close(descriptor)
        except OSError as error:
            raise _unreadable(path, error) from None

    def open(self, path: str) -> IO[bytes]:
        try:
            return open(path, "rb")
        except OSError as error:
            raise _unreadable(path, error) from None

    def stamp(self, path: str) -> str:
        try:
            status = os.stat(path)
        except OSError as error:
            raise _unreadable(path, error) from None
        # The change time catches a replacement whose modification time was preserved.
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"

    def describe(self, path: str) -> str:
        return os.path.normpath(path)


def local_path(path: str | os.PathLike[str]) -> StoragePath:
    """Resolved once, so that a later `chdir` or a moved link changes nothing."""
    decoded_path = decode_file_url(os.fspath(path))
    return StoragePath(LocalStorage(), os.path.realpath(os.path.expanduser(decoded_path)))


def decode_file_url(location: str) -> str:
    """Return the path of a `file://` URL, and any other `location` unchanged.

    Unlike in `Path.from_uri`, and as in fsspec, the path may be relative and contain `?` and `#`.
    """
    if not location.startswith(FILE_SCHEME):
        return location
    from urllib.request import url2pathname  # slow to import

    path = quote(os.fsencode(location.removeprefix(FILE_SCHEME)), safe="/:%")
    return url2pathname(f"//{path}" if path.startswith(("/", "localhost/")) else path)


def _unreadable(path: str, error: OSError) -> NotFoundError:
    remedy = "Check that it exists and that you may read it."
    return NotFoundError(path, f"cannot be read ({error.strerror})", remedy)
