"""We delete, replace or change the permissions of only what we can prove that we made."""

import errno
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import datasets
import pytest

import emohevrdb
from emohevrdb import OutputError, load, synthetic
from emohevrdb.huggingface import EmoHeVRDB, prepare
from tests.archives import files_of, pack
from tests.exporting.released import assert_released, readable_by_others
from tests.processes import hear_ctrl_c, wait_until_written
from tests.trees import SFEA_CSV, SI, assert_same, first, put

pytestmark = [
    pytest.mark.usefixtures("caches"),
    pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and signals"),
]
STILLS = "static-image"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def export(root, destination, **options):
    return emohevrdb.export(root, destination, tasks=STILLS, split="test", **options)


def faces_in(folder):
    return [name for name, data in files_of(folder).items() if b"\xff\xd8\xff\xe0" in data]


def test_an_export_inside_the_datasets_cache_survives_clear(tiny_root, caches, cli):
    before = files_of(export(tiny_root, caches.theirs / "stills"))
    cli("cache", "clear")
    assert files_of(caches.theirs / "stills") == before


def test_another_datasets_cache_of_the_same_name_is_untouched(tiny_root, tmp_path, caches, cli):
    theirs = put(caches.theirs, f"faces/{STILLS}/0.0.0/abc/faces-train.arrow", "theirs")
    (shared := caches.theirs / "parquet").mkdir()
    shared.chmod(0o2775)
    for name in ("faces", "parquet"):
        export(tiny_root, tmp_path / "out" / name)
    cli("cache", "clear")
    assert theirs.read_text() == "theirs"
    assert (mode(shared), mode(caches.theirs / "faces")) == (0o2775, 0o755)


def test_an_empty_destination_stays_the_same_folder(tiny_root, tmp_path):
    (place := tmp_path / "shared").mkdir()
    place.chmod(0o2775)
    inode = place.stat().st_ino
    for overwrite in (False, True):
        export(tiny_root, place, overwrite=overwrite)
        assert (mode(place), place.stat().st_ino) == (0o2775, inode)
        assert readable_by_others(place) == []


@pytest.mark.parametrize("has_receipt", [True, False])
def test_demo_keeps_a_file_that_was_copied_over_its_own(tiny_copy, has_receipt):
    if not has_receipt:  # as the first format of demo data, or after copying without hidden files
        for hidden in tiny_copy.glob(".*"):
            hidden.unlink()
    real = put(tiny_copy, f"{SFEA_CSV}/training_set.csv", "a licensee's rows")
    with pytest.raises(OutputError, match=r"training_set\.csv: has changed"):
        synthetic.write(tiny_copy, per_class=1)
    assert real.read_text() == "a licensee's rows"


def test_demo_replaces_unchanged_data_that_has_only_its_markers(tiny_copy):
    for hidden in tiny_copy.glob(".*"):
        hidden.unlink()
    before = load(STILLS, "test", tiny_copy).ids
    assert load(STILLS, "test", synthetic.write(tiny_copy, per_class=1, seed=1)).ids != before


@pytest.mark.parametrize("name", ["README.md", "emohevrdb.json", f"{STILLS}-test.parquet"])
def test_overwriting_keeps_an_edited_file(tiny_root, tmp_path, name):
    file = export(tiny_root, tmp_path / "out") / name
    if file.suffix == ".json":
        file.write_text(json.dumps(json.loads(file.read_text()) | {"note": "mine"}))
    else:
        file.write_bytes(file.read_bytes() + b"mine")
    with pytest.raises(OutputError):
        export(tiny_root, tmp_path / "out", overwrite=True)
    assert b"mine" in file.read_bytes()


