"""Builds a dataset from the game's recordings, as the authors built theirs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from emohevrdb._support.outputs import PathLike, output_path
from emohevrdb._support.owned import atomic_folder
from emohevrdb._support.progress import progress_bar
from emohevrdb.evaluation.vote_table import vote_table
from emohevrdb.recordings.clips import (
    Clip,
    clips_of,
    compute_recording_digests,
    require_distinct,
    surplus,
)
from emohevrdb.recordings.cropping import Cropper, Square
from emohevrdb.recordings.labelling import ByPredictions, ByVotes
from emohevrdb.recordings.layout import write_files
from emohevrdb.recordings.report import REPORT_FILE, VOTES_FILE, BuildReport, Findings
from emohevrdb.recordings.sessions import MAX_PARTICIPANT, Session, find_sessions
from emohevrdb.recordings.subsets import activation_files, image_files, marker_files, marker_of
from emohevrdb.spec.errors import IncompleteError, OutputError
from emohevrdb.spec.facts import Split, View
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.local import local_path
from emohevrdb.transforms.checks import check_count, require_opencv
from emohevrdb.transforms.detector import FaceDetector

People = Iterable[int] | int


def build(
    raw: PathLike,
    destination: PathLike,
    *,
    votes: PathLike | None = None,
    validation: People = (),
    test: People = (),
    detector: PathLike | None = None,
    crop: Sequence[int] | None = None,
    side_crop: Sequence[int] | None = None,
    name: str | None = None,
    participants: Mapping[str, int] | None = None,
    offset: int = 0,
    balance: bool = True,
    seed: int = 0,
    progress: bool = True,
) -> BuildReport:
    """Build a dataset in the released layout from the game's recordings, whole or not at all.

    Without `detector` or `crop`, it has activations only.

    Args:
        raw: The folder with a folder for each participant. It is only read.
        destination: A new or empty folder, which becomes the dataset's owner-only root.
        votes: A table of three annotators' votes, in the authors' form. Without one, every
            reenactment is kept, and a table to fill in is written.
        validation: The participants of the validation split.
        test: The participants of the test split. Those in neither list train.
        detector: Your `blaze_face_short_range.tflite`, to crop each frame around its face.
        crop: A fixed square instead, as (left, top, side) in pixels.
        side_crop: Another square for the side camera.
        name: What captions call the dataset. By default, the destination's name.
        participants: A number for each folder whose name is none.
        offset: Added to each participant's number in the dataset, to keep them apart from those
            of another. `votes`, `validation` and `test` use the numbers without it.
        balance: Drop reenactments from validation and test until their classes are equal.
        seed: Decides which are dropped. The same seed gives the same files.
        progress: Show progress bars.

    Raises:
        EmoHeVRDBError: A file or directory is damaged or misnamed, one recording is in two
            directories, or nothing is left to build.
    """
    source, root = local_path(raw), output_path(destination)
    cropper, findings = _cropper(detector, crop, side_crop), Findings(source)
    sessions = find_sessions(source, participants or {}, findings)
    _require_outside(root, [source, *(session.folder for session in sessions)])
    check_count("offset", offset, 0, MAX_PARTICIPANT - sessions[-1].participant)
    check_count("seed", seed, 0, 2**63)
    splits = _splits(sessions, validation, test)
    labeller = ByPredictions(findings) if votes is None else ByVotes(votes, sessions, findings)
    has_images = cropper is not None

    with atomic_folder(root, None, overwrite=False) as new:
        clips, digests = {}, {}
        with progress_bar("Reading logs", len(sessions), " people", progress) as bar:
            for session in sessions:
                attempts = list(session.attempts(findings))
                labelled = labeller.labelled(session, attempts)
                clips[session] = clips_of(session, labelled, splits[session], offset, findings)
                if clips[session]:
                    participant = session.participant + offset
                    digests[participant] = compute_recording_digests(attempts, clips[session])
                bar.update()
        kept = [clip for own in clips.values() for clip in own]
        require_distinct(kept, digests)
        dropped = _dropped(kept, has_images, seed if balance else None)
        for clip in kept:
            if clip in dropped:
                findings.leave_out(clip.labelled_frame, dropped[clip])
            else:
                findings.note_incomplete(clip.labelled_frame, clip.flaws(has_images=has_images))
        clips = {one: [clip for clip in own if clip not in dropped] for one, own in clips.items()}
        if not (built := [clip for own in clips.values() for clip in own]):
            raise _nothing_to_build(source, findings)

        is_synthetic = any(session.is_synthetic for session in sessions)
        marker = marker_of(built, digests, name or root.name, is_synthetic=is_synthetic)
        write = partial(write_files, new, mode=0o600)
        write(marker_files(marker, has_images=has_images))
        write(activation_files(clips, progress))
        if cropper:
            write(image_files(built, cropper, findings, progress))
        if isinstance(labeller, ByPredictions):
            write([(VOTES_FILE, vote_table(labeller.probabilities, {}).encode())])
        write([(REPORT_FILE, findings.as_csv())])
    return BuildReport(
        root=root,
        name=marker.provenance.title,
        kept=len(kept),
        class_counts=marker.images,
        left_out=dict(findings.left_out),
        incomplete=dict(findings.incomplete),
        frames_without_face=findings.frames_without_face,
        votes_to_fill_in=root / VOTES_FILE if votes is None else None,
    )


def _cropper(
    detector: PathLike | None, crop: Sequence[int] | None, side_crop: Sequence[int] | None
) -> Cropper | None:
    if crop is None and side_crop is not None:
        raise ValueError("A crop for the side camera needs one for the central camera too.")
    if crop is None:
        return None if detector is None else Cropper(FaceDetector(detector))
    if detector is not None:
        raise ValueError("A detector and a fixed crop exclude each other. Give one of them.")
    require_opencv()
    squares = crop, crop if side_crop is None else side_crop
    return Cropper(dict(zip(View, map(Square.checked, squares), strict=True)))


def _require_outside(root: Path, folders: list[StoragePath]) -> None:
    if any(root.is_relative_to(os.path.realpath(folder.path)) for folder in folders):
        cause = "is inside the recordings, which are never changed"
        raise OutputError(root, cause, "Choose a place outside them.")


def _splits(sessions: list[Session], validation: People, test: People) -> dict[Session, Split]:
    present, homes = [session.participant for session in sessions], dict[int, Split]()
    for split, people in ((Split.VALIDATION, validation), (Split.TEST, test)):
        for person in people if isinstance(people, Iterable) else [people]:
            if person not in present:
                raise ValueError(f"The recordings have no participant {person!r}, only {present}.")
            if homes.setdefault(person, split) is not split:
                raise ValueError(f"Participant {person} cannot be in both validation and test.")
    return {session: homes.get(session.participant, Split.TRAIN) for session in sessions}


def _dropped(clips: list[Clip], has_images: bool, balancing_seed: int | None) -> dict[Clip, str]:
    """The reason for each that is not built."""
    untracked = [] if has_images else [clip for clip in clips if not clip.is_tracked]
    dropped = dict.fromkeys(untracked, "neither images nor activations")
    if balancing_seed is not None:
        usable = [clip for clip in clips if clip not in dropped]
        for split in (Split.VALIDATION, Split.TEST):
            reason = f"balancing the classes of {split}"
            dropped |= dict.fromkeys(surplus(usable, split, balancing_seed), reason)
    return dropped


def _nothing_to_build(raw: StoragePath, findings: Findings) -> IncompleteError:
    reasons = "; ".join(f"{len(paths):,}: {why}" for why, paths in findings.left_out.items())
    remedy = "Check the votes and the logs. Images are built only with a detector or a crop."
    return IncompleteError(raw, f"nothing is left to build ({reasons or 'no frames'})", remedy)
