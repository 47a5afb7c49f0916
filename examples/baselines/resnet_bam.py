"""static-image: ResNet-50 on the face below the headset, with or without bottleneck attention."""

import timm
from experiment import Run, launch, parser
from layers import Classifier
from torch import Tensor, nn
from training import CLASSES, Phase

import emohevrdb
from emohevrdb.evaluation import class_weights
from emohevrdb.transforms import LowerFaceCrop

TASK = "static-image"
PHASES = [Phase(100, 1e-3, batch_size=64, slow_after=5, slow_by=0.1)]
QUICK_PHASES = [Phase(8, 1e-3, batch_size=32)]


class BottleneckAttention(nn.Module):
    """Scales features by 1 + sigmoid(a score per channel + a score per position)."""

    def __init__(self, channels: int, reduction: int = 16, dilation: int = 4) -> None:
        super().__init__()
        narrow = channels // reduction

        def layer(inputs: int, kernel: int) -> list[nn.Module]:
            convolution = nn.Conv2d(inputs, narrow, kernel, padding="same", dilation=dilation)
            return [convolution, nn.BatchNorm2d(narrow), nn.ReLU()]

        self.per_channel = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), *layer(channels, 1), nn.Conv2d(narrow, channels, 1)
        )
        self.per_position = nn.Sequential(
            *layer(channels, 1), *layer(narrow, 3), *layer(narrow, 3), nn.Conv2d(narrow, 1, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return features * (1 + (self.per_channel(features) + self.per_position(features)).sigmoid())


def build(run: Run, attention: bool) -> Classifier:
    resnet = timm.create_model("resnet50.a1_in1k", run.pretrained, num_classes=0)
    if attention:
        for stage, channels in (resnet.layer1, 256), (resnet.layer2, 512), (resnet.layer3, 1024):
            stage.append(BottleneckAttention(channels))
    return Classifier("image", resnet, nn.Linear(2048, CLASSES))


def main(run: Run, attention: bool) -> None:
    name = "resnet_bam" if attention else "resnet"
    train, validation, test = run.splits(TASK, LowerFaceCrop())
    network, phases = build(run, attention), QUICK_PHASES if run.quick else PHASES
    weights = class_weights(train, "balanced")
    run.fit(name, network, train, validation, phases=phases, weights=weights)
    print(emohevrdb.evaluate(test, run.predict(name, network, test)))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument(
        "--no-attention", dest="attention", action="store_false", help="train the plain ResNet-50"
    )
    launch(main, options)
