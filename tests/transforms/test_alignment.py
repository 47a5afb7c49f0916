"""Fields stay aligned through every transform, and an invalid order raises before any epoch."""

import datasets
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Subset

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.huggingface import with_decoder
from emohevrdb.torch import EmoHeVRDataset
from tests.transforms.examples import assert_same, noise, numbered_clip


@pytest.fixture(scope="module")
def clips(tiny_root):
    data = emohevrdb.load("dynamic-multimodal", "test", tiny_root)[:4]
    phases = np.tile(6 * (np.arange(30) % 2), (len(data), 1))
    return data.with_field("twin", data.column("activations")[..., :5]).with_field(
        "phase", phases, per_frame=True
    )


@pytest.mark.parametrize("reference", [0, 15, 29])
def test_clip_augmentation_keeps_the_labelled_frame(reference):
    recipe = T.ClipAugmentation(flip_p=0, repeat_p=0.5, mask_p=0.5, max_masked=1)
    clip = numbered_clip(reference=reference)
    for seed in range(100):
        result = recipe(clip, seed)
        assert (index := result["reference_index"]) >= 0
        assert result["activations"][index, 0] == clip["activations"][reference, 0]
        assert result["frame_timestamps_ms"][index] == clip["frame_timestamps_ms"][reference]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([T.ClipAugmentation(), T.Window(7)], "Window cannot follow ClipAugmentation.*max_roll=0"),
        ([T.Subsample(8), T.MirrorFlip(), T.Window(1)], "Window cannot follow Subsample"),
        ([T.Prefix(20), T.Window(1)], "Window cannot follow Prefix"),
        ([T.TemporalMean(), T.Window(1)], "Window cannot follow TemporalMean"),
        ([T.ClipAugmentation(), T.Resample(10, 4)], "Resample cannot follow ClipAugmentation"),
    ],
)
def test_an_invalid_order_raises_when_it_is_composed(steps, message):
    with pytest.raises(ValueError, match=message):
        T.Compose(steps)


def test_a_window_may_follow_an_augmentation_without_a_roll():
    steps = T.Compose([T.ClipAugmentation(max_roll=0), T.Window(7)])
    for seed in range(60):
        result = steps(numbered_clip(), seed)
        assert result["reference_index"] == 7
        assert len(set(result["frame_timestamps_ms"])) > 3


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([T.Subsample(31)], "more frames than the clip's 30"),
        ([T.SelectActivations("jaw"), T.MirrorFlip(0.01)], "Put SelectActivations after"),
        ([T.Normalize(), T.ClipAugmentation()], "needs uint8 RGB"),
        ([T.Resample(30, 2), T.Window(1)], "labelled frame"),  # in some clips only
    ],
)
def test_transforms_are_checked_when_the_dataset_is_constructed(demo_root, steps, message):
    with pytest.raises(ValueError, match=message):
        EmoHeVRDataset("dynamic-multimodal", root=demo_root, example_transform=T.Compose(steps))


@pytest.mark.parametrize(
    "transform", [T.ClipAugmentation(mask_p=1), T.TemporalMean()], ids=["mask", "mean"]
)
def test_a_per_frame_integer_field_is_never_averaged(clips, transform):
    for seed in range(5):
        assert set(transform.read(clips[0], seed)["phase"]) <= {0, 6}


def rename(old_name):
    return lambda example: {"renamed" if k == old_name else k: v for k, v in example.items()}


@pytest.mark.parametrize(
    ("name", "transform"),
    [("twin", T.Prefix(2)), ("activations", T.Prefix(2)), ("activations", T.MirrorFlip())],
)
def test_a_field_that_is_renamed_before_a_transform_of_it_raises(clips, name, transform):
    steps = T.Compose([rename(name), transform])
    with pytest.raises(ValueError, match=f"acts on '{name}'.*'renamed'"):
        steps(clips[0].to_example())
    for device in None, "meta":
        with pytest.raises(ValueError, match=f"acts on '{name}'.*'renamed'"):
            next(iter(EmoHeVRDataset(clips, example_transform=steps).loader(2, device=device)))
    assert "renamed" in T.Compose([T.Prefix(2), rename(name), T.Resize(8)]).read(clips[0])


