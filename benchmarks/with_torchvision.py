"""A torchvision dataset as an expert writes it."""

from collections.abc import Callable

import torch
from torch.utils.data import DataLoader, Dataset
from torchvision.io import decode_jpeg, read_file
from torchvision.transforms import v2

from benchmarks.work import WORKER_COUNTS, Settings, Work

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BILINEAR = v2.InterpolationMode.BILINEAR


class Files(Dataset):
    def __init__(self, work: Work, read: Callable[[list[str]], torch.Tensor]) -> None:
        self.samples, self.read = work.samples(), read

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, position: int) -> tuple[torch.Tensor, int]:
        paths, label = self.samples[position]
        return self.read(paths), label


def by_workers(work: Work, read: Callable[[list[str]], torch.Tensor]) -> Settings:
    data = Files(work, read)
    return {
        f"{n} workers": work.epoch(
            DataLoader(
                data, work.batch_size, shuffle=True, num_workers=n, persistent_workers=n > 0
            ),
            pixels=0,
        )
        for n in WORKER_COUNTS
    }


def decode(paths: list[str]) -> torch.Tensor:
    frames = decode_jpeg([read_file(path) for path in paths])
    return torch.stack(frames) if len(frames) > 1 else frames[0]


def plain(work: Work) -> Settings:
    return by_workers(work, decode)


def model_ready(work: Work) -> Settings:
    """The published recipes. v2 draws once for all frames of a tensor."""
    for_clips = [
        v2.RandomResizedCrop(work.size, scale=(0.81, 1), ratio=(1, 1), antialias=False),
        v2.RandomHorizontalFlip(),
        v2.RandomRotation(30, BILINEAR),
        v2.ColorJitter(brightness=20 / 128, contrast=0.1),
        v2.RandomSolarize(140, p=0.05),
        retime,
    ]
    for_stills = [
        v2.Resize(work.size, antialias=False),
        v2.RandomHorizontalFlip(),
        v2.RandomAffine(36, (0.05, 0.05), (0.9, 1.1), interpolation=BILINEAR),
        v2.ColorJitter(brightness=25.5 / 128, contrast=0.1),
    ]
    steps = [
        decode,
        *(for_clips if work.clips else for_stills),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(MEAN, STD, inplace=True),
    ]
    return by_workers(work, v2.Compose(steps))


def retime(clip: torch.Tensor) -> torch.Tensor:
    order = torch.arange(len(clip)).roll(int(torch.randint(-2, 3, ())))
    clip = clip[torch.where(torch.rand(len(clip)) < 0.1, order.roll(1), order)]
    if torch.rand(()) < 0.1:
        clip[torch.randperm(len(clip))[: torch.randint(1, 7, ())]] = clip.float().mean(0).byte()
    return clip
