"""Train on stills with Lightning, on one rank or several, and score the test split.

python examples/with_lightning.py [ROOT] [--devices 2] [--view central]
"""

import argparse

import lightning
import torch
from torch import nn

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.InstanceNorm2d(3))
        for inputs, outputs in [(3, 16), (16, 32), (32, 64)]:
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
            self.layers.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)])
        self.layers.extend([nn.Conv2d(64, 7, 3), nn.AdaptiveMaxPool2d(1), nn.Flatten()])

    def training_step(self, batch: dict) -> torch.Tensor:
        return nn.functional.cross_entropy(self.layers(batch["image"]), batch["label"])

    def predict_step(self, batch: dict) -> list:
        logits, labels = self.layers(batch["image"]).tolist(), batch["label"].tolist()
        return list(zip(batch["id"], logits, labels, strict=True))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), 1e-3)


class ResumeLoader(lightning.Callback):
    """Restores the training loader's position from a checkpoint.

    Lightning does that itself, except after `trainer.estimated_stepping_batches` has been read.
    """

    loader_state: dict | None = None

    def on_save_checkpoint(self, trainer: lightning.Trainer, _: object, checkpoint: dict) -> None:
        if trainer.train_dataloader is not None:
            checkpoint["emohevrdb_loader"] = trainer.train_dataloader.state_dict()

    def on_load_checkpoint(self, trainer: lightning.Trainer, _: object, checkpoint: dict) -> None:
        self.loader_state = checkpoint.get("emohevrdb_loader")

    def on_train_start(self, trainer: lightning.Trainer, _: object) -> None:
        if self.loader_state is not None:
            trainer.train_dataloader.load_state_dict(self.loader_state)
            self.loader_state = None


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("root", nargs="?")
    parser.add_argument("--devices", default="auto")
    parser.add_argument("--view", default="both", choices=["both", "central", "side"])
    args = parser.parse_args()

    lightning.seed_everything(0)
    steps = T.Compose([T.Resize(56), T.Normalize()])
    options = {"root": args.root, "view": args.view, "example_transform": steps}
    train = EmoHeVRDataset("static-image", "train", **options)
    test = EmoHeVRDataset("static-image", "test", **options)

    model = Classifier()
    trainer = lightning.Trainer(
        devices=args.devices,
        max_epochs=15,
        logger=False,
        enable_checkpointing=False,
        callbacks=[ResumeLoader()],
    )
    # Lightning keeps these loaders, gives each rank its share, and reshuffles every epoch.
    trainer.fit(model, train.loader(batch_size=8, shuffle=True))
    results = [row for batch in trainer.predict(model, test.loader(32)) for row in batch]

    results_by_rank = [results] * trainer.world_size
    if trainer.world_size > 1:
        torch.distributed.all_gather_object(results_by_rank, results)
    if trainer.is_global_zero:
        print(emohevrdb.evaluate(test, [row for rows in results_by_rank for row in rows]))


if __name__ == "__main__":
    main()
