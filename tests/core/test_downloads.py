"""A sound download is accepted as it arrives, and a refusal names the real cause."""

import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import pyzipper
from PIL import Image

from emohevrdb import CorruptFileError, EmoHeVRDBError, PasswordError, load, unpack, validate
from tests.archives import assert_same_data, files_of, pack
from tests.trees import DFEA, SFEA, SFEA_CSV, SI, first

STILLS, VALUES = "static-image", "static-activations"


@pytest.mark.parametrize("value", [1.0000001, -1e-7])
def test_a_rounding_error_is_kept(tiny_root, tmp_path, value):
    file = first(shutil.copytree(tiny_root / SFEA, tmp_path / SFEA), "test_set/*/*")
    file.write_text(json.dumps([value] * 63))
    assert load(VALUES, "test", tmp_path)[file.stem].activations[0] == np.float32(value)
    file.write_text(json.dumps([1.001] * 63))
    with pytest.raises(CorruptFileError, match="outside"):
        load(VALUES, "test", tmp_path).to_numpy()


@pytest.mark.parametrize("box", [(0, 0, 224, 224), (3, 1, 224, 222), (20, 12, 220, 212)])
def test_a_still_with_another_crop_is_a_note(tiny_copy, box):
    for still in tiny_copy.glob(f"{SI}/test_set/*/*"):
        Image.open(io.BytesIO(still.read_bytes())).resize((224, 224), box=box).save(still)
    report = validate(tiny_copy)
    assert report.problems == ()
    assert f"14 of {SI} differ slightly" in str(report)


def test_json_that_is_rounded_otherwise_than_the_csv_is_a_note(tiny_copy):
    file = first(tiny_copy, f"{DFEA}/test_set/Fear/*/*")
    file.write_text(json.dumps([round(value, 6) for value in json.loads(file.read_text())]))
    report = validate(tiny_copy)
    assert report.ok and "differ slightly" in str(report)


@pytest.mark.parametrize(
    "name", [f"{SI} (1).zip", f"{SI}(2).ZIP", f"{SI}-20270101T090000Z-1-001.zip"]
)
def test_a_download_that_the_browser_renamed(tiny_root, tmp_path, name):
    shutil.copytree(tiny_root / SFEA, tmp_path / SFEA)
    pack(tmp_path / name, files_of(tiny_root, SI))
    assert len(load("static-multimodal", "test", tmp_path)) == 14
    assert SI in validate(tmp_path).subsets


def test_two_renamed_downloads_are_a_choice(tiny_root, tmp_path):
    for number in (1, 2):
        pack(tmp_path / f"{SI} ({number}).zip", files_of(tiny_root, SI))
    with pytest.raises(EmoHeVRDBError, match=r"\(1\)\.zip and as .*\(2\)\.zip"):
        load(STILLS, "test", tmp_path)


@pytest.mark.parametrize("name", ["download.zip", f"{SI}.tar.gz", f"{SI}-old"])
def test_what_may_hold_a_missing_subset_is_named(tiny_root, tmp_path, name):
    shutil.copytree(tiny_root / SFEA, tmp_path / SFEA)
    pack(tmp_path / name, files_of(tiny_root, SI))
    with pytest.raises(EmoHeVRDBError, match=f"Not read: {name}") as caught:
        load(STILLS, "test", tmp_path)
    assert "apply" not in str(caught.value)
    assert f"Not read: {name}" in str(validate(tmp_path))


def test_a_tar_file_is_not_called_absent(tiny_root, tmp_path):
    archive = shutil.make_archive(tmp_path / "download", "gztar", tiny_root, SFEA)
    for root in (archive, tmp_path):
        with pytest.raises(EmoHeVRDBError, match=r"download\.tar\.gz.*extract it"):
            load(VALUES, "test", root)


@pytest.mark.skipif(not shutil.which("zip"), reason="only `zip` writes split archives")
@pytest.mark.parametrize("name", ["parts.zip", "parts.z01", "."])
def test_a_split_zip_is_not_called_damaged(tiny_root, tmp_path, name):
    (parts := tmp_path / "parts").mkdir()
    subprocess.run(["zip", "-qrs", "300k", parts / "parts.zip", SI], cwd=tiny_root, check=True)
    with pytest.raises(EmoHeVRDBError, match=r"split archive.*7-Zip"):
        load(STILLS, "test", parts / name)
    with pytest.raises(EmoHeVRDBError, match=r"split archive.*7-Zip"):
        unpack(parts / name, tmp_path / "out")


@pytest.mark.parametrize("pattern", [f"{SFEA_CSV}/test_set.csv", f"{SFEA}/test_set/*/*"])
def test_utf_16_is_named(tiny_copy, pattern):
    file = first(tiny_copy, pattern)
    file.write_text(file.read_text(), "utf-16")
    with pytest.raises(CorruptFileError, match="UTF-16"):
        load(VALUES, "test", tiny_copy / pattern.partition("/")[0]).to_numpy()


def test_a_password_in_a_legacy_code_page_gets_a_hint(tiny_root, tmp_path):
    with pyzipper.AESZipFile(tmp_path / "a.zip", "w", encryption=pyzipper.WZ_AES) as archive:
        archive.setpassword("größe".encode("cp850"))
        for name, data in files_of(tiny_root, SFEA).items():
            archive.writestr(name, data)
    with pytest.raises(PasswordError, match="code page"):
        load(VALUES, "test", tmp_path / "a.zip", password="größe")
    with pytest.raises(PasswordError) as caught:
        load(VALUES, "test", tmp_path / "a.zip", password="wrong")
    assert "code page" not in str(caught.value)


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize("padding", [b"\0", b"0", b"\n", b"0,"])
@pytest.mark.slow
def test_a_padded_csv_is_refused_in_little_memory(tiny_root, tmp_path, run_python, padding):
    file = shutil.copytree(tiny_root / SFEA_CSV, tmp_path / SFEA_CSV) / "test_set.csv"
    with file.open("ab") as opened:
        opened.writelines([padding * (2**20 // len(padding))] * 500)
    code = "import resource, emohevrdb; resource.setrlimit(resource.RLIMIT_AS, (15 * 10**8,) * 2)\n"
    done = run_python(
        "-c", code + f"emohevrdb.load({VALUES!r}, 'test', '.')", cwd=tmp_path, status=1
    )
    file.unlink()
    assert "CorruptFileError" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("packed", [False, True])
def test_short_reads_are_not_the_end_of_a_file(tiny_root, tmp_path, monkeypatch, packed):
    root = pack(tmp_path / "a.zip", files_of(tiny_root, SI, SFEA)) if packed else tiny_root
    expected = load("static-multimodal", "test", root).cached(tmp_path / "expected")
    expected.to_numpy()
    read, pread = os.read, os.pread
    monkeypatch.setattr(os, "read", lambda file, size: read(file, min(size, 200)))
    monkeypatch.setattr(os, "pread", lambda file, size, at: pread(file, min(size, 200), at))
    assert_same_data(load("static-multimodal", "test", root), expected)


def test_a_renamed_csv_subset_in_a_wrapper_with_a_file_beside_it(tiny_root, tmp_path):
    shutil.copytree(tiny_root / SFEA_CSV, tmp_path / "activations")
    (tmp_path / "notes.txt").touch()
    assert len(load(VALUES, "test", tmp_path)) == 7
