"""What holds for every transform."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st

import emohevrdb
from emohevrdb import transforms as T
from tests.transforms.examples import SEEDED, assert_same, noise, numbered_clip

NUMPY_ONLY = [
    T.MirrorFlip(),
    T.Subsample(4),
    T.Prefix(3),
    T.Window(2, 1),
    T.FixedShuffle(),
    T.Resample(20, 4, interpolate=True),
    T.TemporalMean(),
    T.SelectActivations("jaw"),
    T.SimulatedHeadset(),
    T.LowerFaceCrop(size=None),
    T.RGChromaticity(),
    T.MappedLBP(2),
]
EVERY = [
    *NUMPY_ONLY,
    T.StaticAugmentation(),
    T.ClipAugmentation(mask_p=0.5, solarize_p=0.5),
    T.Resize((5, 9)),
    T.LowerFaceCrop(size=(8, 12)),
    T.Rectify([(0, 0), (9, 1), (8, 7), (1, 9)], size=(8, 12)),
    T.Compose([T.Window(9), T.Subsample(3), T.ClipAugmentation(), T.Prefix(2)]),
]
every_transform = pytest.mark.parametrize("transform", EVERY, ids=lambda t: type(t).__name__)


@every_transform
@SEEDED
@given(seed=st.integers(0, 2**63), height=st.integers(1, 12), width=st.integers(1, 12))
def test_is_pure_and_picklable(transform, seed, height, width):
    clip = numbered_clip(10, reference=seed % 10) | {"note": "mine"}
    clip["frames"] = noise(10, height, width, 3, seed=seed)[:, ::-1]
    before = deepcopy(clip)
    result = transform(clip, seed)
    assert_same(clip, before)
    assert_same(pickle.loads(pickle.dumps(transform))(clip, seed), result)
    assert result.keys() == clip.keys()
    timed = ("frames", "side_frames", "activations", "frame_timestamps_ms")
    assert len({len(result[name]) for name in timed}) == 1
    assert [result[name].dtype for name in timed] == [clip[name].dtype for name in timed]
    assert -1 <= result["reference_index"] < len(result["frames"])


@pytest.mark.parametrize("task", emohevrdb.Task)
def test_read_equals_decoding_first(task, tiny_root):
    view = "paired" if task.endswith("multimodal") else "both"
    sample = emohevrdb.load(task, root=tiny_root, view=view)[3]
    example = sample.to_example()
    for transform in EVERY:
        assert_same(transform.read(sample, 5), transform(example, 5))


def test_read_decodes_only_the_frames_it_keeps(tiny_root, monkeypatch):
    sample = emohevrdb.load("dynamic-image", root=tiny_root)[0]
    decode, calls = simplejpeg.decode_jpeg, []
    monkeypatch.setattr(
        simplejpeg, "decode_jpeg", lambda *a, **k: calls.append(1) or decode(*a, **k)
    )
    T.Compose([T.Prefix(20), T.Subsample(8), T.ClipAugmentation()]).read(sample)
    assert len(calls) == 8


@every_transform
def test_threads_do_not_disturb_each_other(transform):
    clip = numbered_clip(10) | {"frames": noise(10, 32, 32, 3)}
    with ThreadPoolExecutor(4) as pool:
        for seed, result in enumerate(pool.map(lambda seed: transform(clip, seed), range(8))):
            assert_same(result, transform(clip, seed))


def test_numpy_seed_repeats_calls_without_a_generator():
    def series():
        np.random.seed(1)  # noqa: NPY002
        return [T.StaticAugmentation()({"image": noise(8, 8, 3)})["image"].tobytes() for _ in "abc"]

    assert series() == series()
    assert len(set(series())) == 3


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (noise(8, 8, 3), "example dict"),
        ({"image": noise(3, 8, 8)}, "channels last"),
        ({"image": noise(8, 8)}, "channels last"),
        ({"image": noise(2, 8, 8, 3)}, "one example"),
        ({"frames": noise(5, 3, 8, 8)}, "channels last"),
        ({"frames": noise(0, 8, 8, 3)}, "shape"),
        ({"activations": np.zeros((63, 30))}, "channels last"),
        ({"activations": np.zeros((2, 63)), "id": ["a", "b"]}, "batch"),
        ({"activations": [0.0] * 63}, "for_huggingface"),
        ({"frames": noise(5, 8, 8, 3), "activations": np.zeros((6, 63))}, "differ in length"),
    ],
)
def test_other_layouts_are_refused(example, message):
    with pytest.raises((TypeError, ValueError), match=message):
        T.MirrorFlip(0)(example)


def test_levels_are_only_changed_in_uint8_rgb():
    with pytest.raises(ValueError, match="float32"):
        T.StaticAugmentation()({"image": np.zeros((8, 8, 3), np.float32)})
    with pytest.raises(ValueError, match="6 channels"):
        T.Compose([T.MappedLBP(keep_rgb=True), T.StaticAugmentation()])({"image": noise(8, 8, 3)})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.MirrorFlip(50), "p must be from 0 to 1"),
        (lambda: T.MirrorFlip(float("nan")), "p must"),
        (lambda: T.Subsample(0), "count"),
        (lambda: T.Subsample(2.5), "whole number"),
        (lambda: T.Window(-1), "before"),
        (lambda: T.Resample(0, 8), "rate_hz"),
        (lambda: T.Resample(30, 10**9), "count must be from 1 to 1000"),
        (lambda: T.ClipAugmentation(repeat_p=2), "repeat_p"),
        (lambda: T.StaticAugmentation(max_zoom=1), "max_zoom"),
        (lambda: T.LowerFaceCrop(120), "top"),
        (lambda: T.LowerFaceCrop(size=224), "height, width"),
        (lambda: T.EyeRegionCrop((224, 10**6)), "4096"),
        (lambda: T.MappedLBP(10**6), "radius"),
        (lambda: T.Compose(["flip"]), "neither an emohevrdb Transform nor a function"),
        (lambda: T.Compose([T.Normalize]), r"as in Normalize\(\)"),
        (lambda: T.Resize(0), "size must be from 2 to 4096"),
        (lambda: T.Resize(112.5), "whole number"),
        (lambda: T.Resize((3, 224, 224)), "height, width"),
        (lambda: T.Normalize((123.7, 116.3, 103.5)), "Divide levels of 255"),
        (lambda: T.Normalize(std=0), "above 0"),
        (lambda: T.Normalize(std=float("nan")), "scale of 0 to 1"),
        (lambda: T.Normalize((0.5, 0.5)), "mean has 2 channels"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_numpy_transforms_work_without_opencv(run_python, tmp_path):
    (tmp_path / "inputs").write_bytes(pickle.dumps((NUMPY_ONLY, numbered_clip())))
    script = """
import pickle, sys
sys.modules["cv2"] = None
from emohevrdb import transforms
steps, clip = pickle.load(open("inputs", "rb"))
for step in [*steps, transforms.LowerFaceCrop(size=None)]:
    step(clip)
assert not {"torch", "tensorflow", "datasets"} & set(sys.modules)
print("done")
transforms.ClipAugmentation()
"""
    done = run_python("-c", script, cwd=tmp_path, status=1)
    assert done.stdout.strip() == "done"
    assert "emohevrdb[transforms]" in done.stderr
