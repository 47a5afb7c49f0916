"""`Resize`, `Normalize` and the passes over pixels, against torchvision, Pillow and NumPy."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import v2

from emohevrdb import transforms as T
from emohevrdb.pipeline import copying
from emohevrdb.pipeline.collation import Layout
from tests.transforms.examples import SEEDED, assert_same, noise, numbered_clip, waves

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
sides = st.integers(1, 20)


@pytest.mark.parametrize("arguments", [(), ((0.1, 0.5, 0.9), (1, 0.2, 0.3)), (0.5, 0.25)])
def test_normalize_equals_torchvisions(arguments):
    clip = numbered_clip(4) | {"frames": noise(4, 16, 20, 3)}
    mean, std = (np.ravel(values).tolist() for values in arguments or IMAGENET)
    theirs = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(mean, std)])
    result = pickle.loads(pickle.dumps(T.Normalize(*arguments)))(clip)
    for name in ("frames", "side_frames"):
        expected = theirs(torch.from_numpy(clip[name]).movedim(-1, -3)).movedim(-3, -1)
        torch.testing.assert_close(torch.from_numpy(result[name]), expected, rtol=0, atol=1e-6)
    assert result["activations"] is clip["activations"]


def test_normalize_refuses_pixels_that_it_would_misread():
    still = {"image": noise(8, 8, 3)}
    with pytest.raises(ValueError, match="uint8 pixels, not float32"):
        T.Compose([T.Normalize(), T.Normalize()])(still)
    with pytest.raises(ValueError, match="for 3 channels, but the pixels have 6"):
        T.Compose([T.MappedLBP(2, keep_rgb=True), T.Normalize()])(still)
    steps = [T.MappedLBP(2, keep_rgb=True), T.Resize(4), T.Normalize(0, 1)]
    assert T.Compose(steps)(still)["image"].shape == (4, 4, 6)


@pytest.mark.parametrize("size", [28, 64, 112, 160, 223, 299, (300, 75), (50, 224)])
def test_resize_is_close_to_pillows(size):
    image = waves(224, 224)
    height, width = np.broadcast_to(size, 2).tolist()
    expected = Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR)
    difference = T.Resize(size)({"image": image})["image"] - np.asarray(expected, float)
    assert abs(difference).mean() < 0.5
    assert abs(difference[1:-1, 1:-1]).max() <= 2


@pytest.mark.parametrize("size", [20, 50, 75, 100, (300, 75)])
def test_resize_turns_fine_stripes_grey(size):
    stripes = np.zeros((224, 224, 3), np.uint8)
    stripes[:, ::2] = 255
    assert abs(T.Resize(size)({"image": stripes})["image"] - 127.5).max() < 16


def test_resize_treats_each_frame_of_each_view_as_a_still():
    clip = numbered_clip(3) | {"frames": noise(3, 30, 40, 3), "side_frames": noise(3, 9, 9, 3)}
    result = T.Resize(12)(clip)
    for name in ("frames", "side_frames"):
        stills = [T.Resize((12, 12))({"image": frame})["image"] for frame in clip[name]]
        np.testing.assert_array_equal(result[name], stills)
    with pytest.raises(ValueError, match="keypoints behind"):
        T.Resize(12)(clip | {"keypoints": np.ones((4, 2))})


@pytest.mark.parametrize("has_opencv", [True, False])
@SEEDED
@given(
    shape=st.tuples(st.integers(1, 3), sides, sides, st.sampled_from([1, 3, 6, 11])),
    is_planar=st.booleans(),
    step=st.sampled_from([1, -1]),
    dtype=st.sampled_from(["uint8", "float32", "float16", "int64"]),
)
def test_the_passes_equal_numpys(has_opencv, shape, is_planar, step, dtype):
    levels = noise(*shape)[:, ::step]
    pixels, layout = levels.astype(dtype, copy=False), Layout(is_planar, np.zeros)
    scales, offsets = np.random.default_rng(0).random((2, shape[-1]), np.float32)
    with pytest.MonkeyPatch.context() as patch:
        if not has_opencv:
            patch.setattr(copying, "_import_opencv", lambda: None)
        copying.mirror_pixels(pixels, mirrored := np.empty(shape, dtype))
        np.testing.assert_array_equal(mirrored, pixels[:, :, ::-1], strict=True)
        for count in (slice(None), 0):  # a clip and a still
            copied, scaled = (layout.empty((2, *shape), kind) for kind in (dtype, "float32"))
            copying.copy_into(copied[1, count], pixels[count])
            copying.scale_into(scaled[1, count], levels[count], scales.tolist(), offsets.tolist())
            np.testing.assert_array_equal(copied[1, count], pixels[count])
            np.testing.assert_allclose(scaled[1, count], levels[count] * scales + offsets, 1e-6)
            assert not copied[0].any() and not scaled[0].any()


def test_compose_takes_plain_functions():
    def darken(example):
        return example | {"frames": example["frames"] // 2}

    clip = numbered_clip(6) | {"frames": noise(6, 8, 8, 3)}
    steps = T.Compose([T.Prefix(2), darken, T.MirrorFlip(1)])
    assert_same(steps(clip), T.MirrorFlip(1)(darken(T.Prefix(2)(clip))))
    with pytest.raises(TypeError, match="<lambda> must return the example as a dict, not a None"):
        T.Compose([lambda example: None])(clip)
    with pytest.raises(ValueError, match="'video' holds pixels"):
        T.Compose([lambda example: {"video": example["frames"]}, T.MirrorFlip()])(clip)
    with pytest.raises(TypeError, match="RandomRotation of torchvision takes pixels"):
        T.Compose([T.Prefix(2), torch.nn.Sequential(v2.RandomRotation(9))])