@pytest.mark.parametrize("name", ["out.parquet", "new", "empty"])
def test_of_two_exports_to_one_place_only_one_succeeds(tiny_root, tmp_path, monkeypatch, name):
    (tmp_path / "empty").mkdir()
    read, outcomes = emohevrdb.Dataset.encoded_examples, []

    def attempt(view):
        try:
            export(tiny_root, tmp_path / name, view=view)
            outcomes.append(view)
        except OutputError:
            pass

    def let_a_rival_finish_first(dataset):
        monkeypatch.setattr(emohevrdb.Dataset, "encoded_examples", read)
        attempt("side")
        return read(dataset)

    monkeypatch.setattr(emohevrdb.Dataset, "encoded_examples", let_a_rival_finish_first)
    attempt("central")
    (winner,) = outcomes
    file = tmp_path / name if "." in name else tmp_path / name / f"{STILLS}-test.parquet"
    assert set(datasets.Dataset.from_parquet(str(file))["view"]) == {int(winner == "side")}


# The command waits before it publishes, so that a signal cannot come too late.
UNFINISHING_COMMAND = """
import sys, time
from emohevrdb.cli import main

def wait_before_publishing(event, arguments):
    if event == "os.rename" and str(arguments[1]) == sys.argv[-1]:
        time.sleep(300)

sys.addaudithook(wait_before_publishing)
main()
"""


def interrupt(arguments, destination, suffix, number):
    """Signal a command once it has written something beside its `destination`."""
    command = [sys.executable, "-c", UNFINISHING_COMMAND, *arguments, destination]
    with subprocess.Popen(command, preexec_fn=hear_ctrl_c) as process:
        try:
            wait_until_written(process, destination.parent, suffix)
            process.send_signal(number)
            assert process.wait(30) != 0
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("command", [pytest.param("export", marks=pytest.mark.slow), "demo"])
def test_an_interrupted_command_leaves_nothing(demo_root, tmp_path, command, number):
    (place := tmp_path / "place").mkdir()
    source, suffix = ([demo_root], ".parquet") if command == "export" else ([], ".jpg")
    interrupt([command, *source], place / "out", suffix, number)
    assert files_of(place) == {}


@pytest.mark.parametrize("cure", ["rerun", pytest.param("clear", marks=pytest.mark.slow)])
def test_what_a_killed_export_left_is_found(demo_root, tmp_path, cli, cure):
    (place := tmp_path / "place").mkdir()
    interrupt(["export", demo_root], place / "out", ".parquet", signal.SIGKILL)
    (left,) = place.iterdir()
    assert str(left) in cli("cache").stdout
    export(demo_root, place / "out") if cure == "rerun" else cli("cache", "clear")
    assert not left.exists()


def test_clear_leaves_a_running_export_alone(tiny_root, tmp_path, monkeypatch, cli):
    read = emohevrdb.Dataset.encoded_examples

    def clear_meanwhile(dataset):
        assert "a running process" in cli("cache", "clear", status=1).stderr
        return read(dataset)

    monkeypatch.setattr(emohevrdb.Dataset, "encoded_examples", clear_meanwhile)
    assert len(list(export(tiny_root, tmp_path / "out").glob("images/*/*.jpg"))) == 14


@pytest.mark.parametrize("name", ["", " ", "s3://bucket/cache"])
def test_a_cache_dir_must_name_a_local_place(tiny_root, tmp_path, monkeypatch, name):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    with pytest.raises(OutputError):
        load(STILLS, "test", tiny_root).cached(name)
    assert list(here.iterdir()) == []


def test_a_cache_beside_the_wrapper_folder_changes_nothing(tiny_root, tmp_path):
    root = shutil.copytree(tiny_root / SI, tmp_path / "root/download/faces" / SI).parents[2]
    ids = load(STILLS, "test", root).cached(root / "scratch").ids
    export(root, root / "export")
    assert load(STILLS, "test", root).ids == ids
    shutil.copytree(tiny_root / SI, root / "second" / SI)
    with pytest.raises(emohevrdb.LayoutError, match="download, second"):
        load(STILLS, "test", root)


def test_a_renamed_subset_is_never_written_into(tiny_root, tmp_path):
    root = shutil.copytree(tiny_root / SI, tmp_path / "faces")
    with pytest.raises(OutputError, match="inside a subset"):
        load(STILLS, "test", root).cached(root / "test_set/cache")


