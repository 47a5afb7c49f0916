"""Trains for three epochs, or resumes a checkpoint. Each rank writes what it saw."""

import argparse
import json
import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

sys.path.insert(0, str(Path(__file__).parents[2]))
from examples.with_lightning import ResumeLoader
from tests.torch.batches import checksum, make_loader


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(63, 7))
        self.seen = []

    def training_step(self, batch, number):
        assert batch["image"].is_contiguous(memory_format=torch.channels_last)
        self.seen.append(checksum(batch))
        return torch.nn.functional.cross_entropy(self.layers(batch["activations"]), batch["label"])

    def configure_optimizers(self):
        if args.estimate_steps:  # as OneCycleLR needs
            assert self.trainer.estimated_stepping_batches == 15
        return torch.optim.SGD(self.parameters())

    def on_train_end(self):
        Path(f"seen-{self.global_rank}.json").write_text(json.dumps(self.seen))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("root")
    parser.add_argument("--ranks", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoint")
    parser.add_argument("--estimate-steps", action="store_true")
    args = parser.parse_args()
    lightning.seed_everything(args.seed)
    callbacks = [ResumeLoader()] if args.estimate_steps else []
    if not args.checkpoint:
        callbacks.append(ModelCheckpoint("saved", "{step}", save_top_k=-1, every_n_train_steps=1))
        callbacks.append(ModelCheckpoint("saved", "{epoch}", save_top_k=-1))
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=args.ranks,
        max_epochs=3,
        logger=False,
        enable_progress_bar=False,
        enable_checkpointing=not args.checkpoint,
        callbacks=callbacks,
    )
    loader = make_loader("built in", args.root, shuffle=True, memory_format=torch.channels_last)
    trainer.fit(Model(), loader, ckpt_path=args.checkpoint)
