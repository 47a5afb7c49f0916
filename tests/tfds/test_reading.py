"""What comes out of TFDS, against the core, Pillow and the files themselves."""

import gc
import json
import pickle
import shutil

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from PIL import Image

import emohevrdb
import emohevrdb.tfds
from emohevrdb import Task

ARRAY_RECORD = {"file_format": "array_record"}


def ids_of(dataset):
    return [id_.decode() for e in tfds.as_numpy(dataset) for id_ in np.atleast_1d(e["id"])]


def rows_of(batches):
    batches = list(tfds.as_numpy(batches))  # all are held, so a reused buffer would show
    return [{name: b[name][i] for name in b} for b in batches for i in range(len(b["id"]))]


def assert_equal_to_core(examples, core):
    assert sorted(example["id"].decode() for example in examples) == core.ids
    for example in examples:
        expected = core[example["id"].decode()].to_example()
        assert example.keys() == expected.keys()
        for name, value in example.items():
            found = np.asarray(value.decode() if isinstance(value, bytes) else value)
            wanted = np.asarray(expected[name])
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), name
            assert found.tobytes() == wanted.tobytes(), name


def pillow(path):
    with Image.open(path) as image:
        return np.asarray(image)


@pytest.fixture(params=["examples", "batches", "array_record", "parquet"])
def read(request, load):
    """Each way to read, since each has a decoder or a parser of its own."""

    def read(task, root, **options):
        if request.param == "examples":
            return list(tfds.as_numpy(load(task, root, options)))
        if request.param == "batches":
            return rows_of(load(task, root, options, batch_size=3))
        return list(load(task, root, options | {"file_format": request.param}, tfds.data_source))

    return read


@pytest.mark.parametrize(
    ("task", "view"),
    [
        ("static-image", "both"),
        ("static-activations", "both"),
        ("static-multimodal", "paired"),
        ("dynamic-image", "side"),
        ("dynamic-activations", "paired"),
        ("dynamic-multimodal", "central"),
    ],
)
def test_values_equal_the_core(read, tiny_root, task, view):
    core = emohevrdb.load(task, "test", tiny_root, view=view)
    assert_equal_to_core(read(task, tiny_root, view=view), core)


def test_pixels_equal_pillows_and_subnormals_keep_their_bits(read, tiny_root, tmp_path):
    root = tmp_path / "copy"
    for subset in ("emoji-hero-vr-db-di", "emoji-hero-vr-db-dfea"):
        shutil.copytree(tiny_root / subset / "test_set/Fear", root / subset / "test_set/Fear")
    bits = np.array([1, 2, 0x007FFFFF, 0x00800000, 0x3F7FFFFF, 0, 0x3F800000] * 9, np.uint32)
    for path in root.rglob("*.json"):
        path.write_text(json.dumps(bits.view(np.float32).tolist()))

    (example,) = read("dynamic-multimodal", root, view="paired", allow_partial=True)

    assert (example["activations"].view(np.uint32) == bits).all()
    for camera, name in enumerate(["frames", "side_frames"]):
        files = sorted(root.rglob(f"*-{camera}.jpg"))
        assert np.array_equal(example[name], [pillow(path) for path in files])


def test_original_jpeg_bytes_are_stored(load, tiny_root):
    dataset = load(decoders={"image": tfds.decode.SkipDecoding()}, batch_size=4)
    stored = {row["id"].decode(): row["image"] for row in rows_of(dataset)}
    files = (tiny_root / "emoji-hero-vr-db-si/test_set").rglob("*.jpg")
    assert stored == {path.stem: path.read_bytes() for path in files}


def test_partial_decoding_leaves_out_the_other_fields(load):
    dataset = load("static-multimodal", decoders=tfds.decode.PartialDecoding({"id", "label"}))
    assert dataset.element_spec.keys() == {"id", "label"}
    assert len(ids_of(dataset)) == 14


