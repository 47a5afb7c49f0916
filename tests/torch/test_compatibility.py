"""Other libraries' transforms get one set of parameters for a sample, or are rejected."""

import albumentations as A
import kornia.augmentation as K
import numpy as np
import pytest
import timm.data
import torch
from albumentations.pytorch import ToTensorV2
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from emohevrdb import load
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset

ROTATION = A.Compose([A.Rotate(90, p=1), A.RandomBrightnessContrast(p=1)])


def rotate_image(image):
    return torch.from_numpy(ROTATION(image=np.asarray(image))["image"]).movedim(-1, 0)


def rotate_example(example):
    return example | {"image": ROTATION(image=example["image"])["image"]}


def repeat_first_frame(example):
    clip = np.repeat(example["frames"], 3, axis=0)
    return {"frames": clip, "side_frames": clip}


# For each library: the steps that precede it, and the dataset's options.
LIBRARIES = {
    "torchvision": ([], {"transform": v2.RandomRotation(90, v2.InterpolationMode.BILINEAR)}),
    "timm": ([], {"transform": timm.data.create_transform(16, is_training=True), "pil": True}),
    "kornia": (
        [T.Normalize(0, 1)],
        {
            "transform": K.AugmentationSequential(
                K.RandomHorizontalFlip(), K.RandomRotation(90, p=1)
            )
        },
    ),
    "kornia in torchvision": (
        [],
        {"transform": v2.Compose([v2.ToDtype(torch.float32, True), K.RandomRotation(90, p=1)])},
    ),
    "albumentations": ([], {"transform": ROTATION}),
    "albumentations to tensor": ([], {"transform": A.Compose([A.Rotate(90, p=1), ToTensorV2()])}),
    "albumentations in a function": ([], {"transform": rotate_image, "pil": True}),
}


def assert_new_each_epoch_and_repeatable(data, name, make_loader, worker_count):
    def read_two_epochs(seed):
        torch.manual_seed(seed)
        workers = {"num_workers": 1, "multiprocessing_context": "fork"} if worker_count else {}
        loader = make_loader(data, 2, sampler=[0, 0], **workers)
        return [one.numpy().tobytes() for _ in range(2) for batch in loader for one in batch[name]]

    samples = read_two_epochs(0)
    assert read_two_epochs(0) == samples
    assert len({*samples, *read_two_epochs(1)}) == 8


@pytest.mark.parametrize("library", LIBRARIES)
def test_one_set_of_parameters_serves_a_sample(tiny_root, library):
    steps, options = LIBRARIES[library]
    data = EmoHeVRDataset(
        load("dynamic-image", "test", tiny_root, view="paired"),
        example_transform=T.Compose([T.Prefix(1), T.Resize(16), repeat_first_frame, *steps]),
        **options,
    )
    batch = next(iter(data.loader(4)))
    assert batch["frames"].shape == (4, 3, 3, 16, 16)
    assert (batch["frames"] == batch["side_frames"][:, :1]).all()
    for make_loader, worker_count in (EmoHeVRDataset.loader, 0), (DataLoader, 1):
        assert_new_each_epoch_and_repeatable(data, "frames", make_loader, worker_count)

    steps = T.Compose([T.Resize(16), *steps])
    stills = EmoHeVRDataset("static-image", "test", tiny_root, example_transform=steps, **options)
    assert next(iter(stills.loader(2)))["image"].shape == (2, 3, 16, 16)


@pytest.mark.parametrize("make_loader", [EmoHeVRDataset.loader, DataLoader])
def test_albumentations_in_a_function_of_a_still_is_seeded(tiny_root, make_loader):
    data = EmoHeVRDataset("static-image", "test", tiny_root, example_transform=rotate_example)
    assert_new_each_epoch_and_repeatable(data, "image", make_loader, worker_count=1)


