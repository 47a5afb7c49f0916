"""Whole programs: early exits, full-size data, and an install without TensorFlow."""

import json
import re
import shutil
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]

READ_EVERYTHING = """
import json, resource, sys
import emohevrdb.tfds, tensorflow as tf, tensorflow_datasets as tfds

def peak():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

list(tf.data.Dataset.range(2).map(tf.square))
framework = peak()
task, root, data_dir = sys.argv[1:]
splits = tfds.load(
    f"emohevrdb/{task}", data_dir=data_dir, batch_size=8, shuffle_files=True,
    builder_kwargs={"root": root},
)
counts = [len({id_ for batch in split for id_ in batch["id"].numpy()}) for split in splits.values()]
print(json.dumps({"counts": counts, "bytes": peak() - framework}))
"""

WITHOUT_TENSORFLOW = """
import importlib.util, sys
import numpy as np, emohevrdb, emohevrdb.tfds, tensorflow_datasets as tfds

assert not any(map(importlib.util.find_spec, ["tensorflow", "torch", "datasets"]))
name, options = "emohevrdb/dynamic-multimodal", {"root": sys.argv[1]}
core = emohevrdb.load("dynamic-multimodal", "test", **options)
for example in tfds.data_source(name, split="test", builder_kwargs=options):
    sample = core[example["id"].decode()]
    assert np.array_equal(example["frames"], sample.frames)
    assert example["activations"].tobytes() == sample.activations.tobytes()
    print("equal")
try:
    tfds.load(name, builder_kwargs=options)
except ImportError as error:
    print(error)
"""


@pytest.mark.slow
@pytest.mark.parametrize("examples", ["train", "T.map_tf_dataset(train, T.StaticAugmentation())"])
def test_a_program_can_end_in_the_middle_of_an_epoch(demo_root, run_python, tmp_path, examples):
    program = (
        "import emohevrdb.tfds, emohevrdb.transforms as T, tensorflow_datasets as tfds\n"
        "train = tfds.load('emohevrdb/static-image', split='train')\n"
        "batches = iter(tfds.load('emohevrdb/static-image', split='train', batch_size=2))\n"
        f"more = iter({examples}.repeat().batch(2).prefetch(50))\n"
        "print(next(batches)['image'].shape and next(more)['image'].shape)"
    )
    environment = {"EMOHEVRDB_ROOT": demo_root, "TFDS_DATA_DIR": tmp_path}
    done = run_python("-c", program, env=environment, timeout=300)
    assert done.stdout.endswith("(2, 224, 224, 3)\n")
    assert "Traceback" not in done.stderr


@pytest.mark.full
@pytest.mark.parametrize("time", ["static", "dynamic"])
@pytest.mark.parametrize(
    ("modality", "counts"),
    [
        ("image", [2030, 770, 756]),
        ("activations", [964, 385, 378]),
        ("multimodal", [1928, 770, 756]),
    ],
)
def test_full_data_fits_in_two_gigabytes(full_root, run_python, tmp_path, time, modality, counts):
    pytest.importorskip("resource")
    done = run_python("-c", READ_EVERYTHING, f"{time}-{modality}", full_root, tmp_path / "tfds")
    shutil.rmtree(tmp_path / "tfds")
    result = json.loads(done.stdout.splitlines()[-1])
    print(f"{time}-{modality}: {result['bytes'] / 1e9:.2f} GB above the framework")
    assert result["counts"] == counts
    assert result["bytes"] < 2e9


@pytest.mark.installs
def test_the_extra_alone_at_its_lowest_version_serves_data_source(
    fresh_python, run_python, tiny_root, tmp_path
):
    lowest = re.search(r"tensorflow-datasets>=([\d.]+)", (PROJECT / "pyproject.toml").read_text())
    python = fresh_python(f"{PROJECT}[tfds]", f"tensorflow-datasets=={lowest[1]}")
    done = run_python("-c", WITHOUT_TENSORFLOW, tiny_root, python=python, cwd=tmp_path)
    assert done.stdout.splitlines().count("equal") == 14
    assert "pip install tensorflow" in done.stdout
