"""Parts that several networks share."""

from typing import Self

import timm
import torch
from torch import Tensor, nn
from training import Batch


class Classifier(nn.Module):
    """Classifies one field of a batch. Fusion reads the features between `body` and `head`."""

    def __init__(self, field: str, body: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.field, self.body, self.head = field, body, head

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.body(batch[self.field]))


class EfficientNet(nn.Module):
    """1,280 features per image or frame. BatchNorm keeps its ImageNet statistics, as published."""

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        # Keras's EfficientNets have this stochastic depth by default.
        self.net = timm.create_model(name, pretrained, num_classes=0, drop_path_rate=0.2)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, pixels: Tensor) -> Tensor:
        # A batch of clips is up to 960 frames; 16-bit floats halve the memory that they need.
        can_halve = pixels.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast("cuda", torch.bfloat16, enabled=can_halve and pixels.ndim == 5):
            features = self.net(pixels.flatten(0, -4))
        return features.float().unflatten(0, pixels.shape[:-3])


class LSTM(nn.Module):
    """The last state of an LSTM. Dropout removes the same channels at every step of a clip."""

    def __init__(self, channels: int, units: int, dropouts: tuple[float, ...]) -> None:
        super().__init__()
        self.dropout = nn.Sequential(*map(nn.Dropout1d, dropouts))
        self.lstm = nn.LSTM(channels, units, batch_first=True)

    def forward(self, steps: Tensor) -> Tensor:
        return self.lstm(self.dropout(steps.mT).mT)[0][:, -1]
