"""Train on stills with Accelerate, on one rank or several, and score the test split.

torchrun --nproc-per-node 2 examples/with_accelerate.py [ROOT] [--view central]
"""

import argparse

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object, set_seed
from torch import nn
from torch.utils.data import DistributedSampler

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("root", nargs="?")
    parser.add_argument("--view", default="both", choices=["both", "central", "side"])
    args = parser.parse_args()

    # Without cpu=True, ranks that have no GPU would each train alone.
    accelerator = Accelerator(cpu=not torch.cuda.is_available())
    set_seed(0)
    steps = T.Compose([T.Resize(56), T.Normalize()])
    options = {"root": args.root, "view": args.view, "example_transform": steps}
    train = EmoHeVRDataset("static-image", "train", **options)
    test = EmoHeVRDataset("static-image", "test", **options)

    model = nn.Sequential(nn.InstanceNorm2d(3))
    for inputs, outputs in [(3, 16), (16, 32), (32, 64)]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        model.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)])
    model.extend([nn.Conv2d(64, 7, 3), nn.AdaptiveMaxPool2d(1), nn.Flatten()])
    model, optimizer = accelerator.prepare(model, torch.optim.AdamW(model.parameters(), 1e-3))

    # `prepare` would replace a loader by a stock one, so a sampler gives each rank its share.
    ranks = {"num_replicas": accelerator.num_processes, "rank": accelerator.process_index}
    sampler = DistributedSampler(train, **ranks)
    loader = train.loader(batch_size=8, sampler=sampler, device=accelerator.device)
    for epoch in range(15):
        sampler.set_epoch(epoch)
        for batch in loader:
            accelerator.backward(nn.functional.cross_entropy(model(batch["image"]), batch["label"]))
            optimizer.step()
            optimizer.zero_grad()

    model.eval()
    results, sampler = [], DistributedSampler(test, shuffle=False, **ranks)
    with torch.no_grad():
        for batch in test.loader(batch_size=32, sampler=sampler, device=accelerator.device):
            logits, labels = model(batch["image"]).tolist(), batch["label"].tolist()
            results += zip(batch["id"], logits, labels, strict=True)
    results = gather_object(results)  # the samples that pad the shares count once
    if accelerator.is_main_process:
        print(emohevrdb.evaluate(test, results))
    accelerator.end_training()


if __name__ == "__main__":
    main()
