"""Train a 3D convolutional network on clips, and score the test split.

python examples/video_model.py [ROOT]
"""

import sys

import torch
from torch import nn

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset

EPOCHS = 10


class VideoModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # Any network that takes (B, C, T, H, W) fits, such as torchvision's r3d_18(num_classes=7).
        self.network = nn.Sequential(nn.InstanceNorm3d(3))
        for inputs, outputs in [(3, 16), (16, 32), (32, 64)]:
            convolution = nn.Conv3d(inputs, outputs, 3, padding=1)
            self.network.extend([convolution, nn.MaxPool3d(2), nn.BatchNorm3d(outputs), nn.ReLU()])
        self.network.extend([nn.Conv3d(64, 7, (1, 3, 3)), nn.AdaptiveMaxPool3d(1), nn.Flatten()])

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return self.network(frames.transpose(1, 2))  # the loader gives (B, T, C, H, W)


def main(root: str | None) -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # Resample aligns its instants with the labelled frame. Only its 8 frames are decoded.
    steps = T.Compose([T.Resample(rate_hz=10, count=8), T.Resize(48), T.Normalize()])
    train = EmoHeVRDataset("dynamic-image", "train", root, example_transform=steps)
    test = EmoHeVRDataset("dynamic-image", "test", root, example_transform=steps)

    model = VideoModel().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    loader = train.loader(batch_size=8, shuffle=True, device=device)
    for epoch in range(EPOCHS):
        for batch in loader:
            loss = nn.functional.cross_entropy(model(batch["frames"]), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"Epoch {epoch + 1}: the last batch's loss is {loss.item():.2f}")

    model.eval()
    results = []
    with torch.inference_mode():
        for batch in test.loader(batch_size=8, device=device):
            logits = model(batch["frames"])
            results += zip(batch["id"], logits, batch["label"], strict=True)
    print(emohevrdb.evaluate(test, results))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
