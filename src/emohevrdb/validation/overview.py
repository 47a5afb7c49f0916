"""What a root holds, from its names alone."""

from functools import reduce
from operator import or_

from pydantic import BaseModel

from emohevrdb.core.checks import list_subset
from emohevrdb.core.identification import identify_provenance
from emohevrdb.core.marker import class_counts, read_marker
from emohevrdb.core.root import DatasetRoot
from emohevrdb.spec.errors import EmoHeVRDBError
from emohevrdb.spec.facts import EMOTION_NAMES, Split
from emohevrdb.spec.names import Subset
from emohevrdb.spec.tasks import Task


class SplitOverview(BaseModel):
    reenactments: dict[str, int]  # by class
    expected: int


class Overview(BaseModel):
    root: str
    name: str
    is_synthetic: bool
    subsets: dict[Subset, dict[Split, SplitOverview]]
    tasks: dict[Task, tuple[Subset, ...]]  # with the subsets that each is read from
    problems: list[str]


def describe(root: DatasetRoot) -> Overview:
    """Count what is there. A damaged dataset is described too, with the problems that show."""
    problems: list[EmoHeVRDBError] = []
    subsets: dict[Subset, dict[Split, SplitOverview]] = {}
    provenances = []
    for subset in root.subsets:
        folder = root.folder(subset)
        marker = read_marker(folder)
        listed = list_subset(folder, subset, Split, allow_partial=True, on_problem=problems.append)
        provenances.append(identify_provenance(marker, listed.values()))
        for split in Split:
            found = class_counts(listed[split].sample_ids if split in listed else [])
            subsets.setdefault(subset, {})[split] = SplitOverview(
                reenactments=dict(zip(EMOTION_NAMES, found, strict=True)),
                expected=sum(marker.of(subset, split)),
            )
    provenance = reduce(or_, provenances)
    return Overview(
        root=str(root.path),
        name=provenance.title,
        is_synthetic=provenance.is_synthetic,
        subsets=subsets,
        tasks={task: root.sources(task) for task in root.tasks},
        problems=[str(problem) for problem in problems],
    )
