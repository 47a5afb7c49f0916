"""What `.loader()` delivers: values, layouts, and the same draws however it is run."""

import os
import threading

import numpy as np
import psutil
import pytest
import torch
from torch.utils.data import DataLoader

from emohevrdb import load
from emohevrdb import transforms as T
from emohevrdb.evaluation import Standardizer
from emohevrdb.torch import EmoHeVRDataset
from tests.torch.batches import FORMATS, KINDS, STEPS, assert_layout, make_loader, train
from tests.torch.subclasses import Pairs, leave_a_mark, note_process, note_threads


def invert(example):
    return example | {name: ~example[name] for name in example.keys() & {"image", "frames"}}


FIXED = {
    "none": [],
    "normalize": [T.Normalize()],
    "selection": [T.Subsample(3)],
    "whole": [T.Window(2), T.MirrorFlip(1), T.Resize((20, 30)), T.Normalize()],
    "normalize first": [T.Prefix(2), T.Normalize(), T.MirrorFlip(1), T.Resize(20)],
    "functions": [T.Prefix(2), invert, T.Resize(20), invert, invert, T.Normalize()],
    "function last": [T.Prefix(2), T.MirrorFlip(1), invert],
}


@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
@pytest.mark.parametrize("name", FIXED)
@pytest.mark.parametrize(("task", "size"), [("static-multimodal", 5), ("dynamic-multimodal", 2)])
def test_a_batch_holds_what_the_transform_gives(tiny_root, task, size, name, memory_format):
    source, steps = load(task, "test", tiny_root, view="paired")[:5], T.Compose(FIXED[name])
    data = EmoHeVRDataset(source, example_transform=steps)
    batches = list(data.loader(size, memory_format=memory_format))
    for position, sample in enumerate(source):
        batch, alone = batches[position // size], data[position]
        for field, expected in steps(sample.to_example()).items():
            if np.ndim(expected) >= 3:
                expected = np.moveaxis(expected, -1, -3)
                assert_layout(batch[field], memory_format)
                assert alone[field].is_contiguous()
            np.testing.assert_array_equal(batch[field][position % size], expected, field)
            np.testing.assert_array_equal(alone[field], expected, field)


@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
def test_the_layout_holds_after_code_of_the_users(tiny_root, memory_format):
    clips = EmoHeVRDataset("dynamic-image", "test", tiny_root, transform=torch.Tensor.float)
    assert_layout(next(iter(clips.loader(2, memory_format=memory_format)))["frames"], memory_format)
    pairs = Pairs("static-image", "test", tiny_root)
    assert_layout(next(iter(pairs.loader(2, memory_format=memory_format)))[0], memory_format)


@pytest.mark.parametrize("task", ["static-image", "dynamic-image"])
def test_view_works_after_a_convolution(tiny_root, task):
    data = EmoHeVRDataset(task, "test", tiny_root, example_transform=STEPS, as_supervised=True)
    for loader in (data.loader(2), DataLoader(data, 2)):
        pixels, _ = next(iter(loader))
        maps = torch.nn.Conv2d(3, 4, 3)(pixels.view(-1, 3, 16, 16))
        assert maps.view(2, -1).shape[0] == 2


@pytest.mark.parametrize("task", ["static-activations", "dynamic-activations"])
def test_activations_are_flipped_row_by_row_then_standardised(tiny_root, task):
    source = load(task, "train", tiny_root)
    scale, jaw = Standardizer.fit(source), T.SelectActivations("jaw")
    data = EmoHeVRDataset(source, example_transform=T.Compose([T.MirrorFlip(0.25), scale, jaw]))
    kept, flipped = (T.Compose([T.MirrorFlip(p), scale, jaw]).read(source[3]) for p in (0, 1))
    torch.manual_seed(0)
    rows = next(iter(data.loader(400, sampler=[3] * 400)))["activations"].numpy()
    is_flipped = [np.array_equal(row, flipped["activations"]) for row in rows]
    assert [not np.array_equal(row, kept["activations"]) for row in rows] == is_flipped
    assert 70 < sum(is_flipped) < 130


def test_a_subclass_of_a_transform_keeps_its_own_behaviour(tiny_root):
    class Marked(T.MirrorFlip):
        def apply(self, example, rng):
            return super().apply(example, rng) | {"marked": True}

    data = EmoHeVRDataset("static-activations", "test", tiny_root, example_transform=Marked())
    assert next(iter(data.loader(2)))["marked"].all()


@pytest.mark.parametrize("kind", KINDS)
def test_one_seed_gives_the_same_batches_however_they_are_read(tiny_root, kind):
    def run(seed, **options):
        torch.manual_seed(seed)
        return train(make_loader(kind, tiny_root, shuffle=True, **options), 12)

    expected = run(1, threads=1)
    assert len(set(expected)) == 12
    assert not set(run(2)) & set(expected)
    assert run(1, threads=5) == expected
    assert run(1, device="cpu", memory_format=torch.channels_last) == expected
    assert run(1, num_workers=1, timeout=300, persistent_workers=True) == expected
    assert run(1, num_workers=2, timeout=300, in_order=False) == expected


@pytest.mark.slow
def test_spawned_workers_give_those_batches_too(tiny_root):
    def run(**options):
        torch.manual_seed(1)
        return train(make_loader("function", tiny_root, shuffle=True, **options), 5)

    assert run(num_workers=1, multiprocessing_context="spawn") == run()


def test_functions_leave_the_programs_own_draws_alone(tiny_root):
    def next_draws(kind):
        torch.manual_seed(0)
        np.random.seed(0)  # noqa: NPY002
        train(make_loader(kind, tiny_root), 3)
        return torch.rand(()), np.random.random()  # noqa: NPY002

    assert next_draws("function") == next_draws("built in")


def test_workers_start_only_for_code_of_the_users(tiny_root):
    def processes(data, **options):
        before = set(psutil.Process().children(recursive=True))
        batches = iter(data.loader(2, num_workers=2, **options))
        return next(batches), set(psutil.Process().children(recursive=True)) - before

    data = EmoHeVRDataset("static-image", "test", tiny_root, example_transform=STEPS)
    assert not processes(data)[1]
    assert os.getpid() not in processes(data, worker_init_fn=leave_a_mark)[0]["process"]
    data.example_transform = note_process
    assert os.getpid() not in processes(data)[0]["process"]


def test_threads_sets_how_many_work_at_once(tiny_root):
    meeting = threading.Barrier(5, timeout=60)

    class Meet(T.Transform):
        def apply(self, example, rng):
            return example | {"place": meeting.wait()}

    data = EmoHeVRDataset("dynamic-image", "test", tiny_root, example_transform=Meet())[:5]
    (batch,) = data.loader(5, threads=5)
    assert batch["place"].bincount().tolist() == [1] * 5
    data.example_transform = note_threads
    assert next(iter(data.loader(1, threads=6, num_workers=2)))["threads"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "threads must be from 1"),
        ({"memory_format": torch.channels_last_3d}, "for clips too"),
        ({"memory_format": "channels_last"}, "torch.channels_last"),
    ],
)
def test_bad_options_are_named(tiny_root, options, message):
    with pytest.raises(ValueError, match=message):
        EmoHeVRDataset("static-image", "test", tiny_root).loader(2, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda one: one | {"image": one["image"][: 9 + one["view"]]}, "image of several shapes"),
        (lambda one: one | {"extra": np.ones(1 + one["view"])}, "extra of several shapes"),
        (lambda one: one | {"extra": 1} if one["view"] else one, "extra for some examples only"),
    ],
)
def test_examples_that_make_no_batch_are_named(tiny_root, change, message):
    data = EmoHeVRDataset("static-image", "test", tiny_root, example_transform=change)
    with pytest.raises(ValueError, match=message):
        next(iter(data.loader(4)))


