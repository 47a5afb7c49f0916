"""Damage in what we prepared is never served, and never stays."""

import errno
import os
import shutil
from pathlib import Path

import datasets
import numpy as np
import pytest
import tensorflow_datasets as tfds

import emohevrdb.tfds
from emohevrdb import OutputError, load
from emohevrdb.huggingface import EmoHeVRDB, prepare
from tests.archives import files_of, pack
from tests.trees import SI, assert_same

pytestmark = pytest.mark.usefixtures("caches")
TASK = "static-image"


@pytest.fixture(scope="module")
def archive(tiny_root, tmp_path_factory):
    return pack(tmp_path_factory.mktemp("zip") / "download.zip", files_of(tiny_root, SI))


def pixels(root, home):
    return load(TASK, "test", root).cached(home / "scratch").to_numpy()["image"]


def tensorflow(root, home):
    options = {"data_dir": home / "tfds", "builder_kwargs": {"root": root}, "batch_size": -1}
    return tfds.load(f"emohevrdb/{TASK}", split="test", **options)["image"].numpy()


def hugging_face(root, home):
    return datasets.load_dataset(prepare(root), split="test").with_format("numpy")[:]["image"]


def builder(root, home):
    (built := EmoHeVRDB(TASK, root)).download_and_prepare()
    return built.as_dataset("test").with_format("numpy")[:]["image"]


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


def zero_some_bytes(file):
    """In a pixel cache, within one page's length of the last frame."""
    size = file.stat().st_size
    with file.open("r+b") as opened:
        opened.seek(max(size - 224 * 224 * 3 + 256, size // 2))
        opened.write(bytes(3584))


DAMAGE = {
    "truncated data": lambda file: file.stat().st_size > 9000 and truncate(file),
    "truncated files": truncate,
    "zeroed bytes": lambda file: file.stat().st_size > 9000 and zero_some_bytes(file),
    "purged data": lambda file: file.stat().st_size > 9000 and file.unlink(),
    "purged files": Path.unlink,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("read", [pixels, tensorflow, hugging_face, builder])
def test_it_is_rebuilt(archive, caches, read, damage):
    expected = load(TASK, "test", archive).to_numpy()["image"]
    read(archive, caches.home)
    before = files_of(caches.home)
    for name in before:
        DAMAGE[damage](caches.home / name)
    assert files_of(caches.home) != before
    assert np.array_equal(read(archive, caches.home), expected)


@pytest.mark.parametrize("damage", [truncate, zero_some_bytes])
def test_damage_to_an_open_pixel_cache_is_not_served(tiny_root, tmp_path, damage):
    data = load(TASK, "test", tiny_root)
    cached = data.cached(tmp_path / "scratch")
    cached.to_numpy()
    (file,) = tmp_path.rglob("*.pixels")
    os.utime(file, (0, 0))  # a clock's tick is longer than this test
    cached.to_numpy()
    damage(file)
    assert_same(cached.to_numpy(), data.to_numpy())


def test_damaged_records_are_rebuilt_without_a_download(tiny_root, tmp_path):
    options = {"split": "test", "data_dir": tmp_path, "builder_kwargs": {"root": tiny_root}}
    tfds.load(f"emohevrdb/{TASK}", **options)
    truncate(next(tmp_path.rglob("*-test.tfrecord*")))
    assert len(list(tfds.load(f"emohevrdb/{TASK}", download=False, **options))) == 14


@pytest.mark.slow
def test_outdated_hugging_face_data_is_deleted(tiny_root, tmp_path, caches, run_python):
    root = shutil.copytree(tiny_root / SI, tmp_path / SI)
    code = "import sys, datasets, emohevrdb.huggingface as h; datasets.load_dataset(h.prepare())"
    run_python("-c", code, env={"HF_DATASETS_CACHE": caches.theirs, "EMOHEVRDB_ROOT": root})
    assert list(caches.theirs.rglob("*.arrow"))
    next(root.rglob("*.jpg")).touch()
    folder = Path(prepare(root))
    assert list(folder.parent.iterdir()) == [folder]
    assert [path.name for path in caches.theirs.glob("emohevrdb-*")] == [folder.name]


@pytest.fixture
def disk_without_sparse_files(tmp_path, monkeypatch):
    """A file takes its whole size at once, out of `capacity`."""
    usage, folder, grow = shutil.disk_usage(tmp_path), tmp_path / "disk", os.ftruncate

    def mount(capacity):
        def free():
            return capacity - sum(file.stat().st_size for file in folder.rglob("*.pixels"))

        def ftruncate(descriptor, size):
            if size > free():
                raise OSError(errno.ENOSPC, "No space left on device")
            grow(descriptor, size)

        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=free()))
        monkeypatch.setattr(os, "ftruncate", ftruncate)
        return folder

    return mount


def test_without_sparse_files_the_cache_needs_its_size_once(tiny_root, disk_without_sparse_files):
    data = load("dynamic-image", "test", tiny_root)  # 63 MB
    assert_same(data.cached(disk_without_sparse_files(80e6))[:1].to_numpy(), data[:1].to_numpy())


@pytest.mark.parametrize("clips", [1, 14])
def test_a_refused_cache_is_not_left_behind(tiny_root, disk_without_sparse_files, clips):
    folder = disk_without_sparse_files(40e6)
    with pytest.raises(OutputError, match="Free some space"):
        emohevrdb.load("dynamic-image", "test", tiny_root)[:clips].cached(folder)
    assert files_of(folder) == {}


def test_activations_in_the_arrow_cache_are_verified_too(tiny_root, caches):
    def read():
        folder = prepare(tiny_root, tasks="dynamic-activations")
        return datasets.load_dataset(folder, split="test").with_format("numpy")[:]["activations"]

    expected = read().copy()
    zero_some_bytes(next(caches.theirs.rglob("*-test.arrow")))
    assert np.array_equal(read(), expected)
