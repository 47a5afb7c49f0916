"""Two ranks of `mp.spawn` on 16 simulated cores. Each prints its threads, and its worker's."""

import os
import sys
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from emohevrdb._support.threads import thread_count
from emohevrdb.torch import EmoHeVRDataset

os.sched_getaffinity = lambda _: range(16)
os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
_read_text = Path.read_text
Path.read_text = lambda path, *a, **k: "" if "cgroup" in str(path) else _read_text(path, *a, **k)


def threads_here(_):
    return thread_count()


def rank(number, root, store):
    torch.distributed.init_process_group("gloo", f"file://{store}", world_size=2, rank=number)
    data = EmoHeVRDataset("static-activations", "test", root)
    options = {"num_workers": 1, "multiprocessing_context": "spawn", "collate_fn": threads_here}
    os.write(1, f"{thread_count()} {next(iter(DataLoader(data, **options)))}\n".encode())
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.spawn(rank, tuple(sys.argv[1:]), nprocs=2)
