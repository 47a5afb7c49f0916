"""Every interface serves the same examples as reading the files with Pillow and json."""

import tempfile

import datasets
import numpy as np
import pytest
import tensorflow_datasets as tfds
import torch

import emohevrdb
import emohevrdb.huggingface
import emohevrdb.tfds
from emohevrdb.torch import EmoHeVRDataset
from tests.trees import SFEA, SI, TASKS, assert_same, expected_example

PIXELS = ("image", "side_image", "frames", "side_frames")
CAMERAS = {"both": ("-0", "-1"), "central": ("-0",), "side": ("-1",), "paired": ("",)}
CASES = [
    (task, view)
    for task in TASKS
    for view in (["both"] if task.endswith("activations") else CAMERAS)
]


def rows(batch):
    return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]


def core(task, view, root):
    return [sample.to_example() for sample in emohevrdb.load(task, "train", root, view=view)]


def pytorch(task, view, root):
    for batch in EmoHeVRDataset(task, "train", root, view=view).loader(5):
        yield from rows(
            {k: torch.movedim(v, -3, -1) if k in PIXELS else v for k, v in batch.items()}
        )


def tensorflow(task, view, root):
    options = {"root": root, "view": view}
    dataset = tfds.load(f"emohevrdb/{task}", split="train", builder_kwargs=options)
    for example in tfds.as_numpy(dataset):
        yield {k: v.decode() if isinstance(v, bytes) else v for k, v in example.items()}


def hugging_face(task, view, root):
    return read_directory(emohevrdb.huggingface.prepare(root, view=view), task)


def exported(task, view, root):
    """Beside an image task, so that the activation tasks are in format version 2 too."""
    with tempfile.TemporaryDirectory() as directory:
        emohevrdb.export(root, directory, tasks=[task, "static-image"], split="train", view=view)
        yield from read_directory(directory, task)


def read_directory(directory, task):
    for example in datasets.load_dataset(directory, task, split="train").with_format("numpy"):
        yield {
            name: np.array(value) if np.ndim(value) else value for name, value in example.items()
        }


@pytest.mark.parametrize("read", [core, pytorch, tensorflow, hugging_face, exported])
@pytest.mark.parametrize(("task", "view"), CASES)
def test_same_order_ids_labels_pixels_and_activation_bits(tiny_root, task, view, read):
    subset, pattern = (SI, "*-0.jpg") if task.endswith("image") else (SFEA, "*.json")
    files = tiny_root.glob(f"{subset}/training_set/*/{pattern}")
    reenactments = ["-".join(path.stem.split("-")[:6]) for path in files]
    endings = [""] if task.endswith("activations") else CAMERAS[view]
    seen = []
    for example in read(task, view, tiny_root):
        assert_same(example, expected_example(tiny_root, task, str(example["id"]), view))
        seen.append(example["id"])
    assert seen == sorted(id_ + ending for id_ in reenactments for ending in endings)
