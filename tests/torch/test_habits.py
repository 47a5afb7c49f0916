"""The calls that people type without reading the manual."""

import numpy as np
import pytest
import timm.data
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset
from torchvision import transforms as v1
from torchvision.transforms import v2

from emohevrdb import load
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset


@pytest.mark.parametrize(
    ("task", "view", "names"),
    [
        ("static-image", "both", "image"),
        ("dynamic-activations", "both", "activations"),
        ("static-image", "paired", ["image", "side_image"]),
        ("dynamic-multimodal", "side", ["frames", "activations"]),
    ],
)
def test_as_supervised(tiny_root, task, view, names):
    whole = next(iter(EmoHeVRDataset(task, "test", tiny_root, view=view).loader(2)))
    inputs = whole[names] if isinstance(names, str) else {name: whole[name] for name in names}
    data = EmoHeVRDataset(task, "test", tiny_root, view=view, as_supervised=True)
    for loader in (data.loader(2), DataLoader(data, 2), DataLoader(Subset(data, [0, 1]), 2)):
        torch.testing.assert_close(next(iter(loader)), [inputs, whole["label"]], rtol=0, atol=0)
    assert type(data[1]) is tuple
    assert data[1][1] == data.targets[1]


def test_as_supervised_names_a_field_that_is_gone(tiny_root):
    data = EmoHeVRDataset("static-image", "test", tiny_root, as_supervised=True)
    data.example_transform = lambda example: {"image": example["image"]}
    with pytest.raises(ValueError, match=r"needs \['label'\]"):
        next(iter(data.loader(2)))


KERAS = """
import sys, keras, numpy as np
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset

steps = T.Compose([T.Resize(8), T.Normalize()])
data = EmoHeVRDataset(
    "static-multimodal", "train", sys.argv[1], example_transform=steps, as_supervised=True
)
inputs = {"image": keras.Input((3, 8, 8)), "activations": keras.Input((63,))}
joined = keras.layers.concatenate([keras.layers.Flatten()(one) for one in inputs.values()])
model = keras.Model(inputs, keras.layers.Dense(len(data.classes), "softmax")(joined))
model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
losses = model.fit(data.loader(8, shuffle=True), epochs=5, verbose=0).history["loss"]
assert losses[-1] < 0.7 * losses[0], losses
assert model.predict(data.loader(8), verbose=0).shape == (len(data), 7)
print(keras.backend.backend())
"""


@pytest.mark.slow
def test_keras_fits_on_pytorch(tiny_root, run_python):
    done = run_python("-c", KERAS, tiny_root, env={"KERAS_BACKEND": "torch"})
    assert done.stdout.split() == ["torch"]


def test_attributes_follow_slices_ids_and_selections(tiny_root):
    data = EmoHeVRDataset("static-image", "train", tiny_root, example_transform=T.Resize(8))
    assert data.classes[3] == "Happiness" and len(data.classes) == 7
    assert data.targets.tolist() == [data[at]["label"] for at in range(len(data))]
    ids = data.ids
    for part, positions in [
        (data[3:9:2], [3, 5, 7]),
        (data[[30, 2]], [30, 2]),
        (data[torch.tensor([30, 2])], [30, 2]),
        (data[[ids[30], ids[2]]], [30, 2]),
        (data[data.targets == 3], np.flatnonzero(data.targets == 3)),
        (data.select(emotions="fear"), np.flatnonzero(data.targets == 2)),
    ]:
        batch = next(iter(part.loader(len(part))))
        assert batch["id"] == [ids[at] for at in positions]
        assert batch["image"].shape[-1] == 8
        assert part.targets.tolist() == batch["label"].tolist()
        assert part.participants.tolist() == batch["participant"].tolist()
    assert data[ids[5]]["id"] == data[np.int64(5)]["id"] == data[torch.tensor(5)]["id"] == ids[5]
    assert next(iter(data.loader(2, sampler=ids[::-1])))["id"] == ids[:-3:-1]
    with pytest.raises(KeyError, match="no sample with the id 'nobody'"):
        data["nobody"]


def test_a_part_of_a_random_split_gets_transforms_of_its_own(tiny_root):
    data = EmoHeVRDataset("static-image", "train", tiny_root, example_transform=T.Resize(8))
    part = EmoHeVRDataset(Subset(data, [4, 1]), example_transform=T.Resize(12))
    assert part.ids == [data.ids[4], data.ids[1]]
    assert part[0]["image"].shape == (3, 12, 12)


def test_a_subclass_may_set_those_attributes(tiny_root):
    data = EmoHeVRDataset("static-image", "test", tiny_root)
    data.classes, data.targets = ["negative", "other"], data.labels > 2
    assert data.classes[0] == "negative" and data.targets.dtype == bool


def test_what_load_returns_names_the_class_for_a_data_loader(tiny_root):
    source = load("static-image", "test", tiny_root)
    for dataset in (source, Subset(source, [0, 1])):
        with pytest.raises(TypeError, match=r"emohevrdb\.torch\.EmoHeVRDataset\(dataset\)"):
            next(iter(DataLoader(dataset, 2)))


PILLOW = {
    "ToTensor": v1.ToTensor(),
    "v1": v1.Compose([v1.Resize(32), v1.ToTensor(), v1.Normalize(0.5, 0.5)]),
    "timm": timm.data.create_transform(32),
}


@pytest.mark.parametrize("transform", PILLOW.values(), ids=PILLOW)
def test_transforms_of_pillow_images(tiny_root, transform):
    data = EmoHeVRDataset("static-image", "test", tiny_root, pil=True, transform=transform)
    expected = transform(Image.open(next(tiny_root.rglob(f"*-si/*/*/{data.ids[1]}.jpg"))))
    assert torch.equal(next(iter(data.loader(2)))["image"][1], expected)
    assert torch.equal(data[1]["image"], expected)
    with pytest.raises(TypeError, match="Pass pil=True"):
        EmoHeVRDataset("static-image", "test", tiny_root, transform=transform)


def test_one_draw_serves_a_whole_clip_and_both_views(tiny_root):
    def same_frames(example):
        clip = np.repeat(example["frames"], 3, axis=0)
        return example | {"frames": clip, "side_frames": clip}

    data = EmoHeVRDataset(
        load("dynamic-image", "test", tiny_root, view="paired"),
        example_transform=T.Compose([T.Prefix(1), same_frames]),
        pil=True,
        transform=timm.data.create_transform(32, True, auto_augment="rand-m9", re_prob=0.5),
    )
    batch = next(iter(data.loader(6, sampler=[0] * 6)))
    assert batch["frames"].shape == (6, 3, 3, 32, 32)
    assert (batch["frames"] == batch["side_frames"][:, :1]).all()
    assert len({clip.numpy().tobytes() for clip in batch["frames"]}) == 6


def test_pillow_images_without_a_transform_and_what_cannot_become_one(tiny_root):
    assert EmoHeVRDataset("static-image", "test", tiny_root, pil=True)[0]["image"].mode == "RGB"
    with pytest.raises(ValueError, match="no pixels for pil=True"):
        EmoHeVRDataset("static-activations", "test", tiny_root, pil=True)
    with pytest.raises(ValueError, match="gives image as float32"):
        EmoHeVRDataset("static-image", root=tiny_root, pil=True, example_transform=T.Normalize())[0]
    by_hand = v2.Compose([v2.ToPILImage(), v1.ToTensor()])
    assert EmoHeVRDataset("static-image", root=tiny_root, transform=by_hand)[0]["image"].max() <= 1
