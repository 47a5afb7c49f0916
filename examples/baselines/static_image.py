"""static-image: an ImageNet EfficientNet-B0, unfrozen from the top in six phases."""

from experiment import Run, launch, parser
from layers import Classifier, EfficientNet
from torch import nn
from training import CLASSES, Phase

import emohevrdb
from emohevrdb.evaluation import class_weights
from emohevrdb.transforms import StaticAugmentation

TASK = "static-image"
PHASES = [  # The comments count Keras layers from the end, as the authors do.
    Phase(20, 1e-3, unfreeze_from="head"),  # 3
    Phase(20, 1e-3, unfreeze_from="body.net.blocks.6"),  # 19
    Phase(20, 1e-3, unfreeze_from="body.net.blocks.5"),  # 78
    Phase(20, 1e-4, unfreeze_from="body.net.blocks.2"),  # 194
    Phase(40, 1e-5, unfreeze_from="body"),
    Phase(10, 1e-6, unfreeze_from="body"),
]
QUICK_PHASES = [Phase(8, 2e-4, batch_size=8, unfreeze_from="body")]


def build(run: Run) -> Classifier:
    body = EfficientNet("efficientnet_b0.ra_in1k", run.pretrained)
    return Classifier("image", body, nn.Sequential(nn.Dropout(0.2), nn.Linear(1280, CLASSES)))


def trained(run: Run) -> Classifier:
    train, validation, _ = run.splits(TASK, augment=StaticAugmentation())
    network, phases = build(run), QUICK_PHASES if run.quick else PHASES
    weights = class_weights(train, "sum-to-one")
    run.fit("static_image", network, train, validation, phases=phases, weights=weights)
    return network


def main(run: Run) -> None:
    network, test = trained(run), run.data(TASK, "test")
    print(emohevrdb.evaluate(test, run.predict("static_image", network, test)))


if __name__ == "__main__":
    launch(main, parser(__doc__))
