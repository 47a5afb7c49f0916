"""Three ways to join a trained pixel network and a trained activation network, both frozen."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

import experiment
import torch
from layers import Classifier
from torch import Tensor, nn
from torch.utils.data import DataLoader
from training import CLASSES, LAYOUT, Batch, Phase

import emohevrdb
from emohevrdb.evaluation import class_weights
from emohevrdb.torch import EmoHeVRDataset

METHODS = ("average", "late", "intermediate")


class Encoded:
    """A split as the frozen networks see it: a pair of features and a pair of probabilities."""

    def __init__(self, data: EmoHeVRDataset, pixels: Classifier, activations: Classifier) -> None:
        self.data, self.ids, self.labels = data, data.ids, data.labels
        self.networks = pixels.eval(), activations.eval()
        self.kept: list[Batch] | None = None

    def keep(self, device: torch.device) -> None:
        """Encode now, for every later epoch. Only for data without augmentation."""
        self.kept = [
            {key: values[row] for key, values in batch.items()}
            for batch in self.loader(16, device=device, memory_format=LAYOUT)
            for row in range(len(batch["label"]))
        ]

    def loader(
        self, batch_size: int, *, device: torch.device, memory_format: object, **options: Any
    ) -> Iterable[Batch]:
        if self.kept:  # on the device already
            return DataLoader(self.kept, batch_size, **options)
        batches = self.data.loader(
            batch_size, device=device, memory_format=memory_format, **options
        )
        return map(self._encode, batches)

    @torch.no_grad()
    def _encode(self, batch: Batch) -> Batch:
        encoded = {"label": batch["label"]}
        for name, network in zip(("pixel", "activation"), self.networks, strict=True):
            features = encoded[f"{name}_features"] = network.body(batch[network.field])
            encoded[f"{name}_probabilities"] = network.head(features).softmax(1)
        return encoded


class Average(nn.Module):
    """The mean of the two networks' probabilities. It has nothing to train."""

    def forward(self, batch: Batch) -> Tensor:
        return ((batch["pixel_probabilities"] + batch["activation_probabilities"]) / 2).log()


class LateGating(nn.Module):
    """Each network's probabilities times a softmax layer of the other's. The sum is the logits."""

    def __init__(self, bias: bool) -> None:
        super().__init__()
        self.pixel_gate = nn.Linear(CLASSES, CLASSES, bias)
        self.activation_gate = nn.Linear(CLASSES, CLASSES, bias)

    def forward(self, batch: Batch) -> Tensor:
        pixels, activations = batch["pixel_probabilities"], batch["activation_probabilities"]
        gated_pixels = pixels * self.pixel_gate(activations).softmax(1)
        return gated_pixels + activations * self.activation_gate(pixels).softmax(1)


class FeatureGating(nn.Module):
    """Each network's features, projected to `width`, times a sigmoid layer of the other's."""

    def __init__(self, pixels: nn.Module, activations: nn.Module, width: int, bias: bool) -> None:
        super().__init__()
        self.project_pixels, self.project_activations = pixels, activations
        self.pixel_gate = nn.Linear(width, width, bias=bias)
        self.activation_gate = nn.Linear(width, width, bias=bias)

    def gate_features(self, batch: Batch) -> tuple[Tensor, Tensor]:
        pixels = self.project_pixels(batch["pixel_features"])
        activations = self.project_activations(batch["activation_features"])
        gated_pixels = pixels * self.pixel_gate(activations).sigmoid()
        return gated_pixels, activations * self.activation_gate(pixels).sigmoid()


class IntermediateGating(FeatureGating):
    """Classifies the concatenation of the gated features."""

    def __init__(
        self, pixels: nn.Module, activations: nn.Module, width: int, dropout: float
    ) -> None:
        super().__init__(pixels, activations, width, bias=True)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * width, CLASSES))

    def forward(self, batch: Batch) -> Tensor:
        return self.head(torch.cat(self.gate_features(batch), 1))


class SummedGating(FeatureGating):
    """Classifies the sigmoid of the sum of the gated features. Its gates have no bias."""

    def __init__(
        self, pixels: nn.Module, activations: nn.Module, width: int, dropout: float
    ) -> None:
        super().__init__(pixels, activations, width, bias=False)
        self.head = nn.Sequential(nn.Sigmoid(), nn.Dropout(dropout), nn.Linear(width, CLASSES))

    def forward(self, batch: Batch) -> Tensor:
        return self.head(torch.add(*self.gate_features(batch)))


def train_and_score(
    run: experiment.Run,
    splits: Iterable[EmoHeVRDataset],
    networks: tuple[Classifier, Classifier],
    heads: Iterable[tuple[str, nn.Module, Sequence[Phase]]],
    *,
    weighting: str,
) -> None:
    """Train each (name, head, phases) on the frozen networks' outputs, and print its scores."""
    train, validation, test = (Encoded(split, *networks) for split in splits)
    for split in (train, validation, test) if run.quick else (validation, test):
        split.keep(run.device)
    weights = class_weights(train.data, weighting)
    for name, head, phases in heads:
        run.fit(name, head, train, validation, phases=phases, weights=weights)
        print(emohevrdb.evaluate(test.data, run.predict(name, head, test)))


def parser(description: str | None) -> argparse.ArgumentParser:
    options = experiment.parser(description)
    options.add_argument(
        "--fusion", dest="methods", nargs="+", choices=METHODS, default=METHODS, help="default: all"
    )
    return options
