"""Batches on their way to a device. A machine with a CUDA GPU runs these on it as well."""

import io
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from emohevrdb import CorruptFileError
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset, transfer
from emohevrdb.torch.chunks import Chunk
from emohevrdb.torch.reading import Reader
from emohevrdb.torch.tensors import map_tensors
from tests.torch.batches import (
    DEVICES,
    FORMATS,
    KINDS,
    assert_layout,
    assert_same_batches,
    make_loader,
    read_epoch,
    reject_synchronization,
)
from tests.trees import SI, TASKS, first

on_devices = pytest.mark.parametrize("device", DEVICES)
with_workers = pytest.mark.parametrize(
    "workers",
    [{}, {"num_workers": 1, "timeout": 300, "multiprocessing_context": "fork"}],
    ids=["", "workers"],
)


@pytest.fixture(autouse=True)
def use_device_kernels_on_the_cpu(monkeypatch):
    """`device="cpu"` then takes the path of an accelerator, with values that can be compared."""
    runs_on = Reader.runs_on
    monkeypatch.setattr(
        Reader, "runs_on", lambda self, device: runs_on(self, device and torch.device("meta"))
    )


@pytest.fixture
def copied_chunks(monkeypatch):
    chunks, start_copy = [], transfer.start_copy
    monkeypatch.setattr(
        transfer,
        "start_copy",
        lambda chunk, *rest: chunks.append(chunk) or start_copy(chunk, *rest),
    )
    return chunks


def keep_busy(device):
    """Queues some milliseconds of work on a GPU's current stream."""
    if device == "cuda":
        square = torch.ones(4096, 4096, device=device)
        for _ in range(8):
            square @ square


@on_devices
@with_workers
@pytest.mark.parametrize("kind", KINDS)
def test_a_device_gets_the_same_batches(tiny_root, kind, workers, device):
    def epoch(**options):
        torch.manual_seed(0)
        return list(make_loader(kind, tiny_root, shuffle=True, **options))

    assert_same_batches(epoch(device=device, **workers), epoch(), device)


@on_devices
@pytest.mark.parametrize("behind", ["model", "model on its own stream", "copies"])
@pytest.mark.parametrize("steps", [[], [T.MirrorFlip(1), T.Normalize()]], ids=["bytes", "floats"])
def test_no_memory_is_reused_while_a_device_lags_behind(tiny_root, steps, behind, device):
    steps = T.Compose([T.Prefix(4), *steps])
    data = EmoHeVRDataset("dynamic-multimodal", "train", tiny_root, example_transform=steps)
    module, seen = getattr(torch, device), []
    copies = transfer._get_copy_stream(transfer.resolve_device(device))
    loader = data.loader(1, device=device)
    with module.stream(module.Stream()) if "own" in behind else nullcontext():
        for count in None, 3, None:  # one epoch is abandoned with a copy in flight
            for batch in islice(loader, count):
                with module.stream(copies) if behind == "copies" else nullcontext():
                    keep_busy(device)
                seen.append(map_tensors(torch.clone, batch))
        module.synchronize()
    expected = list(data.loader(1))
    assert_same_batches(seen, expected + expected[:3] + expected, device)


@on_devices
@pytest.mark.parametrize("task", TASKS)
def test_the_published_recipe_matches_the_host_without_synchronization(tiny_root, task, device):
    steps = T.Compose(
        [T.ClipAugmentation(mask_p=0.5), T.Subsample(8), T.Resize(160), T.Normalize()]
    )
    data = EmoHeVRDataset(task, "test", tiny_root, example_transform=steps)
    with reject_synchronization(device):
        batches = read_epoch(data, 3, device=device)
    assert_same_batches(batches, read_epoch(data, 3), device)


class RandomLength(T.FrameSelection):
    def choose(self, example, rng):
        return np.arange(rng.integers(4, 9))


def crop_by_label(example):
    return example | {"frames": example["frames"][:2, 10 * example["label"] :]}


@on_devices
@pytest.mark.parametrize("first_steps", [[RandomLength()], [T.Prefix(2), crop_by_label]])
def test_samples_of_several_shapes_are_joined_on_the_device(tiny_root, first_steps, device):
    steps = T.Compose([*first_steps, T.Subsample(2), T.Resize(64), T.StaticAugmentation()])
    data = EmoHeVRDataset("dynamic-multimodal", "test", tiny_root, example_transform=steps)
    assert_same_batches(read_epoch(data, 5, device=device), read_epoch(data, 5), device)


@on_devices
@pytest.mark.parametrize("steps", [[], [T.MirrorFlip(1)]], ids=["plain", "flipped"])
def test_the_device_may_be_pytorchs_default(tiny_root, steps, device):
    steps = T.Compose([*steps, T.Normalize()])
    data = EmoHeVRDataset("static-multimodal", "test", tiny_root, example_transform=steps)
    with torch.device(device):
        batches = list(data.loader(5, device=device))
    assert_same_batches(batches, list(data.loader(5)), device)


