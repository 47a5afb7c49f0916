"""Loaders whose states users store. `released_states.pt` holds state format 1.

It was written by running this file with the last release of that format.
Each entry has a state, and the ids of the batches that followed it in the uninterrupted run.
"""

import sys
import tempfile
from itertools import chain, islice, repeat

import torch
from torch.utils.data import DistributedSampler, WeightedRandomSampler

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset

FOLLOWING_BATCH_COUNT = 9
LOADER_OPTIONS = {
    "shuffle": lambda: {"shuffle": True},
    "generator": lambda: {"shuffle": True, "generator": torch.Generator().manual_seed(5)},
    "weighted": lambda: {"sampler": WeightedRandomSampler([1, 2] * 7, 14)},
    "distributed": lambda: {"sampler": DistributedSampler(range(14), 1, 0)},
}


def make_loader(root, name):
    data = EmoHeVRDataset("static-activations", "train", root, example_transform=T.MirrorFlip())
    return data.loader(3, **LOADER_OPTIONS[name]())


def make_sum_loader(root):
    return EmoHeVRDataset("static-activations", "train+test", root).loader(3, shuffle=True)


def iterate_ids(loader):
    return (batch["id"] for batch in chain.from_iterable(repeat(loader)))


if __name__ == "__main__":
    entries = {}
    with tempfile.TemporaryDirectory() as directory:
        root = emohevrdb.synthetic.write(directory, per_class=1)
        for name in LOADER_OPTIONS:
            for batch_count in (5, 7):  # between epochs, and within the second
                torch.manual_seed(batch_count)
                loader = make_loader(root, name)
                batches = iterate_ids(loader)
                list(islice(batches, batch_count))
                state = loader.state_dict()
                entries[name, batch_count] = state, list(islice(batches, FOLLOWING_BATCH_COUNT))
        torch.manual_seed(0)
        batches = iterate_ids(loader := make_sum_loader(root))
        next(batches)
        entries["sum"] = loader.state_dict(), list(islice(batches, len(loader) - 1))
    torch.save(entries, sys.argv[1])
