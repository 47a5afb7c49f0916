"""dynamic-activations: an LSTM of 128 units on standardised activations."""

import torch
from experiment import Run, launch, parser
from layers import LSTM, Classifier
from torch import Tensor, nn
from training import CLASSES, Phase

import emohevrdb
from emohevrdb.evaluation import Standardizer, class_weights

TASK = "dynamic-activations"
PHASES = [Phase(200, 5e-4, 32, "loss", stop_after=12, slow_after=3, slow_by=0.5, keep_by="loss")]


class Standardize(nn.Module):
    """Keeps the training statistics with the weights, so fusion and checkpoints use them too."""

    def __init__(self, fitted: Standardizer) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(fitted.mean))
        self.std = nn.Buffer(torch.tensor(fitted.std))

    def forward(self, activations: Tensor) -> Tensor:
        return (activations - self.mean) / self.std


def build(train: emohevrdb.Dataset) -> Classifier:
    body = nn.Sequential(
        Standardize(Standardizer.fit(train)),
        LSTM(len(emohevrdb.ACTIVATION_NAMES), 128, dropouts=(0.25, 0.05)),
        nn.Dropout(0.2),
        nn.Linear(128, 128),
        nn.ReLU(),
    )
    head = nn.Sequential(nn.Dropout(0.2), nn.Linear(128, CLASSES))
    return Classifier("activations", body, head)


def trained(run: Run) -> Classifier:
    train, validation, _ = run.splits(TASK)
    network = build(train.source)
    weights = class_weights(train, "mean-one")
    run.fit("dynamic_activations", network, train, validation, phases=PHASES, weights=weights)
    return network


def main(run: Run) -> None:
    network, test = trained(run), run.data(TASK, "test")
    print(emohevrdb.evaluate(test, run.predict("dynamic_activations", network, test)))


if __name__ == "__main__":
    launch(main, parser(__doc__))
