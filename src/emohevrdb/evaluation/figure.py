"""Draws a confusion matrix."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from emohevrdb.spec.errors import needs_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def confusion_figure(
    counts: NDArray[np.int64], names: Sequence[str], title: str, *, normalize: bool
) -> "Figure":
    with needs_extra("plot"):
        from matplotlib.figure import Figure

    values = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1) if normalize else counts
    top = 100 if normalize else int(counts.max())
    figure = Figure(figsize=(5.6, 4.8), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(values, cmap="Blues", vmin=0, vmax=top)
    figure.colorbar(image, label="% of the true class" if normalize else "Samples", shrink=0.85)
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value > 0.55 * top else "black"
        text = f"{value:.1f}" if normalize else str(value)
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted", ylabel="True")
    figure.suptitle(title, fontsize=10, wrap=True, parse_math=False)
    return figure
