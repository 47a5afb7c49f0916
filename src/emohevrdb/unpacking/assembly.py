"""Extracts archives side by side in a hidden folder, gathers their subsets and moves them out."""

import filecmp
import os
from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path, PurePosixPath

from emohevrdb._support.outputs import nearest_existing, require_free_space
from emohevrdb._support.progress import progress_bar
from emohevrdb.core.root import DatasetRoot
from emohevrdb.spec.errors import EmoHeVRDBError, LayoutError, NotFoundError, OutputError
from emohevrdb.spec.names import Subset, is_system_file
from emohevrdb.storage.archive_checks import unsafe_archive
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.local import LocalStorage
from emohevrdb.storage.remote import has_archive_name
from emohevrdb.storage.secrets import Password
from emohevrdb.unpacking.formats import Archive, open_archive
from emohevrdb.unpacking.target import Target

# The whole dataset takes under 3 GB, and its text shrinks less than twentyfold.
MAX_UNPACKED_BYTES = 32 << 30
MAX_EXPANSION = 100
MAX_NESTING = 2
OTHER_FILES = "other-files"
_ALWAYS_ALLOWED_BYTES = 1 << 26
_DISK_BLOCK_BYTES = 4096
_SUBSET_SEARCH_DEPTH = 4


class Assembly:
    """The dataset folder `result`, which grows in `staging` until it is moved to `root`."""

    def __init__(
        self, *, staging: Path, root: Path, packed_bytes: int, password: Password, progress: bool
    ) -> None:
        self._staging, self._root = staging, root
        self._password, self._progress = password, progress
        self._allowed_bytes = min(
            MAX_UNPACKED_BYTES, _ALWAYS_ALLOWED_BYTES + MAX_EXPANSION * packed_bytes
        )
        self._folder_numbers = count()
        self.result = staging / "result"
        self.result.mkdir(mode=0o700)

    def add(self, archive: Archive, shown: str, nesting: int = 0) -> int:
        """Extract an archive and those inside it, and return how many subsets they held.

        `shown` is the archive's path as errors give it.
        """
        folder = self._extract(archive, shown)
        subset_count = 0
        for member in filter(is_archive_file, archive.sizes):
            if nesting == MAX_NESTING:
                raise unsafe_archive(shown, f"archives are nested more than {MAX_NESTING} deep")
            path = StoragePath(_StagedStorage(folder, shown), f"{folder}/{member}")
            with open_archive(path, self._password) as inner:
                subset_count += self.add(inner, str(path), nesting + 1)
            os.unlink(path.path)
        for subset, subset_folder in _subsets_in(folder, shown).items():
            _merge(subset_folder, self.result / subset, shown)
            subset_count += 1
        self._keep_other_files(folder)
        return subset_count

    def publish(self) -> None:
        """A new root appears in one rename; in an existing one, each subset does."""
        if self._root.exists():
            refuse_present_subsets(self._root, os.listdir(self.result))
            _merge(self.result, self._root, self._root)
        else:
            self._root.parent.mkdir(parents=True, exist_ok=True)
            self.result.rename(self._root)

    def _extract(self, archive: Archive, shown: str) -> Path:
        size = sum(archive.sizes.values())
        self._allowed_bytes -= size
        if self._allowed_bytes < 0:
            cause = (
                f"it inflates to {size:,} bytes, past the limit of {MAX_EXPANSION} times "
                f"the archives' size or {MAX_UNPACKED_BYTES >> 30} GiB"
            )
            raise unsafe_archive(shown, cause)
        size_on_disk = size + len(archive.sizes) * _DISK_BLOCK_BYTES // 2
        require_free_space(nearest_existing(self._root), size_on_disk, f"extracting {shown}")
        # An archive of bare split folders tells its subset by its own name.
        name = os.path.basename(shown)
        folder = self._staging / str(next(self._folder_numbers)) / _folder_name(name)
        folder.parent.mkdir()
        with (
            progress_bar(f"Extracting {name}", size, "B", self._progress) as bar,
            Target(folder, archive=shown, destination=self._root, on_written=bar.update) as target,
        ):
            target.make_folders(archive.sizes)
            archive.extract(target)
        return folder

    def _keep_other_files(self, folder: Path) -> None:
        """Keep what is left of an archive, such as a licence, unless macOS added all of it."""
        left = (path.name for path in folder.rglob("*") if path.is_file())
        if all(name.startswith("._") or name == ".DS_Store" for name in left):
            return
        staged, published = self.result / OTHER_FILES, self._root / OTHER_FILES
        staged.mkdir(mode=0o700, exist_ok=True)
        for name in chain([folder.name], (f"{folder.name}-{number}" for number in count(2))):
            if not (staged / name).exists() and not (published / name).exists():
                folder.rename(staged / name)
                return


class _StagedStorage(LocalStorage):
    """Names staged files in errors by the archive that they came from."""

    def __init__(self, folder: Path, shown: str) -> None:
        self._folder, self._shown = str(folder), shown

    def describe(self, path: str) -> str:
        return path.replace(self._folder, self._shown, 1)


def is_archive_file(path: str) -> bool:
    return has_archive_name(path) and not any(map(is_system_file, path.split("/")))


def likely_subset_names(path: StoragePath, archive: Archive) -> set[str]:
    """The archive's name and those of its upper folders, which are known before extracting it."""
    names = {_folder_name(path.name)}
    for member in archive.sizes:
        names.update(member.split("/")[:-1][:_SUBSET_SEARCH_DEPTH])
    return names


def refuse_present_subsets(root: Path, names: Iterable[str]) -> None:
    subsets = {name.lower() for name in names} & set(Subset)
    for entry in root.iterdir() if root.is_dir() else ():
        if entry.name.lower() in subsets:
            remedy = (
                "Choose another destination. If the subset is spread over several archives, pass "
                "all of them in one call."
            )
            raise OutputError(entry, "already exists", remedy)


def _subsets_in(folder: Path, shown: str) -> dict[Subset, Path]:
    try:
        root = DatasetRoot(folder)
    except NotFoundError:
        return {}
    except EmoHeVRDBError as error:
        path = error.path.replace(str(folder), shown)
        raise type(error)(path, error.cause, error.remedy) from None
    return {subset: Path(root.folder(subset).path) for subset in root.subsets}


def _merge(source: Path, target: Path, shown: object) -> None:
    """Move a tree. Cloud drives cut one subset into several archives, so trees may overlap."""
    if not target.exists():
        source.rename(target)
    elif source.is_dir() and target.is_dir():
        for entry in list(source.iterdir()):
            _merge(entry, target / entry.name, shown)
        source.rmdir()
    elif is_system_file(source.name) or _have_equal_content(source, target):
        source.unlink()
    else:
        cause = f"another of the archives holds a different {target.name}"
        raise LayoutError(shown, cause, "Unpack them into separate folders.")


def _have_equal_content(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def _folder_name(archive_name: str) -> str:
    return PurePosixPath(archive_name).stem.strip(". ") or "archive"
