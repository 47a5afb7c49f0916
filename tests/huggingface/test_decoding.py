import pickle

import datasets
import numpy as np
import pytest
import torch
from torch.utils.data import BatchSampler, DataLoader, RandomSampler
from torchvision.transforms import v2

import emohevrdb
from emohevrdb.huggingface import BatchDecoder, prepare, with_decoder
from emohevrdb.transforms import Compose, MirrorFlip, Normalize, Prefix, Resize
from tests.exporting.released import assert_released, expected_example, source_files

CLIPS, STILLS = "dynamic-multimodal", "static-multimodal"


def load_test(folder, task, **options):
    return datasets.load_dataset(str(folder), task, split="test", **options)


def rows(batch):
    return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]


@pytest.mark.parametrize("task", emohevrdb.Task)
def test_batches_have_the_released_values_in_the_order_asked(task, prepared, tiny_root):
    plain = load_test(prepared, task.value)
    fast = with_decoder(plain)
    batch = fast[[5, 2, 5]]
    assert batch["id"] == [plain["id"][position] for position in (5, 2, 5)]
    for example in [*rows(batch), fast[-1]]:
        assert_released(example, tiny_root, task)
    assert fast[:0]["id"] == []
    assert list(fast["label"]) == list(plain["label"])


def test_embedded_and_paired_clips(tiny_root, tmp_path):
    options = {"tasks": CLIPS, "split": "test", "view": "paired", "embed_images": True}
    folder = emohevrdb.export(tiny_root, tmp_path / "out", **options)
    for example in rows(with_decoder(datasets.load_dataset(str(folder)))["test"][:2]):
        assert_released(example, tiny_root, CLIPS)


def test_the_original_is_untouched_and_the_copy_can_be_derived_from(prepared, tiny_root):
    plain = load_test(prepared, CLIPS).add_column("note", [None, "a"] * 7)
    fast = with_decoder(plain)
    assert plain[0]["frames"][0].size == (224, 224)
    assert fast.cache_files == plain.cache_files
    derived = fast.select([3, 0, 1]).sort("timestamp_ms", reverse=True)
    batch = pickle.loads(pickle.dumps(derived))[:3]
    assert batch.pop("note") == ["a", None, "a"]
    assert_released(rows(batch)[1], tiny_root, CLIPS)


def test_a_stream(prepared, tiny_root):
    stream = load_test(prepared, CLIPS, streaming=True)
    decoded = stream.decode(False).map(BatchDecoder(), batched=True, batch_size=2)
    assert_released(next(iter(decoded)), tiny_root, CLIPS)
    with pytest.raises(TypeError, match=r"decode\(False\)"):
        with_decoder(stream)


def test_the_advice_for_a_stream_keeps_the_transform_and_per_frame_fields(tiny_root, tmp_path):
    data = emohevrdb.load(CLIPS, "test", tiny_root)[:1]
    data = data.with_field("phase", np.arange(30)[None], per_frame=True)
    stream = load_test(emohevrdb.export(data, tmp_path / "out"), CLIPS, streaming=True)
    with pytest.raises(TypeError, match=r"BatchDecoder\(transform, .*per_frame=names"):
        with_decoder(stream, Prefix(2), channels_first=True)
    decoder = BatchDecoder(Prefix(2), channels_first=True, per_frame=["phase"])
    (row,) = stream.decode(False).map(decoder, batched=True, batch_size=8)
    assert (row["frames"].shape, row["phase"]) == ((2, 3, 224, 224), [0, 1])


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("whole_batches", [False, True])
def test_batches_from_a_data_loader_stay_intact(whole_batches, workers, prepared, tiny_root):
    fast = with_decoder(load_test(prepared, CLIPS), channels_first=True)
    fast[0]  # starts the thread pool before the fork
    options = {"batch_size": 2, "shuffle": True}
    if whole_batches:
        options = {"batch_size": None, "sampler": BatchSampler(RandomSampler(fast), 2, False)}
    batches = list(DataLoader(fast, num_workers=workers, **options))
    assert sorted(id_ for batch in batches for id_ in batch["id"]) == list(fast["id"])
    for batch in batches:
        assert batch["frames"].shape == (2, 30, 3, 224, 224)
        assert batch["label"].dtype == torch.int64
        assert_released(
            rows(batch)[1] | {"frames": batch["frames"][1].movedim(1, 3)}, tiny_root, CLIPS
        )


