"""A user's own fields in exports, read back by other libraries."""

import datasets
import numpy as np
import pandas
import pytest

import emohevrdb

OWN = ("weight", "is_anger", "soft", "per_frame", "maps", "tag")


@pytest.fixture(scope="module")
def data(tiny_root):
    data, rng = (
        emohevrdb.load("dynamic-activations", "val+test", tiny_root),
        np.random.default_rng(0),
    )
    shapes = {"weight": (), "soft": (7,), "per_frame": (30, 2), "maps": (2, 3, 4)}
    for name, shape in shapes.items():
        data = data.with_field(name, rng.random((len(data), *shape), np.float32))
    return data.with_field("is_anger", data.labels == 0).with_field("tag", data.ids)


def test_a_folder_holds_them(data, tmp_path):
    test = data[data.column("split") == "test"]
    for values in test.column("weight"), test.column("weight") + 1:  # no stale cache
        test = test.with_field("weight", values, overwrite=True)
        folder = emohevrdb.export(test, tmp_path / "export", overwrite=True, progress=False)
        rows = datasets.load_dataset(str(folder), "dynamic-activations", split="test")[:]
        for name in OWN:
            assert np.array_equal(rows[name], test.column(name)), name


def test_files_hold_them(data, tmp_path):
    table = pandas.read_parquet(emohevrdb.export(data, tmp_path / "a.parquet", progress=False))
    assert np.array_equal(np.stack(table["soft"]), data.column("soft"))
    assert table["tag"].tolist() == data.ids
    with np.load(emohevrdb.export(data, tmp_path / "a.npz", progress=False)) as arrays:
        for name in OWN:
            assert np.array_equal(arrays[name], data.column(name)), name


def test_none_is_dropped_silently(data, tmp_path):
    with pytest.raises(ValueError, match="no place for your fields"):
        emohevrdb.export(data, tmp_path / "a.csv")
    with pytest.raises(ValueError, match="needs the name 'notice'"):
        emohevrdb.export(data.with_field("notice", data.ids), tmp_path / "a.npz")
    assert not list(tmp_path.iterdir())
