"""The limits, path checks and errors that zip and 7z archives share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from emohevrdb.spec.errors import (
    INTO_PRIVATE_DIRECTORY,
    CorruptFileError,
    EmoHeVRDBError,
    LayoutError,
    PasswordError,
)
from emohevrdb.storage.secrets import PASSWORD_VARIABLE

MAX_MEMBERS = 1_000_000
MAX_DEPTH = 32
MAX_DIRECTORY_BYTES = 1 << 28


def member_path(archive: object, name: str, *, is_link: bool = False) -> str:
    """A member's name as a safe relative path. Windows tools write backslashes."""
    slashed = name.replace("\\", "/")
    parts = [part for part in slashed.split("/") if part not in ("", ".")]
    # Windows drops trailing spaces, so ".. " leads up there too.
    leads_up = ".." in slashed and not all(part.strip(". ") for part in parts)
    if slashed.startswith("/") or leads_up or slashed[1:2] == ":":
        raise unsafe_archive(archive, f"its member {name[:200]!r} points outside the archive")
    if len(parts) > MAX_DEPTH:
        raise unsafe_archive(archive, f"a member is nested more than {MAX_DEPTH} folders deep")
    path = "/".join(parts)
    if is_link:
        cause = f"its member {path[:200]!r} is a link, which could point outside the archive"
        raise unsafe_archive(archive, cause)
    return path


def unsafe_archive(archive: object, cause: str) -> LayoutError:
    return LayoutError(archive, cause, "Do not use this archive; download the original.")


def duplicate_member(archive: object, path: str) -> LayoutError:
    return unsafe_archive(archive, f"it holds {path} twice")


def too_many_members(archive: object) -> LayoutError:
    limits = f"{MAX_MEMBERS:,} members or {MAX_DIRECTORY_BYTES:,} bytes"
    return unsafe_archive(archive, f"its list of members exceeds {limits}")


def unsupported(archive: object, cause: str) -> LayoutError:
    return LayoutError(archive, cause, f"Extract it with 7-Zip, {INTO_PRIVATE_DIRECTORY}.")


def damaged(path: object, error: Exception) -> CorruptFileError:
    cause = f"damaged or incomplete archive ({str(error) or type(error).__name__})"
    return CorruptFileError(path, cause, "Download it again.")


def password_problem(
    archive: object, password: str | None, *, is_certain: bool = True
) -> PasswordError:
    remedy = f"Pass the one that came with the download as password= or in {PASSWORD_VARIABLE}."
    if not password:
        return PasswordError(archive, "it is encrypted and no password was given", remedy)
    cause = "the password is wrong"
    if not is_certain:
        cause += ", or the archive is damaged"
    if not password.isascii():
        remedy += (
            " It has non-ASCII characters, which were tried as UTF-8, and some zip programs use a"
            " legacy code page. If it is right, extract with the program that made the archive."
        )
    return PasswordError(archive, cause, remedy)


@contextmanager
def explained_by(explain: Callable[[Exception], EmoHeVRDBError]) -> Iterator[None]:
    """Replace whatever an archive or compression library raises, as each has its own kinds."""
    try:
        yield
    except EmoHeVRDBError, ImportError, Warning:
        raise
    except Exception as error:
        raise explain(error) from None
