"""What every reader is given, and what it gives back."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emohevrdb import EMOTION_NAMES, Split
from emohevrdb import transforms as T

CORES = os.process_cpu_count()
WORKER_COUNTS = sorted({CORES, CORES + 1, 2 * CORES})

# A pass over the data, yielding the number of frames in each batch.
Epoch = Callable[[], Iterable[int]]
# A reader's settings by name. The harness tries each and keeps the fastest.
Settings = dict[str, Epoch]


@dataclass(frozen=True)
class Work:
    root: Path
    scratch: Path
    split: str
    clips: bool
    step: Callable[[], object] | None = None  # what the main thread does with each batch
    size: int = 224  # the side of a model-ready frame
    frame_count: int = 30  # of a model-ready clip
    samples_per_batch: int | None = None

    @property
    def batch_size(self) -> int:
        return self.samples_per_batch or (8 if self.clips else 32)

    @property
    def length(self) -> int:
        return self.frame_count if self.clips else 1

    @property
    def field(self) -> str:
        return "frames" if self.clips else "image"

    @property
    def folder(self) -> Path:
        subset = "emoji-hero-vr-db-di" if self.clips else "emoji-hero-vr-db-si"
        return self.root / subset / Split(self.split).folder

    def task(self, modality: str = "image") -> str:
        return f"{'dynamic' if self.clips else 'static'}-{modality}"

    def samples(self) -> list[tuple[list[str], int]]:
        """Each sample's files and label, found as a hand-written loader finds them.

        A clip lists only the `frame_count` frames that the recipe keeps.
        """

        def list_frames(clip: Path) -> list[str]:
            paths = sorted(map(str, clip.iterdir()))
            return [paths[round(index)] for index in np.linspace(0, 29, self.frame_count)]

        return [
            (list_frames(item) if self.clips else [str(item)], label)
            for label, name in enumerate(EMOTION_NAMES)
            for item in sorted((self.folder / name).iterdir())
        ]

    def epoch(self, batches: Iterable, pixels: str | int | None = None) -> Epoch:
        key = self.field if pixels is None else pixels

        def run() -> Iterable[int]:
            for batch in batches:
                if self.step:
                    self.step()
                yield len(batch[key]) * self.length

        return run


def recipe(work: Work, *, resize_first: bool = False) -> T.Compose:
    """The published augmentation, then the selection and the size of `work`, then `Normalize`."""
    steps = [T.ClipAugmentation() if work.clips else T.StaticAugmentation()]
    if work.clips and work.frame_count != 30:
        steps.append(T.Subsample(work.frame_count))
    if work.size != 224:
        steps.insert(0 if resize_first else len(steps), T.Resize(work.size))
    return T.Compose([*steps, T.Normalize()])
