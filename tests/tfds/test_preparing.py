"""Prepared data is current, private and whole, and errors tell no secret."""

import json
import os
import pickle
import shutil
import signal
import stat
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import numpy as np
import pytest
import pyzipper
import tensorflow_datasets as tfds
from PIL import Image
from tensorflow_datasets.core.utils import gcs_utils

import emohevrdb
import emohevrdb.tfds
from emohevrdb._support.owned import list_owned

SECRET = "correct-horse-battery"
SI, SFEA = "emoji-hero-vr-db-si", "emoji-hero-vr-db-sfea"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and signals")

READ_IN_A_PROCESS = """
import os, signal, sys
import emohevrdb.tfds, tensorflow_datasets as tfds
write = tfds.core.DatasetInfo.write_to_directory
def finish(*arguments):
    os.kill(os.getpid(), signal.SIGKILL) if "die" in sys.argv else print("writing")
    write(*arguments)
tfds.core.DatasetInfo.write_to_directory = finish
options = {"root": sys.argv[1], "file_format": "array_record"}
splits = tfds.data_source("emohevrdb/static-image", data_dir=sys.argv[2], builder_kwargs=options)
print("read", sum(1 for split in splits.values() for _ in split))
"""


@pytest.fixture
def copy(tiny_root, tmp_path):
    for subset in (SI, SFEA):
        shutil.copytree(tiny_root / subset, tmp_path / "copy" / subset)
    return tmp_path / "copy"


@pytest.fixture
def encrypted(tiny_root, tmp_path):
    with pyzipper.AESZipFile(tmp_path / "copy.zip", "w", encryption=pyzipper.WZ_AES) as archive:
        archive.setpassword(SECRET.encode())
        for path in (tiny_root / SI).rglob("*.*"):
            archive.write(path, path.relative_to(tiny_root))
    return tmp_path / "copy.zip"


def by_id(dataset, name="image"):
    return {example["id"].decode(): example[name] for example in tfds.as_numpy(dataset)}


def first(folder, pattern):
    return min((folder / "test_set").rglob(pattern))


def set_home(monkeypatch, folder):
    """Have the records go to TFDS's default place, below this home folder."""
    monkeypatch.delenv("TFDS_DATA_DIR")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(folder))