@pytest.mark.parametrize("task", [CLIPS, STILLS])
def test_a_transform_acts_on_every_field(task, prepared, tiny_root):
    fast = with_decoder(load_test(prepared, task), Compose([Prefix(4), MirrorFlip(p=1)]))
    left, right = map(emohevrdb.ACTIVATION_NAMES.index, ["DimplerL", "DimplerR"])
    pixels, kept = ("frames", slice(4)) if task == CLIPS else ("image", ...)
    for example in rows(fast[:3]):
        expected = expected_example(tiny_root, task, example["id"])
        assert np.array_equal(example[pixels], np.flip(expected[pixels][kept], -2))
        swapped = expected["activations"][kept][..., right]
        assert np.array_equal(example["activations"][..., left], swapped)
        assert example.get("reference_index", -1) == -1


def test_random_transforms_vary_and_repeat_under_a_seed(prepared):
    fast = with_decoder(load_test(prepared, STILLS), MirrorFlip(p=0.5))
    original = with_decoder(fast)[0]["image"]

    def flips():
        return [not np.array_equal(image, original) for image in fast[[0] * 24]["image"]]

    np.random.seed(0)  # noqa: NPY002
    first, second = flips(), flips()
    np.random.seed(0)  # noqa: NPY002
    assert flips() == first != second
    assert set(first) == {False, True}


def test_a_file_damaged_later_is_named_unless_its_frame_is_dropped(tiny_copy):
    clips = load_test(prepare(tiny_copy, tasks="dynamic-image", view="side"), "dynamic-image")
    file = source_files(tiny_copy, "di", clips["id"][0])[20]
    file.write_bytes(file.read_bytes()[:1500])
    assert with_decoder(clips, Prefix(8))[0]["frames"].shape == (8, 224, 224, 3)
    with pytest.raises(emohevrdb.CorruptFileError, match=f"{file.name}: truncated"):
        with_decoder(clips)[0]
    file.unlink()
    with pytest.raises(emohevrdb.NotFoundError, match=file.name):
        with_decoder(clips)[0]


def test_misuse_is_explained(prepared):
    stills = load_test(prepared, STILLS).select([0, 1])
    with pytest.raises(TypeError, match="with_decoder"):
        stills.with_transform(BatchDecoder())[0]
    with pytest.raises(TypeError, match="neither an emohevrdb Transform nor a function"):
        with_decoder(stills, "flip")
    with pytest.raises(TypeError, match="RandomRotation of torchvision takes pixels"):
        with_decoder(stills, v2.Compose([v2.RandomRotation(9)]))
    small = stills.map(lambda row: {"image": row["image"].resize((8, 8))})
    with pytest.raises(emohevrdb.CorruptFileError, match="released JPEGs only"):
        with_decoder(small)[0]


def test_frames_are_chosen_before_decoding_even_without_timestamps(tiny_root):
    frames = emohevrdb.load("dynamic-image", "test", tiny_root)[:1].encoded_examples()
    cells = [{"bytes": jpeg.data, "path": None} for jpeg in next(frames)["frames"]]
    cells[2:] = [{"bytes": b"never decoded", "path": None}] * 28
    batch = BatchDecoder(Prefix(2))({"frames": [cells]})
    expected = emohevrdb.load("dynamic-image", "test", tiny_root)[0].frames[:2]
    np.testing.assert_array_equal(batch["frames"][0], expected)


def darken(example):
    level = np.random.randint(1, 9)  # noqa: NPY002
    return example | {"frames": example["frames"] // level, "level": level}


@pytest.mark.parametrize("channels_first", [False, True])
def test_model_ready_batches_with_a_plain_function(prepared, tiny_root, channels_first):
    steps = Compose([Prefix(2), darken, Resize(20), Normalize()])
    fast = with_decoder(load_test(prepared, CLIPS), steps, channels_first=channels_first)
    batches = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        batches.append(fast[:6])
    frames, levels = batches[0]["frames"], batches[0]["level"]
    assert frames.flags.c_contiguous and len(set(levels)) > 1
    assert np.array_equal(frames, batches[1]["frames"])
    samples = emohevrdb.load(CLIPS, "test", tiny_root)[:6]
    for clip, level, sample in zip(frames, levels, samples, strict=True):
        expected = Compose(steps.steps[2:])({"frames": sample.frames[:2] // int(level)})["frames"]
        assert np.array_equal(np.moveaxis(clip, 1, -1) if channels_first else clip, expected)
    assert with_decoder(load_test(prepared, CLIPS), darken)[0]["frames"].shape[0] == 30


def test_normalize_refuses_renamed_pixels(prepared):
    renamed = load_test(prepared, STILLS).rename_column("image", "pixel_values")
    with pytest.raises(ValueError, match=r"acts on 'image'.*'pixel_values'"):
        with_decoder(renamed, Normalize())[:2]
