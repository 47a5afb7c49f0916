"""static-image: a multi-kernel, batch-normalised AlexNet on the lower face and its mapped LBP."""

import torch
from experiment import Run, launch, parser
from layers import Classifier
from torch import Tensor, nn
from training import CLASSES, Phase

import emohevrdb
from emohevrdb.evaluation import class_weights
from emohevrdb.transforms import LowerFaceCrop, MappedLBP, Normalize

TASK = "static-image"
PHASES = [Phase(47, 1e-4)]  # 47 epochs of 64 batches are the paper's 3,000 steps
QUICK_PHASES = [Phase(20, 5e-4, batch_size=16)]


class MultiKernel(nn.Module):
    """A convolution whose `depth` is shared equally by kernels of several sizes."""

    def __init__(self, inputs: int, depth: int, kernels: tuple[int, ...], stride: int = 1) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Conv2d(inputs, depth // len(kernels), kernel, stride, kernel // 2, bias=False)
            for kernel in kernels
        )
        self.norm = nn.BatchNorm2d(depth)

    def forward(self, maps: Tensor) -> Tensor:
        return self.norm(torch.cat([branch(maps) for branch in self.branches], 1)).relu()


class TwoStreams(nn.Module):
    """AlexNet's convolutions on the RGB channels, and again on the LBP channels, concatenated."""

    def __init__(self, unit: int) -> None:
        super().__init__()
        self.rgb, self.lbp = self._stream(unit), self._stream(unit)

    @staticmethod
    def _stream(unit: int) -> nn.Module:
        """A `unit` of 32 gives AlexNet's depths: 96, 256, 384, 384 and 256."""
        return nn.Sequential(
            MultiKernel(3, 3 * unit, (11, 7, 5), stride=4),
            nn.MaxPool2d(3, 2),
            MultiKernel(3 * unit, 8 * unit, (5, 3)),
            nn.MaxPool2d(3, 2),
            MultiKernel(8 * unit, 12 * unit, (3, 1)),
            MultiKernel(12 * unit, 12 * unit, (3, 1)),
            MultiKernel(12 * unit, 8 * unit, (3, 1)),
            nn.MaxPool2d(3, 2),
            nn.Flatten(),
        )

    def forward(self, images: Tensor) -> Tensor:
        rgb, lbp = images.split(3, dim=1)
        return torch.cat([self.rgb(rgb), self.lbp(lbp)], 1)


def build(run: Run) -> Classifier:
    unit = 8 if run.quick else 32
    grid, hidden = run.image_size // 32 - 1, 128 * unit

    def dense(inputs: int) -> list[nn.Module]:
        return [nn.Linear(inputs, hidden), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Dropout(0.5)]

    head = nn.Sequential(*dense(16 * unit * grid**2), *dense(hidden), nn.Linear(hidden, CLASSES))
    return Classifier("image", TwoStreams(unit), head)


def main(run: Run) -> None:
    size = run.image_size
    patterns = MappedLBP(radius=10 * size / 224, keep_rgb=True)
    steps = LowerFaceCrop(size=(size, size)), patterns, Normalize(0.5, 0.5)
    train, validation, test = run.splits(TASK, *steps)
    network, phases = build(run), QUICK_PHASES if run.quick else PHASES
    weights = class_weights(train, "balanced")
    run.fit("alexnet_lbp", network, train, validation, phases=phases, weights=weights)
    print(emohevrdb.evaluate(test, run.predict("alexnet_lbp", network, test)))


if __name__ == "__main__":
    launch(main, parser(__doc__))
