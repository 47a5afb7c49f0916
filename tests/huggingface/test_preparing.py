"""`prepare` works with glob characters in any path, and within the path limit of Windows."""

import shutil
import sys

import datasets
import pytest

from emohevrdb.huggingface import EmoHeVRDB, prepare, with_decoder
from tests.archives import DFEA_CSV, SI, files_of, pack
from tests.exporting.released import assert_released

pytestmark = pytest.mark.usefixtures("caches")
TASK = "static-image"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such file names")
@pytest.mark.parametrize("name", ["run[1]", "run?", "run*"])
def test_glob_characters_in_the_root_and_both_caches(name, tiny_root, tmp_path, monkeypatch):
    parent = tmp_path / name
    root = shutil.copytree(tiny_root / SI, parent / SI)
    monkeypatch.setenv("EMOHEVRDB_CACHE", str(parent / "cache"))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", parent / "datasets")
    directory = prepare(root)
    decoy = shutil.copytree(parent, tmp_path / "run1")
    for path in decoy.rglob("*"):
        if path.is_file():
            path.write_text("decoy")
    decoy_files = files_of(decoy)

    builder = EmoHeVRDB(TASK, root)
    builder.download_and_prepare()
    rows = datasets.load_dataset(directory, split="test")
    stream = datasets.load_dataset(directory, split="test", streaming=True)
    assert_released(with_decoder(rows)[0], tiny_root, TASK)
    for dataset in (rows, rows.map(lambda row: row), stream, builder.as_dataset("test")):
        examples = list(dataset.with_format("numpy"))
        assert len(examples) == 14
        assert_released(examples[-1], tiny_root, TASK)
    assert files_of(decoy) == decoy_files


def test_paths_fit_the_default_limit_of_windows(tiny_root, tmp_path, caches):
    archive = pack(tmp_path / "data.zip", files_of(tiny_root, SI, DFEA_CSV))
    paths, is_recording = set(), True

    def record_path(event, arguments):
        if is_recording and event in ("open", "os.mkdir", "os.rename"):
            paths.update(map(str, arguments[:2]))

    sys.addaudithook(record_path)  # cannot be removed
    try:
        directory = prepare(archive, tasks=[TASK, "dynamic-activations"])
        datasets.load_dataset(directory, "dynamic-activations", download_mode="force_redownload")
        EmoHeVRDB("dynamic-activations", archive).download_and_prepare()
    finally:
        is_recording = False

    home = "C:/Users/" + "n" * 20  # the longest account name
    prefixes = {
        str(caches.ours): f"{home}/AppData/Local/emohevrdb/emohevrdb/Cache",
        str(caches.theirs): f"{home}/.cache/huggingface/datasets",
        # The name of a lock file repeats the path that it locks.
        caches.theirs.as_posix().replace("/", "_"): f"{home}/.cache/huggingface/datasets",
    }
    paths = {path for path in paths if path.startswith(str(caches.home))}
    for prefix, replacement in prefixes.items():
        paths = {path.replace(prefix, replacement) for path in paths}
    assert {"arrow", "parquet", "jpg", "lock"} <= {path.rpartition(".")[2] for path in paths}
    assert max(map(len, paths)) < 260, max(paths, key=len)
