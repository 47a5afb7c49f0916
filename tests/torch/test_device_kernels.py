"""The PyTorch kernels against the OpenCV kernels. A machine with a CUDA GPU runs them on it too."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.utils.data import default_collate

from emohevrdb import transforms as T
from emohevrdb.evaluation import Standardizer
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.collation import Layout
from emohevrdb.pipeline.executor import schedule_batch
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import ExecutionPlan
from emohevrdb.pipeline.seeds import derive_seeds
from emohevrdb.torch import BatchTransform, EmoHeVRDataset
from emohevrdb.torch.randomness import sample_seed
from emohevrdb.torch.tensors import convert_to_tensors, map_tensors
from tests.torch.batches import DEVICES, reject_synchronization
from tests.transforms.examples import SEEDED, START_MS, waves

SCALES = np.linspace(0.1, 1, 63, dtype=np.float32)
TRANSFORMS = [
    T.MirrorFlip(),
    T.StaticAugmentation(),
    T.StaticAugmentation(max_contrast=0.9, max_brightness=90, max_zoom=0.5),
    T.ClipAugmentation(),
    T.ClipAugmentation(mask_p=0.7, solarize_p=0.5, min_crop_side=0.4, max_roll=0),
    T.ClipAugmentation(mask_p=1, leave_activations=True),
    T.Resize(12),
    T.Resize((31, 20)),
    T.Resize(70),
    T.LowerFaceCrop(size=(16, 40)),
    T.LowerFaceCrop(0.3, size=None),
    T.Rectify([(1, 0), (11, 2), (10, 9), (0, 11)], size=(14, 18)),
    T.SimulatedHeadset(),
    T.Subsample(3),
    T.Prefix(4),
    T.Window(2, 1),
    T.FixedShuffle(),
    T.Resample(40, 5),
    T.Resample(25, 6, interpolate=True),
    T.TemporalMean(),
    T.SelectActivations("jaw"),
    Standardizer(SCALES / 2, SCALES),
]
on_devices = pytest.mark.parametrize("device", DEVICES)


def make_columns(seed, size=(48, 48), is_clip=True, sample_count=3):
    """Smooth images under strong noise, so that a shift of a fraction of a pixel shows."""
    rng, time_shape = np.random.default_rng(seed), (sample_count, 7) if is_clip else (sample_count,)
    pixels = waves(*size) + rng.integers(-40, 40, (2, *time_shape, *size, 3))
    name = "frames" if is_clip else "image"
    columns = {
        "id": [f"clip-{index}" for index in range(sample_count)],
        name: pixels[0].clip(0, 255).astype(np.uint8),
        f"side_{name}": pixels[1].clip(0, 255).astype(np.uint8),
        "activations": rng.random((*time_shape, 63), np.float32),
        "label": rng.integers(7, size=sample_count),
    }
    if is_clip:
        columns["frame_timestamps_ms"] = START_MS + rng.integers(8, 98, time_shape).cumsum(1)
        columns["reference_index"] = rng.integers(3, 7, sample_count)
        columns["phase"] = rng.integers(7, size=time_shape)
    return columns


def run_on_host(steps, columns, seed):
    pixels = {k: PixelColumn.from_array(v) for k, v in columns.items() if np.ndim(v) > 3}
    torch.manual_seed(seed)
    seeds = derive_seeds(sample_seed(), np.arange(len(columns["id"])))
    batch = Batch.from_columns(columns | pixels, seeds, columns.keys() & {"phase"})
    plan = ExecutionPlan.create(T.Compose(steps).steps, columns)
    return convert_to_tensors(schedule_batch(plan, batch, Layout(True, np.empty)).run())


def run_on_device(steps, columns, seed, device):
    batch = map_tensors(lambda tensor: tensor.to(device), convert_to_tensors(columns))
    originals = map_tensors(torch.clone, batch)
    module = BatchTransform(steps, per_frame=columns.keys() & {"phase"})
    torch.manual_seed(seed)
    with reject_synchronization(device):
        result = module(batch)
    assert result.pop("id") == batch.pop("id") == originals.pop("id")
    assert {tensor.device.type for tensor in result.values()} == {device}
    if device != "meta":
        torch.testing.assert_close(batch, originals, rtol=0, atol=0)
    return result


def assert_equivalent(result, expected, level=1):
    """Pixels agree to a mean of one `level` in each sample, and all else is equal."""
    for name, tensor in result.items():
        assert (tensor.shape, tensor.dtype) == (expected[name].shape, expected[name].dtype), name
        if tensor.ndim < 4:
            assert torch.equal(tensor.cpu(), expected[name]), name
        else:
            assert tensor.is_contiguous()
            errors = (tensor.cpu().float() - expected[name]).abs().flatten(1).mean(1)
            assert errors.max() < level, name


@on_devices
@pytest.mark.parametrize("is_clip", [False, True], ids=["stills", "clips"])
@pytest.mark.parametrize(
    "transform", [*TRANSFORMS, T.RGChromaticity()], ids=lambda t: type(t).__name__
)
def test_each_transform_matches_the_host(transform, is_clip, device):
    for seed, size in enumerate([(48, 48), (37, 64), (96, 24)]):
        columns = make_columns(seed, size, is_clip)
        expected = run_on_host([transform], columns, seed)
        assert_equivalent(run_on_device([transform], columns, seed, device), expected, 0.7)


@on_devices
@settings(SEEDED, max_examples=150)
@given(
    steps=st.lists(st.sampled_from(TRANSFORMS), min_size=2, max_size=4),
    size=st.tuples(st.integers(12, 64), st.integers(12, 64)) | st.just((48, 48)),
    seed=st.integers(0, 2**32),
    is_clip=st.booleans(),
    normalizes=st.booleans(),
)
def test_chains_match_the_host_and_run_on_meta(steps, size, seed, is_clip, normalizes, device):
    # A second augmentation amplifies the rounding of the first, by its contrast or solarisation.
    assume(sum(hasattr(step, "max_contrast") for step in steps) < 2)
    steps = [*steps, T.Normalize(0.5, 0.25)] if normalizes else steps
    columns = make_columns(seed, size, is_clip)
    try:
        expected = run_on_host(steps, columns, seed)
    except ValueError:  # the order is invalid
        assume(False)
    result = run_on_device(steps, columns, seed, device)
    assert_equivalent(result, expected, 4 / 255 if normalizes else 1)
    without_values = run_on_device(steps, columns, seed, "meta")
    assert {k: v.shape for k, v in without_values.items()} == {
        k: v.shape for k, v in result.items()
    }


@pytest.mark.parametrize(
    "transform", [*TRANSFORMS, T.RGChromaticity()], ids=lambda t: type(t).__name__
)
def test_no_value_is_read_back(transform):
    """Any read of a tensor on the meta device raises."""
    result = run_on_device([transform, T.Normalize()], make_columns(0), 0, "meta")
    assert result["frames"].dtype == torch.float32


@on_devices
def test_flips_and_crops_are_exact(device):
    steps, columns = (
        [T.MirrorFlip(), T.LowerFaceCrop(size=None)],
        make_columns(0, (224, 224), False, 8),
    )
    result, expected = run_on_device(steps, columns, 1, device), run_on_host(steps, columns, 1)
    assert torch.equal(result["image"].cpu(), expected["image"])


@on_devices
def test_autocast_and_the_default_device_change_nothing(device):
    steps, columns = [T.ClipAugmentation(), T.Resize(20), T.Normalize()], make_columns(0)
    expected = run_on_device(steps, columns, 0, device)
    with torch.autocast(device, torch.bfloat16), torch.device("meta"):
        result = run_on_device(steps, columns, 0, device)
    torch.testing.assert_close(result, expected, rtol=0, atol=0)


def test_module_takes_each_form_of_batch(tiny_root):
    data = EmoHeVRDataset("dynamic-multimodal", "test", tiny_root, example_transform=T.Prefix(2))
    batch, flip = default_collate([data[0], data[1]]), BatchTransform(T.MirrorFlip(1))
    expected = batch["frames"].flip(-1)
    assert torch.equal(flip(batch)["frames"], expected)
    assert torch.equal(flip(batch["frames"]), expected)
    assert torch.equal(flip(batch["frames"][:, 0]), expected[:, 0])
    inputs, labels = flip([{"frames": batch["frames"]}, batch["label"]])
    assert torch.equal(inputs["frames"], expected) and labels is batch["label"]
    model = torch.nn.Sequential(BatchTransform([T.Resize(8), T.Normalize()]), torch.nn.Flatten())
    assert model(batch["frames"]).shape == (2, 2 * 3 * 8 * 8)
    assert "Resize((8, 8))" in repr(model)


def test_module_samples_new_parameters_and_repeats_under_a_seed():
    images = torch.from_numpy(waves(16, 16)).movedim(-1, 0).expand(4, -1, -1, -1)
    module = BatchTransform(T.StaticAugmentation())

    def run_twice(seed):
        torch.manual_seed(seed)
        return [image.numpy().tobytes() for _ in range(2) for image in module(images)]

    assert run_twice(0) == run_twice(0)
    assert len({*run_twice(0), *run_twice(1)}) == 16


def add_weight(example):
    return example | {"weight": 1}


class FirstFrame(T.FrameSelection):
    def choose(self, example, rng):
        return [0]


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (add_weight, "add_weight"),
        (T.MappedLBP(), "MappedLBP"),
        (T.EyeRegionCrop(), "EyeRegionCrop"),
        (T.Rectify(), "Rectify"),
        (FirstFrame(), "FirstFrame"),
    ],
)
def test_module_rejects_a_host_only_step_by_name(step, name):
    with pytest.raises(TypeError, match=f"^{name} runs only on the host"):
        BatchTransform([T.Resize(8), step])


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (zeros(2, 8, 8, 3), r"must have the shape \(B, 3, H, W\), got \(2, 8, 8, 3\)"),
        (zeros(3, 8, 8), "must be a dict of fields"),
        (torch.zeros(2, 63), "Pass activations as"),
        ({"frames": zeros(5, 3, 8, 8)}, r"\(B, T, 3, H, W\)"),
        ({"image": np.zeros((2, 3, 8, 8))}, "must be a tensor"),
        ({"image": zeros(2, 3, 8, 8).long()}, "uint8 or float32"),
        ({"pixels": zeros(2, 3, 8, 8)}, "must have activations or one of"),
        ({"pixels": zeros(2, 3, 8, 8), "activations": torch.zeros(2, 63)}, "'pixels' holds pixels"),
        ({"frames": zeros(2, 5, 3, 8, 8), "activations": torch.zeros(2, 6, 63)}, "clip length"),
    ],
)
def test_module_rejects_a_batch_that_it_would_misread(batch, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BatchTransform(T.MirrorFlip())(batch)
