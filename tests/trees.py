"""Builds copies from literal names, and reads files the slow way, without the library."""

import io
import json
from pathlib import Path

import numpy as np
from PIL import Image

SI, SFEA, DI, DFEA = (f"emoji-hero-vr-db-{name}" for name in ("si", "sfea", "di", "dfea"))
SFEA_CSV, DFEA_CSV = f"{SFEA}-as-csv", f"{DFEA}-as-csv"
SETS = ["training_set", "validation_set", "test_set"]
CLASSES = ["Anger", "Disgust", "Fear", "Happiness", "Neutral", "Sadness", "Surprise"]
TASKS = [
    f"{time}-{modality}"
    for time in ("static", "dynamic")
    for modality in ("image", "activations", "multimodal")
]


def jpeg(seed=0, size=(224, 224), mode="RGB", **options):
    blocks = np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(blocks).resize(size).convert(mode).save(file, "JPEG", quality=95, **options)
    return file.getvalue()


def put(root, path, data):
    file = Path(root, path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data if isinstance(data, bytes) else data.encode())
    return file


def class_folder(reenactment_id):
    fields = reenactment_id.split("-")
    return f"{SETS[int(fields[1])]}/{CLASSES[int(fields[5])]}"


def first(root, pattern):
    return min(Path(root).glob(pattern))


def snapshot(root):
    paths = Path(root).rglob("*")
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in paths}


def pillow_pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def expected_example(root, task, sample_id, view="both"):
    """What a sample must hold, from its id and the files alone."""
    fields = sample_id.split("-")
    reenactment = "-".join(fields[:6])
    timestamp, _, participant, level, emoji, label = map(int, fields[:6])
    example = {
        "id": sample_id,
        "reenactment_id": reenactment,
        "label": label,
        "participant": participant,
        "level": level,
        "emoji": emoji,
        "timestamp_ms": timestamp,
    }
    is_dynamic = task.startswith("dynamic")

    def read(subset, stem, suffix, parse):
        folder = Path(root, subset, class_folder(reenactment))
        if not is_dynamic:
            return parse(folder / f"{stem}.{suffix}")
        paths = sorted((folder / stem).iterdir())
        times = [int(path.name.split("-")[0]) for path in paths]
        example["frame_timestamps_ms"] = np.array(times, np.int64)
        example["reference_index"] = times.index(timestamp)
        return np.stack([parse(path) for path in paths])

    if not task.endswith("activations"):
        name, subset = ("frames", DI) if is_dynamic else ("image", SI)
        if view == "paired":
            example[name] = read(subset, f"{reenactment}-0", "jpg", pillow_pixels)
            example[f"side_{name}"] = read(subset, f"{reenactment}-1", "jpg", pillow_pixels)
        else:
            example["view"] = int(fields[6])
            example[name] = read(subset, sample_id, "jpg", pillow_pixels)
    if not task.endswith("image"):
        example["activations"] = read(
            DFEA if is_dynamic else SFEA,
            reenactment,
            "json",
            lambda path: np.array(json.loads(path.read_text()), np.float32),
        )
    return example


def assert_same(actual, expected):
    """Equal fields and values; arrays also in type, shape and every bit."""
    assert sorted(actual) == sorted(expected)
    for name, value in expected.items():
        if isinstance(value, np.ndarray):
            found = np.asarray(actual[name])
            assert (found.dtype, found.shape) == (value.dtype, value.shape), name
            assert np.array_equal(*(a.copy().view(np.uint8) for a in (found, value))), name
        else:
            assert actual[name] == value, name
