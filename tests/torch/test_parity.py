"""`.loader()` against the stock DataLoader: the same batches, errors and warnings."""

import shutil
import warnings

import numpy as np
import pytest
import torch
from torch.utils import data as stock

from emohevrdb import load
from emohevrdb.torch import EmoHeVRDataset
from emohevrdb.transforms import MirrorFlip
from tests.trees import SI


def seeded():
    """A sampler with a generator of its own gives both loaders one order."""
    return torch.Generator().manual_seed(5)


class Eager:
    """Samples when its iterator is made, not when that is first asked."""

    def __iter__(self):
        return iter(torch.randperm(12, generator=seeded()).view(4, 3).tolist())


class Refilled:
    def __iter__(self):
        batch = []
        for start in range(0, 12, 3):
            batch[:] = range(start, start + 3)
            yield batch


class Failing:
    """Raises once in the middle, and then goes on."""

    def __iter__(self):
        return map(lambda n: [n, 1 // (n - 2)], range(5))  # noqa: C417


OPTIONS = {
    "plain": lambda: {"batch_size": 4},
    "shuffle": lambda: {"batch_size": 5, "shuffle": True, "drop_last": True, "generator": seeded()},
    "generator": lambda: {"shuffle": True, "generator": seeded()},
    "too large": lambda: {"batch_size": 99, "drop_last": True},
    "unbatched": lambda: {"batch_size": None},
    "collate_fn": lambda: {"batch_size": 3, "collate_fn": len},
    "pin_memory": lambda: {"batch_size": 8, "pin_memory": True, "pin_memory_device": "cpu"},
    "in_order": lambda: {"batch_size": 8, "in_order": False},
    "worker": lambda: {"batch_size": 8, "num_workers": 1, "shuffle": True, "generator": seeded()},
    "repeats": lambda: {"batch_size": 2, "sampler": [5, 2, 5, -1, 0]},
    "tensor": lambda: {"batch_size": 2, "sampler": torch.tensor([3, 1, 2])},
    "array": lambda: {"batch_size": 2, "sampler": np.array([3, 1, 2], np.uint8)},
    "out of range": lambda: {"batch_size": 2, "sampler": [0, 1, 2, 3, 4, 999, 5, 6]},
    "not a position": lambda: {"sampler": [0, 1.5, "a", None, 2]},
    "no length": lambda: {"batch_size": 2, "sampler": iter(range(5))},
    "weighted": lambda: {
        "batch_size": 4,
        "sampler": stock.WeightedRandomSampler([1, 5, 2], 9, generator=seeded()),
    },
    "ranks": lambda: {"batch_size": 4, "sampler": stock.DistributedSampler(range(34), 3, 1)},
    "ragged": lambda: {"batch_sampler": [[0], (1, 2, 3), [], torch.arange(2), range(4, 9)]},
    "no batches": lambda: {"batch_sampler": []},
    "eager": lambda: {"batch_sampler": Eager()},
    "refilled": lambda: {"batch_sampler": Refilled()},
    "failing": lambda: {"batch_sampler": Failing()},
}


def outcome(action):
    try:
        value = action()
    except StopIteration:
        raise
    except Exception as error:
        return type(error)
    if isinstance(value, dict):
        tensors = {k: v for k, v in value.items() if isinstance(v, torch.Tensor)}
        sums = {k: (v.dtype, v.shape, hash(v.numpy().tobytes())) for k, v in tensors.items()}
        return list((value | sums).items())
    return value


def history(make):
    """Two epochs, carrying on after every error."""
    torch.manual_seed(0)
    loader, events = make(), []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        for _ in range(2):
            try:
                batches = iter(loader)
                events.append(outcome(batches.__len__))
                while True:
                    events.append(outcome(batches.__next__))
            except StopIteration as end:
                events.append(type(end))
    told = [str(each.message) for each in caught if each.category is UserWarning]
    return events, told, torch.rand(1).item()


@pytest.fixture(scope="module")
def damaged(tiny_root, tmp_path_factory):
    root = shutil.copytree(tiny_root / SI, tmp_path_factory.mktemp("damaged") / SI)
    next(root.rglob(f"{load('static-image', 'train', root).ids[2]}.jpg")).write_bytes(b"")
    return root


def first_channel(image):
    """No lambda: workers get their dataset as a pickle."""
    return image[:1].float()


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("transform", [None, first_channel], ids=["", "t"])
def test_the_same_history(damaged, name, transform):
    data = EmoHeVRDataset("static-image", "train", damaged, transform=transform)
    ours = history(lambda: data.loader(**OPTIONS[name]()))
    assert ours == history(lambda: stock.DataLoader(data, **OPTIONS[name]()))


@pytest.mark.parametrize("transform", [None, MirrorFlip()])
def test_an_epoch_goes_on_after_a_caught_error(damaged, transform):
    data = EmoHeVRDataset("static-image", "train", damaged, example_transform=transform)
    events = history(lambda: data.loader(2))[0][1:18]
    assert [dict(event)["id"] for event in events if isinstance(event, list)] == [
        data.ids[at : at + 2] for at in range(0, 34, 2) if at != 2
    ]


def test_an_epoch_that_cannot_start_raises_once(tiny_root):
    batches = iter(EmoHeVRDataset("static-image", "test", tiny_root).loader(timeout=1))
    with pytest.raises(AssertionError, match="timeout"):
        next(batches)
    assert list(batches) == []


def test_memory_is_not_pinned_on_apples_gpu(tiny_root, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda *_: torch.device("mps"))
    data = EmoHeVRDataset("static-image", "test", tiny_root)
    ours = history(lambda: data.loader(7, pin_memory=True))
    assert ours == history(lambda: stock.DataLoader(data, 7, pin_memory=True))
    assert "MPS" in ours[1][0]


@pytest.mark.parametrize("arguments", [{"split": "train"}, {"view": "both"}, {"root": "elsewhere"}])
def test_arguments_that_contradict_a_loaded_dataset_are_refused(tiny_root, arguments):
    test = load("static-image", "test", tiny_root, view="paired")
    with pytest.raises(TypeError, match="already has"):
        EmoHeVRDataset(test, **arguments)
