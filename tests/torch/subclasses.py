"""Importable by spawned workers."""

import os
import random

import numpy as np
import torch
from torch.utils.data import default_collate, get_worker_info

from emohevrdb._support import cores
from emohevrdb.torch import EmoHeVRDataset
from emohevrdb.transforms import Transform


class Pairs(EmoHeVRDataset):
    def __getitem__(self, position):
        example = super().__getitem__(position)
        return example["image"], example["label"]


class Draw(Transform):
    def apply(self, example, rng):
        return example | {"draw": np.array(rng.random())}


def note_threads(example):
    return example | {"threads": cores.thread_count()}


def jitter(example):
    """Draws from every global generator."""
    return example | {"jitter": np.random.random() + random.random() + torch.rand(()).item()}  # noqa: NPY002


def mixup(examples):
    return default_collate(examples) | {"share": torch.rand(())}


def note_process(example):
    return example | {"process": os.getpid()}


def leave_a_mark(worker):
    get_worker_info().dataset.example_transform = note_process
