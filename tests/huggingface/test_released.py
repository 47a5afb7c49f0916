"""Pickles that users stored with an earlier release still work."""

import pickle

import numpy as np
from datasets import load_dataset

import emohevrdb
from emohevrdb.huggingface import BatchDecoder, prepare
from tests.transforms.test_released import stored


def test_stored_transforms_for_hugging_face(tiny_root):
    on_pillow_images, decoder = stored("for_huggingface")
    expected = emohevrdb.load("dynamic-image", "test", tiny_root)[0].frames[:2]
    folder = prepare(tiny_root, tasks="dynamic-image")
    rows = load_dataset(folder, "dynamic-image", split="test")
    np.testing.assert_array_equal(rows.with_transform(on_pillow_images)[0]["frames"], expected)
    undecoded = rows.with_format("arrow")[:1].to_pydict()
    np.testing.assert_array_equal(decoder(undecoded)["frames"][0], expected.transpose(0, 3, 1, 2))


def test_a_decoder_s_pickle_names_no_private_module():
    assert b"_support" not in pickle.dumps(BatchDecoder())
