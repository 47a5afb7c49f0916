"""Finds the subsets below a root, however the download was extracted or left packed."""

import re
from collections import deque

from emohevrdb.core.activation_csv import MAX_CSV_BYTES
from emohevrdb.spec.errors import (
    REQUEST_ACCESS,
    LayoutError,
    NotFoundError,
    ServerError,
    pre_release,
)
from emohevrdb.spec.names import SPLIT_FOLDERS, Subset, is_system_file, parse_id
from emohevrdb.storage.archive import ZipStorage, extract_first
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.remote import ARCHIVE_SUFFIXES, has_archive_name
from emohevrdb.storage.secrets import Password, Secret, password_text
from emohevrdb.storage.zip_directory import is_volume, split_archive

_MAX_WRAPPERS = 4
_MAX_FOLDERS_SEARCHED = 100
# What browsers, file managers and cloud drives add to a name: " (1)", " 2", "-20240101T1200Z-001".
_SUBSET_NAME = re.compile(
    rf"({'|'.join(Subset)})( ?\(\d+\)| \d+|-\d{{8}}t\d+z(?:-\d+)+)?(?:\.zip|\.7z)?"
)
_OTHER_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".tar.zst", ".rar")


class SubsetSearch:
    """Looks through wrapping folders and zips. `unread` gathers what may hold further subsets."""

    def __init__(self, password: Password) -> None:
        self._password = Secret(password_text(password))
        self.unread: list[StoragePath] = []

    def below(self, path: StoragePath, wrappers: int = _MAX_WRAPPERS) -> dict[Subset, StoragePath]:
        """Each subset's folder, or its archive, which is not opened if its name tells enough."""
        if is_archive(path):
            if path.name.lower().endswith(".7z"):
                raise extract_first(path, "a 7z archive is too slow to read in place")
            path = StoragePath(ZipStorage(path, self._password.reveal()), "")
        names = _entries(path)
        if found := _named_subsets(path, names):
            self._note_unread(path, [name for name in names if not _subset_named(name)])
            return found
        if any(name.lower().removesuffix(".csv") in SPLIT_FOLDERS for name in names):
            return {_subset_named(path.name) or _recognise(path, names): path}
        if "0" in names and "6" in names:
            raise pre_release(path, "class folders are named 0 to 6")
        # Otherwise look into archives of any name, or into the folder that wraps the subsets.
        archives = list(filter(has_archive_name, names))
        searched = (archives or _wrapper(path, names, wrappers)) if wrappers else []
        for name in searched:
            for subset, inner in self.below(path / name, wrappers - 1).items():
                if found.setdefault(subset, inner) is not inner:
                    raise extract_first(path, f"several archives hold parts of {subset}")
        if not found and (volume := next(filter(is_volume, names), None)):
            raise split_archive(path / volume)
        self._note_unread(path, [name for name in names if name not in searched])
        return found

    def _note_unread(self, folder: StoragePath, names: list[str]) -> None:
        self.unread += [folder / name for name in names if _may_hold_a_subset(name)]


def is_archive(path: StoragePath) -> bool:
    return bool(path.path) and has_archive_name(path.name) and path.names() is None


def packing_of(name: str) -> int:
    """0 for a folder, 1 for a zip, 2 for a 7z: the lower, the better it reads."""
    return next((n for n, end in enumerate(ARCHIVE_SUFFIXES, 1) if name.lower().endswith(end)), 0)


def _entries(folder: StoragePath) -> list[str]:
    return sorted(name for name in folder.names() or () if not is_system_file(name))


def _may_hold_a_subset(name: str) -> bool:
    is_packed = name.lower().endswith((*ARCHIVE_SUFFIXES, *_OTHER_ARCHIVES)) or is_volume(name)
    return is_packed or name.lower().startswith("emoji-hero-vr-db-")


def _wrapper(parent: StoragePath, names: list[str], depth: int) -> list[str]:
    """The one folder with the dataset somewhere in it, whatever else lies beside it."""
    if len(names) == 1 and (parent / names[0]).names() is not None:
        return names
    queue = deque((name, parent / name, depth) for name in sorted(names, key=lambda n: "." in n))
    with_subsets, with_archives = set[str](), set[str]()
    for _ in range(_MAX_FOLDERS_SEARCHED):
        if not queue:
            break
        name, folder, levels = queue.popleft()
        try:
            entries = [] if name in with_subsets else _entries(folder)
        except ServerError:
            raise
        except NotFoundError:  # another user's directory, without read permission
            continue
        if any(_subset_named(entry) or entry.lower() in SPLIT_FOLDERS for entry in entries):
            with_subsets.add(name)
        elif any(map(has_archive_name, entries)):
            with_archives.add(name)
        if levels > 1:
            queue.extend((name, folder / e, levels - 1) for e in entries if "." not in e)
    leading = sorted(with_subsets or with_archives)
    if len(leading) > 1:
        cause = f"several of its folders may hold the dataset ({', '.join(leading)})"
        raise LayoutError(parent, cause, "Name one of them.")
    folders = [name for name in names if "." not in name]
    return leading or (folders if len(folders) == 1 else [])


def _subset_named(name: str) -> Subset | None:
    match = _SUBSET_NAME.fullmatch(name.lower())
    return Subset(match[1]) if match else None


def _named_subsets(folder: StoragePath, names: list[str]) -> dict[Subset, StoragePath]:
    choices: dict[Subset, list[tuple[tuple[int, bool], str]]] = {}
    for name in names:
        if match := _SUBSET_NAME.fullmatch(name.lower()):
            # An extracted folder wins over its archive, and the released name over a duplicate's.
            rank = packing_of(name), bool(match[2])
            choices.setdefault(Subset(match[1]), []).append((rank, name))
    found = {}
    for subset, ranked in choices.items():
        name, *rivals = (name for rank, name in ranked if rank == min(ranked)[0])
        if rivals:
            cause = f"{subset} is here twice, as {name} and as {rivals[0]}"
            remedy = (
                "If they are parts of one download, pass both to `emohevrdb unpack`. Otherwise, "
                "pass one of them as root."
            )
            raise LayoutError(folder, cause, remedy)
        found[subset] = folder / name if packing_of(name) else _unnested(folder / name, subset)
    return found


def _unnested(folder: StoragePath, subset: Subset) -> StoragePath:
    """Windows extracts an archive into a further folder of the archive's name."""
    for _ in range(_MAX_WRAPPERS):
        names = _entries(folder)
        if [name.lower() for name in names] != [subset]:
            break
        folder /= names[0]
    return folder


def _recognise(folder: StoragePath, names: list[str]) -> Subset:
    """Tell from its content which subset a renamed folder is."""
    for name in names:
        split = folder / name
        if name.lower().removesuffix(".csv") not in SPLIT_FOLDERS:
            continue
        if name.lower().endswith(".csv"):
            is_dynamic = b"sequence" in split.read(MAX_CSV_BYTES)[:4096].lower()
            return Subset.DFEA_CSV if is_dynamic else Subset.SFEA_CSV
        for emotion in split.names() or ():
            if emotion.isdigit():
                raise pre_release(split / emotion, "a class folder is named by a number")
            for item in (split / emotion).names() or ():
                stem, _, suffix = item.partition(".")
                if sample_id := parse_id(stem):
                    if sample_id.view is None:
                        return Subset.SFEA if suffix else Subset.DFEA
                    return Subset.SI if suffix else Subset.DI
    raise NotFoundError(folder, "its split folders hold no file of EmoHeVRDB", REQUEST_ACCESS)
