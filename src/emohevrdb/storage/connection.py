"""Requests to an fsspec backend: safe on any thread, repeated if a failure may pass."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from zipfile import BadZipFile

from emohevrdb._support.redaction import scrub
from emohevrdb.spec.errors import AccessError, EmoHeVRDBError, NotFoundError, ServerError
from emohevrdb.storage.backends import is_retried_by_backend, open_file_system
from emohevrdb.storage.secrets import Secret

PAUSES_SECONDS = (0.25, 1, 3)
_DENIED_STATUSES = (401, 403, 407)
_ABSENT_STATUSES = (404, 410)
_BUSY_STATUSES = (408, 425, 429)
# Parts of the names of the backends' exception classes, which cannot all be imported.
_DENIED_CLASS_NAMES = ("Authentication", "Credential")
_TRANSIENT_CLASS_NAMES = (
    "Connect", "Timeout", "Payload", "SSHExc", "error_temp",
    "HTTPClientError", "IncompleteRead", "ResponseParserError",
)  # fmt: skip


class AbsentError(NotFoundError):
    """The server has answered that there is no such file or folder."""


class Connection:
    """One process's access to a URL.

    Only asynchronous backends may be called from several threads at once. The others, such as
    SFTP and FTP, speak over one socket, so their requests take turns.
    """

    def __init__(self, access: Secret, public_url: str | None) -> None:
        url, options = access.reveal() or (public_url, dict[str, Any]())
        if url is None:
            cause = "pickles hold no storage credentials"
            raise NotFoundError("An unpickled dataset", cause, "Load it again in this process.")
        self._access = Secret((url, options))
        self._opened: tuple[Any, str] | None = None
        self._lock = threading.Lock()

    def request[T](
        self, action: Callable[[Any, str], T], below: str, shown: str, *, is_listing: bool = False
    ) -> T:
        """Call `action` with the file system and the full path of what lies `below` the URL."""
        attempt_count = 0
        while True:
            attempt_count += 1
            try:
                return self._try(action, below)
            except EmoHeVRDBError, ImportError:
                raise
            except Exception as error:  # each backend has its own kinds, and some quote secrets
                backend_retries = is_retried_by_backend(
                    *self._access.reveal(), is_listing=is_listing
                )
                problem = self._explained(error, shown, None if backend_retries else attempt_count)
            is_last_attempt = backend_retries or attempt_count > len(PAUSES_SECONDS)
            if is_last_attempt or not isinstance(problem, ServerError):
                try:
                    raise problem
                finally:
                    del problem  # a cycle through the traceback would keep the caller's batch
            time.sleep(PAUSES_SECONDS[attempt_count - 1])

    def _try[T](self, action: Callable[[Any, str], T], below: str) -> T:
        with self._turn():
            if self._opened is None:
                self._opened = open_file_system(*self._access.reveal())
            fs, root = self._opened
            try:
                return action(fs, root.rstrip("/") + below if root else below.lstrip("/"))
            except BaseException as error:
                if not is_concurrent(fs) and _kind_of(error)[0] is not AbsentError:
                    self._opened = None  # its socket may be dead, or in the middle of an answer
                raise

    def _turn(self) -> AbstractContextManager[object]:
        opened = self._opened
        return nullcontext() if opened and is_concurrent(opened[0]) else self._lock

    def _explained(self, error: Exception, shown: str, attempt_count: int | None) -> NotFoundError:
        """`attempt_count` is None if the backend made the attempts."""
        kind, decisive = _kind_of(error)
        reason = scrub(f"{type(decisive).__name__}: {decisive}", *self._access.reveal())
        if kind is AccessError:
            remedy = "Check the credentials in storage_options, and that the link has not expired."
            return AccessError(shown, f"access is denied ({reason})", remedy)
        if kind is ServerError:
            attempts = f"{attempt_count} times in a row" if attempt_count else "on every attempt"
            cause = f"the server has failed {attempts} ({reason})"
            return ServerError(shown, cause, "Check the address and the connection, and try again.")
        return kind(shown, f"cannot be read ({reason})", "Check the URL and storage_options.")


def backends_of(fs: Any) -> list[Any]:
    """A file system and, if it is a wrapper such as `dir::`, those that it passes requests to."""
    wrapped = vars(fs).get("fs") or vars(fs).get("sync_fs")
    return [fs] if wrapped is None else [fs, *backends_of(wrapped)]


def is_concurrent(fs: Any) -> bool:
    """A wrapper may call itself asynchronous, whatever it wraps."""
    from fsspec.asyn import AsyncFileSystem

    return all(isinstance(backend, AsyncFileSystem) for backend in backends_of(fs))


def is_transient(error: BaseException) -> bool:
    """Return whether a retry may succeed after `error`."""
    return _kind_of(error)[0] is ServerError


def _kind_of(error: BaseException) -> tuple[type[NotFoundError], BaseException]:
    """What has happened, and the error that says so. Backends wrap most in FileNotFoundError."""
    for cause in reversed(list(_causes(error))):
        status = _status(cause)
        names = " ".join(kind.__name__ for kind in type(cause).__mro__)
        if (
            status in _DENIED_STATUSES
            or isinstance(cause, PermissionError)
            or any(word in names for word in _DENIED_CLASS_NAMES)
            or ("error_perm" in names and str(cause).startswith("530"))  # FTP: not logged in
        ):
            return AccessError, cause
        if status in _ABSENT_STATUSES:
            return AbsentError, cause
        if status:
            may_pass = status in _BUSY_STATUSES or status >= 500
            return (ServerError if may_pass else NotFoundError), cause
        if isinstance(cause, EOFError) or any(word in names for word in _TRANSIENT_CLASS_NAMES):
            return ServerError, cause
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return AbsentError, error
    return (ServerError if type(error) is OSError else NotFoundError), error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        # zipfile replaces the error of a failed read, without `raise from`.
        error = error.__context__ if isinstance(error, BadZipFile) else error.__cause__


def _status(error: BaseException) -> int | None:
    """The HTTP status, wherever aiohttp, requests, botocore and the clouds' clients keep it."""
    response = getattr(error, "response", None)
    found = [
        getattr(holder, name, None)
        for holder in (error, response)
        for name in ("status", "status_code")
    ]
    if isinstance(response, dict):
        found.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    found.append(vars(error).get("code"))
    return next((code for code in found if isinstance(code, int) and 400 <= code < 600), None)


def _reset_fsspec() -> None:
    """fsspec asks for this after a fork. Its own hook leaves a lock that may be held for ever."""
    if asyn := sys.modules.get("fsspec.asyn"):
        asyn.reset_lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_fsspec)
