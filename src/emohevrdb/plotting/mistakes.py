"""A gallery of a model's mistakes, a page at a time."""

import math
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from emohevrdb.core.activations import labelled_activations
from emohevrdb.core.dataset import Dataset
from emohevrdb.evaluation import huggingface_rows
from emohevrdb.evaluation.results import with_task
from emohevrdb.evaluation.scores import Scores
from emohevrdb.plotting.canvas import BLUE, titled_figure
from emohevrdb.plotting.faces import show
from emohevrdb.spec.arrays import ActivationArray
from emohevrdb.spec.facts import ACTIVATION_NAMES
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS, _PER_PAGE = 5, 20
_CELL_INCHES = 2.0
_STRONGEST_CHANNELS = 6


def gallery(scores: Scores, page: int) -> "Figure":
    mistakes, (ranked, confidence) = scores.mistakes, scores.ranked_mistakes()
    pages = max(1, math.ceil(len(ranked) / _PER_PAGE))
    if not isinstance(page, Integral) or not 1 <= page <= pages:
        raise ValueError(f"There is no page {page!r}. {len(ranked):,} mistakes fill 1 to {pages}.")
    positions = range(len(ranked))[(page - 1) * _PER_PAGE : page * _PER_PAGE]
    order = "by id" if np.isnan(confidence).all() else "most confident first"
    title = f"{with_task(scores.data, scores.task)}\n{len(ranked):,} of {scores.total:,} are wrong"
    if len(ranked):
        title += f", {order}: page {page} of {pages}"
    rows = math.ceil(len(positions) / _COLUMNS)
    figure = titled_figure(title, _COLUMNS * _CELL_INCHES, rows * 1.1 * _CELL_INCHES + 0.6)
    grid = figure.add_gridspec(max(rows, 1), _COLUMNS)
    for place, position in enumerate(positions):
        cell = figure.add_subplot(grid[place])
        if isinstance(mistakes, Dataset):
            example = mistakes[position].undecoded()
            _draw(cell, example.fields | example.read_labelled_frame())
        else:
            _draw(cell, huggingface_rows.with_labelled_frame(mistakes, position))
        scored, names = ranked[position], scores.class_names
        truth, guess = names[scores.labels[scored]], names[scores.predicted[scored]]
        sure = "" if np.isnan(confidence[position]) else f" ({confidence[position]:.0%})"
        cell.set_title(f"True: {truth}\nPredicted: {guess}{sure}", fontsize="small")
        sample = scores.samples[scored]
        who = f"Participant {sample.participant}\n" if sample.split else ""
        cell.set_xlabel(who + sample.id, fontsize="x-small", parse_math=False)
    return figure


def _draw(cell: "Axes", example: Example) -> None:
    if views := [example[name] for name in PIXEL_FIELDS if name in example]:
        show(cell, np.hstack(views))
    elif "activations" in example:
        _draw_strongest(cell, labelled_activations(example))
    else:
        raise ValueError("The dataset has no pixels or activations under their own names to draw.")


def _draw_strongest(cell: "Axes", values: ActivationArray) -> None:
    strongest = np.argsort(-np.abs(values), kind="stable")[:_STRONGEST_CHANNELS]
    cell.barh(range(len(strongest)), np.abs(values[strongest]), color=BLUE, alpha=0.35)
    for row, channel in enumerate(strongest):
        label = f"{ACTIVATION_NAMES[channel]} {values[channel]:.2f}"
        cell.text(0.03, row, label, va="center", fontsize="small")
    cell.set(xlim=(0, 1), ylim=(len(strongest) - 0.5, -0.5), xticks=[], yticks=[])
