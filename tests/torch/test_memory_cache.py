"""`cache_device=`. A machine with a CUDA GPU runs these on it too."""

import copy
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader, Subset

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb._support import memory
from emohevrdb.evaluation import Standardizer
from emohevrdb.torch import EmoHeVRDataset, EmotionFolder, memory_cache
from tests.torch.batches import DEVICES, assert_same_batches, read_epoch, reject_synchronization
from tests.torch.subclasses import jitter
from tests.trees import TASKS

on_devices = pytest.mark.parametrize("device", DEVICES)
TRAINING = T.Compose([T.Resize(112), T.ClipAugmentation(mask_p=0.5), T.Normalize()])
# Without a cache, the resize would merge into the augmentation's warp. A function prevents that.
UNMERGED = T.Compose([TRAINING.steps[0], copy.copy, *TRAINING.steps[1:]])


def get_cached_frames(data):
    return data._cache._tensors["frames"]


@on_devices
@pytest.mark.parametrize("task", TASKS)
def test_batches_equal_those_from_files_which_are_not_read_again(tiny_copy, task, device):
    source = emohevrdb.load(task, "test", tiny_copy)[:5]
    expected = read_epoch(EmoHeVRDataset(source, example_transform=UNMERGED), 2)
    source = emohevrdb.load(task, "test", tiny_copy)[:5]
    data = EmoHeVRDataset(source, example_transform=TRAINING, cache_device=device)
    shutil.rmtree(tiny_copy)
    with reject_synchronization(device):
        batches = read_epoch(data, 2)
    assert_same_batches(batches, expected, device)
    assert {tensor.device.type for tensor in data._cache._tensors.values()} == {device}
    assert data[4]["id"] == source.ids[4]


@pytest.mark.parametrize(
    ("steps", "frame_shape"),
    [
        ([T.Resize(16), T.RGChromaticity(), T.MirrorFlip(), T.Resize(8)], (16, 16, 3)),
        ([T.Subsample(2), T.SelectActivations("jaw"), T.Resize(16), T.Normalize()], (16, 16, 3)),
        ([T.Resize(16), T.MappedLBP(2, keep_rgb=True)], (16, 16, 6)),
        ([T.Prefix(2), T.ClipAugmentation(), T.Resize(16)], (224, 224, 3)),
        ([T.Prefix(2), jitter, T.Resize(16)], (224, 224, 3)),
    ],
)
@on_devices
def test_only_leading_deterministic_pixel_transforms_are_cached(
    tiny_root, steps, frame_shape, device
):
    source = emohevrdb.load("dynamic-multimodal", "test", tiny_root, view="paired")[:2]
    options = {"example_transform": T.Compose(steps)}
    data = EmoHeVRDataset(source, **options, cache_device=device)
    frames = get_cached_frames(data)
    assert (frames.shape, frames.dtype) == ((120, *frame_shape), torch.uint8)
    assert_same_batches(
        read_epoch(data, 2), read_epoch(EmoHeVRDataset(source, **options), 2), device
    )


@on_devices
def test_selections_and_folds_share_one_copy(tiny_root, device):
    source = emohevrdb.load("static-multimodal", "train+test", tiny_root)[::-1]
    cached = EmoHeVRDataset(source, example_transform=T.Resize(112), cache_device=device)
    for_testing = T.Compose([Standardizer.fit(source[:9]), T.Resize(112), T.Normalize()])
    for data, samples, steps in [
        (cached[[7, 2, 7]], source[[7, 2, 7]], T.Resize(112)),
        (cached.select(emotions="fear"), source.select(emotions="fear"), T.Resize(112)),
        (EmoHeVRDataset(cached[5:9], example_transform=TRAINING), source[5:9], UNMERGED),
        (
            EmoHeVRDataset(Subset(cached, [4, 1]), example_transform=for_testing),
            source[[4, 1]],
            for_testing,
        ),
        (EmoHeVRDataset(cached[:3], cache_device=device), source[:3], T.Resize(112)),
        (copy.deepcopy(cached[:3]), source[:3], T.Resize(112)),
    ]:
        assert get_cached_frames(data) is get_cached_frames(cached)
        expected = read_epoch(EmoHeVRDataset(samples, example_transform=steps), 3)
        assert_same_batches(read_epoch(data, 3), expected, device)
    for steps in None, T.Resize(56), T.Compose([T.MirrorFlip(), T.Resize(112)]):
        with pytest.raises(ValueError, match=r"cached after \[Resize\(\(112, 112\)\)\]"):
            EmoHeVRDataset(cached, example_transform=steps)


