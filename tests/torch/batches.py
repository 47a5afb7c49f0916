"""Datasets whose every batch is random, and a way to tell batches apart."""

import multiprocessing
import zlib
from contextlib import contextmanager

import torch
from torchvision.transforms import v2

from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset
from emohevrdb.torch.tensors import map_tensors
from tests.torch.subclasses import Pairs, jitter, mixup

FORMATS = [torch.contiguous_format, torch.channels_last]
STEPS = T.Compose([T.Resize(16), T.StaticAugmentation(), T.Normalize()])
# A name, then the dataset's class, task and options, and the loader's options.
KINDS = {
    "built in": (EmoHeVRDataset, "static-multimodal", {"example_transform": STEPS}, {}),
    "clips": (
        EmoHeVRDataset,
        "dynamic-image",
        {"example_transform": T.Compose([T.Subsample(3), T.Resize(16), T.ClipAugmentation()])},
        {},
    ),
    "activations": (EmoHeVRDataset, "static-activations", {"example_transform": STEPS}, {}),
    "function": (
        EmoHeVRDataset,
        "static-image",
        {"example_transform": T.Compose([T.MirrorFlip(), jitter, STEPS])},
        {},
    ),
    "torchvision": (EmoHeVRDataset, "static-image", {"transform": v2.RandomCrop(8)}, {}),
    "collate_fn": (
        EmoHeVRDataset,
        "static-image",
        {"example_transform": STEPS},
        {"collate_fn": mixup},
    ),
    "subclass": (Pairs, "static-image", {"example_transform": STEPS}, {}),
}
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def make_loader(kind, root, **options):
    dataset_class, task, for_dataset, for_loader = KINDS[kind]
    if options.get("num_workers") and "fork" in multiprocessing.get_all_start_methods():
        options.setdefault("multiprocessing_context", "fork")  # others import torch for seconds
    data = dataset_class(task, "train", root, **for_dataset)
    return data.select(ids=data.ids[:14]).loader(3, **for_loader | options)


def read_epoch(data, batch_size, **options):
    torch.manual_seed(0)
    return list(data.loader(batch_size, shuffle=True, **options))


@contextmanager
def reject_synchronization(device):
    """On CUDA, any operation that waits for the GPU then raises."""
    if device == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("default")


def list_tensors(batches):
    tensors = []
    map_tensors(tensors.append, batches)
    return tensors


def assert_same_batches(batches, expected, device):
    """Pixels agree to a mean of one level in each sample, and all else is equal."""
    assert map_tensors(torch.Tensor.size, batches) == map_tensors(torch.Tensor.size, expected)
    for tensor, reference in zip(list_tensors(batches), list_tensors(expected), strict=True):
        assert (tensor.device.type, tensor.dtype) == (device, reference.dtype)
        if tensor.ndim < 4:
            assert torch.equal(tensor.cpu(), reference.cpu())
        else:
            level = 1 if tensor.dtype == torch.uint8 else 1 / (255 * 0.229)
            assert (tensor.cpu().float() - reference.cpu()).abs().flatten(1).mean(1).max() < level


def assert_layout(pixels, memory_format):
    assert pixels.flatten(0, -4).is_contiguous(memory_format=memory_format)
    assert pixels.flatten(0, -4).data_ptr() == pixels.data_ptr()


def checksum(batch):
    sums = map_tensors(lambda one: zlib.crc32(one.cpu().numpy().tobytes()), batch)
    return zlib.crc32(repr(sums).encode())


def train(loader, steps):
    """The checksums of so many batches, through as many epochs as that takes."""
    seen = []
    while len(seen) < steps:
        for batch in loader:
            seen.append(checksum(batch))
            torch.rand(3)  # as dropout would
            if len(seen) == steps:
                break
    return seen
