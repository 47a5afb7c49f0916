"""A function that takes a loaded dataset takes PyTorch's wrappers of it too."""

import numpy as np
import pytest
import torch
from matplotlib import pyplot
from torch.utils.data import Subset, TensorDataset

import emohevrdb
from emohevrdb.core.sources import find_source
from emohevrdb.evaluation import class_weights
from emohevrdb.torch import EmoHeVRDataset

CHOSEN = [9, 2, 5]


@pytest.fixture(scope="module")
def loaded(tiny_root):
    return emohevrdb.load("static-multimodal", "test", tiny_root)


@pytest.fixture(params=["torch", "cached", "subset", "subset of torch", "ids", "nested"])
def wrapped(request, loaded, tmp_path):
    """The chosen samples, behind a transform that would show."""
    blank = {"transform": torch.zeros_like}
    whole = EmoHeVRDataset(loaded, **blank)
    return {
        "torch": lambda: EmoHeVRDataset(loaded[CHOSEN], **blank),
        "cached": lambda: EmoHeVRDataset(loaded[CHOSEN], cache_dir=tmp_path / "pixels", **blank),
        "subset": lambda: Subset(loaded, CHOSEN),
        "subset of torch": lambda: Subset(whole, torch.tensor(CHOSEN)),
        "ids": lambda: Subset(whole, loaded[CHOSEN].ids),
        "nested": lambda: Subset(Subset(whole, [2, 0, 5, 9]), np.array([3, 0, 2])),
    }[request.param]()


def test_plot_draws_the_samples(wrapped, loaded):
    def pixels(dataset):
        figure = emohevrdb.plot(dataset)
        pyplot.close(figure)
        return [image.get_array() for axes in figure.axes for image in axes.images]

    expected = pixels(loaded[CHOSEN])
    assert len(expected) == len(CHOSEN)
    np.testing.assert_array_equal(pixels(wrapped), expected)


def test_export_writes_the_samples(wrapped, loaded, tmp_path):
    expected = emohevrdb.export(loaded[CHOSEN], tmp_path / "a.parquet")
    assert emohevrdb.export(wrapped, tmp_path / "b.parquet").read_bytes() == expected.read_bytes()
    with pytest.raises(TypeError, match="already has its split"):
        emohevrdb.export(wrapped, tmp_path / "c.parquet", split="train")


def test_an_empty_subset_is_found_and_then_refused(loaded, tmp_path):
    empty = Subset(EmoHeVRDataset(loaded), [])
    assert find_source(empty).ids == []
    for use in (emohevrdb.plot, class_weights, lambda data: emohevrdb.export(data, tmp_path / "a")):
        with pytest.raises(ValueError, match=r"empty|nothing"):
            use(empty)


def test_other_data_is_refused(tmp_path):
    other = Subset(TensorDataset(torch.zeros(3)), [0])
    assert [find_source(item) for item in (other, "static-image", tmp_path, None)] == [None] * 4
    for use in (emohevrdb.plot, class_weights, lambda data: emohevrdb.export(data, tmp_path / "a")):
        with pytest.raises(TypeError, match=r"not (a )?Subset"):
            use(other)
