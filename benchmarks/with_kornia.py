"""The published recipes in Kornia, on a GPU. They are spared the clip recipe's changes to time."""

from collections.abc import Callable

import kornia.augmentation as K
import torch

from benchmarks.with_torchvision import MEAN, STD
from benchmarks.work import Work

Augment = Callable[[torch.Tensor], torch.Tensor]  # from uint8 (B, T, C, H, W) to float32


def create_normalization(device: torch.device) -> Augment:
    """For levels from 0 to 255."""
    mean, std = 255 * torch.tensor([MEAN, STD], device=device)[..., None, None]
    return lambda levels: (levels - mean).div_(std)


def create_recipes(work: Work, device: torch.device) -> dict[str, Augment]:
    """Kornia's container for video, and the same transforms with a clip's frames as channels."""
    size = work.size, work.size
    mean, std = torch.tensor([MEAN, STD], device=device)[..., None, None]

    def create_steps() -> list[torch.nn.Module]:
        tone = [K.RandomContrast((0.9, 1.1)), K.RandomBrightness((0.9, 1.1))]
        if not work.clips:
            affine = K.RandomAffine(36, (0.05, 0.05), (0.9, 1.1), p=1)
            return [K.RandomHorizontalFlip(), affine, *tone]
        return [
            K.RandomHorizontalFlip(),
            K.RandomAffine(30, (0.05, 0.05), (1, 1.1), p=1),  # the crop and the rotation as one
            *tone,
            K.RandomSolarize(0.05, 0.0, p=0.05),
        ]

    def resize(clips: torch.Tensor) -> torch.Tensor:
        planes = clips.flatten(1, 2) / 255
        if planes.shape[-2:] != size:
            planes = torch.nn.functional.interpolate(planes, size, mode="bilinear")
        return planes

    def finish(pixels: torch.Tensor) -> torch.Tensor:
        return (pixels.reshape(len(pixels), -1, 3, *size) - mean).div_(std)

    as_channels = torch.nn.Sequential(*create_steps())
    recipes = {"frames as channels": lambda clips: finish(as_channels(resize(clips)))}
    if work.clips:
        video = K.VideoSequential(*create_steps(), same_on_frame=True)
        recipes["VideoSequential"] = lambda clips: finish(
            video(resize(clips).unflatten(1, (-1, 3)))
        )
    return recipes
