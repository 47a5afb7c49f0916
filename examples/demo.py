"""Train a small network on stills and print its test accuracy.

python examples/demo.py ROOT
"""

import sys

import torch
from torch import nn
from tqdm import trange

from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset

EPOCHS = 12


def block(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))


def main(root: str | None) -> None:
    torch.manual_seed(0)
    steps = T.Compose([T.Resize(56), T.Normalize()])
    options = {"root": root, "example_transform": steps, "as_supervised": True}
    train = EmoHeVRDataset("static-image", "train", **options)
    test = EmoHeVRDataset("static-image", "test", **options)
    model = nn.Sequential(
        nn.InstanceNorm2d(3),
        *[block(3, 16), block(16, 32), block(32, 64)],
        *[nn.Conv2d(64, 64, 3, padding=1), nn.AdaptiveMaxPool2d(1), nn.Flatten()],
        nn.Linear(64, len(train.classes)),
    )
    optimizer = torch.optim.AdamW(model.parameters())
    loader = train.loader(batch_size=16, shuffle=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, EPOCHS * len(loader))

    for _ in (progress := trange(EPOCHS, desc="Training", unit=" epochs")):
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        progress.set_postfix(loss=f"{loss.item():.2f}")

    model.eval()
    with torch.inference_mode():
        correct = sum(
            int((model(images).argmax(1) == labels).sum())
            for images, labels in test.loader(batch_size=64)
        )
    data = "synthetic data" if test.source.is_synthetic else "EmoHeVRDB"
    print(f"Test accuracy on {data}: {correct / len(test):.1%} (chance is 14.3%)")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
