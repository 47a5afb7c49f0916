"""The transforms inside the real PyTorch, Hugging Face and tf.data pipelines."""

import pickle

import datasets
import numpy as np
import pytest
import torch
from PIL import Image

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.torch import EmoHeVRDataset
from tests.transforms.examples import assert_same, noise, numbered_clip

FIXED = T.Compose(
    [T.Resample(20, 6), T.FixedShuffle(), T.Prefix(4), T.MirrorFlip(1), T.SelectActivations("jaw")]
)
CLIPS = [
    numbered_clip(9, reference=7) | {"reenactment_id": f"é{n}", "frames": noise(9, 4, 6, 3, seed=n)}
    for n in range(3)
]
STILL = {"id": "one", "image": noise(12, 12, 3)}


def fingerprints(examples, name):
    return [np.asarray(example[name]).tobytes() for example in examples]


def assert_fresh_and_repeatable(two_epochs):
    """`two_epochs(seed)` augments one sample four times in each epoch."""
    first = two_epochs(1)
    assert len(set(first)) == len(first) == 8
    assert two_epochs(1) == first
    assert not set(two_epochs(2)) & set(first)


@pytest.mark.parametrize(
    "options",
    [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}],
    ids=["threads", "workers", "persistent workers"],
)
def test_pytorch_draws_anew_and_repeats_under_a_seed(options, tiny_root):
    transform = T.Compose([T.Subsample(2), T.ClipAugmentation()])
    data = EmoHeVRDataset("dynamic-multimodal", root=tiny_root, example_transform=transform)
    assert data[0]["frames"].shape == (2, 3, 224, 224)  # OpenCV has now run before any fork

    def two_epochs(seed):
        torch.manual_seed(seed)
        loader = data.loader(2, sampler=[0] * 4, **options)
        return [
            clip.numpy().tobytes() for _ in "ab" for batch in loader for clip in batch["frames"]
        ]

    assert_fresh_and_repeatable(two_epochs)


def test_pytorch_batches_hold_the_transformed_examples(tiny_root):
    source = emohevrdb.load("dynamic-multimodal", root=tiny_root)
    transform = T.Compose([FIXED, T.LowerFaceCrop(size=(20, 30)), T.MappedLBP(2, keep_rgb=True)])
    batch = next(iter(EmoHeVRDataset(source, example_transform=transform).loader(2)))
    expected = transform(source[1].to_example())
    assert batch["frames"].shape == (2, 4, 6, 20, 30)
    batch["frames"] = batch["frames"].movedim(2, -1)
    for name in ("frames", "activations", "frame_timestamps_ms", "reference_index"):
        np.testing.assert_array_equal(batch[name][1], expected[name])


def test_a_spawned_worker_sets_up_opencv_itself(run_python, tmp_path):
    (tmp_path / "inputs").write_bytes(pickle.dumps((T.ClipAugmentation(), STILL)))
    script = """
import pickle, sys
transform, still = pickle.load(open("inputs", "rb"))
assert "cv2" not in sys.modules
print(transform(still, 3)["image"].sum(), sys.modules["cv2"].getNumThreads())
"""
    expected = T.ClipAugmentation()(STILL, 3)["image"].sum()
    assert run_python("-c", script, cwd=tmp_path).stdout.split() == [str(expected), "1"]


@pytest.fixture(scope="module")
def rows():
    def pictures(clip, name):
        return {name: [Image.fromarray(frame) for frame in clip[name]]}

    clip = datasets.Sequence(datasets.Image())
    features = {
        "id": datasets.Value("string"),
        "reenactment_id": datasets.Value("string"),
        "frames": clip,
        "side_frames": clip,
        "activations": datasets.Array2D((9, 63), "float32"),
        "frame_timestamps_ms": datasets.Sequence(datasets.Value("int64")),
        "reference_index": datasets.Value("int64"),
    }
    listed = [c | pictures(c, "frames") | pictures(c, "side_frames") for c in CLIPS]
    return datasets.Dataset.from_list(listed, features=datasets.Features(features))


def test_huggingface_with_transform(rows):
    transformed = rows.with_transform(T.for_huggingface(FIXED))
    for row, clip in zip(transformed, CLIPS, strict=True):
        assert_same(row, FIXED(clip))
    assert_same(pickle.loads(pickle.dumps(transformed))[2], FIXED(CLIPS[2]))


