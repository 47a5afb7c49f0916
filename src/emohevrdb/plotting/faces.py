"""Figures of pixels."""

from typing import TYPE_CHECKING

import numpy as np

from emohevrdb.core.dataset import Dataset
from emohevrdb.core.sample import Sample
from emohevrdb.plotting.canvas import ORANGE, new_figure, view_names
from emohevrdb.spec.arrays import PixelArray
from emohevrdb.spec.facts import EMOTION_NAMES, FRAMES_PER_CLIP

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_EXAMPLES = 16
_CELL_INCHES = 1.3
_STRIP_COLUMNS = 10


def grid(dataset: Dataset, examples: int) -> "Figure":
    """A column per emotion, and a row per view of each example."""
    if not 1 <= examples <= MAX_EXAMPLES:
        raise ValueError(f"examples must be 1 to {MAX_EXAMPLES}.")
    labels, reenactments = dataset.labels, dataset.column("reenactment_id")
    emotions = np.unique(labels).tolist()
    cells: dict[tuple[int, str, int], PixelArray] = {}
    for column, emotion in enumerate(emotions):
        candidates = list(dict.fromkeys(reenactments[labels == emotion].tolist()))
        # Neighbours in id order show the same person, so the examples are spread out.
        count = min(examples, len(candidates))
        for example in range(count):
            chosen = candidates[example * len(candidates) // count]
            for sample in dataset[np.flatnonzero(reenactments == chosen)]:
                for view, image in _labelled_frames(sample).items():
                    cells[example, view, column] = image
    rows = sorted({key[:2] for key in cells})
    width = max(4, _CELL_INCHES * len(emotions) + 0.3)
    figure = new_figure(dataset, "by emotion and view", width, _CELL_INCHES * len(rows) + 0.65)
    axes = figure.subplots(len(rows), len(emotions), squeeze=False)
    for (row, column), cell in np.ndenumerate(axes):
        show(cell, cells.get((*rows[row], column)))
        if row == 0:
            cell.set_title(EMOTION_NAMES[emotions[column]], fontsize="medium")
        if column == 0:
            cell.set_ylabel(rows[row][1])
    return figure


def image(sample: Sample) -> "Figure":
    """The labelled frame, from each of the sample's cameras."""
    frames = _labelled_frames(sample)
    figure = new_figure(sample, "labelled frame", 1 + 3 * len(frames), 3.6)
    axes = figure.subplots(1, len(frames), squeeze=False)[0]
    for cell, (view, pixels) in zip(axes, frames.items(), strict=True):
        show(cell, pixels)
        cell.set_xlabel(view)
    return figure


def strip(sample: Sample) -> "Figure":
    """Every frame, with its time from the labelled one."""
    clips = dict(zip(view_names(sample), sample.read_pixels().values(), strict=True))
    rows = FRAMES_PER_CLIP // _STRIP_COLUMNS * len(clips)
    figure = new_figure(sample, "film strip", _STRIP_COLUMNS, 1.12 * rows + 0.3)
    axes = figure.subplots(rows, _STRIP_COLUMNS).reshape(len(clips), FRAMES_PER_CLIP)
    offsets = sample.frame_timestamps_ms - sample.timestamp_ms
    for cells, (view, frames) in zip(axes, clips.items(), strict=True):
        cells[0].set_ylabel(view)
        for cell, frame, offset in zip(cells, frames, offsets, strict=True):
            show(cell, frame)
            cell.set_xlabel(f"{offset:+d} ms", fontsize="small", labelpad=2)
        labelled = cells[sample.reference_index]
        labelled.set_xlabel("labelled", color=ORANGE, fontweight="bold")
        labelled.spines[:].set(visible=True, color=ORANGE, linewidth=4)
    return figure


def _labelled_frames(sample: Sample) -> dict[str, PixelArray]:
    frames = sample.undecoded().read_labelled_frame().values()
    return dict(zip(view_names(sample), frames, strict=True))


def show(cell: "Axes", pixels: PixelArray | None) -> None:
    cell.set(xticks=[], yticks=[])
    cell.spines[:].set_visible(False)
    if pixels is not None:
        cell.imshow(pixels)
