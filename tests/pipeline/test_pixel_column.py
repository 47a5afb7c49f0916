"""Composed selections and warps give the result of the separate steps, for less work."""

from copy import copy

import numpy as np
import pytest
import simplejpeg
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.pipeline.opencv import cv2
from tests.transforms.examples import SEEDED, assert_same, noise, numbered_clip, waves

GEOMETRY = [
    T.MirrorFlip(),
    T.Resize(48),
    T.Resize((70, 120)),
    T.LowerFaceCrop(0.25, size=None),
    T.LowerFaceCrop(0.5, size=(60, 60)),
    T.Rectify([(2, 1), (44, 4), (40, 22), (1, 20)], size=(40, 50)),
    T.StaticAugmentation(max_contrast=0),
    T.ClipAugmentation(max_contrast=0, solarize_p=0, min_crop_side=0.6),
]
SELECTIONS = [
    T.Subsample(4),
    T.Prefix(5),
    T.Window(3, 2),
    T.FixedShuffle(),
    T.Resample(20, 6),
    T.TemporalMean(),
    T.MirrorFlip(),
    T.ClipAugmentation(max_contrast=0, mask_p=0, repeat_p=0.4),
]


def separate(steps):
    """A function between two transforms keeps them from being composed."""
    return T.Compose(part for step in steps for part in (step, copy))


def count_calls(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


@settings(SEEDED, max_examples=150)
@given(st.lists(st.sampled_from(GEOMETRY), min_size=2, max_size=3), st.integers(0, 2**32))
def test_composed_warps_match_separate_ones(steps, seed):
    still = {"image": waves(96, 96)}
    errors = abs(
        T.Compose(steps)(still, seed)["image"] - separate(steps)(still, seed)["image"].astype(int)
    )
    assert np.median(errors) <= 1  # a crop may move by a fraction of a pixel
    assert errors.mean() < 4  # and so may the edge of the black fill


@settings(SEEDED, max_examples=100)
@given(st.lists(st.sampled_from(SELECTIONS), min_size=2, max_size=4), st.integers(0, 2**32))
def test_composed_selections_equal_separate_ones(steps, seed):
    assume(steps.count(SELECTIONS[-1]) + steps.count(SELECTIONS[-2]) < 2)  # warps round differently
    clip = numbered_clip(12, reference=9) | {"frames": noise(12, 4, 6, 3)}
    try:
        expected = separate(steps)(clip, seed)
    except ValueError:  # the order is invalid
        assume(False)
    assert_same(T.Compose(steps)(clip, seed), expected)


def test_only_the_remaining_frames_are_decoded_and_warped_once(tiny_root, monkeypatch):
    sample = emohevrdb.load("dynamic-image", root=tiny_root)[0]
    decodes = count_calls(monkeypatch, simplejpeg, "decode_jpeg")
    warps = count_calls(monkeypatch, cv2, "warpAffine")
    steps = [T.MirrorFlip(), T.ClipAugmentation(mask_p=1), T.Subsample(8), T.Resize(160)]
    assert T.Compose(steps).read(sample, 0)["frames"].shape == (8, 160, 160, 3)
    assert len(decodes) == 8
    assert [arguments[2] for arguments in warps] == [(160, 160)] * 8


@pytest.mark.parametrize("size", [30, 56, 96, 112, 128])
def test_a_composed_warp_is_antialiased(size):
    stripes = np.zeros((224, 224, 3), np.uint8)
    stripes[:, ::2] = 255
    steps = T.Compose([T.StaticAugmentation(max_contrast=0, max_brightness=0), T.Resize(size)])
    centre = steps({"image": stripes}, 0)["image"][size // 3 : -size // 3, size // 3 : -size // 3]
    assert abs(centre - 127.5).max() < 45  # 127.5 without a filter


def test_a_reduced_resolution_is_not_restored():
    still, steps = {"image": noise(64, 64, 3)}, [T.Resize(8), T.Resize(64)]
    assert_same(T.Compose(steps)(still), separate(steps)(still))


def test_a_users_selection_cannot_read_pixels_by_mistake():
    class Brightest(T.FrameSelection):
        def choose(self, example, rng):
            assert len(example["frames"]) == 30
            return [np.mean(example["frames"], axis=(1, 2, 3)).argmax()]

    with pytest.raises(TypeError, match="Override apply instead"):
        Brightest()(numbered_clip())


def test_a_subclass_may_extend_a_built_in_selection():
    class Reversed(T.Window):
        def choose(self, example, rng):
            return super().choose(example, rng)[::-1]

    result = T.Compose([T.Resize(2), Reversed(2)])(numbered_clip())
    assert (result["frames"][:, 0, 0, 0].tolist(), result["reference_index"]) == ([29, 28, 27], 0)