@pytest.mark.filterwarnings("ignore:Downcasting")  # datasets passes a clip through Python lists
def test_huggingface_map(rows):
    features = rows.features.copy()
    features["activations"] = datasets.Array2D((4, 6), "float32")
    mapped = rows.map(T.for_huggingface(FIXED), batched=True, features=features)
    for row, clip in zip(mapped, CLIPS, strict=True):
        for name, expected in FIXED(clip).items():
            np.testing.assert_array_equal(np.asarray(row[name]), expected)


def test_huggingface_streaming(rows):
    streamed = rows.to_iterable_dataset().map(T.for_huggingface(FIXED), batched=True, batch_size=2)
    for row, clip in zip(streamed, CLIPS, strict=True):
        assert_same(row, FIXED(clip))


def test_huggingface_mistakes_name_the_remedy(rows):
    with pytest.raises(TypeError, match="batched=True"):
        rows.map(T.for_huggingface(FIXED))
    with pytest.raises(TypeError, match="for_huggingface"):
        rows.map(FIXED)
    with pytest.raises(ValueError, match="for_huggingface"):
        rows.with_transform(FIXED)[0]


def test_huggingface_faces_of_another_dataset():
    grey = Image.new("L", (20, 10), 200)
    points = [[8, 3.5], [11, 3.5], [5, 5], [15.5, 5]]
    faces = datasets.Dataset.from_dict({"image": [grey, grey], "keypoints": [points, None]})
    hidden = faces.with_transform(T.for_huggingface(T.SimulatedHeadset()))[:]
    assert [(image == 0).sum() for image in hidden["image"]] == [10 * 6 * 3, 18 * 5 * 3]


def test_huggingface_in_workers_draws_anew_and_repeats_under_a_seed():
    stills = datasets.Dataset.from_list([STILL | {"image": Image.fromarray(STILL["image"])}] * 4)
    stills.set_transform(T.for_huggingface(T.StaticAugmentation()))

    def two_epochs(seed):
        torch.manual_seed(seed)
        loader = torch.utils.data.DataLoader(stills, num_workers=2)
        return fingerprints([*loader, *loader], "image")

    assert_fresh_and_repeatable(two_epochs)


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


def test_tf_data_gives_the_examples_and_their_shapes(tf):
    columns = {name: np.array([clip[name] for clip in CLIPS]) for name in CLIPS[0]}
    source = tf.data.Dataset.from_tensor_slices(columns)
    dataset = T.map_tf_dataset(source, FIXED)
    assert len(dataset) == 3
    assert dataset.element_spec["frames"] == tf.TensorSpec((4, 4, 6, 3), tf.uint8)
    assert dataset.element_spec["activations"] == tf.TensorSpec((4, 6), tf.float32)
    assert dataset.element_spec["reference_index"] == tf.TensorSpec((), tf.int64)
    for example, clip in zip(dataset.as_numpy_iterator(), CLIPS, strict=True):
        texts = {name: example[name].decode() for name in ("id", "reenactment_id")}
        assert_same(example | texts, FIXED(clip))


def test_tf_data_keeps_each_still_in_order_and_takes_a_function(tf):
    def number(example):
        return example | {"twice": 2 * example["n"], "name": f"é{example['n']}"}

    source = tf.data.Dataset.range(19).map(lambda n: {"n": n, "image": tf.ones((2, 2, 3), "uint8")})
    for given, length in [(source, 19), (source.filter(lambda _: True), -2), (source.repeat(), -1)]:
        dataset = T.map_tf_dataset(given, number)
        assert dataset.cardinality() == length
        rows = list(dataset.take(19).as_numpy_iterator())
        assert [(row["twice"], row["name"].decode()) for row in rows] == [
            (2 * n, f"é{n}") for n in range(19)
        ]


def test_a_transform_can_spawn_generators(tiny_root):
    class Spawning(T.Transform):
        def apply(self, example, rng):
            children = [*rng.spawn(2), *rng.spawn(1), rng]
            return example | {"draws": np.array([child.random() for child in children])}

    data = EmoHeVRDataset("static-activations", root=tiny_root, example_transform=Spawning())
    assert len(next(iter(data.loader(2, sampler=[0, 0])))["draws"].unique()) == 8


def test_tf_data_with_images_of_many_sizes(tf):
    source = tf.data.Dataset.range(2, 4).map(lambda n: {"image": tf.ones((n, n, 3), tf.uint8)})
    dataset = T.map_tf_dataset(source, T.SimulatedHeadset())
    assert [example["image"].shape for example in dataset] == [(2, 2, 3), (3, 3, 3)]


