"""Model-ready batches on a GPU against their peers, and a training step's wait for them."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice, repeat

import torch
from torch.utils.data import DataLoader
from torchvision.io import decode_jpeg, read_file
from torchvision.models import resnet18

from benchmarks import with_albumentations, with_kornia
from benchmarks.with_torchvision import Files
from benchmarks.work import CORES, Work, recipe
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset

Epoch = Callable[[], Iterable[torch.Tensor]]  # yields each batch's model-ready pixels on the GPU

TURN_SECONDS = 1.5
STEP_COUNT = 90
CACHED, STREAMED = '`cache_device="cuda"`', '`device="cuda"`'
ALBUMENTATIONS, NVJPEG, KORNIA = "Albumentations", "nvJPEG and Kornia", "Kornia, resident"


def table(work: Work, rounds: int) -> str:
    if not torch.cuda.is_available():
        raise SystemExit("This comparison needs a CUDA GPU.")
    device = torch.device("cuda")
    clips, stills = replace(work, size=112), replace(work, clips=False, size=96)
    lines = [
        "| Work | emohevrdb | Frames/s | Compared with | Frames/s | Ratio |",
        "|---|---|--:|---|--:|--:|",
    ]
    for title, case in ("Clips at 112", clips), ("Stills at 96", stills):
        rates = _measure_readers(_create_readers(case, device), case, rounds)
        streaming_peer = max(ALBUMENTATIONS, NVJPEG, key=rates.__getitem__)
        for reader, peer in (CACHED, streaming_peer), (CACHED, KORNIA), (STREAMED, streaming_peer):
            lines.append(_format_row(title, reader, rates[reader], peer, rates[peer]))
    epoch = _create_epoch(clips, device, is_cached=True)
    for dtype in "float32", "bfloat16":
        alone, loaded = _measure_training(epoch, clips, getattr(torch, dtype), rounds)
        title = f"ResNet-18 in {dtype} on clips at 112, two cores"
        lines.append(_format_row(title, CACHED, loaded, "Model alone", alone))
    return "\n".join([f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n", *lines])


def _format_row(title: str, reader: str, rate: float, peer: str, peer_rate: float) -> str:
    row = (
        f"| {title} | {reader} | {rate:,.0f} | {peer} | {peer_rate:,.0f} | {rate / peer_rate:.2f} |"
    )
    print(row, file=sys.stderr)
    return row


def _create_epoch(work: Work, device: torch.device, *, is_cached: bool) -> Epoch:
    data = EmoHeVRDataset(
        work.task(),
        work.split,
        work.root,
        example_transform=recipe(work, resize_first=is_cached),
        cache_device=device if is_cached else None,
    )
    loader = data.loader(work.batch_size, shuffle=True, drop_last=True, device=device)
    return lambda: (batch[work.field] for batch in loader)


def _create_readers(work: Work, device: torch.device) -> dict[tuple[str, str], Epoch]:
    """By reader and setting."""
    readers = {
        (CACHED, ""): _create_epoch(work, device, is_cached=True),
        (STREAMED, ""): _create_epoch(work, device, is_cached=False),
    }
    options = {"shuffle": True, "drop_last": True, "persistent_workers": True}
    options |= {"batch_size": work.batch_size, "multiprocessing_context": "fork"}

    # The workers send uint8, a quarter of the bytes, and the GPU normalises.
    files = Files(work, partial(with_albumentations.read, work, normalizes=False))
    augmented = DataLoader(files, num_workers=CORES, pin_memory=True, **options)
    normalize = with_kornia.create_normalization(device)
    readers[ALBUMENTATIONS, ""] = lambda: (
        normalize(pixels.to(device, non_blocking=True)) for pixels, _ in augmented
    )

    encoded = DataLoader(Files(work, _read_files), num_workers=4, collate_fn=_join_files, **options)
    shape = work.batch_size, work.length, 3

    def decode() -> Iterator[torch.Tensor]:
        for data, sizes in encoded:
            yield torch.stack(decode_jpeg(list(data.split(sizes)), device=device)).view(
                *shape, 224, 224
            )

    resized = EmoHeVRDataset(
        work.task(), work.split, work.root, example_transform=T.Resize(work.size)
    )
    resident = torch.cat([batch[work.field] for batch in resized.loader(8, device=device)])
    resident = resident.view(-1, work.length, 3, work.size, work.size)

    def gather() -> Iterator[torch.Tensor]:
        order = torch.randperm(len(resident), device=device)
        return (resident[indices] for indices in order.split(work.batch_size))

    for name, augment in with_kornia.create_recipes(work, device).items():
        readers[NVJPEG, name] = lambda augment=augment: map(augment, decode())
        readers[KORNIA, name] = lambda augment=augment: map(augment, gather())
    return readers


def _read_files(paths: list[str]) -> list[torch.Tensor]:
    return list(map(read_file, paths))


def _join_files(samples: list) -> tuple[torch.Tensor, list[int]]:
    """One tensor crosses shared memory much faster than one for each file."""
    files = [file for sample, _ in samples for file in sample]
    return torch.cat(files), list(map(len, files))


def _measure_readers(readers: dict[tuple[str, str], Epoch], work: Work, rounds: int) -> dict:
    """Return each reader's median frames per second, at its fastest setting."""
    rates = {key: [] for key in readers}
    for _ in range(rounds + 1):  # the first round warms up
        for key, epoch in readers.items():
            rates[key].append(_measure_epochs(epoch) * work.length)
    best = {}
    for (reader, setting), values in rates.items():
        print(f"  {reader} {setting}: {[round(value) for value in values]}", file=sys.stderr)
        best[reader] = max(best.get(reader, 0), statistics.median(values[1:]))
    return best


