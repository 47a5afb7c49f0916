"""Matches the entries of `ignore=`, each of which must identify one class, directory or file."""

from collections.abc import Iterable
from pathlib import PurePath

from emohevrdb.folders.numbering import CONTEMPT, normalize_class_name
from emohevrdb.spec.names import CLASSES_BY_NAME

_MAX_LISTED_PATHS = 10


class IgnoreList:
    """An entry with a separator is a path below the root. Any other is a class or a name."""

    def __init__(self, entries: Iterable[str | int] | str | int) -> None:
        entries = [entries] if isinstance(entries, str | int) else entries
        # By entry: the paths that it has matched, and whether each matched as a class.
        self._matches: dict[str, dict[str, bool]] = {
            _normalize_entry(str(entry)): {} for entry in entries
        }

    def match_path(self, path: str, class_name: str = "") -> bool:
        """Return whether `path` is excluded. An entry of the root also has a `class_name`."""
        if not self._matches:
            return False
        name = normalize_class_name(path.rpartition("/")[2])
        entries = self._matches.keys() & {f"./{path}", name, class_name or name}
        for entry in entries:
            self._matches[entry][path] = entry == class_name
        return bool(entries)

    def require_matched_entries(self, root: object) -> None:
        """Reject an entry that has matched no path. A class may be absent from one split."""
        for entry, matches in self._matches.items():
            if not matches and entry not in (*CLASSES_BY_NAME, CONTEMPT):
                raise ValueError(f"{root} has nothing named {entry!r} to ignore.")

    def require_unambiguous_entries(self, root: object) -> None:
        """Reject an entry that has matched several paths, unless they are one class."""
        for entry, matches in self._matches.items():
            if len(matches) > 1 and not all(matches.values()):
                choices = sorted(map(_format_entry, matches))[:_MAX_LISTED_PATHS]
                raise ValueError(
                    f"The entry {entry!r} of ignore= matches {len(matches):,} paths in {root}. "
                    f"Replace it with the paths to exclude, such as {choices}."
                )


def format_ignore_hint(path: str) -> str:
    """Return the advice that excludes exactly this path below the root."""
    return f"exclude it with ignore={[_format_entry(path)]}"


def _format_entry(path: str) -> str:
    return path if "/" in path else f"./{path}"


def _normalize_entry(entry: str) -> str:
    path = PurePath(entry)
    return normalize_class_name(entry) if path.name == entry else f"./{path.as_posix()}"
