"""Chooses each reenactment's 30 frames, and evens out the classes of validation and test."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from emohevrdb._support.digests import digest
from emohevrdb.recordings.labelling import Labelled
from emohevrdb.recordings.layout import Take
from emohevrdb.recordings.report import Findings
from emohevrdb.recordings.sessions import Attempt, Session
from emohevrdb.spec.errors import LayoutError
from emohevrdb.spec.facts import FRAMES_PER_CLIP, Emotion, Split, View
from emohevrdb.spec.names import reenactment_id
from emohevrdb.storage.base import StoragePath

_LONG_PAUSE_MS = 200  # twice the longest that is known in the released clips

# By participant, the result of `compute_recording_digests`.
RecordingDigests = Mapping[int, list[tuple[str, StoragePath]]]


@dataclass(frozen=True, eq=False)
class Clip:
    """A reenactment to build, and the files of each camera that has all its frames."""

    take: Take
    folder: StoragePath
    names: dict[View, NDArray[np.bytes_]]
    is_tracked: bool

    @property
    def labelled_frame(self) -> StoragePath:
        return self.frames(View.CENTRAL)[self.take.reference_index]

    def frames(self, view: View) -> list[StoragePath]:
        return [self.folder / name.decode() for name in self.names[view].tolist()]

    def flaws(self, *, has_images: bool) -> list[str]:
        found = {
            "no activations, as the log lacks a frame's row": not self.is_tracked,
            "no side view, as it lacks a frame": has_images and View.SIDE not in self.names,
            f"a pause of over {_LONG_PAUSE_MS} ms between two frames": (
                np.diff(self.take.timestamps).max() > _LONG_PAUSE_MS
            ),
        }
        return [flaw for flaw, has_it in found.items() if has_it]


def clips_of(
    session: Session, labelled: Iterable[Labelled], split: Split, offset: int, findings: Findings
) -> list[Clip]:
    """Each is the labelled frame, up to 29 before it, and later ones to make 30."""
    log, person, clips = session.headset_log(), session.participant + offset, []
    for attempt, time in labelled:
        first = max(0, attempt.timestamps.index(time) + 1 - FRAMES_PER_CLIP)
        times = attempt.timestamps[first : first + FRAMES_PER_CLIP]
        if len(times) < FRAMES_PER_CLIP:
            findings.leave_out(attempt.folder, f"fewer than {FRAMES_PER_CLIP} frames")
            continue
        names = {
            view: np.array([by_time[time] for time in times], np.bytes_)
            for view, by_time in attempt.names.items()
            if by_time.keys() >= set(times)
        }
        id_ = reenactment_id(time, split, person, attempt.level, attempt.emoji, attempt.emotion)
        take = Take(id_, times)
        is_tracked = log is not None and log.of_clip(take) is not None
        clips.append(Clip(take, attempt.folder, names, is_tracked))
    return sorted(clips, key=lambda clip: clip.take.sample_id.id)


def compute_recording_digests(
    attempts: Iterable[Attempt], clips: list[Clip]
) -> list[tuple[str, StoragePath]]:
    """Return a digest of the frame timestamps of each attempt and clip, with its directory.

    An attempt's digest does not depend on its participant's number, split, crop or labelled frame.
    Frame intervals are irregular, so two recordings that overlap in time have different digests.
    """
    sequences = [(attempt.timestamps, attempt.folder) for attempt in attempts]
    sequences += [(clip.take.timestamps, clip.folder) for clip in clips]
    return [
        (digest(timestamps), directory)
        for timestamps, directory in sequences
        if len(timestamps) >= FRAMES_PER_CLIP
    ]


def require_distinct(clips: list[Clip], digests: RecordingDigests) -> None:
    """Reject a recording or an id that is in two directories."""
    directories: dict[str, StoragePath] = {}
    ids = [(clip.take.sample_id.id, clip.folder) for clip in clips]
    for key, directory in chain(ids, *digests.values()):
        if directories.setdefault(key, directory) != directory:
            cause = f"has the same frames as {directories[key]}"
            remedy = "Move the copy or link out of the recordings."
            raise LayoutError(directory, cause, remedy)


def surplus(clips: list[Clip], split: Split, seed: int) -> list[Clip]:
    """What to drop for equal classes: each time, one of the class's best-represented participant.

    Of several such participants, the first gives way. A class that is absent is not counted.
    """
    rng = np.random.default_rng([seed, list(Split).index(split)])
    classes: dict[Emotion, dict[int, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        if clip.take.split is split:
            classes[clip.take.sample_id.emotion][clip.take.sample_id.participant].append(clip)
    sizes = {emotion: sum(map(len, people.values())) for emotion, people in classes.items()}
    dropped = []
    for emotion in sorted(classes):
        for _ in range(sizes[emotion] - min(sizes.values())):
            own = max(classes[emotion].values(), key=len)
            dropped.append(own.pop(rng.integers(len(own))))
    return dropped
