"""What a subset should hold: what was published, or what the marker of other data says."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainSerializer, ValidationError

from emohevrdb._support.digests import digest
from emohevrdb.spec import facts
from emohevrdb.spec.errors import CorruptFileError
from emohevrdb.spec.facts import Split
from emohevrdb.spec.names import SampleId, Subset, parse_id
from emohevrdb.spec.provenance import Provenance, plain_name
from emohevrdb.storage.base import StoragePath

MAX_MARKER_BYTES = 1 << 24
_Ids = Annotated[frozenset[str], PlainSerializer(sorted, list[str])]


class ParticipantRecording(NamedTuple):
    """One participant of a build, with the digests that identify their recording in any build."""

    dataset_identity: str
    participant: int
    split: Split
    digests: frozenset[str]


class Marker(BaseModel):
    """Reenactments per split and class, and per participant. Stand-ins follow the release."""

    model_config = ConfigDict(frozen=True, extra="allow")
    FILE: ClassVar = "synthetic.json"
    COMMAND: ClassVar = "demo"

    synthetic: bool
    images: dict[Split, tuple[int, ...]]
    activations: dict[Split, tuple[int, ...]]
    participants: dict[int, int]

    @classmethod
    def counting(cls, every: list[SampleId], tracked: list[SampleId], **fields: Any) -> Self:
        """The marker for these reenactments, of which the `tracked` ones have activations."""

        def by_split(ids: list[SampleId]) -> dict[Split, tuple[int, ...]]:
            return {split: class_counts(i for i in ids if i.split is split) for split in Split}

        people = Counter(one.participant for one in every)
        return cls(
            images=by_split(every), activations=by_split(tracked), participants=people, **fields
        )

    @property
    def provenance(self) -> Provenance:
        return Provenance(is_synthetic=self.synthetic)

    @property
    def identity(self) -> str:
        """The same for all subsets of one dataset, and so for its participants."""
        return digest(self.model_dump_json())

    @property
    def recordings(self) -> frozenset[ParticipantRecording]:
        """Those of every split. Only a build has any."""
        return frozenset()

    def of(self, subset: Subset, split: Split) -> tuple[int, ...]:
        return (self.images if subset.has_images else self.activations).get(split, ())

    def people_in(self, subset: Subset, split: Split) -> Counter[int]:
        """Reenactments per participant."""
        people = Counter({p: n for p, n in self.participants.items() if self.home_of(p) is split})
        return people if subset.has_images else people - self._untracked()

    def home_of(self, participant: int) -> Split | None:
        return facts.PARTICIPANT_SPLITS.get(participant)

    def lacks_activations(self, sample_id: SampleId) -> bool:
        return sample_id.is_known_gap

    def lacks_side_view(self, sample_id: SampleId) -> bool:
        return False

    def _untracked(self) -> Counter[int]:
        absent = facts.PARTICIPANT_WITHOUT_ACTIVATIONS
        return _people_of([facts.REENACTMENT_WITHOUT_ACTIVATIONS]) + Counter(
            {absent: self.participants.get(absent, 0)}
        )


class BuildMarker(Marker):
    """A dataset that was built from recordings has its own name, splits and gaps."""

    FILE: ClassVar = "built.json"
    COMMAND: ClassVar = "build"

    format_version: Literal[1] = 1
    name: Annotated[str, AfterValidator(plain_name)]
    ids_digest: str
    splits: dict[int, Split]
    without_activations: _Ids
    without_side_view: _Ids
    recording_digests: dict[int, _Ids] = {}  # by participant; optional in format version 1

    @property
    def provenance(self) -> Provenance:
        return Provenance(name=self.name, is_synthetic=self.synthetic, is_licensed=False)

    @property
    def identity(self) -> str:
        return digest(self.name, self.ids_digest)

    @property
    def recordings(self) -> frozenset[ParticipantRecording]:
        return frozenset(
            ParticipantRecording(self.identity, participant, split, digests)
            for participant, split in self.splits.items()
            if (digests := self.recording_digests.get(participant))
        )

    def home_of(self, participant: int) -> Split | None:
        return self.splits.get(participant)

    def lacks_activations(self, sample_id: SampleId) -> bool:
        return sample_id.reenactment_id in self.without_activations

    def lacks_side_view(self, sample_id: SampleId) -> bool:
        return sample_id.reenactment_id in self.without_side_view

    def _untracked(self) -> Counter[int]:
        return _people_of(self.without_activations)


PUBLISHED = Marker(
    synthetic=False,
    images=facts.IMAGE_COUNTS,
    activations=facts.ACTIVATION_COUNTS,
    participants=facts.PARTICIPANT_COUNTS,
)


def class_counts(sample_ids: Iterable[SampleId]) -> tuple[int, ...]:
    """Reenactments per class."""
    counted = Counter({one.reenactment_id: one.emotion for one in sample_ids}.values())
    return tuple(counted[emotion] for emotion in facts.Emotion)


def read_marker(subset_folder: StoragePath) -> Marker:
    names = {name.lower(): name for name in subset_folder.names() or ()}
    for kind in (BuildMarker, Marker):
        if kind.FILE in names:
            file = subset_folder / names[kind.FILE]
            try:
                return kind.model_validate_json(file.read(MAX_MARKER_BYTES))
            except ValidationError as error:
                cause = f"not a marker that this release can read ({error.errors()[0]['msg']})"
                remedy = (
                    "If a newer release wrote it, upgrade emohevrdb. Otherwise, restore it, or run "
                    f"`emohevrdb {kind.COMMAND}` again with a new output directory."
                )
                raise CorruptFileError(file, cause, remedy) from None
    return PUBLISHED


def _people_of(ids: Iterable[str]) -> Counter[int]:
    return Counter(one.participant for one in map(parse_id, ids) if one)
