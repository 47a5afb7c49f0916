"""Figures of activations and of class counts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from emohevrdb.core.activations import ROUNDING_ERROR, labelled_activations
from emohevrdb.core.dataset import Dataset
from emohevrdb.core.sample import Sample
from emohevrdb.plotting.canvas import BLUE, ORANGE, new_figure
from emohevrdb.spec.facts import ACTIVATION_NAMES, CHANNELS, EMOTION_NAMES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Channels = Sequence[str] | str | None

_TIMELINE_CHANNELS = 8
_LINE_STYLES = ("-", "--", ":", "-.")
_CHANNEL_NUMBERS = {name.lower(): number for number, name in enumerate(ACTIVATION_NAMES)}


def bars(item: Sample | Dataset, channels: Channels) -> "Figure":
    """A sample's activations in its labelled frame, or a dataset's means per emotion."""
    if isinstance(item, Sample):
        panels = {"": labelled_activations(item.to_example(pixels=False))}
    else:
        values, labels = labelled_activations(item.to_numpy(pixels=False)), item.labels
        panels = {EMOTION_NAMES[e]: values[labels == e].mean(axis=0) for e in np.unique(labels)}
    shown = _channel_numbers(channels) or list(range(CHANNELS))
    subject = "activations" if isinstance(item, Sample) else "mean activations"
    width = max(5, 1.6 + 1.2 * len(panels))
    figure = new_figure(item, subject, width, 1.3 + 0.125 * len(shown))
    axes = figure.subplots(1, len(panels), squeeze=False)[0]
    low = _lowest(list(panels.values()))
    ticks = [low, (low + 1) / 2, 1]
    for panel, (title, heights) in zip(axes, panels.items(), strict=True):
        panel.barh(range(len(shown)), heights[shown], color=BLUE)
        panel.set(xlim=(low, 1), ylim=(len(shown) - 0.5, -0.5), yticks=[], axisbelow=True)
        panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        panel.set_title(title, fontsize="medium")
        panel.hlines(range(len(shown)), low, 1, color="0.92", linewidth=0.6, zorder=0)
    axes[0].set_yticks(range(len(shown)), [ACTIVATION_NAMES[c] for c in shown], fontsize="x-small")
    return figure


def timeline(sample: Sample, channels: Channels) -> "Figure":
    """Activations against the frames' true times. By default, those that change most."""
    values = sample.activations
    most_changing = np.argsort(-np.ptp(values, axis=0), kind="stable")[:_TIMELINE_CHANNELS]
    shown = _channel_numbers(channels) or most_changing.tolist()
    legend_columns = 1 + len(shown) // 16
    figure = new_figure(sample, "activations over time", 6.3 + 1.7 * legend_columns, 3.6)
    panel = figure.subplots()
    offsets = sample.frame_timestamps_ms - sample.timestamp_ms
    for position, channel in enumerate(shown):
        style = _LINE_STYLES[position // 10 % len(_LINE_STYLES)]  # colours repeat after ten
        name = ACTIVATION_NAMES[channel]
        panel.plot(offsets, values[:, channel], linestyle=style, marker=".", label=name)
    panel.axvline(0, color=ORANGE, linewidth=5, alpha=0.4, label="labelled frame", zorder=0)
    panel.set(xlabel="ms from the labelled frame", ylabel="activation")
    panel.set_ylim(_lowest(values) - 0.02, 1.02)
    panel.legend(
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=legend_columns,
        fontsize="small",
        frameon=False,
    )
    return figure


def distribution(dataset: Dataset) -> "Figure":
    """Samples per emotion, with a bar for each split."""
    splits = dataset.column("split")
    present = [split for split in (*dataset.splits, "") if split in splits]
    figure = new_figure(dataset, f"classes of {dataset.task}", 8, 3.2)
    panel = figure.subplots()
    centres, width = np.arange(len(EMOTION_NAMES)), 0.8 / len(present)
    for position, split in enumerate(present):
        counts = np.bincount(dataset.labels[splits == split], minlength=len(EMOTION_NAMES))
        shift = (position - (len(present) - 1) / 2) * width
        drawn = panel.bar(centres + shift, counts, width, label=f"{split} ({counts.sum():,})")
        panel.bar_label(drawn, fontsize="small")
    panel.set_xticks(centres, EMOTION_NAMES)
    panel.set_ylabel("samples")
    panel.locator_params(axis="y", integer=True)
    panel.margins(y=0.1)
    panel.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(present), frameon=False)
    return figure


def _lowest(values: ArrayLike) -> int:
    """Where the axis starts. Calibrated activations can be negative."""
    return -1 if np.asarray(values).min() < -ROUNDING_ERROR else 0


def _channel_numbers(channels: Channels) -> list[int]:
    names = [channels] if isinstance(channels, str) else list(channels or ())
    for name in names:
        if str(name).lower() not in _CHANNEL_NUMBERS:
            raise ValueError(f"Unknown channel {name!r}. Use: {', '.join(ACTIVATION_NAMES)}.")
    return [_CHANNEL_NUMBERS[name.lower()] for name in names]
