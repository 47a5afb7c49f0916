"""Writes pictures atomically and for their owner only: they show licensed faces."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from emohevrdb._support.outputs import PathLike, output_path
from emohevrdb._support.owned import atomic_file
from emohevrdb.core.sample import Sample
from emohevrdb.plotting.canvas import ORANGE, source_name
from emohevrdb.plotting.kinds import KINDS
from emohevrdb.spec.facts import EMOTION_NAMES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CAPTION_PIXELS = 36
_LAST_FRAME_MS = 700
_GIF_TICK_MS = 10
_MIN_FRAME_MS = 20  # browsers slow shorter frames down to 100 ms


def save(figure: "Figure", path: PathLike, *, overwrite: bool = False) -> Path:
    """Write a figure atomically and for its owner only, and return the absolute path.

    Args:
        figure: A matplotlib figure, such as `plot` returns.
        path: The file. Its suffix, such as `.png`, `.pdf` or `.svg`, gives the format.
        overwrite: Replace an existing file.

    Raises:
        OutputError: The file exists, lies inside a subset of the dataset, or cannot be written.
    """
    suffix = Path(path).suffix[1:].lower()
    if suffix not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"{path}: end a figure's name in .png, .jpg, .pdf or .svg.")
    with atomic_file(path, overwrite=overwrite) as staged:
        figure.savefig(staged, format=suffix)
    return output_path(path)


def save_gif(sample: Sample, path: PathLike, *, overwrite: bool = False) -> Path:
    """Write a clip as a GIF at its recorded pace, and return the absolute path.

    The labelled frame is marked. The file is written as by `save`, but needs no matplotlib.

    Args:
        sample: A sample of `dynamic-image` or `dynamic-multimodal`.
        path: The file, ending in `.gif`.
        overwrite: Replace an existing file.
    """
    if not (isinstance(sample, Sample) and KINDS["strip"].is_met_by(sample.task)):
        raise ValueError("A GIF shows one sample of dynamic-image or dynamic-multimodal.")
    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"{path}: end an animation's name in .gif.")
    frames = np.concatenate(list(sample.read_pixels().values()), axis=2)
    frames = np.pad(frames, [(0, 0), (0, _CAPTION_PIXELS), (0, 0), (0, 0)])
    offsets = sample.frame_timestamps_ms - sample.timestamp_ms
    font = ImageFont.load_default(13)
    pictures = [Image.fromarray(frame) for frame in frames]
    for picture, offset in zip(pictures, offsets.tolist(), strict=True):
        draw, bottom = ImageDraw.Draw(picture), picture.height - _CAPTION_PIXELS
        when = f"{offset:+d} ms" if offset else "labelled frame"
        caption = f"{source_name(sample)}\n{EMOTION_NAMES[sample.emotion]}, {when}"
        draw.text((4, bottom + 1), caption, "white", font, spacing=2)
        if not offset:
            draw.rectangle((0, 0, picture.width - 1, bottom - 1), outline=ORANGE, width=5)
    # Rounding the times rather than the gaps keeps the clip's length.
    gaps = np.diff(np.round(offsets / _GIF_TICK_MS).astype(int)) * _GIF_TICK_MS
    durations = [*np.maximum(gaps, _MIN_FRAME_MS).tolist(), _LAST_FRAME_MS]
    with atomic_file(path, overwrite=overwrite) as staged:
        pictures[0].save(
            staged, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0
        )
    return output_path(path)
