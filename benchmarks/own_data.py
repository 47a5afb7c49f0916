"""Building from recordings, against decoding their PNGs; and reading a folder per emotion."""

import multiprocessing
import os
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import skimage.data
from PIL import Image

import emohevrdb
from benchmarks.scale import peak_bytes
from benchmarks.work import CORES, Work

CROP = (340, 60, 600)
CAMERA_FRAMES = 32
DECODERS = (
    lambda data: Image.open(BytesIO(data)).load(),
    lambda data: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED),
)


def table(work: Work, rounds: int) -> str:
    cv2.setNumThreads(0)
    drawn = emohevrdb.synthetic.write_recordings(work.scratch / "drawn", participants=1)
    filmed = _copy(drawn, work.scratch / "filmed", 1, _camera_frames(work.scratch))
    lines = ["| Work | Result |", "|---|---|"]
    for title, raw in (("camera-like", filmed), ("drawn", drawn)):
        rates = [_rates(raw, work.scratch / "built") for _ in range(rounds)]
        built, limit = map(statistics.median, zip(*rates, strict=True))
        result = f"{built:.0f} frames/s, {built / limit:.2f} of the decode limit"
        lines.append(f"| Building from {title} frames | {result} |")
    small = [work.scratch / "small.png"]
    Image.new("RGBA", (8, 8)).save(small[0])
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for people in (3, 30, 300):
            raw = _copy(drawn, work.scratch / str(people), people, small)
            peak = pool.apply(_peak, (raw, work.scratch / f"built-{people}"))
            lines.append(f"| Memory, {people} participants | {peak / 1e6:.0f} MB at the peak |")
    return "\n".join([*lines, _folder_row(work, rounds)])


def _camera_frames(scratch: Path) -> list[Path]:
    """A photograph with a webcam's noise and JPEG stream, saved by libpng as the game does."""
    photo, rng = cv2.resize(skimage.data.astronaut(), (1280, 720)), np.random.default_rng(0)
    paths = [scratch / f"camera-{number}.png" for number in range(CAMERA_FRAMES)]
    for path in paths:
        noisy = (photo + rng.normal(0, 3, (720, 1280, 1))).clip(0, 255).astype(np.uint8)
        frame = cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], 1)
        rgba = cv2.cvtColor(frame, cv2.COLOR_RGB2BGRA)
        cv2.imwrite(str(path), rgba, [cv2.IMWRITE_PNG_COMPRESSION, 6])
    return paths


def _copy(raw: Path, folder: Path, people: int, frames: list[Path]) -> Path:
    """The first participant as so many, with other frames."""
    first = shutil.copytree(raw / "1", folder / "1")
    for number, path in enumerate(first.glob("*/*/*.png")):
        path.unlink()
        os.link(frames[number % len(frames)], path)
    for person in range(2, people + 1):
        (folder / str(person)).symlink_to(first)
    return folder


def _rates(raw: Path, out: Path) -> tuple[float, float]:
    """Frames a second of a build, and of the faster decoder on all cores, from memory."""
    start = time.perf_counter()
    report = emohevrdb.build(raw, out, crop=CROP, progress=False)
    built = 60 * report.kept / (time.perf_counter() - start)
    shutil.rmtree(out)
    files, limits = [path.read_bytes() for path in sorted(raw.glob("1/*/*/*.png"))[::3]], []
    for decode in DECODERS:
        with ThreadPoolExecutor(CORES) as pool:
            start = time.perf_counter()
            count = sum(1 for _ in pool.map(decode, files))
            limits.append(count / (time.perf_counter() - start))
    return built, max(limits)


def _peak(raw: Path, out: Path) -> int:
    emohevrdb.build(raw, out, crop=(0, 0, 8), progress=False)
    return peak_bytes()


def _folder_row(work: Work, rounds: int) -> str:
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    from emohevrdb.torch import EmotionFolder

    folder = work.root / "emoji-hero-vr-db-si/training_set"
    steps = transforms.Compose([transforms.Resize((224, 224)), transforms.PILToTensor()])
    generic = datasets.ImageFolder(folder, steps)
    loaders = (
        EmotionFolder(folder).loader(32),
        DataLoader(generic, 32, num_workers=CORES, persistent_workers=True),
    )

    def rate(loader: DataLoader) -> float:
        start = time.perf_counter()
        sum(1 for _ in loader)
        return len(generic) / (time.perf_counter() - start)

    turns = [list(map(rate, loaders)) for _ in range(rounds + 2)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    return f"| `EmotionFolder` | {ours:,.0f} images/s, {ours / theirs:.2f} of `ImageFolder` |"
