import gc
import multiprocessing
import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, Subset, default_collate, random_split

from emohevrdb import CorruptFileError, load
from emohevrdb.torch import EmoHeVRDataset
from tests.torch.subclasses import Draw, Pairs
from tests.trees import SI, TASKS, first

START_METHODS = [m for m in ("fork", "spawn") if m in multiprocessing.get_all_start_methods()]
LOADERS = {"ours": lambda data, *a, **k: data.loader(*a, **k), "stock": DataLoader}
both_loaders = pytest.mark.parametrize("make", LOADERS.values(), ids=LOADERS)


def assert_same_batches(found, expected):
    for batch, wanted in zip(found, expected, strict=True):
        assert list(batch) == list(wanted)
        for name, value in wanted.items():
            if isinstance(value, torch.Tensor):
                assert batch[name].dtype == value.dtype
                assert torch.equal(batch[name], value)
            else:
                assert batch[name] == value


def one_by_one(data, size):
    examples = [data[position] for position in range(len(data))]
    return [default_collate(examples[at : at + size]) for at in range(0, len(data), size)]


@both_loaders
@pytest.mark.parametrize("task", TASKS)
def test_batches_equal_collated_examples(tiny_root, task, make):
    data = EmoHeVRDataset(task, "test", tiny_root)
    loader = make(data, 4)
    assert isinstance(loader, DataLoader)
    assert len(iter(loader)) == len(loader)
    assert_same_batches(loader, one_by_one(data, 4))


def test_each_epoch_is_shuffled_anew_and_reseeding_repeats_them(tiny_root):
    data = EmoHeVRDataset("static-image", "train", tiny_root)
    loader = data.loader(5, shuffle=True, drop_last=True)

    def read_two_epochs(seed, loader=loader):
        torch.manual_seed(seed)
        return [[id_ for batch in loader for id_ in batch["id"]] for _ in range(2)]

    epochs = read_two_epochs(1)
    assert epochs[0] != epochs[1]
    assert len(set(epochs[0])) == len(data) // 5 * 5
    assert read_two_epochs(1) == epochs != read_two_epochs(2)
    assert read_two_epochs(3) == read_two_epochs(3, data.loader(5, shuffle=True, drop_last=True))


@pytest.mark.parametrize("method", START_METHODS)
def test_workers_after_a_read_in_the_parent(tiny_root, tmp_path, method):
    plain = EmoHeVRDataset("dynamic-multimodal", "test", tiny_root)
    cached = EmoHeVRDataset("dynamic-multimodal", "test", tiny_root, cache_dir=tmp_path)
    data = ConcatDataset([Subset(plain, [5, 2, 5]), Subset(cached, [1, 0, 3])])
    expected = one_by_one(data, 2)
    assert expected[0]["id"] == [plain.ids[5], plain.ids[2]]
    loader = DataLoader(data, 2, num_workers=2, multiprocessing_context=method, timeout=300)
    assert_same_batches(loader, expected)
    assert len(pickle.dumps(cached)) < 224 * 224 * 3


def test_a_subclass_is_honoured_in_batches(tiny_root):
    data = Pairs("static-image", "test", tiny_root)
    wrapped = [data, Subset(data, range(9)), ConcatDataset([data]), random_split(data, [9, 5])[0]]
    for loader in [data.loader(3), *(DataLoader(each, 3) for each in wrapped)]:
        images, labels = next(iter(loader))
        assert (images.shape, labels.shape) == ((3, 3, 224, 224), (3,))


@both_loaders
def test_transform_gets_a_whole_channels_first_clip_last(tiny_root, make):
    data = EmoHeVRDataset(
        "dynamic-image",
        "test",
        tiny_root,
        view="paired",
        example_transform=lambda example: example | {"frames": example["frames"][:, ::-1]},
        transform=lambda clip: clip[:4, :, :8].float(),
    )
    batch, sample = next(iter(make(data, 2))), data.source[1]
    assert np.array_equal(batch["frames"][1], sample.frames[:4, :-9:-1].transpose(0, 3, 1, 2))
    assert batch["side_frames"].shape == (2, 4, 3, 8, 224)


def test_our_transforms_are_refused_as_transform(tiny_root):
    with pytest.raises(TypeError, match="example_transform="):
        EmoHeVRDataset("static-image", "test", tiny_root, transform=Draw())


@both_loaders
@pytest.mark.parametrize("workers", [0, 2])
def test_draws_differ_everywhere_and_repeat_under_one_seed(tiny_root, make, workers):
    data = EmoHeVRDataset("static-activations", "test", tiny_root, example_transform=Draw())

    def two_epochs():
        torch.manual_seed(3)
        loader = make(data, 2, sampler=[0] * 8, num_workers=workers)
        return torch.cat([batch["draw"] for _ in range(2) for batch in loader]).tolist()

    draws = two_epochs()
    assert len(set(draws)) == 16
    assert two_epochs() == draws


@both_loaders
@pytest.mark.parametrize("cached", [False, True])
def test_a_kept_batch_is_never_overwritten(tiny_root, tmp_path, make, cached):
    data = EmoHeVRDataset(
        "dynamic-image", "test", tiny_root, cache_dir=tmp_path if cached else None
    )
    loader = make(data, 2)
    # Only a small view of each batch stays alive.
    kept = [batch["frames"][1, 7].numpy()[::2] for batch in loader]
    for _ in range(2):
        for batch in loader:
            batch["frames"].zero_()
        gc.collect()
    for number, view in enumerate(kept):
        assert np.array_equal(view, data.source[2 * number + 1].frames[7].transpose(2, 0, 1)[::2])
        assert view.any()


@pytest.mark.parametrize("workers", [0, 1])
def test_damage_surfaces_as_our_error(tiny_copy, workers):
    path = first(tiny_copy, f"{SI}/test_set/Fear/*")
    path.write_bytes(b"")
    with pytest.raises(CorruptFileError, match=path.name):
        list(EmoHeVRDataset("static-image", "test", tiny_copy).loader(4, num_workers=workers))


def test_a_loaded_selection_can_be_wrapped(tiny_root):
    angry = load("static-image", "train", tiny_root).select(emotions="anger")
    assert EmoHeVRDataset(angry).ids == angry.ids
    assert EmoHeVRDataset("static-image", "train", tiny_root).select(emotions=0).ids == angry.ids


def test_a_collate_function_gets_ordinary_tensors(tiny_root):
    data = EmoHeVRDataset("static-image", "test", tiny_root)
    examples = next(iter(DataLoader(data, 3, collate_fn=list)))
    assert [type(example["image"]) for example in examples] == [torch.Tensor] * 3


@pytest.mark.parametrize(
    "change",
    [
        lambda example: example | {"weight": 0.5, "notes": {"seen": True}},
        lambda example: example | {"image": example["image"][::-1, :100]},
        lambda example: example | {"image": example["image"] / np.float32(255)},
        lambda example: example | {"image": torch.from_numpy(example["image"][..., 0])},
        lambda example: {"image": example["image"]},
        lambda example: {"label": example["label"]},
    ],
)
def test_both_loaders_collate_whatever_a_function_gives(tiny_root, change):
    data = EmoHeVRDataset("static-image", "test", tiny_root, example_transform=change)
    threaded, stock = next(iter(data.loader(3))), next(iter(DataLoader(data, 3)))
    assert list(threaded) == list(stock)
    for name in stock.keys() - {"id", "reenactment_id"}:
        torch.testing.assert_close(threaded[name], stock[name], rtol=0, atol=0)
