"""Lists one split of one subset, checking every name on the way."""

import os
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from emohevrdb.core.activation_csv import CsvRow, read_activation_csv
from emohevrdb.core.marker import Marker
from emohevrdb.spec.arrays import ActivationArray
from emohevrdb.spec.errors import (
    RESTORE,
    CorruptFileError,
    EmoHeVRDBError,
    IncompleteError,
    LayoutError,
    OnProblem,
    pre_release,
)
from emohevrdb.spec.facts import EMOTION_NAMES, FRAMES_PER_CLIP, Emotion, Split
from emohevrdb.spec.names import (
    CLASS_FOLDERS,
    ID_PATTERN,
    TIMESTAMP_DIGITS,
    SampleId,
    Subset,
    is_system_file,
    parse_emotion,
    parse_id,
)
from emohevrdb.spec.provenance import Provenance
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.files import Files

_MOVE_OR_RESTORE = (
    "If it holds samples that the dataset has nowhere else, restore its original name and path. "
    "Otherwise, move it out of the dataset."
)
_REMOVE_DUPLICATE = "If both have identical content, remove one. Otherwise, restore the original."


class Item(NamedTuple):
    """A still or a clip, as found."""

    sample_id: SampleId
    where: str  # for errors: the path below the subset's folder
    timestamps_ms: list[int]
    frames: list[str] | list[int]  # paths, or rows of the CSV


@dataclass(frozen=True, kw_only=True)
class Listing:
    """Items sorted by id. Frame `t` of item `i` has the frame number `i * frames_per_item + t`."""

    subset: Subset
    split: Split
    marker: Marker
    provenance: Provenance  # the marker's, unless `list_subset` finds samples that contradict it
    path: StoragePath  # the split's folder or CSV file
    sample_ids: list[SampleId]
    timestamps_ms: NDArray[np.int64]  # (items, frames_per_item)
    content: Files | ActivationArray  # by frame number
    left_out: list[Item]  # items with a reported problem, whose files validation still reads

    @property
    def frames_per_item(self) -> int:
        return int(self.timestamps_ms.shape[1])

    @property
    def all_ids(self) -> list[SampleId]:
        return self.sample_ids + [item.sample_id for item in self.left_out]

    def describe(self, item: int) -> str:
        if not isinstance(self.content, Files):
            return f"{self.path}, rows of {self.sample_ids[item].id}"
        path = self.content.describe(item * self.frames_per_item)
        return os.path.dirname(path) if self.subset.is_dynamic else path


def list_split(
    folder: StoragePath, subset: Subset, split: Split, marker: Marker, on_problem: OnProblem
) -> Listing | None:
    """None if the split is absent. An item with a reported problem is left out."""
    found = [name for name in folder.names() or () if name.lower() == subset.entry_of(split)]
    if not found:
        return None
    if len(found) > 1:
        cause = f"{' and '.join(found)} are the same split"
        raise LayoutError(folder, cause, _REMOVE_DUPLICATE)
    lister = _Lister(folder, subset, split, on_problem)
    if subset.is_csv:
        rows, values = read_activation_csv(folder / found[0], on_problem)
        items, left_out = lister.sort_out(lister.csv_items(found[0], rows))
    else:
        items, left_out = lister.sort_out(lister.file_items(found[0]))
    frames = [frame for item in items for frame in item.frames]
    timestamps = np.array([item.timestamps_ms for item in items], np.int64)
    return Listing(
        subset=subset,
        split=split,
        marker=marker,
        provenance=marker.provenance,
        path=folder / found[0],
        sample_ids=[item.sample_id for item in items],
        timestamps_ms=timestamps.reshape(-1, FRAMES_PER_CLIP if subset.is_dynamic else 1),
        content=values[np.array(frames, np.intp)]
        if subset.is_csv
        else Files(folder, np.array(frames, np.bytes_)),
        left_out=left_out,
    )


