"""Run under torchrun: rank 0 prints what all ranks saw."""

import json
import sys

import torch.distributed as dist
from torch.utils.data import DistributedSampler

from emohevrdb.torch import EmoHeVRDataset

root, cache_dir = sys.argv[1:]
dist.init_process_group("gloo")
data = EmoHeVRDataset("dynamic-image", "test", root, view="central", cache_dir=cache_dir)
sampler = DistributedSampler(data)
epochs = []
for epoch in range(2):
    sampler.set_epoch(epoch)
    seen = [
        (id_, int(frames.sum()))
        for batch in data.loader(2, sampler=sampler)
        for id_, frames in zip(batch["id"], batch["frames"], strict=True)
    ]
    epochs.append([None] * dist.get_world_size())
    dist.all_gather_object(epochs[-1], seen)
if dist.get_rank() == 0:
    print(json.dumps(epochs))
dist.destroy_process_group()