def test_a_field_may_be_removed_before_a_transform_of_it(clips):
    steps = T.Compose(
        [lambda one: {"frames": one["frames"], "weight": 2.0}, T.Prefix(2), T.MirrorFlip()]
    )
    assert len(steps.read(clips[0])["frames"]) == 2


def test_a_per_frame_field_follows_the_frames_after_an_export(clips, tmp_path):
    data = clips.with_field("code", np.zeros((len(clips), 30, 2)), per_frame=False)
    directory = emohevrdb.export(data, tmp_path / "export", progress=False)
    rows = datasets.load_dataset(str(directory), "dynamic-multimodal", split="test")
    batch = with_decoder(rows, T.Window(3))[:3]
    np.testing.assert_array_equal(batch["twin"], batch["activations"][..., :5])
    assert (np.shape(batch["phase"]), np.shape(batch["code"])) == ((3, 4), (3, 30, 2))

    renamed = rows.rename_column("twin", "copy")
    with pytest.raises(ValueError, match=r"'copy' has 30 entries.*per_frame=\['phase', 'copy'\]"):
        with_decoder(renamed, T.Window(3))
    assert np.shape(with_decoder(renamed, T.Window(3), per_frame=["copy"])[0]["copy"]) == (4, 5)
    on_pillow_images = rows.with_transform(T.for_huggingface(T.Window(3), per_frame="twin"))
    np.testing.assert_array_equal(on_pillow_images[1]["twin"], batch["twin"][1])
    with pytest.raises(ValueError, match=r"per_frame names \['twin'\]"):
        with_decoder(renamed, T.Window(3), per_frame=["twin"])[0]


def keep_original(example):
    return example | {"original": example["image"]}


def test_a_pixel_field_that_a_function_adds_is_channels_first_too(tiny_root):
    steps = T.Compose([keep_original, T.MirrorFlip(1)])
    data = EmoHeVRDataset("static-image", "test", tiny_root, example_transform=steps)
    for batch in data[0], next(iter(data.loader(2))), next(iter(DataLoader(data, 2))):
        assert torch.equal(batch["original"], batch["image"].flip(-1))
        assert batch["original"].is_contiguous()
    assert next(iter(data.loader(2, device="meta")))["original"].shape == (2, 3, 224, 224)


def test_a_custom_field_of_63_values_is_passed_on(tiny_root):
    source = emohevrdb.load("static-image", "test", tiny_root)
    source = source.with_field("embedding", np.random.default_rng(0).random((len(source), 63)))
    steps = T.MirrorFlip(1)
    assert np.array_equal(steps(source[0].to_example())["embedding"], source[0].embedding)
    batch = next(iter(EmoHeVRDataset(source, example_transform=steps).loader(len(source))))
    assert np.array_equal(batch["embedding"], source.column("embedding"))


def test_wrapping_a_dataset_keeps_its_transforms_unless_others_are_given(tiny_root):
    options = {"example_transform": T.Resize(8), "transform": torch.Tensor.float}
    data = EmoHeVRDataset("static-image", "test", tiny_root, **options)
    for wrapped in data, Subset(data, [0]):
        assert torch.equal(EmoHeVRDataset(wrapped, as_supervised=True)[0][0], data[0]["image"])
    assert torch.equal(
        EmoHeVRDataset(data, example_transform=None)[0]["image"],
        EmoHeVRDataset(data.source)[0]["image"],
    )


def test_a_deterministic_transform_leaves_the_random_parameters_unchanged(tiny_root):
    def read_activations(*steps):
        data = EmoHeVRDataset(
            "static-activations", root=tiny_root, example_transform=T.Compose(steps)
        )
        torch.manual_seed(0)
        return torch.cat([batch["activations"] for batch in data.loader(5)])

    expected = read_activations(T.MirrorFlip())
    assert torch.equal(read_activations(T.MirrorFlip(), T.TemporalMean()), expected)
    assert torch.equal(read_activations(T.Resize(8), lambda one: one, T.MirrorFlip()), expected)


def test_a_size_may_be_a_numpy_integer():
    image, resize = {"image": noise(224, 224, 3)}, T.Resize(np.int64(64))
    assert [type(side) for side in resize.size] == [int, int]
    assert_same(resize(image), T.Resize(64)(image))