def test_a_folder_with_a_caches_name_is_not_adopted(tiny_root, tmp_path, cli):
    data, scratch = load(STILLS, "test", tiny_root), tmp_path / "scratch"
    data.cached(scratch)
    (folder,) = scratch.iterdir()
    shutil.rmtree(folder)
    mine = put(folder, "frames.pixels", "mine")
    assert_same(data.cached(scratch).to_numpy(), data.to_numpy())
    cli("cache", "clear")
    assert files_of(scratch) == {f"{folder.name}/frames.pixels": b"mine"}
    assert (mode(folder), mode(mine)) == (0o755, 0o644)


def test_clear_keeps_what_was_put_into_a_cache(tiny_root, tmp_path, cli):
    load(STILLS, "test", tiny_root).cached(tmp_path / "scratch")
    folders = [first(tmp_path, "scratch/*"), Path(prepare(tiny_root, tasks=STILLS), STILLS)]
    for folder in folders:
        put(folder, "mine.parquet", "mine")
    assert cli("cache", "clear").stdout.count("The folder stays") == 2
    assert [files_of(folder) for folder in folders] == [{"mine.parquet": b"mine"}] * 2


def test_no_face_of_a_zip_reaches_a_cache_that_others_can_read(tiny_root, tmp_path, caches):
    archive = pack(tmp_path / "download.zip", files_of(tiny_root, SI))
    rows = datasets.load_dataset(prepare(archive), STILLS, cache_dir=str(tmp_path / "scratch"))
    rows = rows["test"].filter(lambda row: row["label"] > 0).map(lambda row: {"one": 1})
    assert_released(rows.remove_columns("one").with_format("numpy")[0], tiny_root, STILLS)
    assert list((tmp_path / "scratch").rglob("*.arrow"))
    assert faces_in(tmp_path / "scratch") == []
    assert faces_in(caches.ours)
    assert readable_by_others(caches.home) == []


def test_the_builder_writes_nowhere_else(tiny_root, tmp_path):
    with pytest.raises(ValueError, match=r"emohevrdb\.export"):
        EmoHeVRDB(STILLS, tiny_root).download_and_prepare(tmp_path / "out", file_format="parquet")


def test_where_chmod_is_refused_all_is_written_and_private(tiny_root, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    for name in ("chmod", "fchmod"):
        monkeypatch.setattr(os, name, refuse)
    place = tmp_path / "place"
    load(STILLS, "test", tiny_root).cached(place)
    for name in ("out", "out.parquet"):
        export(tiny_root, place / name)
    assert "out.parquet" in faces_in(place)
    assert faces_in(place / "out/images")
    assert readable_by_others(place) == []


def test_a_mount_that_ignores_modes_is_named(tiny_root, tmp_path, monkeypatch):
    make = os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, *_, **__: make(path, 0o755))
    with pytest.raises(OutputError, match=r"owner-only.*EMOHEVRDB_TRUST_MOUNT"):
        export(tiny_root, tmp_path / "place/out")
    assert list((tmp_path / "place").iterdir()) == []
    synthetic.write(tmp_path / "demo", per_class=1)  # it shows nobody
    monkeypatch.setenv("EMOHEVRDB_TRUST_MOUNT", "0")
    with pytest.raises(OutputError, match="owner-only"):
        export(tiny_root, tmp_path / "place/out")
    monkeypatch.setenv("EMOHEVRDB_TRUST_MOUNT", "1")
    assert faces_in(export(tiny_root, tmp_path / "place/out"))


def test_a_cache_that_was_opened_up_with_its_parent_is_closed_again(tiny_root, tmp_path):
    data, scratch = load(STILLS, "test", tiny_root), tmp_path / "scratch"
    data.cached(scratch)
    for path in (scratch, *scratch.rglob("*")):
        path.chmod(0o775)
    data.cached(scratch)
    assert (mode(scratch), readable_by_others(scratch)) == (0o775, [])
