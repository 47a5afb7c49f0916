"""Chooses the picture, and says so when the data cannot give it."""

from typing import TYPE_CHECKING, NamedTuple

from emohevrdb.core.dataset import Dataset
from emohevrdb.core.sample import Sample
from emohevrdb.core.sources import Samples, find_source
from emohevrdb.evaluation.scores import Scores
from emohevrdb.plotting import charts, faces, mistakes
from emohevrdb.spec.tasks import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Needs(NamedTuple):
    """What a kind of picture is drawn from."""

    items: tuple[type, ...]
    task: Task | None  # the least that it needs; a task with more will do

    def is_met_by(self, task: Task) -> bool:
        return self.task is None or (
            task.is_dynamic >= self.task.is_dynamic
            and task.has_pixels >= self.task.has_pixels
            and task.has_activations >= self.task.has_activations
        )


# The first that fits is the default.
KINDS = {
    "grid": Needs((Dataset,), Task.STATIC_IMAGE),
    "strip": Needs((Sample,), Task.DYNAMIC_IMAGE),
    "image": Needs((Sample,), Task.STATIC_IMAGE),
    "timeline": Needs((Sample,), Task.DYNAMIC_ACTIVATIONS),
    "bars": Needs((Sample, Dataset), Task.STATIC_ACTIVATIONS),
    "distribution": Needs((Dataset,), None),
}


def plot(
    item: Sample | Samples | Scores,
    kind: str | None = None,
    *,
    examples: int = 1,
    channels: charts.Channels = None,
    page: int = 1,
) -> "Figure":
    """Draw a sample, a dataset or a model's mistakes, and return the matplotlib figure.

    Args:
        item: A sample, what `emohevrdb.load` returns, an `EmoHeVRDataset`, or a `Subset` of
            either. The samples are drawn as released, without a dataset's transforms. Or what
            `emohevrdb.evaluate` returns, for a gallery of its mistakes.
        kind: A dataset is drawn as `grid`, `bars` or `distribution`, and a sample as `strip`,
            `image`, `timeline` or `bars`. It defaults to the first that the task can give.
        examples: The number of reenactments per emotion in a `grid`, up to 16.
        channels: The names of the activations in `bars` or a `timeline`.
        page: Which 20 mistakes to draw, counting from 1.
    """
    if isinstance(item, Scores):
        if kind is not None or examples != 1 or channels:
            raise ValueError("A gallery of mistakes takes only page=. See also scores.plot().")
        return mistakes.gallery(item, page)
    if page != 1:
        raise ValueError("page is for the mistakes of what emohevrdb.evaluate returns.")
    found = item if isinstance(item, Sample) else find_source(item)
    if found is None:
        raise TypeError(
            "plot takes a dataset or a sample from emohevrdb.load, an EmoHeVRDataset, a Subset of "
            f"either, or scores, not a {type(item).__name__}. "
            "A PyTorch dataset's samples are in .source."
        )
    item = found
    if isinstance(item, Dataset) and not len(item):
        raise ValueError(f"{item!r} has nothing to plot.")
    possible = [
        name
        for name, needs in KINDS.items()
        if isinstance(item, needs.items) and needs.is_met_by(item.task)
    ]
    kind = kind or possible[0]
    if kind not in possible:
        what = f"{item.task} {type(item).__name__.lower()}"
        raise ValueError(f"A {what} cannot be drawn as {kind!r}. Use: {', '.join(possible)}.")
    if examples != 1 and kind != "grid":
        raise ValueError(f"examples is for a grid, not for {kind!r}.")
    if channels and kind not in ("bars", "timeline"):
        raise ValueError(f"channels is for bars or a timeline, not for {kind!r}.")
    if kind == "bars":
        return charts.bars(item, channels)
    if isinstance(item, Dataset):
        return faces.grid(item, examples) if kind == "grid" else charts.distribution(item)
    if kind == "timeline":
        return charts.timeline(item, channels)
    return faces.strip(item) if kind == "strip" else faces.image(item)
