"""Nothing stale, nothing half-written, nothing leaked."""

import os
import pickle
import shutil
import socket
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import datasets
import numpy as np
import pytest

import emohevrdb
from emohevrdb import synthetic
from emohevrdb._support.owned import list_owned
from emohevrdb.huggingface import EmoHeVRDB, prepare
from tests.archives import PASSWORD, SFEA, SI, files_of, pack
from tests.exporting.released import (
    assert_released,
    readable_by_others,
    set_activations,
    source_files,
)
from tests.s3_server import SECRET, s3_server

pytestmark = pytest.mark.usefixtures("caches")
TASK = "static-multimodal"


def through_prepare(root, task=TASK, **options):
    return datasets.load_dataset(prepare(root, tasks=task, **options), task)


def through_builder(root, task=TASK, **options):
    builder = EmoHeVRDB(task, root, **options)
    builder.download_and_prepare()
    return builder.as_dataset()


@pytest.fixture(params=[through_prepare, through_builder])
def load(request):
    return request.param


def first(splits):
    return splits["test"].with_format("numpy")[0]


def whole_text(caught):
    return "".join(traceback.format_exception(caught.value)) + repr(caught.value)


def test_another_root_of_the_same_name_gives_its_own_data(load, tiny_root, tmp_path):
    other = synthetic.write(tmp_path / tiny_root.name, per_class=1, seed=1)
    ours, theirs = first(load(tiny_root)), first(load(other))
    assert not np.array_equal(ours["image"], theirs["image"])
    assert_released(theirs, other, TASK)


def test_a_replaced_file_of_equal_size_and_date_gives_the_new_data(load, tiny_copy):
    id_ = emohevrdb.load("static-activations", "test", tiny_copy).ids[0]
    (file,) = source_files(tiny_copy, "sfea", id_)
    for value in (0.25, 0.75):
        set_activations(tiny_copy, id_, [value] * 63)
        os.utime(file, (1e9, 1e9))
        assert first(load(tiny_copy))["activations"].tolist() == [value] * 63


def test_a_replaced_image_renews_what_map_cached(load, tiny_copy):
    def brightness():
        test = load(tiny_copy)["test"].map(lambda row: {"mean": np.mean(row["image"])})
        return list(test["id"]), list(test["mean"])

    ids, before = brightness()
    shutil.copy(*source_files(tiny_copy, "si", ids[1]), *source_files(tiny_copy, "si", ids[0]))
    assert brightness()[1][0] == before[1] != before[0]


def test_another_option_gives_other_data(load, tiny_copy):
    assert set(load(tiny_copy, view="central")["test"]["view"]) == {0}
    assert set(load(tiny_copy, view="side")["test"]["view"]) == {1}
    for subset in (SI, SFEA):
        shutil.rmtree(tiny_copy / subset / "validation_set")
    assert list(load(tiny_copy, view="side", allow_partial=True)) == ["train", "test"]
    with pytest.raises(emohevrdb.NotFoundError, match="validation_set"):
        load(tiny_copy, view="side")


def test_a_damaged_image_is_named_and_leaves_nothing(load, tiny_copy, caches):
    id_ = emohevrdb.load(TASK, "test", tiny_copy).ids[0]
    (file,) = source_files(tiny_copy, "si", id_)
    whole = file.read_bytes()
    file.write_bytes(whole[:2000])
    with pytest.raises(emohevrdb.CorruptFileError, match=file.name):
        load(tiny_copy)
    assert not [*caches.home.rglob("*.parquet"), *caches.home.rglob("*.arrow")]
    file.write_bytes(whole)
    assert_released(first(load(tiny_copy)), tiny_copy, TASK)


