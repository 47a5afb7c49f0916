"""static-multimodal: trains static_image and static_mlp, then fuses them."""

from collections.abc import Sequence

import fusion
import static_image
import static_mlp
from experiment import Run, launch
from torch import nn
from training import Phase

from emohevrdb.transforms import StaticAugmentation

TASK = "static-multimodal"
PHASES = {
    "average": [],
    "late": [Phase(400, 1e-3, 32, "loss", stop_after=12, slow_after=5, slow_by=0.2)],
    "intermediate": [Phase(400, 5e-5, 128, "loss", stop_after=16, slow_after=6, slow_by=0.2)],
}


def build(method: str) -> nn.Module:
    def project(features: int, dropout: float) -> nn.Module:
        layers = nn.Dropout(dropout), nn.Linear(features, 512), nn.ReLU(), nn.BatchNorm1d(512)
        return nn.Sequential(*layers)

    if method == "intermediate":
        return fusion.IntermediateGating(project(1280, 0.2), project(128, 0.1), 512, dropout=0.4)
    return fusion.LateGating(bias=True) if method == "late" else fusion.Average()


def main(run: Run, methods: Sequence[str]) -> None:
    splits = run.splits(TASK, augment=StaticAugmentation(leave_activations=True))
    networks = static_image.trained(run), static_mlp.trained(run)
    heads = ((f"static_{name}", build(name), PHASES[name]) for name in dict.fromkeys(methods))
    fusion.train_and_score(run, splits, networks, heads, weighting="sum-to-one")


if __name__ == "__main__":
    launch(main, fusion.parser(__doc__))
