"""Pickles that users stored with an earlier release still work."""

import pickle
from pathlib import Path

import numpy as np

import emohevrdb
from emohevrdb import transforms as T
from tests.transforms import released, released_model_ready
from tests.transforms.examples import assert_same


def stored(name):
    parts = pickle.loads(Path(__file__).with_name("released.pickle").read_bytes())
    return pickle.loads(parts[name])


def test_transforms_act_as_new_ones_do(tiny_root):
    clip = emohevrdb.load("dynamic-multimodal", "test", tiny_root)[0].to_example()
    landmarks = np.full((68, 2), 100.0)
    landmarks[[0, 16, 19, 24]] = (20, 100), (200, 100), (60, 40), (160, 40)
    for old, new in zip(stored("transforms"), released.transforms(), strict=True):
        example = clip | {"landmarks": landmarks} if isinstance(new, T.EyeRegionCrop) else clip
        assert_same(old(example, 7), new(example, 7))


def test_constants_are_the_same_objects():
    for old, new in zip(stored("constants"), released.constants(), strict=True):
        assert old is new


def test_scores_are_whole():
    old, new = stored("scores"), released.scores()
    assert old.samples == new.samples
    assert old.to_dict() == new.to_dict()


def test_model_ready_transforms_and_examples_act_as_new_ones_do(tiny_root):
    stored = pickle.loads(Path(released_model_ready.__file__).with_suffix(".pickle").read_bytes())
    clip = emohevrdb.load("dynamic-multimodal", "test", tiny_root)[0].to_example()
    for old, new in zip(stored["transforms"], released_model_ready.make_transforms(), strict=True):
        assert_same(old(clip, 7), new(clip, 7))
    assert repr(stored["detector"].detector) == "FaceDetector('model.tflite')"
    assert T.Prefix(2)(stored["example"])["step"].tolist() == [0, 1]

    expected = T.Compose([T.Prefix(2), T.Resize(16), T.Normalize()])(clip)["frames"]
    assert np.array_equal(
        stored["for_huggingface"]({"frames": [clip["frames"]]})["frames"][0], expected
    )
    paths = emohevrdb.load("dynamic-image", "test", tiny_root)[0].paths
    batch = stored["decoder"]({"frames": [[{"bytes": None, "path": path} for path in paths]]})
    assert np.array_equal(batch["frames"][0], expected.transpose(0, 3, 1, 2))