def test_a_decoder_runs_anew_each_shuffled_epoch(load):
    noise = tfds.decode.make_decoder()(lambda values, _: values + tf.random.uniform([63]))
    decoders = tfds.decode.PartialDecoding({"id", "activations"}, {"activations": noise()})
    options = {"shuffle_files": True, "read_config": tfds.ReadConfig(add_tfds_id=True)}
    dataset = load("static-multimodal", decoders=decoders, batch_size=4, **options)
    assert dataset.element_spec.keys() == {"id", "activations", "tfds_id"}
    first, second = ({row["id"]: row["activations"] for row in rows_of(dataset)} for _ in range(2))
    assert len(first) == 14
    assert not any(np.array_equal(first[id_], second[id_]) for id_ in first)


def test_a_decoder_gets_each_frame_of_a_clip(load, tiny_root):
    length = tfds.decode.make_decoder(tf.int32)(lambda jpeg, _: tf.strings.length(jpeg))
    (clip,) = tfds.as_numpy(load("dynamic-image", split="test[:1]", decoders={"frames": length()}))
    (folder,) = tiny_root.glob(f"emoji-hero-vr-db-di/test_set/*/{clip['id'].decode()}")
    assert clip["frames"].tolist() == [path.stat().st_size for path in sorted(folder.iterdir())]


@pytest.mark.parametrize("through", [tfds.load, tfds.data_source])
def test_splits_come_in_the_structure_that_was_asked_for(load, through):
    split = {"few": tfds.core.ReadInstruction("train", to=3, unit="abs"), "rest": ("test[2:]",)}
    options = {"shuffle_files": True} if through is tfds.load else {}
    found = load(options={"file_format": "parquet"}, through=through, split=split, **options)
    assert len(found["few"]) == 3
    assert [len(part) for part in found["rest"]] == [12]


def test_an_empty_slice_is_refused(load):
    with pytest.raises(ValueError, match="no data"):
        load(split="test[:0]")


def test_info(load):
    splits, info = load(split=None, with_info=True)
    sizes = {"train": 34, "validation": 14, "test": 14}
    assert {name: len(dataset) for name, dataset in splits.items()} == sizes
    assert {name: split.num_examples for name, split in info.splits.items()} == sizes
    assert info.features["label"].names == [
        "Anger", "Disgust", "Fear", "Happiness", "Neutral", "Sadness", "Surprise",
    ]  # fmt: skip
    assert info.features["view"].names == ["central", "side"]
    assert info.description.startswith("This is synthetic stand-in data")
    assert "10.1109/ACII63134.2024.00014" in info.citation
    assert "forbids redistribution" in info.redistribution_info.license


def test_info_needs_no_dataset():
    info = tfds.builder("emohevrdb/dynamic-multimodal").info
    assert info.features["frames"].shape == (30, 224, 224, 3)
    assert "synthetic" not in info.description


@pytest.mark.parametrize("batch_size", [None, 4])
def test_as_supervised(load, batch_size):
    lead = [None] if batch_size else []
    image, label = load(as_supervised=True, batch_size=batch_size).element_spec
    assert image == tf.TensorSpec([*lead, 224, 224, 3], tf.uint8)
    assert label == tf.TensorSpec(lead, tf.int64)
    inputs, _ = load("static-multimodal", as_supervised=True, batch_size=batch_size).element_spec
    assert inputs == {"image": image, "activations": tf.TensorSpec([*lead, 63], tf.float32)}


def test_whole_split_as_one_batch(load):
    assert load(batch_size=-1)["image"].shape == (14, 224, 224, 3)
    images, labels = load(batch_size=-1, as_supervised=True, shuffle_files=True)
    assert (images.shape, labels.shape) == ((14, 224, 224, 3), (14,))


@pytest.mark.parametrize("batch_size", [None, 4])
def test_shuffle_files_mixes_samples_anew_each_epoch(load, batch_size):
    dataset = load(shuffle_files=True, batch_size=batch_size)  # one file, so files alone would not
    first, second = ids_of(dataset), ids_of(dataset)
    assert first != second
    assert sorted(first) == sorted(second) == sorted(ids_of(load()))