@on_devices
def test_pinned_batches_may_be_copied_in_the_background(tiny_root, device):
    data = EmoHeVRDataset("static-multimodal", "train", tiny_root, example_transform=T.Resize(8))
    copies = []
    for _ in range(3):
        for batch in data.loader(2, pin_memory=device == "cuda"):
            assert batch["image"].is_pinned() == (device == "cuda")
            keep_busy(device)
            copies.append(map_tensors(lambda one: one.to(device, non_blocking=True), batch))
    assert_same_batches(copies, 3 * list(data.loader(2)), device)


def test_apples_gpu_gets_plain_copies(monkeypatch):
    """`torch.mps` has a `Stream` class, but not the functions of `torch.cuda` that go with it."""
    targets = []
    monkeypatch.setattr(
        torch.Tensor, "to", lambda self, *args, **kwargs: targets.append((args, kwargs))
    )
    device = torch.device("mps")
    transfer.start_copy(Chunk([{"image": torch.zeros(1)}]), device, overlaps=True)()
    assert targets == [((device,), {})]


@on_devices
def test_workers_may_fork_while_a_copy_is_in_flight(tiny_root, device):
    expected = list(make_loader("collate_fn", tiny_root, generator=torch.Generator()))
    for _ in islice(make_loader("clips", tiny_root, device=device), 2):
        options = {"device": device, "num_workers": 2, "generator": torch.Generator()}
        assert_same_batches(list(make_loader("collate_fn", tiny_root, **options)), expected, device)


@on_devices
def test_a_checkpoint_that_is_loaded_onto_the_device_resumes(tiny_root, device):
    loader, resumed = (make_loader("clips", tiny_root, shuffle=True, device=device) for _ in "ab")
    batches = iter(loader)
    next(batches)
    torch.save(loader.state_dict(), file := io.BytesIO())
    rest = list(batches)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), map_location=device))
    assert_same_batches(list(resumed), rest, device)


@pytest.mark.parametrize("kind", KINDS)
def test_every_tensor_goes_to_the_device(tiny_root, kind):
    """The meta device has no values, but takes the way of an accelerator without streams."""

    def described(device):
        batch = next(iter(make_loader(kind, tiny_root, device=device)))
        values = batch.values() if isinstance(batch, dict) else batch
        tensors = [value for value in values if isinstance(value, torch.Tensor)]
        assert {tensor.device.type for tensor in tensors} == {device}
        return [(tensor.dtype, tensor.shape, tensor.stride()) for tensor in tensors]

    assert described("meta") == described("cpu")


@dataclass(frozen=True)
class OwnBatch:
    image: torch.Tensor
    ids: list


def test_a_dataclass_from_collate_fn_goes_to_the_device(tiny_root):
    def collate(examples):
        batch = default_collate(examples)
        return OwnBatch(batch["image"], batch["id"])

    data = EmoHeVRDataset("static-image", "test", tiny_root)
    batch = next(iter(data.loader(3, device="meta", collate_fn=collate)))
    assert (type(batch), batch.image.device.type, batch.ids) == (OwnBatch, "meta", data.ids[:3])


@on_devices
@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
@with_workers
def test_the_host_only_decodes(tiny_root, copied_chunks, memory_format, workers, device):
    steps = T.Compose([T.ClipAugmentation(), T.Prefix(4), T.Resize(112), T.Normalize()])
    data = EmoHeVRDataset(
        "dynamic-multimodal", "test", tiny_root, example_transform=steps, as_supervised=True
    )
    batches = read_epoch(data, 4, device=device, memory_format=memory_format, **workers)
    assert_same_batches(batches, read_epoch(data, 4), device)
    assert_layout(batches[0][0]["frames"], memory_format)
    copied = [part["frames"] for chunk in copied_chunks for part in chunk.parts]
    assert {(frames.dtype, frames.shape[1:]) for frames in copied} == {(torch.uint8, (224, 224, 3))}
    assert {frames.is_pinned() for frames in copied} == {device == "cuda"}
    assert 3 * len(data) < sum(map(len, copied)) <= 4 * len(data)  # a repeated frame is sent once


def test_the_next_copy_starts_before_a_batch_is_delivered(tiny_root, copied_chunks):
    data = EmoHeVRDataset("dynamic-image", "test", tiny_root)
    assert [len(copied_chunks) for _ in data.loader(6, device="meta")] == [2, 3, 3]


@on_devices
def test_an_error_keeps_its_place_on_the_way_to_a_device(tiny_copy, device):
    path = first(tiny_copy, f"{SI}/test_set/Fear/*")
    path.write_bytes(b"")
    data = EmoHeVRDataset("static-image", "test", tiny_copy)
    batches = iter(data.loader(1, device=device))
    for id_ in data.ids:
        if id_ == path.stem:
            with pytest.raises(CorruptFileError, match=path.name):
                next(batches)
        else:
            assert next(batches)["id"] == [id_]
    assert next(batches, None) is None
