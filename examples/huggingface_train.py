"""Train a linear model on stills and activations through Hugging Face `datasets`.

python examples/huggingface_train.py [ROOT]
"""

import sys

import datasets
import torch
from torch import nn
from torch.utils.data import DataLoader

import emohevrdb
from emohevrdb.huggingface import prepare, with_decoder
from emohevrdb.transforms import Compose, MirrorFlip, Normalize

TASK, EPOCHS = "static-multimodal", 5
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def inputs(batch: dict) -> torch.Tensor:
    thumbnails = nn.functional.avg_pool2d(batch["image"], 56).flatten(1)
    return torch.cat([thumbnails, batch["activations"]], dim=1).to(DEVICE)


def main(root: str | None) -> None:
    torch.manual_seed(0)
    splits = datasets.load_dataset(prepare(root, tasks=TASK), TASK)
    train = with_decoder(
        splits["train"], Compose([MirrorFlip(), Normalize(0, 1)]), channels_first=True
    )
    test = with_decoder(splits["test"], Normalize(0, 1), channels_first=True)
    model = nn.Linear(3 * 4 * 4 + 63, train.features["label"].num_classes).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), 0.05)

    for _ in range(EPOCHS):
        for batch in DataLoader(train, batch_size=32, shuffle=True):
            loss = nn.functional.cross_entropy(model(inputs(batch)), batch["label"].to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    results = []
    with torch.inference_mode():
        for batch in DataLoader(test, batch_size=64):
            results += zip(batch["id"], model(inputs(batch)), batch["label"], strict=True)
    print(emohevrdb.evaluate(test, results))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
