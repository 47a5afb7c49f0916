"""Small examples whose values tell where they came from."""

import numpy as np
from hypothesis import settings

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=40)
START_MS = 1_700_478_995_850


def numbered_clip(length=30, reference=None, gaps=None):
    """Frame t is filled with t, and its activations with t / 100."""
    steps = np.arange(length)
    frames = np.broadcast_to(steps[:, None, None, None], (length, 4, 6, 3)).astype(np.uint8)
    return {
        "id": "clip-0",
        "reenactment_id": "clip",
        "frames": frames,
        "side_frames": frames + 100,
        "activations": np.repeat(steps[:, None] / 100, 63, axis=1).astype(np.float32),
        "frame_timestamps_ms": START_MS + (30 * steps if gaps is None else np.cumsum([0, *gaps])),
        "reference_index": length - 1 if reference is None else reference,
    }


def frame_numbers(clip):
    """The frames that a numbered clip now holds, once its views and activations agree on them."""
    numbers = clip["frames"][:, 2, 3, 0].tolist()
    assert (clip["side_frames"][:, 2, 3, 0] - 100).tolist() == numbers
    assert np.rint(clip["activations"][:, 0] * 100).tolist() == numbers
    return numbers


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def waves(height, width):
    """A smooth image without symmetry, which one interpolation or three change alike."""
    y, x = np.mgrid[:height, :width]
    planes = [np.sin(x / 9 + y / 23), np.cos(y / 8 - x / 31) * 0.6, np.sin((x + 2 * y) / 17) - 0.3]
    return (128 + 80 * np.stack(planes, axis=-1)).astype(np.uint8)


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_array_equal(actual[name], value, err_msg=name, strict=True)