def test_normalize_never_passes_over_pixels(tiny_root):
    class AsTensor(T.Transform):
        def apply(self, example, rng):
            return example | {"image": torch.from_numpy(example["image"])}

    data = EmoHeVRDataset("static-image", "test", tiny_root)
    data.example_transform = T.Compose([AsTensor(), T.Normalize()])
    with pytest.raises(TypeError, match="image as a NumPy array"):
        next(iter(data.loader(2)))
    data.example_transform = T.Compose([lambda one: {"x": one["image"]}, T.Normalize()])
    for device in (None, "meta"):
        with pytest.raises(ValueError, match="'x' holds pixels"):
            next(iter(data.loader(2, device=device)))


def test_large_batches_begin_on_a_cache_line(tiny_root):
    batches = list(EmoHeVRDataset("dynamic-image", "test", tiny_root)[:8].loader(1))
    assert {batch["frames"].data_ptr() % 64 for batch in batches} == {0}


WITHOUT_OPENCV = """
import sys, torch
sys.modules["cv2"] = None
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset
data = EmoHeVRDataset("static-image", "test", sys.argv[1])
plain = next(iter(data.loader(3)))["image"]
data.example_transform = T.Compose([T.MirrorFlip(1), T.Normalize(0, 1)])
torch.testing.assert_close(next(iter(data.loader(3)))["image"], plain.flip(-1) / 255)
print(plain.is_contiguous(), int(plain[:, 0].sum()))
"""


@pytest.mark.slow
def test_loading_flipping_and_normalising_need_no_opencv(tiny_root, run_python):
    red = load("static-image", "test", tiny_root).batch(range(3))["image"][..., 0]
    assert run_python("-c", WITHOUT_OPENCV, tiny_root).stdout.split() == ["True", str(red.sum())]