@dataclass(frozen=True)
class _Lister:
    folder: StoragePath  # the subset's
    subset: Subset
    split: Split
    on_problem: OnProblem

    def file_items(self, split_folder: str) -> list[Item]:
        self.folder.storage.expect_walk((self.folder / split_folder).path)
        items = []
        for class_folder in self._names(split_folder):
            below = f"{split_folder}/{class_folder}"
            if class_folder.isdigit():
                raise pre_release(self.folder / below, "a class folder is named by a number")
            if (emotion := CLASS_FOLDERS.get(class_folder.lower())) is None:
                self._report_stray(below, f"a class folder ({', '.join(EMOTION_NAMES)})")
            else:
                items += self._class_items(below, emotion)
        return items

    def csv_items(self, file_name: str, rows: list[CsvRow]) -> list[Item]:
        items = []
        for sample_id, group in self._rows_by_id(file_name, rows).items():
            where = f"{file_name}, line {rows[group[0]].line} ({sample_id.id})"
            group.sort(key=lambda row: rows[row].timestamp_ms)
            timestamps = [rows[row].timestamp_ms for row in group]
            if self.subset.is_dynamic:
                items.append(Item(sample_id, where, timestamps, group))
            elif _may_be_rounded_from(timestamps[0], sample_id.timestamp_ms):
                items += [Item(sample_id, where, [sample_id.timestamp_ms], [row]) for row in group]
            else:
                cause = f"its timestamp {timestamps[0]} is not the one in its id"
                where = f"{self.folder / file_name}, rows of {sample_id.id}"
                self.on_problem(CorruptFileError(where, cause, RESTORE))
        return items

    def sort_out(self, items: list[Item]) -> tuple[list[Item], list[Item]]:
        """The complete and distinct items, sorted by id, and the others."""
        kept: dict[str, Item] = {}
        left_out = []
        for item in items:
            if problem := self._problem_of(item, kept.get(item.sample_id.id)):
                self.on_problem(problem)
                left_out.append(item)
            else:
                kept[item.sample_id.id] = item
        return [kept[id_] for id_ in sorted(kept)], left_out

    def _class_items(self, class_folder: str, emotion: Emotion) -> list[Item]:
        has_view, is_dynamic = self.subset.has_images, self.subset.is_dynamic
        suffixes = ("jpg", "jpeg") if has_view else ("json",)
        pattern = f"{ID_PATTERN}-<camera>" if has_view else ID_PATTERN
        pattern += "/" if is_dynamic else f".{suffixes[0]}"
        items = []
        for entry in self._names(class_folder):
            path = f"{class_folder}/{entry}"
            stem, _, suffix = entry.partition(".")
            sample_id = parse_id(stem)
            is_right_kind = stem == entry if is_dynamic else suffix.lower() in suffixes
            if sample_id is None or (sample_id.view is not None) != has_view or not is_right_kind:
                self._report_stray(path, pattern)
            elif (sample_id.split, sample_id.emotion) != (self.split, emotion):
                self._report_misplaced(self.folder / path, sample_id, emotion)
            elif is_dynamic:
                items.append(self._clip(path, sample_id, suffixes))
            else:
                items.append(Item(sample_id, path, [sample_id.timestamp_ms], [path]))
        return items

    def _clip(self, path: str, sample_id: SampleId, suffixes: tuple[str, ...]) -> Item:
        endings = [f"{sample_id.id[TIMESTAMP_DIGITS:]}.{suffix}" for suffix in suffixes]
        timestamps, frames = [], []
        for entry in sorted(self._names(path)):
            stamp = entry[:TIMESTAMP_DIGITS]
            if entry[TIMESTAMP_DIGITS:].lower() in endings and stamp.isdigit() and entry.isascii():
                timestamps.append(int(stamp))
                frames.append(f"{path}/{entry}")
            else:
                self._report_stray(f"{path}/{entry}", f"<timestamp>{endings[0]}")
        return Item(sample_id, path, timestamps, frames)

    def _rows_by_id(self, file_name: str, rows: list[CsvRow]) -> dict[SampleId, list[int]]:
        as_written: dict[tuple[str, str], list[int]] = {}
        for position, row in enumerate(rows):
            as_written.setdefault((row.id, row.label), []).append(position)
        by_id: dict[SampleId, list[int]] = {}
        for (id_, label), group in as_written.items():
            line = f"{self.folder / file_name}, line {rows[group[0]].line}"
            try:
                emotion = parse_emotion(label)
            except ValueError:
                cause = f"the Label {label[:40]!r} is not a class"
                self.on_problem(CorruptFileError(line, cause, RESTORE))
                continue
            if (sample_id := parse_id(id_)) is None or sample_id.view is not None:
                cause = f"{id_[:60]!r} is not a reenactment id"
                self.on_problem(CorruptFileError(line, cause, RESTORE))
            elif (sample_id.split, sample_id.emotion) != (self.split, emotion):
                self._report_misplaced(f"{line} ({id_})", sample_id, emotion)
            else:
                by_id.setdefault(sample_id, []).extend(group)
        return by_id

    def _problem_of(self, item: Item, namesake: Item | None) -> EmoHeVRDBError | None:
        sample_id, where, timestamps, _ = item
        if namesake:
            cause = f"the id {sample_id.id} is here twice, also as {namesake.where}"
            return LayoutError(self.folder / where, cause, _REMOVE_DUPLICATE)
        if not self.subset.is_dynamic:
            return None
        if len(set(timestamps)) != len(timestamps):
            twice = Counter(timestamps).most_common(1)[0][0]
            cause = f"several frames have the timestamp {twice}, so their order is lost"
            rounded = f"A spreadsheet that shows 1.70048E+12 has rounded them. {RESTORE}"
            remedy = rounded if self.subset.is_csv else RESTORE
            return CorruptFileError(self.folder / where, cause, remedy)
        if len(timestamps) != FRAMES_PER_CLIP:
            cause = f"has {len(timestamps)} frames instead of {FRAMES_PER_CLIP}"
            return IncompleteError(self.folder / where, cause, RESTORE)
        if sample_id.timestamp_ms not in timestamps:
            cause = f"lacks its labelled frame, at {sample_id.timestamp_ms}"
            return IncompleteError(self.folder / where, cause, RESTORE)
        return None

    def _names(self, below: str) -> list[str]:
        return (self.folder / below).names() or []

    def _report_stray(self, below: str, expected: str) -> None:
        if not is_system_file((path := self.folder / below).name):
            cause = f"unexpected name; expected {expected}"
            self.on_problem(LayoutError(path, cause, _MOVE_OR_RESTORE))

    def _report_misplaced(self, where: object, sample_id: SampleId, filed_as: Emotion) -> None:
        named = cast(Split, sample_id.split)
        cause = (
            f"its name says {named.folder} and {EMOTION_NAMES[sample_id.emotion]}, "
            f"but it is filed under {self.split.folder} and {EMOTION_NAMES[filed_as]}"
        )
        self.on_problem(LayoutError(where, cause, RESTORE))


def _may_be_rounded_from(shown: int, exact: int) -> bool:
    """A still's id repeats its timestamp, so a spreadsheet's rounding loses nothing there."""
    zeros = len(str(shown)) - len(str(shown).rstrip("0"))
    return bool(2 * abs(shown - exact) <= 10**zeros)
