"""Runs the checks of loading, and those that need every byte, over a whole root."""

from itertools import combinations

from emohevrdb._support.outputs import PathLike, unused_path
from emohevrdb._support.owned import atomic_file
from emohevrdb._support.progress import progress_bar
from emohevrdb.core.checks import list_subset
from emohevrdb.core.counts import check_participant_counts
from emohevrdb.core.identification import find_foreign_data
from emohevrdb.core.listing import Listing
from emohevrdb.core.marker import read_marker
from emohevrdb.core.root import DatasetRoot, Root, StorageOptions
from emohevrdb.spec.errors import (
    EmoHeVRDBError,
    IncompleteError,
    NotFoundError,
    reported_to,
)
from emohevrdb.spec.facts import Split
from emohevrdb.spec.names import Subset
from emohevrdb.storage.secrets import Password
from emohevrdb.validation.agreement import check_agreement
from emohevrdb.validation.contents import Contents
from emohevrdb.validation.manifest import (
    Checksums,
    check_manifest,
    manifest_text,
    read_manifest,
    released_path,
)
from emohevrdb.validation.report import ValidationReport


def validate(
    root: Root = None,
    *,
    allow_partial: bool = False,
    storage_options: StorageOptions = None,
    password: Password = None,
    manifest: PathLike | None = None,
    write_manifest: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> ValidationReport:
    """Read every file of the dataset, and report all that is missing, damaged or inconsistent.

    It raises only if there is no dataset at `root`, or without its password or its server.

    Args:
        root: As for `load`, like `allow_partial`, `storage_options` and `password`.
        manifest: A checksum file that the dataset must match.
        write_manifest: Where to write the dataset's checksums, if it has no problems.
        overwrite: Replace an existing file at `write_manifest`.
        progress: Show a progress bar.
    """
    listed = None if manifest is None else read_manifest(manifest)
    target = None if write_manifest is None else unused_path(write_manifest, overwrite=overwrite)
    found = DatasetRoot(root, storage_options=storage_options, password=password)
    inspection = _Inspection(found, allow_partial)
    checksums = inspection.read_and_compare(listed is not None or target is not None, progress)
    problems, notes = inspection.distinct_problems(), inspection.notes()
    if listed is not None:
        check_manifest(checksums, listed, manifest, problems.append)
    if target is not None and problems:
        notes.append("No manifest was written, because this dataset has problems.")
    elif target is not None:
        with atomic_file(target, overwrite=overwrite) as file:
            file.write_bytes(manifest_text(checksums).encode())
        notes.append(f"Wrote the checksums of {len(checksums):,} files to {target}.")
    return ValidationReport(
        root=str(found.path),
        subsets=found.subsets,
        is_synthetic=inspection.is_synthetic,
        files_read=inspection.files_read,
        problems=tuple(sorted(problems, key=str)),
        notes=tuple(notes),
    )


class _Inspection:
    def __init__(self, root: DatasetRoot, allow_partial: bool) -> None:
        self.is_synthetic = False
        self.files_read = 0
        self._root, self._allow_partial = root, allow_partial
        self._listings: list[Listing] = []
        self._problems: list[EmoHeVRDBError] = []
        self._slight: dict[tuple[Subset, Subset], list[str]] = {}
        for subset in root.subsets:
            with reported_to(self._problems.append):
                self._list(subset)

    def read_and_compare(self, with_checksums: bool, progress: bool) -> Checksums:
        contents = [Contents(listing, with_checksums=with_checksums) for listing in self._listings]
        self.files_read = sum(one.file_count for one in contents)
        checksums: Checksums = {}
        with progress_bar("Reading every file", self.files_read, " files", progress) as bar:
            for one in contents:
                found = one.read(bar.update)
                self._problems += found.problems
                for path, checksum in found.checksums.items():
                    checksums[released_path(f"{one.listing.subset}/{path}")] = checksum
        for left, right in combinations(contents, 2):
            if left.listing.split is right.listing.split:
                self._compare(left, right)
        return checksums

    def distinct_problems(self) -> list[EmoHeVRDBError]:
        """What a subset lacks shows against each other subset, and as a missing view."""
        explained = {
            (listing.subset, item.sample_id.reenactment_id)
            for listing in self._listings
            for item in listing.left_out
        }
        distinct = []
        for problem in self._problems:
            absent = problem.absent if isinstance(problem, IncompleteError) else None
            if absent not in explained:
                distinct.append(problem)
            if absent:
                explained.add(absent)
        return distinct

    def notes(self) -> list[str]:
        gaps = {
            sample_id.reenactment_id
            for listing in self._listings
            if listing.subset.has_images
            for sample_id in listing.sample_ids
            if listing.marker.lacks_activations(sample_id)
        }
        text = "reenactments have images but no activations, as expected. Image tasks keep them."
        notes = [f"{len(gaps)} {text}"] if gaps else []
        notes += [
            f"{len(items):,} of {left} differ slightly from {right}, as another crop or rounding "
            f"would make them. The first is {items[0]}."
            for (left, right), items in self._slight.items()
            if items
        ]
        foreign_notes = {
            listing.subset: f"{listing.subset} is named {listing.provenance.title}: {reason}."
            for listing in self._listings
            if (reason := find_foreign_data(listing))
        }
        notes += foreign_notes.values()
        return notes + ([self._root.unread_hint] if self._root.unread_hint else [])

    def _list(self, subset: Subset) -> None:
        folder, on_problem = self._root.folder(subset), self._problems.append
        self.is_synthetic |= read_marker(folder).synthetic
        listings = list_subset(
            folder, subset, Split, allow_partial=self._allow_partial, on_problem=on_problem
        ).values()
        self._listings += listings
        if not self._allow_partial:
            for listing in listings:
                check_participant_counts(listing, on_problem)
        elif not any(listing.sample_ids for listing in listings):
            on_problem(NotFoundError(folder, "holds no sample", "Extract the download again."))

    def _compare(self, left: Contents, right: Contents) -> None:
        pair = left.listing.subset, right.listing.subset
        is_joined = any(set(pair) == set(self._root.sources(task)) for task in self._root.tasks)
        may_differ = self._allow_partial and not is_joined

        def on_problem(problem: EmoHeVRDBError) -> None:
            if not (may_differ and isinstance(problem, IncompleteError)):
                self._problems.append(problem)

        self._slight.setdefault(pair, []).extend(check_agreement(left, right, on_problem))
