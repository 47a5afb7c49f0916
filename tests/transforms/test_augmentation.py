from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as F

from emohevrdb import transforms as T
from emohevrdb.pipeline.seeds import BatchRng, derive_seeds
from emohevrdb.transforms.base import sample_seeds
from tests.transforms.examples import (
    SEEDED,
    START_MS,
    assert_same,
    frame_numbers,
    noise,
    numbered_clip,
    waves,
)

BILINEAR = InterpolationMode.BILINEAR
SAME_LOOK = {"flip_p": 0, "max_degrees": 0, "max_contrast": 0, "max_brightness": 0}
ONLY_TIME = SAME_LOOK | {"min_crop_side": 1, "solarize_p": 0}
NO_TIME = {"max_roll": 0, "repeat_p": 0, "mask_p": 0}
seeds = st.integers(0, 2**32)


def sample_params(recipe, seeds):
    """The geometry and the colours, each with a last axis for the samples."""
    rng = BatchRng(seeds, 0)
    return vars(recipe._sample_geometry(rng)) | vars(recipe._sample_colors(rng))


def get_params(recipe, seed):
    """What `recipe(example, seed)` applies."""
    params = sample_params(recipe, sample_seeds(np.random.default_rng(seed)))
    return SimpleNamespace(**{name: np.squeeze(value).tolist() for name, value in params.items()})


def step_by_step(image, params):
    """A recipe's geometry in torchvision, one operation at a time. A fourth channel marks cover."""
    height, width = image.shape[:2]
    x = torch.from_numpy(np.dstack([image, np.ones((height, width))])).float().movedim(-1, 0)
    rows, columns = int(height * params.crop_sides), int(width * params.crop_sides)
    left = int(params.crop_offsets[0] * (width - columns + 1))
    top = int(params.crop_offsets[1] * (height - rows + 1))
    x = F.resized_crop(x, top, left, rows, columns, [height, width])
    x = F.horizontal_flip(x) if params.is_flipped else x
    x = F.affine(x, 0, [params.shifts[0] * width, params.shifts[1] * height], 1, [0], BILINEAR)
    x = F.rotate(x, params.degrees, BILINEAR)
    x = F.affine(x, 0, [0, 0], 1 / params.fields_of_view, [0], BILINEAR)
    return x[:3].movedim(0, -1).numpy(), x[3].numpy()


@pytest.mark.parametrize(
    "recipe",
    [
        T.StaticAugmentation(max_contrast=0, max_brightness=0),
        T.ClipAugmentation(max_contrast=0, max_brightness=0, solarize_p=0),
    ],
    ids=["static", "clip"],
)
@SEEDED
@given(seed=seeds)
def test_one_warp_equals_torchvision_step_by_step(recipe, seed):
    image = waves(72, 96)
    expected, cover = step_by_step(image, get_params(recipe, seed))
    result = recipe({"image": image}, seed)["image"]
    inside = -torch.max_pool2d(-torch.from_numpy(cover)[None], 3, 1, 1)[0].numpy() > 0.999
    inside[[0, -1]] = inside[:, [0, -1]] = False
    assert inside.mean() > 0.5
    assert abs(result - expected)[inside].max() < 2
    if isinstance(recipe, T.ClipAugmentation):  # nothing from outside the crop comes back in
        outside = torch.max_pool2d(torch.from_numpy(cover)[None], 3, 1, 1)[0].numpy() == 0
        assert not result[outside].any()


@SEEDED
@given(seeds)
def test_tone_follows_its_definition(seed):
    recipe = T.ClipAugmentation(flip_p=0, max_degrees=0, min_crop_side=1, solarize_p=0, **NO_TIME)
    params = get_params(recipe, seed)
    frames = noise(3, 9, 11, 3, seed=seed) // np.array([1, 2, 8], np.uint8)
    mean = frames.mean(axis=(0, 1, 2))
    expected = ((frames - mean) * params.contrast + mean + params.brightness).clip(0, 255)
    assert abs(recipe({"frames": frames}, seed)["frames"] - expected).max() < 0.75


def test_static_augmentation_clips_between_contrast_and_brightness():
    """As Keras's two layers do. Only the tone changes, so the ramp shows both of its ends."""
    recipe = T.StaticAugmentation(flip_p=0, max_degrees=0, max_shift=0, max_zoom=0)
    ramp = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    for seed in range(40):
        levels = recipe({"image": ramp}, seed)["image"].ravel()[::3].astype(float)
        gain, offset = np.polyfit(np.arange(60, 196), levels[60:196], 1)
        brightness = offset - (1 - gain) * 127.5
        contrasted = ((np.arange(256) - 127.5) * gain + 127.5).clip(0, 255)
        assert abs(levels - (contrasted + brightness).clip(0, 255)).max() < 2


