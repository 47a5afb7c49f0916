"""Every kind of dataset takes the same indices, and rejects the same."""

import numpy as np
import pandas
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import Subset

import emohevrdb
from emohevrdb.evaluation import sample_weights
from emohevrdb.torch import EmoHeVRDataset

MASK = np.arange(7) % 3 == 1
SELECTORS = {
    "core": lambda data, key: data[key].ids,
    "batch": lambda data, key: data.batch(key)["id"].tolist(),
    "torch": lambda data, key: EmoHeVRDataset(data)[key].ids,
}
VALID_KEYS = {
    "tensor": lambda ids: torch.tensor([1, 4]),
    "tensors": lambda ids: list(torch.tensor([1, -3])),
    "range": lambda ids: range(1, 7, 3),
    "mask": lambda ids: torch.from_numpy(MASK),
    "list mask": lambda ids: MASK.tolist(),
    "series mask": lambda ids: pandas.Series(MASK),
    "mask by id": lambda ids: pandas.Series(MASK, ids).iloc[::-1],
    "series of ids": lambda ids: pandas.Series(ids)[MASK],
    "bytes": lambda ids: [ids[1].encode(), ids[4].encode()],
}
INVALID_KEYS = {
    "np.where": (np.where(MASK), "one dimension"),
    "nonzero": (torch.from_numpy(MASK).nonzero(), "one dimension"),
    "ragged": ([[1], [2, 3]], "one dimension"),
    "bool and int": ([True, 2], "bool and int"),
    "int and string": ([1, "x"], "int and str"),
    "floats": (np.array([1.0]), "got float"),
    "short mask": (MASK[1:], "length 7, got 6"),
    "sorted table": (pandas.Series(MASK).sort_values(), "by id"),
    "out of range": ([0, 7], "7 is out of range"),
}


@pytest.fixture(scope="module")
def data(tiny_root):
    return emohevrdb.load("dynamic-activations", "test", tiny_root)


@pytest.mark.parametrize("name", VALID_KEYS)
def test_valid_keys(data, name):
    for select in SELECTORS.values():
        assert select(data, VALID_KEYS[name](data.ids)) == [data.ids[1], data.ids[4]]


@pytest.mark.parametrize("name", INVALID_KEYS)
def test_invalid_keys(data, name):
    key, message = INVALID_KEYS[name]
    for select in SELECTORS.values():
        with pytest.raises((IndexError, TypeError), match=message):
            select(data, key)


@pytest.mark.parametrize("key", [True, np.True_, 1.0, None, {1, 2}])
def test_invalid_single_keys(data, key):
    for dataset in data, EmoHeVRDataset(data):
        with pytest.raises(TypeError, match="integer or an id"):
            dataset[key]


@pytest.mark.parametrize("indices", [MASK, [0.5, 1.5]])
def test_the_indices_of_a_subset_are_not_coerced(data, indices):
    with pytest.raises(TypeError, match="integer or an id"):
        sample_weights(Subset(data, indices))


def test_the_hint_for_a_sorted_table_selects_its_rows(data):
    table = data.to_pandas().sort_values("label")
    mask = table["label"] < 2
    with pytest.raises(IndexError, match=r'data\[table\["id"\]\[mask\]\]'):
        data[mask]
    assert data[table["id"][mask]].labels.tolist() == [0, 1]


def test_batch_rejects_a_batch_size(data):
    with pytest.raises(TypeError, match=r"list of indices or ids, got 32.*loader\(batch_size\)"):
        data.batch(32)


def test_select_takes_the_values_of_any_framework(data):
    assert data.select(emotions=torch.tensor([2, 5])).ids == data.select(emotions=[2, 5]).ids
    assert data.select(ids=data.ids[2].encode()).ids == [data.ids[2]]


def test_frame_indices(tiny_root):
    clip = emohevrdb.load("dynamic-image", "test", tiny_root)[0]
    frames = clip.read_pixels(torch.tensor([3, -1]))["frames"]
    assert np.array_equal(frames, clip.frames[[3, 29]])
    with pytest.raises(IndexError, match="one dimension"):
        clip.read_pixels(np.where(np.arange(30) < 2))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.integers(-7, 6)) | st.slices(7) | st.lists(st.booleans(), min_size=7, max_size=7)
)
def test_indices_select_as_in_numpy(data, key):
    assert data[key].ids == np.array(data.ids)[key].tolist()
