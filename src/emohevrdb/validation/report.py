"""The outcome of a validation, as an object, as text and as JSON."""

from dataclasses import dataclass
from typing import Any

from emohevrdb.spec import errors
from emohevrdb.spec.errors import EmoHeVRDBError
from emohevrdb.spec.names import Subset
from emohevrdb.storage.text import printable

_GROUPS: dict[type[EmoHeVRDBError], str] = {
    errors.NotFoundError: "Absent or unreadable",
    errors.AccessError: "Access denied",
    errors.LayoutError: "Names and places",
    errors.IncompleteError: "Incomplete samples",
    errors.CountError: "Counts",
    errors.CorruptFileError: "Damaged content",
    errors.MismatchError: "Disagreements",
}


@dataclass(frozen=True, repr=False)
class ValidationReport:
    """What `validate` has found. It is true if nothing is wrong, and prints as a summary.

    Attributes:
        root: The folder, zip or URL that was read, without credentials.
        subsets: The subsets that it holds.
        is_synthetic: Whether it is the stand-in that `emohevrdb demo` writes.
        files_read: How many files were read in full.
        problems: The errors that loading would raise, each with `path`, `cause` and `remedy`.
        notes: Findings that are not damage, such as the gaps of the release.
    """

    root: str
    subsets: tuple[Subset, ...]
    is_synthetic: bool
    files_read: int
    problems: tuple[EmoHeVRDBError, ...]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether no problem was found."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values, as `emohevrdb validate --json` prints it."""
        problems = [
            {"kind": type(p).__name__, "path": p.path, "cause": p.cause, "remedy": p.remedy}
            for p in self.problems
        ]
        return {"ok": self.ok, **vars(self), "problems": problems}

    def __repr__(self) -> str:
        return f"<ValidationReport: {self._verdict}>"

    def __str__(self) -> str:
        groups: dict[tuple[str, str], list[str]] = {}
        for problem in self.problems:
            key = _title(problem), problem.remedy
            groups.setdefault(key, []).append(f"  {problem.path}: {problem.cause}")
        lines = [f"{self.root}: {', '.join(self.subsets) or 'no usable subset'}"]
        for (title, remedy), members in sorted(groups.items()):
            lines += ["", f"{title} ({len(members):,}). {remedy}", *members]
        lines += ["", *(f"Note: {note}" for note in self.notes), self._verdict]
        return "\n".join(map(printable, lines))

    @property
    def _verdict(self) -> str:
        count = len(self.problems)
        kind = " of synthetic data" if self.is_synthetic else ""
        found = {0: "No problems", 1: "1 problem"}.get(count, f"{count:,} problems")
        return f"{found} in {self.files_read:,} files{kind}."


def _title(problem: EmoHeVRDBError) -> str:
    return next((_GROUPS[kind] for kind in type(problem).__mro__ if kind in _GROUPS), "Other")