def test_solarising_equals_torchvision():
    frames, recipe = (
        noise(2, 16, 16, 3),
        T.ClipAugmentation(**ONLY_TIME | NO_TIME | {"solarize_p": 1}),
    )
    threshold = int(get_params(recipe, 0).solarize_thresholds) + 1
    expected = F.solarize(torch.from_numpy(frames), threshold).numpy()
    np.testing.assert_array_equal(recipe({"frames": frames}, 0)["frames"], expected)


def test_parameters_span_the_published_ranges():
    def check_ranges(recipe, solarize_p, **expected):
        params = sample_params(recipe, derive_seeds(0, np.arange(5000)))
        assert params["is_flipped"].mean() == pytest.approx(0.5, abs=0.03)
        assert np.isfinite(params["solarize_thresholds"]).mean() == pytest.approx(
            solarize_p, rel=0.2
        )
        for name, (low, high) in expected.items():
            values = params[name][np.isfinite(params[name])]
            quantiles = np.quantile(values, [0, 0.5, 1])
            assert quantiles == pytest.approx(
                (low, (low + high) / 2, high), abs=(high - low) / 15
            ), name
        correlations = np.corrcoef([params[name] for name in ("degrees", "contrast", "brightness")])
        assert abs(correlations - np.eye(3)).max() < 0.05

    check_ranges(
        T.StaticAugmentation(),
        solarize_p=0,
        shifts=(-0.05, 0.05),
        degrees=(-36, 36),
        fields_of_view=(0.9, 1.1),
        contrast=(0.9, 1.1),
        brightness=(-25.5, 25.5),
    )
    check_ranges(
        T.ClipAugmentation(),
        solarize_p=0.05,
        crop_sides=(0.9, 1),
        crop_offsets=(0, 1),
        degrees=(-30, 30),
        contrast=(0.9, 1.1),
        brightness=(-20, 20),
        solarize_thresholds=(120, 160),
    )


@pytest.mark.parametrize("recipe", [T.StaticAugmentation(), T.ClipAugmentation()])
@SEEDED
@given(seed=seeds)
def test_one_draw_serves_all_frames_and_both_views(recipe, seed):
    frames = np.stack([waves(16, 20)] * 6)
    result = recipe({"frames": frames, "side_frames": frames}, seed)
    assert (result["frames"] == result["frames"][0]).all()
    assert (result["side_frames"] == result["frames"]).all()


def test_activations_flip_with_the_pixels():
    still = {"image": noise(8, 10, 3), "activations": np.arange(63, dtype=np.float32)}
    options = SAME_LOOK | {"flip_p": 1}
    for recipe in (
        T.StaticAugmentation(**options, max_shift=0, max_zoom=0),
        T.ClipAugmentation(**ONLY_TIME | options),
    ):
        assert_same(recipe(still), T.MirrorFlip(1)(still))
    for seed in range(20):
        is_flipped = get_params(T.ClipAugmentation(), seed).is_flipped
        assert T.ClipAugmentation()(still, seed)["activations"][0] == is_flipped


@pytest.mark.parametrize("recipe", [T.StaticAugmentation, T.ClipAugmentation])
@SEEDED
@given(seed=seeds)
def test_leaving_the_activations_changes_nothing_else(recipe, seed):
    values = np.random.default_rng(0).random((30, 63), np.float32)
    clip = numbered_clip() | {"activations": values}
    expected = recipe()(clip, seed) | {"activations": values.copy()}
    assert_same(recipe(leave_activations=True)(clip, seed), expected)


def test_roll_and_repeats_keep_the_fields_together():
    recipe, rolls, repeats = T.ClipAugmentation(**ONLY_TIME, mask_p=0), set(), []
    for seed in range(150):
        result = recipe(numbered_clip(reference=20), seed)
        frames = frame_numbers(result)
        assert result["frame_timestamps_ms"].tolist() == [START_MS + 30 * n for n in frames]
        assert result["reference_index"] == frames.index(20)
        rolls.add(frames[0])
        repeats += [(frames[0] + step - frames[step]) % 30 for step in range(1, 30)]
    assert rolls == {28, 29, 0, 1, 2}
    assert set(repeats) == {0, 1}
    assert np.mean(repeats) == pytest.approx(0.1, abs=0.02)


def test_the_mask_replaces_one_run_by_the_mean():
    recipe, lengths = T.ClipAugmentation(**ONLY_TIME, max_roll=0, repeat_p=0), []
    clip = numbered_clip(reference=20)
    for seed in range(600):
        result = recipe(clip, seed)
        masked = np.flatnonzero(np.isclose(result["activations"][:, 0], 0.145))
        assert 20 not in masked
        assert set(range(*masked[[0, -1]]) if len(masked) else ()) <= {*masked, 20}
        expected = [14 if step in masked else step for step in range(30)]
        assert result["frames"][:, 0, 0, 0].tolist() == expected
        assert (result["frame_timestamps_ms"] == clip["frame_timestamps_ms"]).all()
        assert result["reference_index"] == 20
        lengths.append(len(masked))
    assert set(lengths) == {0, 1, 2, 3, 4, 5, 6}
    assert np.count_nonzero(lengths) == pytest.approx(60, abs=20)