def overwrite_inputs(example):
    example["image"][...] = example["activations"][...] = 0
    return example


@on_devices
def test_writing_into_a_result_leaves_the_cache_unchanged(tiny_root, device):
    data = EmoHeVRDataset("static-multimodal", "test", tiny_root, cache_device=device)
    expected = read_epoch(EmoHeVRDataset(data.source), 4)
    for batch in [*data.loader(4), *DataLoader(data, 1), data[0]]:
        overwrite_inputs(batch)
    assert not next(iter(EmoHeVRDataset(data, example_transform=overwrite_inputs).loader(4)))[
        "image"
    ].any()
    assert_same_batches(read_epoch(data, 4), expected, device)


@pytest.mark.slow
def test_spawned_workers_share_the_memory(tiny_copy):
    data = EmoHeVRDataset(
        "static-multimodal", "test", tiny_copy, example_transform=T.Resize(8), cache_device="cpu"
    )
    expected = list(data.loader(7))
    shutil.rmtree(tiny_copy)
    batches = list(DataLoader(data, 7, num_workers=1, multiprocessing_context="spawn"))
    assert_same_batches(batches, expected, "cpu")
    assert get_cached_frames(data).is_shared()


def test_a_pickle_holds_no_pixels_and_refills(tiny_root):
    data = EmoHeVRDataset("static-image", "test", tiny_root, cache_device="cpu")
    assert len(stored := pickle.dumps(data)) < 224 * 224 * 3
    assert torch.equal(pickle.loads(stored)[3]["image"], data[3]["image"])


def test_an_emotion_folder_and_an_empty_selection_can_be_cached(tiny_root, other_root):
    faces = EmotionFolder(other_root / "val", order="affectnet", ignore="contempt")
    assert torch.equal(EmoHeVRDataset(faces, cache_device="cpu")[2]["image"], faces[2]["image"])
    empty = emohevrdb.load("static-multimodal", "test", tiny_root)[:0]
    assert list(EmoHeVRDataset(empty, cache_device="cpu").loader(2)) == []


def test_a_cache_that_does_not_fit_reports_its_size(tiny_root, monkeypatch):
    monkeypatch.setattr(memory_cache, "get_available_host_bytes", lambda: 300_000_000)
    message = (
        r"needs 0\.33 GB for 420 frames of shape \(224, 224, 3\), but 0\.30 GB.*smaller Resize"
    )
    with pytest.raises(MemoryError, match=message):
        EmoHeVRDataset("dynamic-image", "test", tiny_root, cache_device="cpu")
    EmoHeVRDataset(
        "dynamic-image", "test", tiny_root, example_transform=T.Resize(8), cache_device="cpu"
    )


@pytest.mark.parametrize(
    "files",
    [
        {
            "memory.max": "9000",
            "memory.current": "5000",
            "memory.stat": "active_file 1\ninactive_file 2",
        },
        {
            "memory/memory.limit_in_bytes": "9000",
            "memory/memory.usage_in_bytes": "5000",
            "memory/memory.stat": "total_active_file 1\ntotal_inactive_file 2",
        },
    ],
    ids=["version 2", "version 1"],
)
def test_a_control_group_limits_the_available_memory(tmp_path, monkeypatch, files):
    monkeypatch.setattr(memory, "CGROUP_ROOT", str(tmp_path))
    assert memory.get_available_host_bytes() > 1 << 20
    (tmp_path / "memory").mkdir()
    for name, content in files.items():
        Path(tmp_path, name).write_text(content)
    assert memory.get_available_host_bytes() == 4003


def test_a_cache_on_the_meta_device_is_never_read_back(tiny_root):
    data = EmoHeVRDataset(
        "dynamic-multimodal", "test", tiny_root, example_transform=TRAINING, cache_device="meta"
    )
    batches = list(data.loader(4, shuffle=True))
    assert [len(batch["id"]) for batch in batches] == [4, 4, 4, 2]
    assert batches[0]["frames"].shape == (4, 30, 3, 112, 112)
    assert {
        batch[name].device.type for batch in batches for name in ("frames", "activations", "label")
    } == {"meta"}
