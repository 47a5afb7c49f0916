"""Extract frozen features once, then train a small head on all people but one, for each seed."""

import argparse

import timm
import torch
from sklearn.model_selection import cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import emohevrdb
from emohevrdb.evaluation import Scores, participant_folds, results_table
from emohevrdb.torch import EmoHeVRDataset
from emohevrdb.transforms import Normalize


@torch.no_grad()
def with_features(data: emohevrdb.Dataset, pretrained: bool) -> emohevrdb.Dataset:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    backbone = timm.create_model("resnet18.a1_in1k", pretrained, num_classes=0).eval().to(device)
    features = {}
    for batch in EmoHeVRDataset(data, example_transform=Normalize()).loader(32, device=device):
        features.update(zip(batch["id"], backbone(batch["image"]).cpu(), strict=True))
    return data.with_field("features", features)


def leave_one_out(data: emohevrdb.Dataset, seed: int) -> Scores:
    """Each sample is predicted by a head that never saw its participant."""
    head = make_pipeline(StandardScaler(), MLPClassifier(32, tol=0.01, random_state=seed))
    folds = participant_folds(data, None)
    probabilities = cross_val_predict(
        head, data.column("features"), data.labels, cv=folds, method="predict_proba"
    )
    predictions = zip(data.ids, probabilities, strict=True)
    return emohevrdb.evaluate(data, predictions, resample="participant")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", help="default: $EMOHEVRDB_ROOT")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-pretrained", action="store_true", help="download no weights")
    options = parser.parse_args()

    torch.manual_seed(0)
    everyone = emohevrdb.load("static-image", "train+val+test", options.root)
    everyone = with_features(everyone, pretrained=not options.no_pretrained)
    runs = [leave_one_out(everyone, seed) for seed in range(options.seeds)]
    print(results_table({"Frozen ResNet-18": runs}))
