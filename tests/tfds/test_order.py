"""Unshuffled, a split has the order of `emohevrdb.load`. Shuffled, it is well mixed."""

import numpy as np
import pytest
import tensorflow_datasets as tfds

import emohevrdb

SLICES = {
    "train": lambda ids: ids,
    "train[:80%]": lambda ids: ids[:27],
    "train[80%:]": lambda ids: ids[27:],
    "train[5:33]": lambda ids: ids[5:33],
    "train[-1:]": lambda ids: ids[-1:],
    "train[:2]+train[31:]": lambda ids: ids[:2] + ids[31:],
}
ID_ONLY = tfds.decode.PartialDecoding({"id", "participant", "reenactment_id"})


@pytest.mark.parametrize("task", ["static-image", "dynamic-image"])
@pytest.mark.parametrize(
    ("through", "file_format"),
    [
        (tfds.load, "tfrecord"),
        (tfds.load, "parquet"),
        (tfds.data_source, "array_record"),
        (tfds.data_source, "parquet"),
    ],
)
def test_slices_are_exact_cuts_of_loads_order(load, tiny_root, task, through, file_format):
    ids = emohevrdb.load(task, "train", tiny_root).ids
    parts = load(task, options={"file_format": file_format}, through=through, split=list(SLICES))
    for part, cut in zip(parts, SLICES.values(), strict=True):
        rows = tfds.as_numpy(part) if through is tfds.load else part
        assert [row["id"].decode() for row in rows] == cut(ids)
        assert len(part) == len(cut(ids))
        if through is tfds.data_source:
            assert part.__getitems__([len(part) - 1])[0]["id"].decode() == cut(ids)[-1]


def test_outputs_in_order_fit_the_ids_of_load(load, tiny_root):
    test = emohevrdb.load("static-image", "test", tiny_root)
    labels = np.concatenate([label for _, label in load(as_supervised=True, batch_size=4)])
    assert emohevrdb.evaluate(test, zip(test.ids, labels, strict=True)).accuracy == 1


@pytest.mark.parametrize("split", ["train+validation", "test+train"])
def test_a_sum_of_splits_has_the_order_of_load(load, tiny_root, split):
    data = emohevrdb.load("static-image", split, tiny_root)
    rows = tfds.as_numpy(load("static-image", split=split))
    assert [row["id"].decode() for row in rows] == data.ids


@pytest.mark.full
def test_shuffled_clips_are_nearly_as_mixed_as_a_permutation(load, full_root):
    config = tfds.ReadConfig(shuffle_seed=0)
    options = {"shuffle_files": True, "decoders": ID_ONLY, "read_config": config}
    rows = tfds.as_numpy(load("dynamic-image", full_root, split="train", **options))
    people = np.array([row["participant"] for row in rows])

    def people_per_batch(order):
        return np.mean([len(set(order[at : at + 32])) for at in range(0, len(order) - 31, 32)])

    ideal = people_per_batch(np.random.default_rng(0).permutation(people))
    print(f"{people_per_batch(people):.1f} people a batch, against {ideal:.1f}")
    assert people_per_batch(people) > 0.85 * ideal


def test_without_a_root_it_says_where_one_goes():
    with pytest.raises(emohevrdb.NotFoundError, match="builder_kwargs"):
        tfds.load("emohevrdb/static-image")