def after_normalize(transform):
    return {"example_transform": T.Normalize(), "transform": transform}


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        (
            "static-image",
            after_normalize(v2.ColorJitter(0.01)),
            r"ColorJitter expects.*Normalize\(0, 1\)",
        ),
        (
            "static-image",
            after_normalize(v2.Compose([v2.Normalize([0.5], [0.5])])),
            "Normalize expects",
        ),
        ("static-image", after_normalize(K.RandomBrightness()), "RandomBrightness expects"),
        ("static-image", after_normalize(ROTATION), "RandomBrightnessContrast expects"),
        ("static-image", {"transform": K.RandomRotation(9)}, r"needs floats.*Normalize\(0, 1\)"),
        ("dynamic-image", {"transform": K.VideoSequential(K.RandomRotation(9))}, "AugmentationSeq"),
        ("dynamic-multimodal", {"transform": K.RandomHorizontalFlip()}, "MirrorFlip"),
        (
            "static-multimodal",
            {"transform": A.Compose([A.OneOf([A.HorizontalFlip()])])},
            "MirrorFlip",
        ),
        ("static-image", {"example_transform": ROTATION}, "as transform="),
        ("static-image", {"example_transform": K.RandomRotation(9)}, "as transform="),
        ("static-image", {"transform": ROTATION, "pil": True}, "pil=False"),
        ("dynamic-image", {"transform": rotate_image}, "rotate_image calls Albumentations"),
        ("dynamic-image", {"example_transform": rotate_example}, "itself as transform="),
    ],
)
def test_a_transform_that_would_misfire_is_rejected_with_the_fix(tiny_root, task, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        EmoHeVRDataset(task, "test", tiny_root, **options)


def test_transforms_that_fit_the_range_may_follow_normalize(tiny_root):
    for erasing in v2.RandomErasing(p=1), K.RandomErasing(p=1):
        image = EmoHeVRDataset("static-image", "test", tiny_root, **after_normalize(erasing))[0][
            "image"
        ]
        assert (image == 0).any() and (image < 0).any()
    options = {"example_transform": T.Normalize(0, 1), "transform": v2.ColorJitter(0.01)}
    assert EmoHeVRDataset("static-image", "test", tiny_root, **options)[0]["image"].max() <= 1


def test_the_transform_that_timm_assigns_is_checked(tiny_root):
    data = EmoHeVRDataset("static-multimodal", "test", tiny_root, pil=True)
    options = {
        "is_training": True,
        "use_prefetcher": False,
        "num_workers": 0,
        "persistent_workers": False,
    }
    with pytest.raises(ValueError, match="MirrorFlip"):
        timm.data.create_loader(data, (3, 16, 16), 2, **options)
    loader = timm.data.create_loader(data, (3, 16, 16), 2, hflip=0, **options)
    assert next(iter(loader))["image"].shape == (2, 3, 16, 16)


# `python -c`, like a notebook, has a main module that no worker can import.
INTERACTIVE = """
import sys
from torch.utils.data import DataLoader
from emohevrdb.torch import EmoHeVRDataset

def keep(value):
    return value

plain = EmoHeVRDataset("static-image", "test", sys.argv[1])
data = EmoHeVRDataset(plain, example_transform=keep)
for loader in (
    data.loader(2, num_workers=1),
    DataLoader(data, 2, num_workers=1),
    plain.loader(2, num_workers=1, collate_fn=keep),
):
    try:
        next(iter(loader))
    except RuntimeError as error:
        print(error)
print(len(next(iter(data.loader(2, num_workers=1, multiprocessing_context="fork")))["id"]))
"""


@pytest.mark.slow
def test_a_function_from_a_notebook_is_named_when_workers_start(tiny_root, run_python):
    *errors, batch_size = run_python("-c", INTERACTIVE, tiny_root).stdout.splitlines()
    assert [error.startswith("keep is defined in a notebook") for error in errors] == [True] * 3
    assert batch_size == "2"