def test_a_seed_repeats_the_shuffle(load):
    def order(seed):
        config = tfds.ReadConfig(shuffle_seed=seed)
        return ids_of(load(split="train", shuffle_files=True, read_config=config, batch_size=8))

    assert order(1) == order(1) != order(2)


def test_read_config_shards_workers_and_adds_ids(load):
    rows = []
    for worker in range(2):
        context = tf.distribute.InputContext(num_input_pipelines=2, input_pipeline_id=worker)
        config = tfds.ReadConfig(input_context=context, add_tfds_id=True)
        rows += rows_of(load(split="train", read_config=config, batch_size=8))
    assert len(rows) == len({row["id"] for row in rows}) == len({r["tfds_id"] for r in rows}) == 34


def test_a_kept_batch_is_never_overwritten(load, tiny_root):
    dataset = load(split="train", shuffle_files=True, batch_size=8)
    kept = next(iter(tfds.as_numpy(dataset)))
    for _ in range(3):
        gc.collect()
        assert len(ids_of(dataset)) == 34
    core = emohevrdb.load("static-image", "train", tiny_root)
    assert np.array_equal(kept["image"], [core[id_.decode()].image for id_ in kept["id"]])


def test_the_pipeline_is_all_tensorflow_operations(load):
    def calls_python(dataset):
        return b"PyFunc" in dataset._as_serialized_graph().numpy()

    assert not calls_python(load().batch(4))
    assert not calls_python(load(batch_size=4))
    assert calls_python(load().map(lambda row: tf.numpy_function(abs, [row["label"]], tf.int64)))


def test_data_source_needs_no_file_format(load, tiny_root):
    source = load(through=tfds.data_source)
    assert_equal_to_core(list(source), emohevrdb.load("static-image", "test", tiny_root))


def test_format_given_when_preparing(tiny_root, tmp_path):
    builder = tfds.builder("emohevrdb/static-activations", root=tiny_root, data_dir=tmp_path)
    builder.download_and_prepare(file_format="array_record")
    assert len(builder.as_data_source("test")) == 7
    builder.download_and_prepare(file_format="tfrecord")
    assert len(ids_of(builder.as_dataset("test"))) == 7


def test_pickled_data_source_needs_no_dataset(load, tiny_copy):
    source = load(root=tiny_copy, options=ARRAY_RECORD, through=tfds.data_source)
    pickled = pickle.dumps(source)
    shutil.rmtree(tiny_copy)
    assert np.array_equal(pickle.loads(pickled)[3]["image"], source[3]["image"])


def test_prepared_folder_opens_without_the_builder(load, tiny_root):
    _, info = load(with_info=True)
    dataset = tfds.builder_from_directory(info.data_dir).as_dataset("test")
    core = emohevrdb.load("static-image", "test", tiny_root)
    assert_equal_to_core(list(tfds.as_numpy(dataset)), core)


def test_a_config_for_every_task():
    assert list(emohevrdb.tfds.EmoHeVRDB.builder_configs) == list(Task)


def test_the_autotuner_is_off_unless_asked_for(tiny_root):
    arguments = {"split": "test", "builder_kwargs": {"root": tiny_root}}
    options = tf.data.Options()
    options.autotune.enabled = True
    default = tfds.load("emohevrdb/static-image", **arguments)
    asked = tfds.load(
        "emohevrdb/static-image", read_config=tfds.ReadConfig(options=options), **arguments
    )
    assert default.options().autotune.enabled is False
    assert asked.options().autotune.enabled
    assert default.with_options(options).options().autotune.enabled


def test_decoding_ahead_is_bounded_however_many_cores(load, monkeypatch):
    monkeypatch.setattr("emohevrdb._support.threads.thread_count", lambda: 128)
    calls, parallel_map = [], tf.data.Dataset.map

    def note(dataset, function, num_parallel_calls=None, **options):
        calls.append(num_parallel_calls)
        return parallel_map(dataset, function, num_parallel_calls, **options)

    monkeypatch.setattr(tf.data.Dataset, "map", note)
    load("dynamic-image", batch_size=8)
    assert calls[-1] == 512_000_000 // (8 * 30 * 224 * 224 * 3)
