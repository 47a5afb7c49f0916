"""The root that a user names: which subsets it holds, and which of them serve a task."""

import os
from collections.abc import Mapping
from typing import Any

from emohevrdb.core.checks import read_provenance
from emohevrdb.core.marker import BuildMarker
from emohevrdb.core.search import SubsetSearch, is_archive, packing_of
from emohevrdb.spec.errors import INTO_PRIVATE_DIRECTORY, REQUEST_ACCESS, LayoutError, NotFoundError
from emohevrdb.spec.facts import HOMEPAGE
from emohevrdb.spec.names import Subset
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import Task
from emohevrdb.storage.archive import extract_first
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.local import FILE_SCHEME, local_path
from emohevrdb.storage.remote import open_url
from emohevrdb.storage.secrets import Password
from emohevrdb.storage.zip_directory import is_volume, split_archive

ROOT_VARIABLE = "EMOHEVRDB_ROOT"
Root = str | os.PathLike[str] | None
StorageOptions = Mapping[str, Any] | None

_BUILD_MORE = "A build needs a detector or a crop for images, and logs for activations."
_NAME_A_ROOT = f"Name the folder that holds the dataset. {REQUEST_ACCESS}"


def locate(root: Root, storage_options: StorageOptions = None) -> StoragePath:
    """The folder, file or URL that a root names."""
    text = os.fspath(root) if root is not None else os.environ.get(ROOT_VARIABLE)
    if not text:
        cause = f"no root was given and {ROOT_VARIABLE} is not set"
        raise NotFoundError("EmoHeVRDB", cause, _NAME_A_ROOT)
    if "://" in text.removeprefix(FILE_SCHEME):
        return open_url(text, storage_options)
    return local_path(text)


class DatasetRoot:
    """A folder, zip or URL with any combination of the six subsets."""

    def __init__(
        self,
        root: Root = None,
        *,
        storage_options: StorageOptions = None,
        password: Password = None,
    ) -> None:
        self.path = locate(root, storage_options)
        self._search = SubsetSearch(password)
        self._found = self._search.below(self.path)
        self._opened: dict[Subset, StoragePath] = {}
        if not self._found:
            raise self._nothing_found()

    @property
    def unread_hint(self) -> str:
        """Names what may hold a subset that was not found."""
        if not self._search.unread or len(self._found) == len(Subset):
            return ""
        names = ", ".join(path.name for path in self._search.unread[:5])
        return (
            f"Not read: {names}. If a subset is in there, extract it into this folder under its "
            "released name; `emohevrdb unpack` does that for a zip or 7z. "
            f"The authors license the subsets one by one: {HOMEPAGE}"
        )

    @property
    def subsets(self) -> tuple[Subset, ...]:
        return tuple(subset for subset in Subset if subset in self._found)

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that the present subsets can serve."""
        present = set(self._found)
        return tuple(task for task in Task if all(present & set(c) for c in _candidates(task)))

    def sources(self, task: Task) -> tuple[Subset, ...]:
        """The subsets to read for a task: one for its pixels, then one for its activations."""
        chosen = []
        for candidates in _candidates(task):
            present = [subset for subset in candidates if subset in self._found]
            if not present:
                cause = f"{task} needs {' or '.join(candidates)}; found {', '.join(self.subsets)}"
                is_built = any(BuildMarker.FILE in (p.names() or ()) for p in self._found.values())
                remedy = _BUILD_MORE if is_built else REQUEST_ACCESS
                raise NotFoundError(self.path, cause, self.unread_hint or remedy)
            chosen.append(min(present, key=self._cost))
        return tuple(chosen)

    def folder(self, subset: Subset) -> StoragePath:
        """The folder with a subset's splits. Its archive, if it has one, is opened only now."""
        path = self._opened.get(subset, self._found[subset])
        if is_archive(path):
            inside = self._search.below(path)
            if subset not in inside:
                raise NotFoundError(path, f"does not hold {subset}", "Download it again.")
            if is_archive(inside[subset]):
                raise extract_first(path, "archives inside an archive cannot be read in place")
            path = self._opened[subset] = inside[subset]
        return path

    def provenance(self, task: Task) -> Provenance:
        subset = self.sources(task)[0]
        return read_provenance(self.folder(subset), subset)

    def _cost(self, subset: Subset) -> tuple[int, bool]:
        path = self._found[subset]
        packing = packing_of(path.name)
        has_many_slow_files = (packing > 0 or path.storage.is_slow) and not subset.is_csv
        return packing, has_many_slow_files

    def _nothing_found(self) -> LayoutError | NotFoundError:
        root = self.path
        if root.names() is not None or is_archive(root):
            cause = f"holds no subset, such as {Subset.SI}"
            return NotFoundError(root, cause, self.unread_hint or _NAME_A_ROOT)
        if not root.storage.is_file(root.path):
            return NotFoundError(root, "no such folder or zip", _NAME_A_ROOT)
        if is_volume(root.name):
            return split_archive(root)
        cause = "is a file, and only a folder or a .zip can be read in place"
        remedy = f"If it is an archive, extract it {INTO_PRIVATE_DIRECTORY}, and pass that as root."
        return LayoutError(root, cause, remedy)


def _candidates(task: Task) -> list[list[Subset]]:
    """Per modality, the subsets that can serve the task, best first."""
    usable = [subset for subset in Subset if subset.is_dynamic or not task.is_dynamic]
    candidates = []
    if task.has_pixels:
        candidates.append([subset for subset in usable if subset.has_images])
    if task.has_activations:
        candidates.append([subset for subset in usable if not subset.has_images])
    return candidates
