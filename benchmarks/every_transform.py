"""Each transform through each interface, at batch sizes that nothing was tuned to."""

import multiprocessing
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

import emohevrdb
from benchmarks.work import Work
from emohevrdb import transforms as T
from emohevrdb.evaluation import Standardizer

SECONDS, ROUNDS = 1, 3
BATCH_SIZES = {False: 50, True: 3}  # stills, clips
_LANDMARKS = np.full((68, 2), 100.0)
_LANDMARKS[[0, 16, 19, 24]] = (20, 100), (200, 100), (60, 40), (160, 40)


def add_landmarks(example: dict) -> dict:
    return example | {"landmarks": _LANDMARKS}


def _transforms(clips: bool) -> dict[str, T.Transform | None]:
    of_time = [
        T.Subsample(8),
        T.Prefix(8),
        T.Window(7),
        T.FixedShuffle(),
        T.Resample(20, 8, interpolate=True),
        T.TemporalMean(),
    ]
    steps = [
        T.MirrorFlip(),
        T.Normalize(),
        T.Resize(160),
        T.ClipAugmentation() if clips else T.StaticAugmentation(),
        T.SelectActivations("lower"),
        Standardizer(np.zeros(63, np.float32), np.ones(63, np.float32)),
        T.SimulatedHeadset(),
        T.LowerFaceCrop(),
        T.Rectify([(9, 5), (210, 20), (220, 200), (3, 215)]),
        T.RGChromaticity(),
        T.MappedLBP(),
        *(of_time if clips else []),
    ]
    with_function = {"EyeRegionCrop": T.Compose([add_landmarks, T.EyeRegionCrop()])}
    return {"None": None} | {type(step).__name__: step for step in steps} | with_function


def _pytorch(work: Work, size: int) -> Callable[[T.Transform | None], Iterable]:
    from emohevrdb.torch import EmoHeVRDataset

    source = emohevrdb.load(work.task("multimodal"), work.split, work.root)
    source.to_numpy(pixels=False)  # reads the activations, once
    return lambda step: EmoHeVRDataset(source, example_transform=step).loader(size)


def _hugging_face(work: Work, size: int) -> Callable[[T.Transform | None], Iterable]:
    import datasets

    from emohevrdb.huggingface import prepare, with_decoder

    task = work.task("multimodal")
    rows = datasets.load_dataset(prepare(work.root, tasks=task), task, split=work.split)
    return lambda step: with_decoder(rows, step, channels_first=True).iter(size)


def _tf_data(work: Work, size: int) -> Callable[[T.Transform | None], Iterable]:
    from benchmarks.tf import load_examples

    examples = load_examples(work, "multimodal")
    return lambda step: (T.map_tf_dataset(examples, step) if step else examples).batch(size)


INTERFACES = {"PyTorch": _pytorch, "Hugging Face": _hugging_face, "tf.data": _tf_data}


def table(work: Work) -> str:
    """Frames a second, counting 30 for a clip however many of them a transform keeps."""
    columns = {}
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for kind, clips in (("stills", False), ("clips", True)):
            for name in INTERFACES:
                columns[f"{name}, {kind}"] = pool.apply(_rates, (name, replace(work, clips=clips)))
    names = dict.fromkeys(name for rates in columns.values() for name in rates)
    rows = [["Transform", *columns], ["---", *["--:"] * len(columns)]]
    for name in names:
        rates = (f"{rates[name]:,.0f}" if name in rates else "" for rates in columns.values())
        rows.append([name, *rates])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _rates(interface: str, work: Work) -> dict[str, float]:
    batches = INTERFACES[interface](work, BATCH_SIZES[work.clips])
    steps = _transforms(work.clips)
    rounds = [[_rate(batches(step)) for step in steps.values()] for _ in range(ROUNDS)]
    return dict(zip(steps, work.length * np.median(rounds, axis=0), strict=True))


def _rate(batches: Iterable) -> float:
    """From the start, so that what is read ahead is paid for."""
    count, start = 0, time.perf_counter()
    for batch in batches:
        count += len(batch["label"])
        if (seconds := time.perf_counter() - start) > SECONDS:
            break
    time.sleep(0.2)  # for the jobs that are still running
    return count / seconds
