"""Time and memory of opening a tree, at the published size and at ten times that."""

import multiprocessing
import os
import time
from pathlib import Path

import psutil

import emohevrdb
from benchmarks.work import Work, recipe

EPOCHS = 5


def measure(work: Work) -> list[tuple[str, str]]:
    rows = []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for factor, root in ((1, work.root), (10, _ten_times(work))):
            runs = [pool.apply(_open, (root, work.split)) for _ in range(3)]
            seconds, size, peak = sorted(runs)[1]
            title = f"Opening `dynamic-multimodal`, {factor}x: {size:,} clips"
            rows.append((title, f"{seconds:.2f} s, {peak / 1e6:,.0f} MB at the peak"))
        sizes = pool.apply(_epochs, (work,))
    title = (
        f"Memory of a model-ready `.loader()` on `dynamic-multimodal` after epochs 1 to {EPOCHS}"
    )
    return [*rows, (title, ", ".join(f"{size / 1e6:,.0f}" for size in sizes) + " MB")]


def _ten_times(work: Work) -> Path:
    """The split on ten days."""
    root = work.scratch / "ten-times"
    for subset in ("emoji-hero-vr-db-di", "emoji-hero-vr-db-dfea"):
        for clip in (work.root / subset / work.folder.name).glob("*/*"):
            has_activations = not ("-0-7-" in clip.name or clip.name.startswith("1701188073794"))
            names = os.listdir(clip)
            for day in range(10 if has_activations else 0):
                folder = root / clip.parent.relative_to(work.root) / _later(clip.name, day)
                folder.mkdir(parents=True)
                for name in names:  # opening reads no content, so empty files will do
                    (folder / _later(name, day)).touch()
    return root


def _later(name: str, days: int) -> str:
    return f"{int(name[:13]) + days * 86_400_000}{name[13:]}"


def _open(root: Path, split: str) -> tuple[float, int, int]:
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    size = len(emohevrdb.load("dynamic-multimodal", split, root, allow_partial=True))
    seconds = time.perf_counter() - start
    return seconds, size, peak_bytes() - before


def peak_bytes() -> int:
    """ru_maxrss would carry over the parent's peak."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def _epochs(work: Work) -> list[int]:
    from benchmarks.pytorch import loader

    before, sizes = psutil.Process().memory_info().rss, []
    epoch = loader(work, "multimodal", example_transform=recipe(work))[""]
    for _ in range(EPOCHS):
        sum(epoch())
        sizes.append(psutil.Process().memory_info().rss - before)
    return sizes
