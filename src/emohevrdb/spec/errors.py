"""Errors about the data, and the one about a missing extra."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from emohevrdb.spec.facts import HOMEPAGE
from emohevrdb.spec.names import Subset

RESTORE = "Restore it from the original."
INTO_PRIVATE_DIRECTORY = "into a directory that only you can read"
REQUEST_ACCESS = (
    f"The authors license each subset to researchers on request: apply at {HOMEPAGE}. "
    "To try the library first, `emohevrdb demo DIR` writes synthetic data."
)


class EmoHeVRDBError(Exception):
    """A problem with the data or with an output. The library's own errors derive from it.

    Attributes:
        path: The file or folder where the problem lies.
        cause: What is wrong there.
        remedy: What to do about it.
    """

    # The defaults let a DataLoader rebuild a worker's error from its text alone.
    def __init__(self, path: object, cause: str = "", remedy: str = "") -> None:
        self.path, self.cause, self.remedy = str(path), cause, remedy
        super().__init__(self.path, cause, remedy)

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}. {self.remedy}".rstrip() if self.cause else self.path


class NotFoundError(EmoHeVRDBError):
    """A root, subset, split or file is absent or cannot be opened."""


class AccessError(NotFoundError):
    """A server has refused the credentials, or the right to read."""


class ServerError(NotFoundError):
    """A server cannot be reached, or keeps failing."""


class LayoutError(EmoHeVRDBError):
    """A file or folder has a name or place that the released layout does not have."""


class IncompleteError(EmoHeVRDBError):
    """A sample lacks a frame, a view or a modality.

    Attributes:
        absent: If a whole view or reenactment is absent, the subset that lacks it and the
            reenactment's id. Otherwise None.
    """

    def __init__(
        self,
        path: object,
        cause: str = "",
        remedy: str = "",
        *,
        absent: tuple[Subset, str] | None = None,
    ) -> None:
        super().__init__(path, cause, remedy)
        self.absent = absent


class CountError(EmoHeVRDBError):
    """A split holds more or fewer reenactments than were published."""


class CorruptFileError(EmoHeVRDBError):
    """A file's content is damaged, out of range or over a size limit."""


class MismatchError(EmoHeVRDBError):
    """Two views or subsets disagree about one reenactment."""


class PasswordError(EmoHeVRDBError):
    """An archive's password is absent or wrong."""


class OutputError(EmoHeVRDBError):
    """Something cannot be written safely where it was asked for."""


# Loading raises the first problem; validation collects them all through the same checks.
OnProblem = Callable[[EmoHeVRDBError], None]


def fail(problem: EmoHeVRDBError) -> NoReturn:
    raise problem from None


@contextmanager
def reported_to(on_problem: OnProblem) -> Iterator[None]:
    """Hand over a problem that ends one step. No step can go on without its password or server."""
    try:
        yield
    except PasswordError, ServerError:
        raise
    except EmoHeVRDBError as problem:
        on_problem(problem)


def pre_release(where: object, sign: str) -> LayoutError:
    cause = f"{sign}, as in the pre-release layout, which numbers the classes differently"
    return LayoutError(where, cause, f"Use the released dataset. {REQUEST_ACCESS}")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional feature, so that a missing package names its extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This feature needs {error.name}, from the '{extra}' extra: "
            f'pip install "emohevrdb[{extra}]" (in a checkout: pip install ".[{extra}]")',
            name=error.name,
        ) from error
