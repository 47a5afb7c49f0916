"""dynamic-image: an ImageNet EfficientNetV2-B0 on every frame, then an LSTM of 32 units."""

from functools import partial

from experiment import Run, launch, parser
from layers import LSTM, Classifier, EfficientNet
from torch import nn
from training import CLASSES, Phase

import emohevrdb
from emohevrdb.evaluation import class_weights
from emohevrdb.transforms import ClipAugmentation

TASK = "dynamic-image"
phase = partial(Phase, keep_by="loss", drop_last=True)
PHASES = [  # The comments count the backbone's Keras layers from the end, as the authors do.
    phase(4, 1e-3, unfreeze_from="body.1"),  # 0: the LSTM
    phase(4, 1e-3, unfreeze_from="body.0.net.conv_head"),  # 4
    phase(6, 5e-4, unfreeze_from="body.0.net.blocks.4"),  # 195
    phase(6, 5e-4, batch_size=16, unfreeze_from="body.0.net.blocks.2"),  # 250
    phase(20, 1e-4, batch_size=16, unfreeze_from="body.0.net.blocks.0"),  # 265
]
QUICK_PHASES = [phase(12, 1e-4, batch_size=8, unfreeze_from="body")]


def build(run: Run) -> Classifier:
    body = nn.Sequential(
        EfficientNet("tf_efficientnetv2_b0.in1k", run.pretrained),
        LSTM(1280, 32, dropouts=(0.15, 0.1)),
    )
    return Classifier("frames", body, nn.Sequential(nn.Dropout(0.3), nn.Linear(32, CLASSES)))


def trained(run: Run) -> Classifier:
    train, validation, _ = run.splits(TASK, augment=ClipAugmentation())
    network, phases = build(run), QUICK_PHASES if run.quick else PHASES
    weights = class_weights(train, "balanced")
    run.fit(
        "dynamic_image", network, train, validation, phases=phases, weights=weights, best_phase=True
    )
    return network


def main(run: Run) -> None:
    network, test = trained(run), run.data(TASK, "test")
    print(emohevrdb.evaluate(test, run.predict("dynamic_image", network, test)))


if __name__ == "__main__":
    launch(main, parser(__doc__))