def blacken(path):
    """Another image in a file of the same size and modification time."""
    before = path.stat()
    Image.new("RGB", (224, 224)).save(path, "JPEG")
    path.write_bytes(path.read_bytes().ljust(before.st_size, b"\0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_loading_again_writes_no_records(load):
    def records():
        folder = Path(load(with_info=True)[1].data_dir)
        return {path: path.stat().st_mtime_ns for path in folder.glob("*.tfrecord*")}

    assert records() == records() != {}


def test_a_download_mode_has_the_records_written_again(load):
    def records(**arguments):
        folder = Path(load(with_info=True, **arguments)[1].data_dir)
        return {path: path.stat() for path in folder.glob("*.tfrecord*")}

    config = tfds.download.DownloadConfig(download_mode=tfds.GenerateMode.FORCE_REDOWNLOAD)
    before, after = records(), records(download_and_prepare_kwargs={"download_config": config})
    assert before.keys() == after.keys()
    assert all(after[path].st_mtime_ns > before[path].st_mtime_ns for path in before)


@pytest.mark.parametrize("split", [None, "test"])
def test_nothing_is_prepared_without_download(load, tmp_path, split):
    with pytest.raises(AssertionError, match="could not find data"):
        load(split=split, download=False)
    assert not (tmp_path / "tfds").exists()


def test_preparing_is_quiet_and_uses_the_default_folder(tiny_root, tmp_path, monkeypatch, capsys):
    set_home(monkeypatch, tmp_path)
    builder = tfds.builder("emohevrdb/static-activations", root=tiny_root)
    builder.download_and_prepare()
    assert capsys.readouterr().out == ""
    assert Path(builder.data_dir_root).parent == tmp_path / "tensorflow_datasets"
    assert Path(builder.data_dir) == Path(builder.data_dir_root, builder.info.full_name)
    again = tfds.builder("emohevrdb/static-activations", root=tiny_root)
    assert again.info.splits["test"].num_examples == 7


def test_another_root_gives_its_own_data(load, copy):
    path = first(copy / SI, "*.jpg")
    blacken(path)
    assert by_id(load())[path.stem].any()
    assert not by_id(load(root=copy))[path.stem].any()


def test_root_from_the_environment_with_a_versioned_name(tiny_root, copy, tmp_path, monkeypatch):
    path = first(copy / SI, "*.jpg")
    blacken(path)
    for root, is_black in [(tiny_root, False), (copy, True)]:
        monkeypatch.setenv("EMOHEVRDB_ROOT", str(root))
        dataset = tfds.load("emohevrdb/static-image:1.0.0", split="test", data_dir=tmp_path / "d")
        assert by_id(dataset)[path.stem].any() != is_black


def test_a_replaced_file_gives_new_data_and_leaves_open_datasets_readable(load, copy):
    image, values = first(copy / SI, "*.jpg"), first(copy / SFEA, "*.json")
    before = load("static-multimodal", copy)
    blacken(image)
    assert not by_id(load("static-multimodal", copy))[image.stem].any()
    values.write_text(json.dumps([0.5] * 63))
    assert (by_id(load("static-multimodal", copy), "activations")[f"{values.stem}-0"] == 0.5).all()
    assert by_id(before)[image.stem].any()


def test_another_view_gives_its_own_data(load):
    for view, cameras in [("central", {0}), ("side", {1}), ("both", {0, 1})]:
        assert set(by_id(load(options={"view": view}), "view").values()) == cameras


def test_a_partial_copy_is_refused_even_after_it_was_allowed(load, copy):
    assert len(load(root=copy)) == 14
    shutil.rmtree(copy / SI / "test_set/Fear")
    shutil.rmtree(copy / SI / "validation_set")
    splits = load(root=copy, options={"allow_partial": True}, split=None)
    assert {name: len(dataset) for name, dataset in splits.items()} == {"train": 34, "test": 12}
    with pytest.raises(emohevrdb.NotFoundError, match="validation_set"):
        load(root=copy)


def test_data_without_the_marker_is_not_called_synthetic(load, copy):
    for marker in [path for path in (copy / SI).iterdir() if path.is_file()]:
        marker.unlink()
    _, info = load(root=copy, options={"allow_partial": True}, with_info=True)
    assert "synthetic" not in info.description


def test_a_damaged_file_is_named_and_nothing_is_half_written(load, copy, tmp_path):
    path = first(copy / SI, "*.jpg")
    whole = path.read_bytes()
    path.write_bytes(whole[:900])
    with pytest.raises(emohevrdb.CorruptFileError, match=path.name):
        load(root=copy)
    assert not list((tmp_path / "tfds").rglob("*.tfrecord*"))
    path.write_bytes(whole)
    assert len(by_id(load(root=copy))) == 14


def test_remote_root(load, copy):
    url = f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").put(str(copy), url, recursive=True)
    np.testing.assert_equal(by_id(load(root=url)), by_id(load()))


def test_google_storage_is_never_asked(load, monkeypatch):
    asked = []
    for name in ("gcs_dataset_info_files", "is_dataset_on_gcs"):
        monkeypatch.setattr(gcs_utils, name, asked.append)
    assert len(load()) == 14
    assert asked == []


def test_data_dir_is_neither_remote_nor_in_the_copy(load, copy):
    with pytest.raises(emohevrdb.OutputError, match="not a local path"):
        load(data_dir="elsewhere://bucket/tfds")
    with pytest.raises(emohevrdb.OutputError, match="inside a subset"):
        load(root=copy, data_dir=copy / SI / "tfds")


@posix_only
def test_nothing_is_readable_by_other_users(load, tmp_path):
    umask = os.umask(0)
    try:
        load(through=tfds.data_source)  # prepares both formats
    finally:
        os.umask(umask)
    paths = list((tmp_path / "tfds").rglob("*"))
    assert {".tfrecord", ".array_record"} <= {path.suffix.partition("-")[0] for path in paths}
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_the_cache_register_lists_and_clears_it(load, tmp_path, monkeypatch):
    monkeypatch.setenv("EMOHEVRDB_CACHE", str(tmp_path / "cache"))
    load()
    (entry,) = list_owned()
    assert entry.kind == "tfds"
    assert entry.description.startswith("synthetic static-image, view both")
    assert entry.size_bytes() > 62 * 1000
    entry.remove()
    assert list((tmp_path / "tfds").iterdir()) == []
    assert len(by_id(load())) == 14


@pytest.mark.parametrize(
    ("task", "options", "error", "cause"),
    [
        ("static-image", {"password": SECRET + "x"}, emohevrdb.PasswordError, "password"),
        ("static-image", {"root": "absent"}, emohevrdb.NotFoundError, "no such folder"),
        ("dynamic-image", {}, emohevrdb.NotFoundError, "emoji-hero-vr-db-di"),
        ("static-images", {}, ValueError, "static-images"),
        ("static-image:9.0.0", {}, AssertionError, "9.0.0"),
        ("static-image", {"view": "top"}, ValueError, "Unknown view"),
        ("static-image", {"veiw": "side"}, TypeError, "veiw"),
        ("static-image", {"file_format": "tar"}, ValueError, "tar"),
        (
            "static-image",
            {"root": f"nosuch://me:{SECRET}@bucket/db", "storage_options": {"key": SECRET}},
            emohevrdb.NotFoundError,
            "nosuch://bucket/db",
        ),
    ],
)
def test_errors_keep_their_type_and_tell_no_secret(load, encrypted, task, options, error, cause):
    with pytest.raises(error, match=cause) as raised:
        load(task, encrypted, {"password": SECRET} | options)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_an_encrypted_copy_is_decrypted_only_to_a_chosen_place(
    load, encrypted, tmp_path, monkeypatch
):
    set_home(monkeypatch, tmp_path / "default")
    with pytest.raises(emohevrdb.OutputError, match="Pass data_dir="):
        load(root=encrypted, options={"password": SECRET}, data_dir=None)
    assert not (tmp_path / "default").exists()

    with pytest.warns(UserWarning, match="decrypted copy"):
        dataset = load(root=encrypted, options={"password": SECRET})
    np.testing.assert_equal(by_id(dataset), by_id(load()))
    for path in (tmp_path / "tfds").rglob("*"):
        assert SECRET.encode() not in bytes(path) + (path.read_bytes() if path.is_file() else b"")


def test_a_pickled_builder_keeps_its_root_and_options(copy, tmp_path, monkeypatch):
    monkeypatch.chdir(copy)
    builder = tfds.builder(
        "emohevrdb/static-image", root=".", view="side", password=SECRET, data_dir="../tfds"
    )
    pickled = pickle.dumps(builder)
    assert SECRET.encode() not in pickled
    monkeypatch.chdir(tmp_path)
    pickle.loads(pickled).download_and_prepare()
    assert list(by_id(builder.as_dataset("test"), "view").values()) == [1] * 7


def test_a_pickled_builder_keeps_its_task_and_format(tiny_root):
    builder = tfds.builder("emohevrdb/dynamic-activations", root=tiny_root, file_format="parquet")
    info = pickle.loads(pickle.dumps(builder)).info
    assert (info.config_name, info.file_format.value) == ("dynamic-activations", "parquet")
    assert info.data_dir == builder.data_dir


@pytest.mark.slow
def test_outdated_data_is_deleted_once_no_process_uses_it(load, copy, tmp_path, run_python):
    def read_here():
        load(root=copy, options={"file_format": "array_record"}, through=tfds.data_source)
        return set((tmp_path / "tfds").iterdir())

    run_python("-c", READ_IN_A_PROCESS, copy, tmp_path / "tfds")
    (of_an_ended_process,) = (tmp_path / "tfds").iterdir()
    images = sorted(copy.rglob("*.jpg"))
    blacken(images[0])
    (of_this_process,) = read_here()
    assert of_this_process != of_an_ended_process

    blacken(images[1])
    run_python("-c", READ_IN_A_PROCESS, copy, tmp_path / "tfds")
    assert len(read_here() - {of_this_process}) == 1
    assert len(list(of_this_process.rglob("*.array_record*"))) == 4


@pytest.mark.slow
@posix_only
def test_after_a_kill_several_processes_prepare_once(tiny_root, tmp_path, run_python):
    command = "-c", READ_IN_A_PROCESS, tiny_root, tmp_path
    run_python(*command, "die", status=-signal.SIGKILL)
    assert list(tmp_path.rglob(".emohevrdb-partial-*/**/*.array_record*"))

    with ThreadPoolExecutor() as pool:
        outputs = [done.stdout for done in pool.map(lambda _: run_python(*command), range(3))]

    assert all(output.endswith("read 62\n") for output in outputs)
    assert sum("writing" in output for output in outputs) == 1
    assert not list(tmp_path.rglob(".emohevrdb-partial-*"))
