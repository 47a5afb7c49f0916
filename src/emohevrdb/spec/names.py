"""The names of subsets, splits, classes and files, as released and as users type them."""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from numbers import Integral
from typing import Any, NamedTuple, cast

from emohevrdb.spec.facts import (
    EMOTION_NAMES,
    PARTICIPANT_WITHOUT_ACTIVATIONS,
    REENACTMENT_WITHOUT_ACTIVATIONS,
    SPLIT_ALIASES,
    Emotion,
    Split,
    View,
    ViewMode,
)

_IDS_SHOWN = 3
TIMESTAMP_DIGITS = 13
# File managers drop these into any folder that they show. Unlike a README, they may be deleted.
FILE_MANAGER_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")
SPLIT_FOLDERS = {split.folder: split for split in Split}
CLASS_FOLDERS = {emotion.name.lower(): emotion for emotion in Emotion}
# The adjectives are what FER2013 and most other datasets call the classes.
CLASSES_BY_NAME = CLASS_FOLDERS | {
    "angry": Emotion.ANGER,
    "disgusted": Emotion.DISGUST,
    "fearful": Emotion.FEAR,
    "happy": Emotion.HAPPINESS,
    "sad": Emotion.SADNESS,
    "surprised": Emotion.SURPRISE,
}
ID_PATTERN = "<timestamp>-<set>-<participant>-<level>-<emoji>-<emotion>"

_SPLITS = tuple(Split)
_ID = re.compile(r"((\d{13})-([0-2])-([1-9]\d{0,5})-(\d)-(\d\d?)-([0-6]))(?:-([01]))?", re.ASCII)
_SYSTEM_FILE = re.compile(
    r"\..*|~\$.*|__MACOSX|Thumbs\.db|ehthumbs\.db|desktop\.ini|Icon\r|@eaDir"
    r"|(README|LICEN[CS]E)(\.\w+)?|.*Zone\.Identifier",
    re.IGNORECASE,
)


class Subset(StrEnum):
    """The six folders of the release."""

    SI = "emoji-hero-vr-db-si"
    SFEA = "emoji-hero-vr-db-sfea"
    SFEA_CSV = "emoji-hero-vr-db-sfea-as-csv"
    DI = "emoji-hero-vr-db-di"
    DFEA = "emoji-hero-vr-db-dfea"
    DFEA_CSV = "emoji-hero-vr-db-dfea-as-csv"

    @property
    def has_images(self) -> bool:
        """Whether it holds JPEGs. The others hold activations."""
        return self in (Subset.SI, Subset.DI)

    @property
    def is_dynamic(self) -> bool:
        """Whether it holds clips. The others hold only each clip's labelled frame."""
        return self in (Subset.DI, Subset.DFEA, Subset.DFEA_CSV)

    @property
    def is_csv(self) -> bool:
        """Whether each split is one CSV file instead of a folder."""
        return self in (Subset.SFEA_CSV, Subset.DFEA_CSV)

    def entry_of(self, split: Split) -> str:
        """The name of a split's folder or file in this subset."""
        return f"{split.folder}.csv" if self.is_csv else split.folder


class SampleId(NamedTuple):
    """What an id says. It follows `ID_PATTERN`, and ends in `-<camera>` where it names a view."""

    id: str
    reenactment_id: str
    timestamp_ms: int
    split: Split | None  # None only for a sample from outside the released layout
    participant: int
    level: int
    emoji: int
    emotion: Emotion
    view: View | None

    @property
    def is_known_gap(self) -> bool:
        """Whether this reenactment was released without activations."""
        return (
            self.participant == PARTICIPANT_WITHOUT_ACTIVATIONS
            or self.reenactment_id == REENACTMENT_WITHOUT_ACTIVATIONS
        )


def parse_id(text: str) -> SampleId | None:
    """Read a sample or reenactment id; None if the text is neither."""
    match = _ID.fullmatch(text)
    if match is None:
        return None
    reenactment_id, timestamp, split, participant, level, emoji, emotion, camera = match.groups()
    return SampleId(
        id=text,
        reenactment_id=reenactment_id,
        timestamp_ms=int(timestamp),
        split=_SPLITS[int(split)],
        participant=int(participant),
        level=int(level),
        emoji=int(emoji),
        emotion=Emotion(int(emotion)),
        view=View(int(camera)) if camera else None,
    )


def reenactment_id(
    timestamp_ms: int, split: Split, participant: int, level: int, emoji: int, emotion: Emotion
) -> SampleId:
    text = f"{timestamp_ms}-{_SPLITS.index(split)}-{participant}-{level}-{emoji}-{emotion:d}"
    return SampleId(text, text, timestamp_ms, split, participant, level, emoji, emotion, None)


def is_system_file(name: str) -> bool:
    """Whether an operating system or editor, or a person's README, put this entry here."""
    return _SYSTEM_FILE.fullmatch(name) is not None


def parse_splits(text: str) -> tuple[Split, ...]:
    """Read `"train"`, `"training_set"` or `"train+val"`, in the order named."""
    known = {split.value: split for split in Split} | SPLIT_ALIASES | SPLIT_FOLDERS
    parts = [part.strip().lower() for part in str(text).split("+")]
    if not all(part in known for part in parts):
        raise ValueError(
            f"Unknown split {text!r}. Use train, validation, test, or a sum: 'train+validation'."
        )
    splits = tuple(known[part] for part in parts)
    if len(set(splits)) < len(splits):
        raise ValueError(f"split must name each split once, got {text!r}.")
    return splits


def spell_out_splits(split: Any, other: Callable[[Any], Any]) -> Any:
    """Replace the aliases in a framework's `split=`, such as `["train", "val[:50%]+test"]`.

    A dict keeps its keys, which are the caller's. `other` gets the framework's own objects.
    """
    if isinstance(split, str):
        return re.sub(r"\w+", lambda word: SPLIT_ALIASES.get(word[0], word[0]), split)
    if isinstance(split, Mapping):
        return {key: spell_out_splits(each, other) for key, each in split.items()}
    if isinstance(split, list | tuple):
        items = [spell_out_splits(each, other) for each in split]
        return getattr(split, "_make", type(split))(items)  # a named tuple takes no list
    return other(split)


def parse_view(view: str | View) -> ViewMode:
    text = view.name if isinstance(view, View) else str(view)
    if text.upper() not in ViewMode.__members__:
        raise ValueError(f"Unknown view {view!r}. Use one of: {', '.join(ViewMode)}.")
    return ViewMode[text.upper()]


def parse_emotion(value: object) -> Emotion:
    """Read a class id, or a class name in any letter case."""
    is_number = isinstance(value, Integral) and not isinstance(value, bool)
    text = str(int(cast(int, value))) if is_number else str(value).strip().lower()
    if text in CLASS_FOLDERS:
        return CLASS_FOLDERS[text]
    if re.fullmatch(r"[0-6]([.,]0+)?", text):
        return Emotion(int(text[0]))
    choices = ", ".join(f"{name} ({label})" for label, name in enumerate(EMOTION_NAMES))
    raise ValueError(f"Unknown emotion {value!r}. Use one of: {choices}.")


def listed(ids: Sequence[str]) -> str:
    """Counts the ids, and shows the first few."""
    shown = [f"{id_!r:.60}" for id_ in ids[:_IDS_SHOWN]]
    if len(ids) > _IDS_SHOWN:
        shown.append("...")
    return f"{len(ids):,} {'id' if len(ids) == 1 else 'ids'} ({', '.join(shown)})"
