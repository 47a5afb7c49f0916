"""Invents what the game would record of a few participants, for `build` to be tried on."""

import io
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from emohevrdb._support import threads
from emohevrdb._support.outputs import PathLike, output_path
from emohevrdb._support.owned import atomic_folder
from emohevrdb._support.progress import progress_bar
from emohevrdb.core.marker import Marker
from emohevrdb.evaluation.vote_table import Reenactment, vote_table
from emohevrdb.recordings.layout import File, Take, write_files
from emohevrdb.recordings.report import VOTES_FILE
from emohevrdb.spec import game
from emohevrdb.spec.arrays import ActivationArray
from emohevrdb.spec.facts import EMOJIS_PER_LEVEL, EMOTION_NAMES, Emotion, Split, View
from emohevrdb.spec.names import reenactment_id
from emohevrdb.synthetic.expressions import invent_activations
from emohevrdb.synthetic.faces import draw_faces
from emohevrdb.synthetic.plan import FIRST_SESSION_MS
from emohevrdb.synthetic.writing import RECEIPT

MAX_PARTICIPANTS = 1000
_FACE_SIDE = 600
_LABELLED_FRAME = 36
_STAGES = 6  # of an expression. Its frames repeat that many pictures, which saves drawing them.
_ROW_MS = 16
_LOST_TRACKING = slice(-8, -3)  # rows of each participant's last emoji


def write_recordings(
    folder: PathLike, *, participants: int = 3, seed: int = 0, progress: bool = False
) -> Path:
    """Write synthetic recordings, as the game would, into a new or empty folder or over a demo.

    Each participant plays the nine emojis of level 1 before two cameras, whose faces lie in the
    square (340, 60, 600). `votes.csv` has made-up votes, which reject each one's last emoji.

    Args:
        folder: The folder to pass to `emohevrdb.build`.
        participants: How many, numbered from 1. Each takes about 25 MB.
        seed: The same seed gives the same files.
        progress: Show a progress bar.

    Returns:
        The absolute path of the folder.
    """
    if not 1 <= participants <= MAX_PARTICIPANTS or seed < 0:
        raise ValueError(f"participants must be 1 to {MAX_PARTICIPANTS}, and seed at least 0.")
    root = output_path(folder)
    with atomic_folder(root, RECEIPT, overwrite=True, private=False) as new:
        write_files(new, _files(participants, seed, progress))
    return root


def _files(participants: int, seed: int, progress: bool) -> Iterator[File]:
    people = range(1, participants + 1)
    takes = [take for person in people for take in _plan(person, seed)]
    for person in people:
        yield f"{person}/{Marker.FILE}", b'{"synthetic": true}\n'
        yield f"{person}/{game.PREDICTION_LOG}", _lines([";".join(game.PREDICTION_TITLES)])
    votes = {}
    with progress_bar("Writing synthetic recordings", len(takes), " emojis", progress) as bar:
        for take, files in zip(takes, threads.in_order(partial(_record, seed), takes), strict=True):
            yield from files
            one = take.sample_id
            key = Reenactment(one.timestamp_ms, one.participant, one.level, one.emoji, one.emotion)
            votes[key] = [(one.emotion + _is_last(take)) % len(Emotion)] * 3
            bar.update()
    yield VOTES_FILE, vote_table(dict.fromkeys(votes, 0.9), votes).encode()


def _plan(person: int, seed: int) -> Iterator[Take]:
    rng = np.random.default_rng([seed, person, 3])
    emotions = [*rng.permutation(len(Emotion)), *rng.integers(len(Emotion), size=2)]
    for emoji, emotion in enumerate(emotions):
        start = FIRST_SESSION_MS + person * 3_600_000 + emoji * 3000
        rows = np.cumsum(rng.choice([1, 2, 3], rng.integers(48, 56), p=[0.15, 0.6, 0.25]))
        times = (start + rows * _ROW_MS).tolist()  # the game takes a frame along with a row
        labelled = times[_LABELLED_FRAME]
        yield Take(reenactment_id(labelled, Split.TRAIN, person, 1, emoji, Emotion(emotion)), times)


def _is_last(take: Take) -> bool:
    return take.sample_id.emoji == EMOJIS_PER_LEVEL[1] - 1


def _record(seed: int, take: Take) -> list[File]:
    """One emoji's frames, and its part of both logs."""
    one, times = take.sample_id, take.timestamps
    row_times = np.arange(times[0], times[-1] + 1, _ROW_MS)
    peak = int(np.searchsorted(row_times, times[_LABELLED_FRAME - 10]))
    values = invent_activations(one, seed, len(row_times), peak)
    states = [json.dumps(_face_state(row), separators=(",", ":")) for row in values]
    if _is_last(take):
        states[_LOST_TRACKING] = [""] * len(states[_LOST_TRACKING])
    name = EMOTION_NAMES[one.emotion]
    prompt = f"Level {one.level};{one.emoji};{name}"
    rows = [f"{time};{prompt};{state}" for time, state in zip(row_times, states, strict=True)]
    predictions = []
    for frame in range(0, len(times), 4):
        chances = np.full(len(Emotion), 0.01 + 0.002 * abs(frame - _LABELLED_FRAME))
        chances[one.emotion] = 1 - chances[1:].sum()
        cells = ";".join(f"{chance:.2f}" for chance in chances)
        predictions.append(f"{times[frame]};{prompt};{name};{cells};{one.participant};")
    end = [""] if _is_last(take) else []  # of the level
    files = [
        (f"{one.participant}/{game.HEADSET_LOG}", _lines(rows + end)),
        (f"{one.participant}/{game.PREDICTION_LOG}", _lines(predictions + end)),
    ]
    stages = np.linspace(0, peak, _STAGES).astype(int)
    shown = np.searchsorted(row_times[stages], times, "right") - 1
    folder = f"{one.participant}/Level {one.level}/{one.emoji}-{name}"
    for view, ending in zip(View, ("", "-1"), strict=True):
        pngs = [_png(face) for face in draw_faces(one, values[stages], view, seed)]
        frames = zip(times, shown, strict=True)
        files += [(f"{folder}/{time}{ending}.png", pngs[stage]) for time, stage in frames]
    return files


def _face_state(weights: ActivationArray) -> dict[str, object]:
    return {game.WEIGHTS_KEY: weights.tolist(), "ExpressionWeightConfidences": [1.0, 1.0]}


def _png(face: Image.Image) -> bytes:
    frame = Image.new("RGBA", game.FRAME_SIZE, face.getpixel((0, 0)))
    corner = (frame.width - _FACE_SIDE) // 2, (frame.height - _FACE_SIDE) // 2
    frame.paste(face.resize((_FACE_SIDE, _FACE_SIDE), Image.Resampling.NEAREST), corner)
    file = io.BytesIO()
    frame.save(file, "PNG", compress_level=4)
    return file.getvalue()


def _lines(lines: list[str]) -> bytes:
    return "".join(f"{line}\r\n" for line in lines).encode()
