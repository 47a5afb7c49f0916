"""Makes the files of the six subsets from the chosen clips, holding only a few at a time."""

from collections.abc import Iterator, Mapping

from emohevrdb._support import threads
from emohevrdb._support.digests import digest
from emohevrdb._support.progress import progress_bar
from emohevrdb.core.marker import BuildMarker
from emohevrdb.recordings.clips import Clip, RecordingDigests
from emohevrdb.recordings.cropping import CroppedFrame, Cropper
from emohevrdb.recordings.layout import File, csv_file
from emohevrdb.recordings.report import Findings
from emohevrdb.recordings.sessions import Session
from emohevrdb.spec.errors import MismatchError
from emohevrdb.spec.facts import CHANNELS, FRAMES_PER_CLIP, Split, View
from emohevrdb.spec.names import Subset
from emohevrdb.storage.base import StoragePath

_ROW = ",".join(["%.9g"] * CHANNELS)  # nine digits bring every float32 back


def marker_of(
    clips: list[Clip], digests: RecordingDigests, name: str, *, is_synthetic: bool
) -> BuildMarker:
    every = [clip.take.sample_id for clip in clips]
    return BuildMarker.counting(
        every,
        [clip.take.sample_id for clip in clips if clip.is_tracked],
        name=name,
        synthetic=is_synthetic,
        ids_digest=digest(*(one.id for one in every)),
        splits={one.participant: one.split for one in every},
        without_activations={clip.take.sample_id.id for clip in clips if not clip.is_tracked},
        without_side_view={clip.take.sample_id.id for clip in clips if View.SIDE not in clip.names},
        recording_digests={
            participant: sorted({key for key, _ in digests[participant]})
            for participant in sorted({sample_id.participant for sample_id in every})
        },
    )


def marker_files(marker: BuildMarker, *, has_images: bool) -> Iterator[File]:
    has_activations = any(map(any, marker.activations.values()))
    for subset in Subset:
        if has_images if subset.has_images else has_activations:
            yield f"{subset}/{marker.FILE}", marker.model_dump_json().encode()


def activation_files(clips: Mapping[Session, list[Clip]], progress: bool) -> Iterator[File]:
    """Each log is read again here, so that memory holds one at a time."""
    begun: set[Split] = set()
    with progress_bar("Writing activations", len(clips), " people", progress) as bar:
        for session, own in clips.items():
            log = session.headset_log()
            for take in (clip.take for clip in own):
                if log is None or (values := log.of_clip(take)) is None:
                    continue
                rows = [_ROW % tuple(row) for row in values.tolist()]
                yield from take.activation_files(rows)
                for subset, lines in take.csv_lines(rows).items():
                    yield csv_file(subset, take.split, lines, header=take.split not in begun)
                begun.add(take.split)
            bar.update()


def image_files(
    clips: list[Clip], cropper: Cropper, findings: Findings, progress: bool
) -> Iterator[File]:
    def crop(job: tuple[Clip, View]) -> list[CroppedFrame]:
        clip, view = job
        return [cropper.crop_frame(file, view) for file in clip.frames(view)]

    jobs = [(clip, view) for clip in clips for view in clip.names]
    files_by_size: dict[View, dict[tuple[int, int], StoragePath]] = {view: {} for view in View}
    with progress_bar("Cropping", len(jobs) * FRAMES_PER_CLIP, " frames", progress) as bar:
        for (clip, view), cropped in zip(jobs, threads.in_order(crop, jobs), strict=True):
            for file, frame in zip(clip.frames(view), cropped, strict=True):
                files_by_size[view].setdefault(frame.source_size, file)
                if frame.is_face_missing:
                    findings.note_no_face(file)
            if cropper.is_fixed:
                _require_equal_frame_sizes(files_by_size[view])
            yield from clip.take.image_files(view, [frame.jpeg for frame in cropped])
            bar.update(FRAMES_PER_CLIP)


def _require_equal_frame_sizes(files_by_size: Mapping[tuple[int, int], StoragePath]) -> None:
    """A fixed crop covers a different region of the scene at each resolution."""
    if len(files_by_size) > 1:
        (expected, first_file), (actual, file), *_ = files_by_size.items()
        cause = (
            f"has {actual[0]}x{actual[1]} pixels, but {first_file} has "
            f"{expected[0]}x{expected[1]}, and a fixed crop applies to one frame size"
        )
        remedy = "Pass detector= (--detector), or build each frame size separately with its crop."
        raise MismatchError(file, cause, remedy)
