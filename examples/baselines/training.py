"""The training loop that every network shares. A network maps a batch dict to 7 logits."""

import math
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.lr_scheduler import ReduceLROnPlateau

from emohevrdb import EMOTION_NAMES

CLASSES = len(EMOTION_NAMES)
LOWEST_RATE = 1e-6
LAYOUT = torch.channels_last  # which convolutions are fastest on
Batch = dict[str, Any]
Metric = Literal["accuracy", "loss"]


class Data(Protocol):
    @property
    def ids(self) -> list[str]: ...
    @property
    def labels(self) -> NDArray[np.int64]: ...
    def loader(self, batch_size: int, **options: Any) -> Iterable[Batch]: ...


@dataclass(frozen=True)
class Phase:
    """A run of a fresh Adam. It ends on the weights of its best epoch by validation `keep_by`."""

    epochs: int
    rate: float
    batch_size: int = 32
    monitor: Metric = "accuracy"  # for stopping and slowing
    stop_after: int | None = None  # epochs without improvement
    slow_after: int | None = None  # likewise; the rate is then multiplied by `slow_by`
    slow_by: float = 0.1
    keep_by: Metric = "accuracy"
    drop_last: bool = False  # skip an epoch's short last batch, unless it is the only one
    unfreeze_from: str | None = None  # a module's name, for `unfreeze`; None trains everything


def fit(
    network: nn.Module, train: Data, validation: Data, phase: Phase, class_weights: Tensor
) -> float:
    """Train on the device of `class_weights`. Returns the best validation accuracy of any epoch."""
    if phase.unfreeze_from:
        unfreeze(network, phase.unfreeze_from)
    device = class_weights.device
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(trainable, phase.rate, eps=1e-7)  # Keras's epsilon
    schedule = _schedule(optimizer, phase)
    full_batches, rest = divmod(len(train.labels), phase.batch_size)
    drop_last = full_batches > 0 and (phase.drop_last or rest == 1)  # BatchNorm needs two samples
    options = {"shuffle": True, "drop_last": drop_last, "device": device, "memory_format": LAYOUT}
    best_score, best_epoch = {"accuracy": -math.inf, "loss": -math.inf}, {}
    kept_weights = network.state_dict()

    for epoch in range(1, phase.epochs + 1):
        network.train()
        for batch in train.loader(phase.batch_size, **options):
            losses = cross_entropy(network(batch), batch["label"], class_weights, reduction="none")
            optimizer.zero_grad()
            losses.mean().backward()  # as in Keras; PyTorch's mean divides by the batch's weights
            optimizer.step()

        logits, labels = predict(network, validation, device), torch.tensor(validation.labels)
        loss = cross_entropy(logits, labels).item()
        accuracy = (logits.argmax(1) == labels).float().mean().item()
        print(f"  epoch {epoch}/{phase.epochs}: validation {loss=:.3f} {accuracy=:.3f}", flush=True)
        if not math.isfinite(loss):
            raise FloatingPointError("Training diverged. Try another seed or a lower rate.")

        scores = {"accuracy": accuracy, "loss": -loss}
        for metric, score in scores.items():
            if score > best_score[metric]:
                best_score[metric], best_epoch[metric] = score, epoch
        if best_epoch[phase.keep_by] == epoch:
            kept_weights = deepcopy(network.state_dict())
        if epoch - best_epoch[phase.monitor] == phase.stop_after:
            break
        if schedule:
            schedule.step(scores[phase.monitor])
    network.load_state_dict(kept_weights)
    return best_score["accuracy"]


def _schedule(optimizer: torch.optim.Optimizer, phase: Phase) -> ReduceLROnPlateau | None:
    """Lowers the rate as Keras does by default, where a gain of up to 1e-4 counts as none."""
    if not phase.slow_after:
        return None
    patience = phase.slow_after - 1  # PyTorch waits one epoch longer than its patience
    return ReduceLROnPlateau(
        optimizer, "max", phase.slow_by, patience, 1e-4, threshold_mode="abs", min_lr=LOWEST_RATE
    )


def unfreeze(network: nn.Module, first: str) -> None:
    """Train only the module named `first` and those after it, and no BatchNorm."""
    start = [name for name, _ in network.named_modules()].index(first)
    for position, module in enumerate(network.modules()):
        for parameter in module.parameters(recurse=False):
            parameter.requires_grad = position >= start and not isinstance(module, nn.BatchNorm2d)


@torch.no_grad()
def predict(network: nn.Module, data: Data, device: torch.device) -> Tensor:
    """The logits of every sample, in order."""
    network.eval()
    batches = data.loader(16, device=device, memory_format=LAYOUT)
    return torch.cat([network(batch).cpu() for batch in batches])
