"""Following the remedy of a loading, unpacking or validation error gives the complete data."""

import re
import shutil
from functools import partial

import pytest

import emohevrdb
from emohevrdb import EmoHeVRDBError, load, unpack, validate
from tests.archives import PASSWORD, assert_same_data, files_of, pack
from tests.raw_trees import CROP, study
from tests.trees import SFEA, first, put

load_all = partial(load, "static-activations", "train+validation+test")


def assert_remedy(expected_remedy, function, *arguments, **options):
    with pytest.raises(EmoHeVRDBError) as caught:
        function(*arguments, **options)
    assert re.search(expected_remedy, caught.value.remedy), caught.value


def pack_halves(root, first_path, second_path):
    files = list(files_of(root).items())
    return pack(first_path, dict(files[::2])), pack(second_path, dict(files[1::2]))


# Each scenario damages `root`, asserts the remedy, follows it, and returns the root to load.


def restore_a_missing_reenactment(root, work_directory):
    path = first(root, "*/test_set/Fear/*")
    backup = path.move_into(work_directory)
    assert_remedy(
        "^Restore the missing.*only those that are present.*allow_partial", load_all, root
    )
    dataset = load_all(root, allow_partial=True)
    assert set(dataset.select(emotions="Sadness").labels) == {5}
    assert (len(dataset), dataset.name) == (27, "Synthetic stand-in for EmoHeVRDB")
    backup.move(path)
    return root


def restore_the_marker(root, work_directory):
    backup = (root / SFEA / "synthetic.json").move_into(work_directory)
    assert_remedy(r"restore built\.json or synthetic\.json", load_all, root)
    backup.move_into(root / SFEA)
    return root


def restore_a_renamed_class(root, work_directory):
    renamed = (root / SFEA / "test_set/Happiness").rename(root / SFEA / "test_set/Happy")
    assert_remedy("^If it holds samples.*restore its", load_all, root, allow_partial=True)
    renamed.rename(renamed.with_name("Happiness"))
    return root


def move_out_a_copy(root, work_directory):
    path = first(root, "*/test_set/Fear/*")
    duplicate = path.copy(path.with_stem(f"{path.stem} (1)"))
    assert_remedy("Otherwise, move it out", load_all, root)
    duplicate.move_into(work_directory)
    return root


def remove_a_duplicate(pattern, root, work_directory):
    path = first(root, pattern)
    if (duplicate := path.with_name(path.name.upper())).exists():
        pytest.skip("the file system is case-insensitive")
    path.copy(duplicate)
    assert_remedy("^If both have identical content, remove one", load_all, root)
    path.move_into(work_directory)
    return root


def join_numbered_archives(root, work_directory):
    archives = pack_halves(root, *(work_directory / f"{SFEA} ({n}).zip" for n in (1, 2)))
    assert_remedy(
        "parts of one download, pass both to `emohevrdb unpack`", load_all, work_directory
    )
    return unpack(archives, work_directory / "unpacked")


def join_archives_of_any_name(root, work_directory):
    pack_halves(root, work_directory / "a.zip", work_directory / "b.zip")
    assert_remedy("`emohevrdb unpack ARCHIVE DEST`", load_all, work_directory)
    return unpack(work_directory, work_directory / "unpacked")


def unpack_parts_together(root, work_directory):
    archives = pack_halves(root, work_directory / "a.zip", work_directory / "b.zip")
    unpack(archives[0], work_directory / "half", allow_partial=True)
    expected_remedy = "^Choose another destination.*all of them in one call"
    assert_remedy(expected_remedy, unpack, archives[1], work_directory / "half")
    return unpack(archives, work_directory / "unpacked")


def unpack_a_7z_archive(root, work_directory):
    archive = pack(work_directory / "a.7z", files_of(root), "7z-encrypted")
    assert_remedy("`emohevrdb unpack ARCHIVE DEST`", load_all, archive)
    assert_remedy("password=", unpack, archive, work_directory / "unpacked")
    return unpack(archive, work_directory / "unpacked", password=PASSWORD)


def extract_a_tar_archive(root, work_directory):
    archive = shutil.make_archive(work_directory / "a", "tar", root)
    assert_remedy("extract it into a directory that only you can read", load_all, archive)
    (work_directory / "private").mkdir(mode=0o700)
    shutil.unpack_archive(archive, work_directory / "private")
    return work_directory / "private"


def choose_a_copy(root, work_directory):
    for name in "ab":
        root.copy(work_directory / name)
    assert_remedy("Name one of them", load_all, work_directory)
    return work_directory / "a"


SCENARIOS = [
    restore_a_missing_reenactment,
    restore_the_marker,
    restore_a_renamed_class,
    move_out_a_copy,
    pytest.param(partial(remove_a_duplicate, "*/test_set"), id="remove_a_duplicate_split"),
    pytest.param(partial(remove_a_duplicate, "*/test_set/Fear/*"), id="remove_a_duplicate_id"),
    join_numbered_archives,
    join_archives_of_any_name,
    unpack_parts_together,
    unpack_a_7z_archive,
    extract_a_tar_archive,
    choose_a_copy,
]


@pytest.fixture
def root(tiny_root, tmp_path):
    return shutil.copytree(tiny_root / SFEA, tmp_path / "root" / SFEA).parent


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_remedy_leads_to_the_complete_data(scenario, root, tiny_root, tmp_path):
    (tmp_path / "work").mkdir()
    dataset, expected = load_all(scenario(root, tmp_path / "work")), load_all(tiny_root)
    assert_same_data(dataset, expected)
    assert dataset.name == expected.name


def test_rewritten_manifest_still_detects_a_changed_file(root, tiny_root, tmp_path):
    first(root, "*/test_set/Fear/*").write_text(str([0.5] * 63))
    manifest = put(tmp_path, "lab.sha256", "truncated")
    assert_remedy("from the reference copy", validate, root, manifest=manifest)
    validate(tiny_root / SFEA, write_manifest=manifest, overwrite=True)
    assert len(validate(root, manifest=manifest).problems) == 1


def test_remedies_for_built_data(tmp_path):
    votes = study(tmp_path / "raw", {1: [0, 3]}, cameras=[0])
    root = emohevrdb.build(tmp_path / "raw", tmp_path / "lab", votes=votes, crop=CROP).root
    assert_remedy("Load the view 'central'", load, "static-image", root=root, view="paired")
    assert load("static-image", root=root, view="central").labels.tolist() == [0, 3]

    put(root, f"{SFEA}/built.json", "{")
    assert_remedy("`emohevrdb build` again with a new output directory", load_all, root / SFEA)
    rebuilt = emohevrdb.build(tmp_path / "raw", tmp_path / "new/lab", votes=votes, crop=CROP).root
    assert load("static-activations", root=rebuilt).name == "lab (not EmoHeVRDB)"
