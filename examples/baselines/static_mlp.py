"""static-activations: a perceptron with hidden layers of 128 and 64 units."""

from experiment import Run, launch, parser
from layers import Classifier
from torch import nn
from training import CLASSES, Phase

import emohevrdb
from emohevrdb.evaluation import class_weights

TASK = "static-activations"
PHASES = [Phase(200, 1e-3, stop_after=20, slow_after=8, slow_by=0.2)]


def build() -> Classifier:
    body = nn.Sequential(nn.Linear(len(emohevrdb.ACTIVATION_NAMES), 128), nn.ReLU())
    head = nn.Sequential(
        nn.Dropout(0.2), nn.Linear(128, 64), nn.ReLU(), nn.Dropout(0.2), nn.Linear(64, CLASSES)
    )
    return Classifier("activations", body, head)


def trained(run: Run) -> Classifier:
    train, validation, _ = run.splits(TASK)
    network = build()
    weights = class_weights(train, "sum-to-one")
    run.fit("static_mlp", network, train, validation, phases=PHASES, weights=weights)
    return network


def main(run: Run) -> None:
    network, test = trained(run), run.data(TASK, "test")
    print(emohevrdb.evaluate(test, run.predict("static_mlp", network, test)))


if __name__ == "__main__":
    launch(main, parser(__doc__))
