"""SHA-256 checksums in the format of `sha256sum`, under the names of the released layout."""

import re

from emohevrdb._support.outputs import PathLike
from emohevrdb.core.root import locate
from emohevrdb.spec.errors import RESTORE, CorruptFileError, MismatchError, OnProblem
from emohevrdb.spec.names import Subset
from emohevrdb.storage.text import lines_of

MAX_MANIFEST_BYTES = 1 << 29
Checksums = dict[str, str]

_LINE = re.compile(r"([0-9a-fA-F]{64})\s+\*?(?:\./)?(emoji-hero-vr-db-.+)", re.IGNORECASE)


def released_path(path: str) -> str:
    """The same on every machine, whatever letter case and JPEG extension a file has there."""
    parts = path.replace("\\", "/").lower().replace(".jpeg", ".jpg").split("/")
    return "/".join(part.capitalize() if depth == 2 else part for depth, part in enumerate(parts))


def manifest_text(checksums: Checksums) -> str:
    return "".join(f"{checksums[path]}  {path}\n" for path in sorted(checksums))


def read_manifest(path: PathLike) -> Checksums:
    file = locate(path)
    checksums: Checksums = {}
    for number, line in enumerate(lines_of(file.read(MAX_MANIFEST_BYTES), file), start=1):
        found = _LINE.fullmatch(line.strip())
        if found:
            checksum = found[1].lower()
            if checksums.setdefault(released_path(found[2]), checksum) == checksum:
                continue
        if line.strip() and not line.startswith("#"):
            wrong = "contradicts an earlier one" if found else "is not a SHA-256 and a dataset path"
            remedy = "Write the manifest again from the reference copy, not from the copy to check."
            raise CorruptFileError(file, f"line {number} {wrong}", remedy)
    return checksums


def check_manifest(
    found: Checksums, listed: Checksums, manifest: object, on_problem: OnProblem
) -> None:
    here, there = ({path.partition("/")[0] for path in paths} for paths in (found, listed))
    for subset in sorted(here ^ there):
        holder = "this dataset, not in the manifest" if subset in here else "the manifest"
        cause = f"only in {holder} {manifest}"
        on_problem(MismatchError(subset, cause, "Compare roots that hold the same subsets."))
    shared = tuple(f"{subset}/" for subset in Subset if subset in here & there)
    for path in sorted(found.keys() | listed.keys()):
        if found.get(path) != listed.get(path) and path.startswith(shared):
            state = "differs from" if path in listed else "is not in"
            state = state if path in found else "is missing, but listed in"
            on_problem(MismatchError(path, f"{state} the manifest {manifest}", RESTORE))