def _measure_epochs(epoch: Epoch) -> float:
    """Return samples per second over whole epochs, or over part of one that takes too long."""
    torch.cuda.synchronize()
    start, sample_count = time.perf_counter(), 0
    while time.perf_counter() - start < TURN_SECONDS:
        for pixels in epoch():
            sample_count += len(pixels)
            if time.perf_counter() - start > 2 * TURN_SECONDS:
                break
    torch.cuda.synchronize()
    rate = sample_count / (time.perf_counter() - start)
    time.sleep(0.3)  # for workers that are still prefetching
    return rate


def _measure_training(
    epoch: Epoch, work: Work, dtype: torch.dtype, rounds: int
) -> tuple[float, float]:
    """Return the frames per second of training on one resident batch, and on the loader's."""
    device = torch.device("cuda")
    model = resnet18(num_classes=7).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0, momentum=0.9)
    labels = torch.zeros(work.batch_size, dtype=torch.int64, device=device)

    def train(batches: Iterable[torch.Tensor]) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for clips in islice(batches, STEP_COUNT):
            with torch.autocast("cuda", torch.bfloat16, enabled=dtype == torch.bfloat16):
                logits = model(clips.flatten(0, 1)).unflatten(0, clips.shape[:2]).mean(1)
            torch.nn.functional.cross_entropy(logits, labels).backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()
        return STEP_COUNT * work.batch_size * work.length / (time.perf_counter() - start)

    cores, batch = sorted(os.sched_getaffinity(0)), next(iter(epoch()))
    os.sched_setaffinity(0, cores[:2])
    loaded = chain.from_iterable(epoch() for _ in repeat(None))
    pairs = [(train(repeat(batch)), train(loaded)) for _ in range(2 * rounds + 1)][1:]
    os.sched_setaffinity(0, cores)
    print(f"  alone, loaded: {[(round(a), round(b)) for a, b in pairs]}", file=sys.stderr)
    alone, with_loader = map(statistics.median, zip(*pairs, strict=True))
    return alone, with_loader