@pytest.mark.parametrize("how", ["loop", "repeat", "global seed"])
def test_tf_data_draws_anew_and_repeats_under_a_seed(tf, how):
    def two_epochs(seed):
        tf.random.set_seed(seed if how == "global seed" else None)
        source = tf.data.Dataset.from_tensors(STILL).repeat(4)
        own_seed = None if how == "global seed" else seed
        dataset = T.map_tf_dataset(source, T.StaticAugmentation(), own_seed)
        return fingerprints(dataset.repeat(2) if how == "repeat" else [*dataset, *dataset], "image")

    assert_fresh_and_repeatable(two_epochs)


@pytest.fixture(scope="module")
def load(tiny_root, tmp_path_factory):
    import tensorflow_datasets as tfds

    import emohevrdb.tfds  # noqa: F401

    data_dir = tmp_path_factory.mktemp("tfds")

    def load(task, view="both", **options):
        given = {"data_dir": data_dir, "builder_kwargs": {"root": tiny_root, "view": view}}
        return tfds.load(f"emohevrdb/{task}", split="test[:5]", **given, **options)

    return load


def assert_same_elements(tf, dataset, expected):
    assert dataset.element_spec == expected.element_spec
    assert dataset.cardinality() == expected.cardinality()
    for ours, theirs in zip(dataset.as_numpy_iterator(), expected.as_numpy_iterator(), strict=True):
        tf.nest.map_structure(np.testing.assert_array_equal, ours, theirs)


@pytest.mark.parametrize(
    ("task", "view", "inputs"),
    [
        ("static-image", "both", ["image"]),
        ("static-activations", "both", ["activations"]),
        ("static-multimodal", "both", ["image", "activations"]),
        ("static-image", "paired", ["image", "side_image"]),
        ("dynamic-image", "both", ["frames"]),
        ("dynamic-activations", "both", ["activations"]),
        ("dynamic-multimodal", "paired", ["frames", "side_frames", "activations"]),
    ],
)
def test_tf_data_gives_pairs_and_batches_the_results_of_dicts(tf, load, task, view, inputs):
    steps = T.Compose([T.Subsample(3), T.Resize(16), T.ClipAugmentation(), T.Normalize()])

    def mapped(**options):
        return T.map_tf_dataset(load(task, view, **options), steps, seed=3)

    def pair(example):
        named = {name: example[name] for name in inputs}
        return named if len(inputs) > 1 else named[inputs[0]], example["label"]

    assert len(mapped(batch_size=2)) == 3
    assert_same_elements(tf, mapped(batch_size=2), mapped().batch(2))
    assert_same_elements(tf, mapped(as_supervised=True), mapped().map(pair))
    assert_same_elements(tf, mapped(as_supervised=True, batch_size=2), mapped().map(pair).batch(2))


@pytest.mark.parametrize("transform", [T.Window(2), T.Resample(10, 4), T.FixedShuffle()], ids=repr)
def test_tf_data_pairs_lack_what_some_selections_need(tf, load, transform):
    for size in (None, 2):
        pairs = load("dynamic-activations", as_supervised=True, batch_size=size)
        with pytest.raises(ValueError, match=f"^{type(transform).__name__} needs"):
            T.map_tf_dataset(pairs, transform)
    batches = T.map_tf_dataset(load("dynamic-activations", batch_size=2), transform)
    assert_same_elements(
        tf, batches, T.map_tf_dataset(load("dynamic-activations"), transform).batch(2)
    )


@pytest.mark.parametrize(
    "batched",
    [
        lambda rows: rows.batch(1),
        lambda rows: rows.batch(7),
        lambda rows: rows.batch(50),
        lambda rows: rows.batch(4, drop_remainder=True),
        lambda rows: rows.batch(4).repeat(2).concatenate(rows.batch(11)),
        lambda rows: rows.batch(4).filter(lambda *_: True),
        lambda rows: rows.batch(4).repeat(),
    ],
    ids=["1", "7", "all", "fixed", "mixed", "unknown length", "endless"],
)
def test_tf_data_keeps_every_batch_as_it_was(tf, batched):
    images, labels = noise(19, 4, 6, 3), np.arange(19)
    source = batched(tf.data.Dataset.from_tensor_slices((images, labels)))
    expected = batched(tf.data.Dataset.from_tensor_slices((images[:, :, ::-1], labels)))
    dataset = T.map_tf_dataset(source, T.MirrorFlip(1))
    assert dataset.cardinality() == source.cardinality()
    assert_same_elements(tf, dataset.take(30), expected.take(30))


def test_tf_data_draws_anew_for_each_example_of_a_batch(tf):
    def two_epochs(seed):
        source = tf.data.Dataset.from_tensors((STILL["image"], 0)).repeat(4).batch(3)
        dataset = T.map_tf_dataset(source, T.StaticAugmentation(), seed)
        return [image.numpy().tobytes() for _ in "ab" for images, _ in dataset for image in images]

    assert_fresh_and_repeatable(two_epochs)


