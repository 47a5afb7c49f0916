"""A task's samples as columns, with a row per sample."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from emohevrdb._support.cores import for_spawned_workers
from emohevrdb.core.activations import Activations
from emohevrdb.core.decoding import UndecodedBatch
from emohevrdb.core.frame_stores import EncodedFrames
from emohevrdb.core.marker import ParticipantRecording
from emohevrdb.core.own_fields import OwnField
from emohevrdb.core.pixels import Pixels
from emohevrdb.spec.arrays import ActivationArray, Indices
from emohevrdb.spec.facts import UNKNOWN, Emotion, Split, ViewMode
from emohevrdb.spec.names import SampleId, parse_id
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import Example, Field, PerFrameName, Task


@dataclass(frozen=True, eq=False, kw_only=True)
class Index:
    task: Task
    view: ViewMode
    splits: tuple[Split, ...]  # none for samples from outside the released layout
    provenance: Provenance
    people: dict[int, str]  # for each participant's number, the dataset that gave it
    recordings: frozenset[ParticipantRecording] = frozenset()  # also of splits not loaded
    is_encrypted: bool
    columns: dict[str, NDArray[Any]]  # the fields that file names alone give
    pixels: Pixels
    activations: Activations | None
    # The frame numbers of each row, as (rows,) or (rows, 30). A task without pixels has no field.
    pixel_frames: dict[str, Indices]
    activation_frames: Indices
    row_splits: NDArray[Any]  # as text; no field of an example
    image_only_ids: frozenset[str] = frozenset()  # reenactments that have no activations
    own_fields: dict[str, OwnField] = field(default_factory=dict)
    resting_faces: ActivationArray | None = None  # by participant, to subtract from activations

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | for_spawned_workers()

    @cached_property
    def frame_store(self) -> EncodedFrames:
        return EncodedFrames(self.pixels.read_into)

    @property
    def fields(self) -> tuple[Field, ...]:
        own = (own.declaration for own in self.own_fields.values())
        return (*self.task.fields(self.view), *own)

    def without_pixels(self, rows: Indices, activations: Any = None) -> Example:
        """A batch of everything but pixels, in fresh arrays, with `activations` if it is given."""
        batch: Example = {name: column[rows] for name, column in self.columns.items()}
        if self.activations is not None:
            has_activations = activations is not None
            batch["activations"] = (
                activations if has_activations else self.column("activations", rows)
            )
        return batch | {name: own[rows] for name, own in self.own_fields.items()}

    def column(self, name: str, rows: Indices) -> NDArray[Any] | None:
        """One field other than pixels, or the split, in a fresh array. None if there is none."""
        if name == "activations" and self.activations is not None:
            values = self.activations.take(self.activation_frames[rows])
            if self.resting_faces is not None:
                resting = self.resting_faces[self.columns["participant"][rows]]
                values -= resting[:, None] if self.task.is_dynamic else resting
            return values
        columns: dict[str, Any] = self.columns | {"split": self.row_splits} | self.own_fields
        return columns[name][rows] if name in columns else None

    def get_participant_identities(self, rows: Indices) -> dict[int, str]:
        """Return the entries of `people` for the participants in `rows`."""
        participants = set(self.columns["participant"][rows].tolist()) & self.people.keys()
        return {participant: self.people[participant] for participant in participants}

    def count_shared_reenactments(self) -> dict[int, Indices]:
        """Count, by participant and class, the reenactments that every task has."""
        ids, rows = np.unique(self.columns["reenactment_id"], return_index=True)
        rows = rows[~np.isin(ids, list(self.image_only_ids))]
        participants, labels = self.columns["participant"][rows], self.columns["label"][rows]
        return {
            participant: np.bincount(labels[participants == participant], minlength=len(Emotion))
            for participant in np.unique(participants).tolist()
        }

    def sample_id(self, row: int) -> SampleId:
        id_ = str(self.columns["id"][row])
        if self.splits:
            return cast(SampleId, parse_id(id_))
        names = "label", "timestamp_ms", "participant", "level", "emoji"
        label, timestamp_ms, participant, level, emoji = (int(self.columns[n][row]) for n in names)
        if label == UNKNOWN:
            raise ValueError(f"{id_} of {self.provenance.title} has no label.")
        reenactment_id = str(self.columns["reenactment_id"][row])
        return SampleId(
            id_, reenactment_id, timestamp_ms, None, participant, level, emoji, Emotion(label), None
        )

    def paths(self, row: int) -> list[str]:
        numbers = [n for frames in self.pixel_frames.values() for n in np.ravel(frames[row])]
        paths = [self.pixels.files.describe(number) for number in numbers]
        if self.activations is not None:
            paths += self.activations.paths(np.ravel(self.activation_frames[row]))
        return paths

    def pixel_references(self, rows: Indices | int) -> Example:
        """What `frame_store` turns into these rows' pixel fields."""
        return {name: frames[rows] for name, frames in self.pixel_frames.items()}

    def undecoded(self, rows: Indices, activations: Any = None) -> UndecodedBatch:
        per_frame = tuple(
            PerFrameName(name, own.values.ndim - 1)
            for name, own in self.own_fields.items()
            if own.is_per_frame
        )
        fields, references = self.without_pixels(rows, activations), self.pixel_references(rows)
        return UndecodedBatch(fields, references, self.frame_store, per_frame)
