"""A transform acts on the whole example, or raises and names the fix."""

import random

import datasets
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchvision import transforms as v1
from torchvision.transforms import v2

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.evaluation import Standardizer
from emohevrdb.huggingface import prepare, with_decoder
from emohevrdb.torch import EmoHeVRDataset

FLIP = v2.RandomHorizontalFlip(1)


@pytest.fixture(scope="module")
def rows(tiny_root):
    folder = prepare(tiny_root)
    return lambda task: datasets.load_dataset(folder, task, split="test")


@pytest.mark.parametrize(
    "transform", [FLIP, v2.Compose([FLIP]), v1.Compose([v2.Grayscale()]), torch.nn.Sequential(FLIP)]
)
def test_torchvision_is_refused_as_example_transform(tiny_root, transform):
    with pytest.raises(TypeError, match="as transform="):
        EmoHeVRDataset("static-image", "test", tiny_root, example_transform=transform)


def test_torchvisions_compose_may_hold_ours(tiny_root):
    steps = v2.Compose([T.MirrorFlip(1)])
    data = EmoHeVRDataset("static-image", "test", tiny_root, example_transform=steps)
    assert np.array_equal(data[0]["image"].permute(1, 2, 0), data.source[0].image[:, ::-1])


@pytest.mark.parametrize(
    ("transform", "fix"),
    [
        (v2.Compose([v2.RandomApply([FLIP])]), "MirrorFlip"),
        (v2.UniformTemporalSubsample(4), "Subs"),
    ],
)
def test_a_transform_that_would_leave_the_activations_behind_is_refused(tiny_root, transform, fix):
    with pytest.raises(ValueError, match=fix):
        EmoHeVRDataset("dynamic-multimodal", "test", tiny_root, transform=transform)
    assert EmoHeVRDataset("dynamic-image", "test", tiny_root, transform=transform)[0]


@pytest.mark.parametrize("way", ["loader", "stock", "with_decoder", "with_format"])
def test_torchvision_takes_the_pixels_of_a_batch_for_its_image(tiny_root, rows, way):
    data = EmoHeVRDataset("static-image", "test", tiny_root)
    loaders = {
        "loader": lambda: data.loader(14),
        "stock": lambda: DataLoader(data, 14),
        "with_decoder": lambda: DataLoader(
            with_decoder(rows("static-image"), channels_first=True), 14
        ),
        "with_format": lambda: DataLoader(rows("static-image").with_format("torch"), 14),
    }
    (batch,) = loaders[way]()
    flipped = FLIP(batch)
    assert flipped["label"].tolist() == data.labels.tolist()
    assert torch.equal(flipped["image"], batch["image"].flip(-1))


@pytest.mark.parametrize("draw", [lambda: torch.rand(()), random.random, np.random.rand])
def test_paired_views_get_one_draw(tiny_root, draw):
    data = EmoHeVRDataset(
        "static-image", "test", tiny_root, view="paired", transform=lambda _: draw()
    )
    (batch,) = data.loader(7)
    assert batch["image"].tolist() == batch["side_image"].tolist()
    assert len(set(batch["image"].tolist())) == 7


@pytest.mark.parametrize("task", ["static-multimodal", "dynamic-multimodal"])
@pytest.mark.parametrize("field", ["pixels", "activations"])
def test_a_renamed_column_is_never_left_behind(rows, task, field):
    name = field if field == "activations" else "image" if "static" in task else "frames"
    renamed = rows(task).rename_column(name, "inputs")
    flip = T.MirrorFlip(1)
    with pytest.raises(ValueError, match=f"acts on '{name}'.*'inputs'"):
        with_decoder(renamed, flip)
    if field == "pixels":
        with pytest.raises(ValueError, match=r"'inputs'.*Rename it after"):
            renamed.with_transform(T.for_huggingface(flip))[0]


def test_a_renamed_side_view_is_refused_but_an_extra_image_is_passed_on(tiny_root):
    example = emohevrdb.load("static-image", "test", tiny_root, view="paired")[0].to_example()
    assert T.MirrorFlip(1)(example | {"original": example["image"]})["original"] is example["image"]
    example["side"] = example.pop("side_image")
    with pytest.raises(ValueError, match="'side'"):
        T.MirrorFlip(1)(example)


@pytest.mark.parametrize("flip", [T.MirrorFlip(0.01), T.ClipAugmentation()])
def test_a_flip_after_standardising_is_refused(demo_root, flip):
    data = emohevrdb.load("static-activations", "train", demo_root)
    standardizer = Standardizer.fit(data)
    with pytest.raises(ValueError, match="before the Standardizer"):
        T.Compose([T.Compose([standardizer]), flip])
    for sample in data:
        T.Compose([flip, standardizer]).read(sample)
        with pytest.raises(ValueError, match="before the Standardizer"):
            flip(standardizer.read(sample))
    T.Compose([standardizer, T.ClipAugmentation(leave_activations=True)]).read(data[0])


def blackened(example):
    return example | {"frames": 0 * example["frames"]}


class OwnApply(T.Prefix):
    def apply(self, example, rng):
        return blackened(super().apply(example, rng))


class OwnTake(T.Prefix):
    def take(self, example, positions):
        return blackened(super().take(example, positions))


class OwnCall(T.Prefix):
    def __call__(self, example, rng=None):
        return blackened(super().__call__(example, rng))


class OwnCompose(T.Compose):
    def apply(self, example, rng):
        return blackened(super().apply(example, rng))


@pytest.mark.parametrize("step", [OwnApply(2), OwnTake(2), OwnCall(2), OwnCompose([T.Prefix(2)])])
@pytest.mark.parametrize("wrap", [lambda step: step, lambda step: T.Compose([T.Prefix(4), step])])
def test_no_shortcut_bypasses_a_subclass(tiny_root, rows, step, wrap):
    data = EmoHeVRDataset("dynamic-image", "test", tiny_root, example_transform=wrap(step))
    results = [data[0], next(iter(data.loader(None))), wrap(step)(data.source[0].to_example())]
    results.append(with_decoder(rows("dynamic-image"), wrap(step))[0])
    results.append({"frames": next(iter(data.loader(2)))["frames"][0]})
    assert [(len(r["frames"]), bool(r["frames"].any())) for r in results] == [(2, False)] * 5