@pytest.mark.parametrize("size", [None, 5, 7])
@pytest.mark.parametrize(
    "label",
    [
        np.int64(2),
        np.float32(2),
        np.array([2]),
        np.eye(7)[2],
        np.eye(7, dtype=int)[2],
        np.eye(3)[2],
    ],
    ids=["id", "float", "column", "one-hot", "whole one-hot", "valence"],
)
def test_tf_data_tells_a_batch_from_a_clip_by_the_label(tf, label, size):
    seen = set()

    def look(example):
        seen.update((name, np.shape(value)) for name, value in example.items())
        return example

    for name, values in [
        ("image", noise(4, 6, 3)),
        ("frames", noise(5, 4, 6, 3)),
        ("activations", np.zeros(63, np.float32)),
        ("activations", np.zeros((5, 63), np.float32)),
    ]:
        for element in [(values, label), {name: values, "label": label}]:
            seen.clear()
            source = tf.data.Dataset.from_tensors(element).repeat(8)
            T.map_tf_dataset(source.batch(size) if size else source, look)
            assert seen == {(name, values.shape), ("label", label.shape)}


def test_tf_data_with_batches_of_unknown_shape(tf):
    def batch(_):
        return tuple(tf.numpy_function(lambda: (noise(2, 4, 6, 3), [0, 1]), [], ["uint8", "int64"]))

    dataset = T.map_tf_dataset(tf.data.Dataset.range(2).map(batch), T.Resize(2))
    assert [images.shape for images, _ in dataset] == [(2, 2, 2, 3)] * 2


@pytest.mark.parametrize(
    ("element", "error", "message"),
    [
        (noise(4, 6, 3), TypeError, "example dicts of tensors, or"),
        ((noise(4, 6, 3), 0, 1.0), TypeError, "Add weights"),
        (((noise(4, 6, 3), noise(4, 6, 3)), 0), TypeError, "a tensor or such a dict"),
        ({"inputs": STILL}, TypeError, "example dicts of tensors"),
        (({"image": noise(4, 6, 3), "label": 0}, 0), ValueError, "second label"),
        ((noise(3, 4, 6), 0), ValueError, r"is not image \(H, W, 3\)"),
        ((np.zeros(6), 0), ValueError, "Name it"),
        (({"pixels": noise(4, 6, 3)}, 0), ValueError, "Rename it"),
        ((noise(7, 4, 6, 3), np.eye(7)[0]), ValueError, "may be one example or a batch"),
        ((np.zeros((7, 63)), np.arange(7)), ValueError, "may be one example or a batch"),
        ({"activations": np.zeros((5, 63))}, ValueError, "may be one example or a batch"),
        ((noise(2, 7, 4, 6, 3), np.eye(7)[:2]), ValueError, "a batch or a batch of batches"),
        ((noise(2, 5, 4, 6, 3), np.zeros((2, 5), int)), ValueError, "are a batch of batches"),
        ({"image": noise(2, 5, 4, 6, 3)}, ValueError, "are a batch of batches"),
        ({"image": noise(5, 4, 6, 3), "label": 0}, ValueError, "fit neither"),
        ((noise(2, 5, 4, 6, 3), 0), ValueError, "fit neither"),
        ({"image": b"JPEG", "label": 0}, TypeError, "image must be a NumPy array"),
        ((noise(0, 4, 6, 3), np.zeros(0, int)), ValueError, "batch is empty"),
    ],
)
def test_tf_data_refuses_what_it_would_have_to_guess(tf, element, error, message):
    with pytest.raises(error, match=message):
        T.map_tf_dataset(tf.data.Dataset.from_tensors(element), T.MirrorFlip())


def test_tf_data_loses_no_field_and_no_batch_without_a_word(tf):
    def weigh(example):
        return example | {"weight": 2.0}

    pairs = tf.data.Dataset.from_tensors((STILL["image"], 0))
    with pytest.raises(ValueError, match=r"^A pair holds image and label, but .* weight"):
        T.map_tf_dataset(pairs, weigh)
    named = T.map_tf_dataset(pairs.map(lambda image, label: ({"image": image}, label)), weigh)
    assert named.element_spec[0].keys() == {"image", "weight"}

    emptied = pairs.batch(1).concatenate(pairs.batch(1).map(lambda x, y: (x[:0], y[:0])))
    with pytest.raises(tf.errors.InvalidArgumentError, match="batch is empty"):
        list(T.map_tf_dataset(emptied, T.MirrorFlip()))
