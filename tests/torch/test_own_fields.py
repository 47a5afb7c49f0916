"""A user's own fields in PyTorch's batches, on each path that makes one."""

import io

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset


def written_anew(example):
    return {str(name): value for name, value in example.items()}


WAYS = {
    "plain": {},
    "flip": {"example_transform": T.MirrorFlip(0)},
    "selection": {"example_transform": T.Window(3)},
    "augmented": {"example_transform": T.Compose([T.Prefix(7), T.ClipAugmentation(flip_p=0)])},
    "function": {"example_transform": T.Compose([written_anew, T.Subsample(3)])},
}


@pytest.mark.parametrize("task", ["dynamic-activations", "dynamic-multimodal"])
@pytest.mark.parametrize("way", WAYS)
def test_fields_reach_batches_with_their_dtypes(tiny_root, task, way):
    source = emohevrdb.load(task, "test", tiny_root)[:6]
    data = (
        EmoHeVRDataset(source, **WAYS[way])
        .with_field("twin", torch.from_numpy(source.column("activations")))
        .with_field("soft", np.eye(7, dtype=np.float16)[source.labels])
        .with_field("weight", source.labels.astype(np.float32))
        .with_field("small", source.labels.astype(np.uint8))
        .with_field("is_anger", source.labels == 0)
        .with_field("tag", {id_: f"#{id_}" for id_ in source.ids})
    )[1:]
    for loader in data.loader(3, shuffle=True), DataLoader(data, 3, shuffle=True):
        for batch in loader:
            labels = batch["label"]
            torch.testing.assert_close(batch["twin"], batch["activations"], rtol=0, atol=0)
            torch.testing.assert_close(batch["soft"], torch.eye(7).half()[labels])
            torch.testing.assert_close(batch["weight"], labels.float())
            torch.testing.assert_close(batch["small"], labels.byte())
            torch.testing.assert_close(batch["is_anger"], labels == 0)
            assert list(batch["tag"]) == [f"#{id_}" for id_ in batch["id"]]
            torch.save(batch, saved := io.BytesIO())
            assert "twin" in torch.load(io.BytesIO(saved.getvalue()), weights_only=True)


@pytest.mark.slow
def test_spawned_workers_have_the_fields_and_the_calibration(demo_root, tmp_path):
    source = emohevrdb.load("dynamic-multimodal", "val", demo_root).calibrated()[:4]
    source = source.with_field("twin", source.column("activations"))
    data = EmoHeVRDataset(source, example_transform=T.Prefix(2), cache_dir=tmp_path)
    (batch,) = DataLoader(data, 4, num_workers=1, multiprocessing_context="spawn")
    assert np.array_equal(batch["twin"], source.column("activations")[:, :2])
    assert torch.equal(batch["twin"], batch["activations"])