def test_calling_again_reads_no_file_and_writes_nothing(tiny_root, monkeypatch):
    folder = prepare(tiny_root, tasks=TASK)
    stamps = {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*")}
    monkeypatch.delattr(emohevrdb.Dataset, "encoded_examples")
    monkeypatch.setenv("EMOHEVRDB_ROOT", str(tiny_root))
    assert prepare(tasks=[TASK]) == folder
    assert {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*")} == stamps


@pytest.mark.slow
def test_ranks_may_prepare_at_once(tiny_root, run_python, caches):
    code = f"import sys, emohevrdb.huggingface as h; print(h.prepare(sys.argv[1], tasks={TASK!r}))"
    env = {"HF_DATASETS_CACHE": caches.theirs}
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(run_python, "-c", code, tiny_root, env=env) for _ in range(2)]
    (folder,) = {run.result().stdout.strip() for run in runs}
    assert_released(first(datasets.load_dataset(folder)), tiny_root, TASK)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_other_users_can_read_neither_cache(load, tiny_root, caches):
    load(tiny_root)["test"].map(lambda row: {"twice": 2 * row["level"]}).shuffle()
    assert len(list(caches.theirs.rglob("*.arrow"))) > 3
    assert readable_by_others(caches.home) == []


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_a_cache_dir_of_the_users_choice_is_private_too(tiny_root, caches):
    chosen = caches.home / "chosen"
    folder = prepare(tiny_root, tasks=TASK, datasets_cache=chosen)
    datasets.load_dataset(folder, cache_dir=str(chosen))
    through_builder(tiny_root, view="side", cache_dir=str(chosen))
    assert len(list(chosen.rglob("*.arrow"))) == 6
    assert readable_by_others(caches.home) == []


def test_the_cache_command_lists_and_clears_both_copies(load, tiny_root, caches, cli):
    load(tiny_root)
    assert all(entry.size_bytes() > 10_000 for entry in list_owned())
    listed = cli("cache").stdout
    assert f"Arrow cache of {TASK} of {tiny_root} (synthetic)" in listed
    assert ("Parquet of" in listed) == (load is through_prepare)
    cli("cache", "clear")
    assert not [*caches.home.rglob("*.parquet"), *caches.home.rglob("*.arrow")]
    assert_released(first(load(tiny_root)), tiny_root, TASK)


@pytest.mark.parametrize("password", [PASSWORD, "a-wrong-one", None])
def test_an_encrypted_root_is_refused(load, password, tiny_root, tmp_path, caches):
    archive = pack(tmp_path / "locked.zip", files_of(tiny_root, SI), "aes")
    with pytest.raises(emohevrdb.EmoHeVRDBError, match=r"locked\.zip.*emohevrdb unpack") as caught:
        load(archive, "static-image", password=password)
    assert not password or password not in whole_text(caught)
    assert not list(caches.home.iterdir())


@pytest.mark.slow
def test_object_storage_is_copied_and_its_secret_is_kept_nowhere(tiny_root, caches):
    with s3_server() as server:
        url, options = server.upload(tiny_root / SI), {"storage_options": server.storage_options}
        loaded = []
        for load in (through_prepare, through_builder):
            loaded.append(load(url, "static-image", **options))
            with pytest.raises(emohevrdb.NotFoundError) as caught:
                load(f"{url}-absent", "static-image", **options)
            assert SECRET not in whole_text(caught)
        assert SECRET.encode() not in pickle.dumps(EmoHeVRDB("static-image", url, **options))
    for splits in loaded:
        assert_released(first(splits), tiny_root, "static-image")
    for name, content in files_of(caches.home).items():
        assert SECRET.encode() not in name.encode() + content


@pytest.mark.slow
def test_nothing_connects_even_when_the_hub_is_not_set_offline(tiny_root, run_python, tmp_path):
    """A listener of our own stands in for the Hub and, as their proxy, for all other hosts."""
    code = """if True:
        import sys, datasets, emohevrdb, emohevrdb.huggingface as h
        assert not datasets.config.HF_HUB_OFFLINE
        export = str(emohevrdb.export(sys.argv[1], "export", tasks="static-image"))
        for folder in (h.prepare(sys.argv[1], tasks="static-image"), export):
            for streaming in (False, True):
                next(iter(datasets.load_dataset(folder, split="test", streaming=streaming)))
        h.EmoHeVRDB("static-image", sys.argv[1]).download_and_prepare()
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        env = dict.fromkeys(["HF_ENDPOINT", "http_proxy", "https_proxy"], url)
        env |= {"HF_HUB_OFFLINE": 0, "HF_HUB_DISABLE_TELEMETRY": 0}
        run_python("-c", code, tiny_root, env=env, cwd=tmp_path)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda root: prepare(), emohevrdb.NotFoundError, "on request"),
        (lambda root: prepare(root / SI, tasks=TASK), emohevrdb.NotFoundError, "db-sfea"),
        (lambda root: prepare(root, tasks="stills"), ValueError, "static-image"),
        (lambda root: prepare(root, tasks=[]), ValueError, "empty"),
        (lambda root: prepare(root, view="left"), ValueError, "paired"),
        (lambda root: EmoHeVRDB(root=root), ValueError, "static-image"),
        (lambda root: EmoHeVRDB(TASK, root, data_dir=root), TypeError, "one of them"),
        (
            lambda root: EmoHeVRDB(TASK, root, cache_dir="memory://cache"),
            emohevrdb.OutputError,
            "local",
        ),
    ],
)
def test_mistakes_are_explained(call, error, text, tiny_root):
    with pytest.raises(error, match=text):
        call(tiny_root)
