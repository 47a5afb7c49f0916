"""What an example should hold, read from the released files with Pillow and `json` alone."""

import json
import os
import stat

import numpy as np
from PIL import Image

EMOTIONS = ["Anger", "Disgust", "Fear", "Happiness", "Neutral", "Sadness", "Surprise"]
SETS = ["training_set", "validation_set", "test_set"]


def source_files(root, subset, id_):
    """The file of a still, or the 30 of a clip in the order of time."""
    parts = id_.split("-")
    folder = root / f"emoji-hero-vr-db-{subset}" / SETS[int(parts[1])] / EMOTIONS[int(parts[5])]
    return sorted((folder / id_).iterdir()) if subset[0] == "d" else list(folder.glob(f"{id_}.*"))


def expected_example(root, task, id_):
    parts = [int(part) for part in id_.split("-")]
    reenactment = "-".join(id_.split("-")[:6])
    is_clip = task.startswith("dynamic")
    letter, pixels, take = ("d", "frames", slice(None)) if is_clip else ("s", "image", 0)
    example = {"id": id_, "reenactment_id": reenactment, "label": parts[5]}
    example |= {"participant": parts[2], "level": parts[3], "emoji": parts[4]}
    example["timestamp_ms"] = parts[0]
    if not task.endswith("activations"):
        views = {pixels: f"{id_}-0", f"side_{pixels}": f"{id_}-1"}
        if id_ != reenactment:
            views, example["view"] = {pixels: id_}, parts[6]
        for name, item in views.items():
            files = source_files(root, f"{letter}i", item)
            example[name] = np.stack([np.asarray(Image.open(file)) for file in files])[take]
    if not task.endswith("image"):
        files = source_files(root, f"{letter}fea", reenactment)
        example["activations"] = np.float32([json.loads(file.read_text()) for file in files])[take]
    if is_clip:
        times = [int(file.name[:13]) for file in files]
        example["frame_timestamps_ms"] = np.int64(times)
        example["reference_index"] = times.index(parts[0])
    return example


def assert_released(example, root, task):
    """Every field is there, and every array has the right type, shape and bits."""
    expected = expected_example(root, task, str(example["id"]))
    assert example.keys() == expected.keys()
    for name, value in expected.items():
        if isinstance(value, np.ndarray):
            found = np.asarray(example[name])
            assert (found.dtype, found.shape) == (value.dtype, value.shape), name
            assert found.tobytes() == value.tobytes(), name
        else:
            assert example[name] == value, name


def set_activations(root, id_, values):
    source_files(root, "sfea", id_)[0].write_text(json.dumps(values))


def readable_by_others(folder):
    """The files with content that another user could open, given access to `folder`."""
    found = []
    for entry in os.scandir(folder):
        status = entry.stat()
        if entry.is_dir() and status.st_mode & (stat.S_IXGRP | stat.S_IXOTH):
            found += readable_by_others(entry.path)
        elif entry.is_file() and status.st_size and status.st_mode & (stat.S_IRGRP | stat.S_IROTH):
            found.append(entry.path)
    return found
