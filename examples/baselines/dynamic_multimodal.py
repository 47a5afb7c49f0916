"""dynamic-multimodal: trains dynamic_image and dynamic_activations, then fuses them.

The intermediate head is the authors' revised one, for which they report 81.61% on EmoHeVRDB.
"""

from collections.abc import Sequence

import dynamic_activations
import dynamic_image
import fusion
from experiment import Run, launch
from torch import nn
from training import Phase

from emohevrdb.transforms import ClipAugmentation

TASK = "dynamic-multimodal"
FUSION_WIDTH = 16
PHASES = {
    "average": [],
    "late": [Phase(150, 1e-2, stop_after=16, slow_after=8, slow_by=0.2)],
    "intermediate": [
        Phase(80, 5e-4, monitor="loss", stop_after=16, slow_after=4, slow_by=0.5, keep_by="loss")
    ],
}


def build_projection(feature_count: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.Dropout(dropout),
        nn.Linear(feature_count, FUSION_WIDTH),
        nn.ReLU(),
        nn.LayerNorm(FUSION_WIDTH, eps=1e-3),  # Keras's default epsilon
    )


def build(method: str) -> nn.Module:
    if method == "intermediate":
        pixels, activations = build_projection(32, 0.15), build_projection(128, 0.25)
        return fusion.SummedGating(pixels, activations, FUSION_WIDTH, dropout=0.2)
    return fusion.LateGating(bias=False) if method == "late" else fusion.Average()


def main(run: Run, methods: Sequence[str]) -> None:
    splits = run.splits(TASK, augment=ClipAugmentation(leave_activations=True))
    networks = dynamic_image.trained(run), dynamic_activations.trained(run)
    heads = ((f"dynamic_{name}", build(name), PHASES[name]) for name in dict.fromkeys(methods))
    fusion.train_and_score(run, splits, networks, heads, weighting="mean-one")


if __name__ == "__main__":
    launch(main, fusion.parser(__doc__))
