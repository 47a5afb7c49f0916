"""The published recipes in Albumentations, in a DataLoader's workers and on SPDL's threads.

They take the cheapest order: they decode only the frames that remain, and resize first, without
antialiasing. They are spared the clip recipe's changes to time.
"""

import random
import threading
from collections.abc import Iterator
from functools import partial

import albumentations as A
import cv2
import numpy as np
import torch
from torch.utils.data import default_collate

from benchmarks.with_torchvision import Files, by_workers
from benchmarks.work import CORES, WORKER_COUNTS, Settings, Work

cv2.setNumThreads(0)  # as Albumentations advises
_of_this_thread = threading.local()


def _get_recipe(work: Work, normalizes: bool) -> A.Compose:
    """One per thread, since a transform keeps its latest parameters."""
    recipes, key = vars(_of_this_thread), f"{work.clips} {work.size} {normalizes}"
    if key not in recipes:
        size = work.size, work.size
        for_clips = [
            A.RandomResizedCrop(size, scale=(0.81, 1), ratio=(1, 1)),
            A.HorizontalFlip(),
            A.Rotate(30, p=1),
            A.RandomBrightnessContrast(20 / 255, 0.1, p=1),
            A.Solarize((120 / 255, 160 / 255), p=0.05),
        ]
        for_stills = [
            *([] if work.size == 224 else [A.Resize(*size)]),
            A.HorizontalFlip(),
            A.Affine((0.9, 1.1), (-0.05, 0.05), rotate=(-36, 36), keep_ratio=True, p=1),
            A.RandomBrightnessContrast(0.1, 0.1, p=1),
        ]
        steps = for_clips if work.clips else for_stills
        recipes[key] = A.Compose([*steps, A.Normalize()] if normalizes else steps)
    return recipes[key]


def read(work: Work, paths: list[str], normalizes: bool = True) -> torch.Tensor:
    frames = [cv2.imread(path, cv2.IMREAD_COLOR_RGB) for path in paths]
    if work.clips:
        pixels = _get_recipe(work, normalizes)(images=np.stack(frames))["images"]
    else:
        pixels = _get_recipe(work, normalizes)(image=frames[0])["image"]
    return torch.from_numpy(pixels).movedim(-1, -3)


def in_data_loader(work: Work) -> Settings:
    return by_workers(work, partial(read, work))


def in_spdl(work: Work) -> Settings:
    from spdl.pipeline import PipelineBuilder

    torch.set_num_threads(1)  # or stacking would compete with the pipeline's threads
    data = Files(work, partial(read, work))

    def batches(threads: int) -> Iterator:
        pipeline = (
            PipelineBuilder()
            .add_source(random.sample(range(len(data)), len(data)))
            .pipe(data.__getitem__, concurrency=threads)
            .aggregate(work.batch_size)
            .pipe(default_collate, concurrency=CORES)
            .add_sink(2)
            .build(num_threads=threads + CORES)
        )
        with pipeline.auto_stop():
            yield from pipeline

    def epoch(threads: int) -> Iterator[int]:
        return work.epoch(batches(threads), pixels=0)()

    return {f"{n} threads": partial(epoch, n) for n in WORKER_COUNTS if n}
