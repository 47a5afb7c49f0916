import os
import pickle
import random
import stat
import struct
import tracemalloc
import zipfile
import zlib
from compression import zstd
from concurrent.futures import ThreadPoolExecutor

import inflate64
import pytest

from emohevrdb import (
    CorruptFileError,
    EmoHeVRDBError,
    LayoutError,
    NotFoundError,
    PasswordError,
    Task,
    load,
)
from emohevrdb.core.root import DatasetRoot, locate
from emohevrdb.storage import archive, zip_decompression, zip_directory
from emohevrdb.storage.archive import ZipStorage
from tests.archives import (
    DFEA,
    DI,
    PASSWORD,
    SFEA,
    SFEA_CSV,
    SI,
    assert_same_data,
    files_of,
    flip_byte,
    pack,
    patch_directory,
)
from tests.workers import assert_workers_read

CIPHERS = ["plain", "aes", "zipcrypto"]
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
LIMIT = 1 << 26


def opened(path, password=PASSWORD):
    return ZipStorage(locate(path), password)


def random_files(seed, sizes=(0, 1, 9, 10, 15, 16, 17, 700, 5000)):
    generator = random.Random(seed)
    return {
        f"földer/{number}": generator.randbytes(size // 2) + b"a" * (size - size // 2)
        for number, size in enumerate(sizes)
    }


@pytest.fixture(scope="module")
def stills(tiny_root):
    return files_of(tiny_root, SI)


@pytest.fixture(scope="module")
def local(tiny_root):
    return load("static-image", "test", tiny_root)


@pytest.fixture(scope="module")
def zips(stills, tmp_path_factory):
    """The stills' archive for a cipher. Shared: do not change it."""
    folder = tmp_path_factory.mktemp("zips")
    return lambda kind: (
        path if (path := folder / f"{kind}.zip").exists() else pack(path, stills, kind)
    )


@pytest.fixture(scope="module")
def test_split(tiny_root):
    files = files_of(tiny_root)
    return {name: files[name] for name in files if "test_set" in name or "synthetic" in name}


@pytest.mark.parametrize("kind", ["plain", "aes"])
def test_every_task_reads_from_a_zip_in_any_order(kind, test_split, tiny_root, tmp_path):
    shuffled = dict(random.Random(0).sample(list(test_split.items()), len(test_split)))
    path = pack(tmp_path / "download.zip", shuffled, kind)
    for task in Task:
        dataset = load(task, "test", path, password=PASSWORD)
        assert_same_data(dataset, load(task, "test", tiny_root))
        assert dataset.is_encrypted == (kind == "aes")
        assert dataset.is_synthetic
    assert os.listdir(tmp_path) == ["download.zip"]


@pytest.mark.parametrize("names", [(f"{SI}.zip", f"{SFEA}.ZIP"), ("a (1).zip", "b.zip")])
def test_folder_of_zips(names, stills, tiny_root, tmp_path):
    pack(tmp_path / names[0], stills, "aes")
    pack(tmp_path / names[1], files_of(tiny_root, SFEA))
    (tmp_path / "notes.txt").touch()
    dataset = load("static-multimodal", "test", tmp_path, password=PASSWORD)
    assert_same_data(dataset, load("static-multimodal", "test", tiny_root))


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name.removeprefix(f"{SI}/"),
        lambda name: f"{SI}/{name}",
        lambda name: f"EmoHeVRDB/v1.0/{name}",
        lambda name: f"./{name}",
        lambda name: name.replace("/", "\\"),
        lambda name: name.lower().replace(".jpg", ".JPG"),
    ],
)
def test_however_it_was_packed(rename, stills, local, tmp_path):
    files = {rename(name): data for name, data in stills.items()}
    files |= {f"__MACOSX/{SI}/._test_set": b"x", ".DS_Store": b"x", "README.md": b"x"}
    assert_same_data(load("static-image", "test", pack(tmp_path / "my [1].zip", files)), local)


def test_wrapper_folder_beside_a_document(stills, local, tmp_path):
    files = {f"data/{name}": data for name, data in stills.items()} | {"terms.pdf": b"x"}
    assert_same_data(load("static-image", "test", pack(tmp_path / "a.zip", files)), local)


def test_a_folder_beats_a_zip_and_a_zip_beats_a_7z(stills, local, tiny_root, tmp_path):
    pack(tmp_path / f"{SI}.zip", stills, "aes")
    (tmp_path / f"{SI}.7z").touch()
    assert_same_data(load("static-image", "test", tmp_path, password=PASSWORD), local)
    for name, data in stills.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert not load("static-image", "test", tmp_path).is_encrypted


def test_opening_one_archive_does_not_change_the_choice_for_another_task(test_split, tmp_path):
    for subset in (SI, DI):
        files = {name: data for name, data in test_split.items() if name.startswith(f"{subset}/")}
        pack(tmp_path / f"{subset}.zip", files, method=zipfile.ZIP_STORED)
    root = DatasetRoot(tmp_path)
    root.folder(*root.sources(Task.DYNAMIC_IMAGE))
    assert root.sources(Task.STATIC_IMAGE) == (SI,)


@pytest.mark.parametrize("kind", ["aes", "zipcrypto"])
def test_password_absent_wrong_then_right(kind, zips, local, monkeypatch):
    with pytest.raises(PasswordError, match=rf"{kind}\.zip.*no password.*EMOHEVRDB_PASSWORD"):
        load("static-image", "test", zips(kind))
    with pytest.raises(PasswordError, match="password is wrong"):
        load("static-image", "test", zips(kind), password="other")
    monkeypatch.setenv("EMOHEVRDB_PASSWORD", PASSWORD)
    assert_same_data(load("static-image", "test", zips(kind)), local)


def test_wrong_password_that_passes_zipcryptos_one_byte_check(tmp_path):
    path = pack(tmp_path / "a.zip", {"a": b"text" * 50}, "zipcrypto")
    causes = set()
    for attempt in range(6000):
        with pytest.raises(PasswordError) as caught:
            opened(path, f"wrong{attempt}").read("a", LIMIT)
        causes.add(caught.value.cause)
        if len(causes) == 2:
            break
    assert "the password is wrong, or the archive is damaged" in causes


def test_zipcrypto_clips_are_read_in_place(test_split, tiny_root, tmp_path):
    clips = {name: data for name, data in test_split.items() if name.startswith(f"{DI}/")}
    path = pack(tmp_path / "clips.zip", clips, "zipcrypto")
    dataset = load("dynamic-image", "test", path, password=PASSWORD)
    assert_same_data(dataset, load("dynamic-image", "test", tiny_root))


def test_slow_archives_name_the_unpack_command(stills, tmp_path):
    inner = pack(tmp_path / "inner.zip", stills).read_bytes()
    for path in (
        pack(tmp_path / "a.7z", {f"{SI}/x": b"x"}, "7z"),
        pack(tmp_path / "folder" / f"{SI}.7z", {f"{SI}/x": b"x"}, "7z").parent,
        pack(tmp_path / "outer.zip", {f"{SI}.zip": inner}),
        pack(tmp_path / "outer2.zip", {"inner.zip": inner}),
    ):
        with pytest.raises(LayoutError, match="emohevrdb unpack"):
            load("static-image", "test", path, password=PASSWORD)


def test_encrypted_activations_come_from_the_csv(tiny_root, tmp_path):
    path = pack(tmp_path / "a.zip", files_of(tiny_root, SFEA, SFEA_CSV), "aes")
    assert DatasetRoot(path, password=PASSWORD).sources(Task.STATIC_ACTIVATIONS) == (SFEA_CSV,)


@pytest.mark.parametrize("block", [1 << 22, 101])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "cipher",
    [{}, {"nbits": 128}, {"nbits": 192, "force_wz_aes_version": 1}, {"nbits": 256}],
    ids=str,
)
def test_members_round_trip(cipher, method, block, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_BLOCK_BYTES", block)
    monkeypatch.setattr(zip_decompression, "_PIECE_BYTES", block)
    files = random_files(method)
    path = pack(tmp_path / "a.zip", files, "aes" if cipher else "plain", method=method, **cipher)
    storage = opened(path)
    for _ in range(2):  # the second time with remembered keys
        assert {name: storage.read(name, LIMIT) for name in files} == files


@pytest.mark.parametrize("block_bytes", [1 << 22, 101])
def test_zstandard_round_trip(block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(zip_decompression, "_PIECE_BYTES", block_bytes)
    files = random_files(0, sizes=(0, 1, 101, 202, 5000, 300_000))
    storage = opened(pack(tmp_path / "a.zip", files, method=zipfile.ZIP_ZSTANDARD))
    assert {name: storage.read(name, LIMIT) for name in files} == files


def test_zstandard_frames_are_concatenated_and_verified(tmp_path):
    generator = random.Random(0)
    for _ in range(20):
        chunks = [generator.randbytes(generator.choice([0, 9, 20_000])) for _ in range(4)]
        content = b"".join(chunks)
        frames = b"".join(map(zstd.compress, chunks))
        path = pack(tmp_path / "a.zip", {"a": frames}, method=zipfile.ZIP_STORED)
        patch_directory(path, 10, struct.pack("<H", zipfile.ZIP_ZSTANDARD))
        patch_directory(path, 24, struct.pack("<I", len(content)))
        with pytest.raises(CorruptFileError, match="checksum"):  # still the CRC of `frames`
            opened(path).read("a", LIMIT)
        patch_directory(path, 16, struct.pack("<I", zlib.crc32(content)))
        assert opened(path).read("a", LIMIT) == content


def test_zipcrypto_streamed_and_in_blocks(tmp_path, monkeypatch):
    files = {name[7:]: data for name, data in random_files(1, range(0, 1400, 20)).items()}
    storage = opened(pack(tmp_path / "a.zip", files, "zipcrypto"))
    assert {name: b"".join(pieces) for name, pieces in storage.stream_many(list(files))} == files
    monkeypatch.setattr(archive, "_BLOCK_BYTES", 101)
    assert {name: storage.read(name, LIMIT) for name in files} == files


def pack_deflate64(path, data):
    deflater = inflate64.Deflater()
    packed = deflater.deflate(data) + deflater.flush()
    pack(path, {"a": packed}, method=zipfile.ZIP_STORED)
    patch_directory(path, 10, struct.pack("<H", 9))
    patch_directory(path, 16, struct.pack("<III", zlib.crc32(data), len(packed), len(data)))
    return path


def test_deflate64(tmp_path):
    data = random.Random(0).randbytes(40_000) * 3
    assert opened(pack_deflate64(tmp_path / "a.zip", data)).read("a", LIMIT) == data


@pytest.mark.parametrize("kind", CIPHERS)
def test_sizes_come_from_the_directory_where_a_header_leaves_them_out(kind, tmp_path):
    files = {"a": random.Random(0).randbytes(500)}
    path = pack(tmp_path / "a.zip", files, kind, method=zipfile.ZIP_STORED)
    data = bytearray(path.read_bytes())
    data[18:26] = bytes(8)
    path.write_bytes(data)
    assert opened(path).read("a", LIMIT) == files["a"]


def test_an_aes_member_without_a_checksum_is_still_verified(tmp_path):
    options = {"method": zipfile.ZIP_STORED, "force_wz_aes_version": 2}
    path = pack(tmp_path / "a.zip", {"a": bytes(500)}, "aes", **options)
    flip_byte(path, 300)
    with pytest.raises(CorruptFileError, match="authentication code does not match"):
        opened(path).read("a", LIMIT)


def test_zip64_and_a_prefix_before_the_archive(tmp_path, monkeypatch):
    files = random_files(2)
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 100)
        path = pack(tmp_path / "a.zip", files, method=zipfile.ZIP_STORED)
    assert {name: opened(path).read(name, LIMIT) for name in files} == files
    path = pack(tmp_path / "b.zip", files)
    path.write_bytes(b"stub" * 9 + path.read_bytes())
    assert {name: opened(path).read(name, LIMIT) for name in files} == files


@pytest.mark.parametrize("kind", CIPHERS)
@pytest.mark.parametrize("has_pread", [True, False])
def test_threads_share_an_archive(has_pread, kind, zips, stills, monkeypatch):
    if not has_pread:
        monkeypatch.delattr(os, "pread", raising=False)
    storage, names = opened(zips(kind)), list(stills) * 5
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(storage.read, names, [LIMIT] * len(names))) == [*stills.values()] * 5


@pytest.mark.parametrize("kind", CIPHERS)
def test_damage_anywhere_gives_an_error_or_the_right_bytes(kind, tmp_path):
    files = {name[7:]: data for name, data in random_files(3, [0, 60, 90, 120]).items()}
    path = pack(tmp_path / "a.zip", files, kind)
    refused = 0
    for at in range(0, path.stat().st_size, 2):
        flip_byte(path, at)
        try:
            storage = opened(path)
            for name in storage.directory.rows:
                assert storage.read(name, LIMIT) == files[name], at
        except EmoHeVRDBError as error:
            assert "a.zip" in error.path
            refused += 1
        flip_byte(path, at)
    assert refused > 100


def test_absent_truncated_and_foreign_files(zips, tmp_path):
    with pytest.raises(NotFoundError, match=r"none\.zip"):
        load("static-image", root=tmp_path / "none.zip")
    for content in (b"", b"<html>Sign in</html>", zips("plain").read_bytes()[:-5000]):
        (tmp_path / "a.zip").write_bytes(content)
        with pytest.raises(CorruptFileError, match=r"a\.zip: damaged.*Download it again"):
            load("static-image", root=tmp_path / "a.zip")
    with pytest.raises(NotFoundError, match="holds no subset"):
        load("static-image", root=pack(tmp_path / "empty.zip", {}))


@pytest.mark.parametrize(
    "name", ["../x", "a/../../x", "/tmp/x", "..\\x", "C:\\x", "\\\\host\\x", "a/.. /x", "../d/"]
)
def test_escaping_member(name, tmp_path):
    with pytest.raises(LayoutError, match="points outside"):
        opened(pack(tmp_path / "a.zip", {name: b""}))


def test_links_duplicates_and_unknown_methods(tmp_path):
    path = pack(tmp_path / "a.zip", {"a": b"elsewhere"})
    patch_directory(path, 40, struct.pack("<H", stat.S_IFLNK | 0o777))
    with pytest.raises(LayoutError, match="is a link"):
        opened(path)
    with pytest.raises(LayoutError, match="a/b twice"):
        opened(pack(path, {"a/b": b"1", "a\\b": b"2"}))
    patch_directory(pack(path, {"a": b"1"}), 10, struct.pack("<H", 98))
    with pytest.raises(LayoutError, match=r"unsupported.*7-Zip"):
        opened(path)


def test_limits_of_the_directory(tmp_path, monkeypatch):
    with pytest.raises(LayoutError, match="32 folders deep"):
        opened(pack(tmp_path / "deep.zip", {"a/" * 40 + "b": b""}))
    path = pack(tmp_path / "a.zip", {str(number): b"" for number in range(11)})
    for limit in ("MAX_MEMBERS", "MAX_DIRECTORY_BYTES"):
        with monkeypatch.context() as patch, pytest.raises(LayoutError, match="list of members"):
            patch.setattr(zip_directory, limit, 10 if limit == "MAX_MEMBERS" else 100)
            opened(path)


@pytest.mark.parametrize(
    ("kind", "method"),
    [(kind, zipfile.ZIP_DEFLATED) for kind in CIPHERS]
    + [("plain", method) for method in (*METHODS[2:], zipfile.ZIP_ZSTANDARD)],
)
def test_member_that_inflates_without_bound(kind, method, tmp_path):
    path = pack(tmp_path / "a.zip", {"a": bytes(48 << 20)}, kind, method=method)
    with pytest.raises(CorruptFileError, match="larger than 1,000 bytes"):
        opened(path).read("a", 1000)
    patch_directory(path, 24, struct.pack("<I", 500))
    # A lone ZipCrypto member cannot prove its password.
    lone = (PasswordError, "or the archive is damaged")
    error, text = lone if kind == "zipcrypto" else (CorruptFileError, "inflates beyond")
    tracemalloc.start()
    try:
        with pytest.raises(error, match=text):
            opened(path).read("a", 1000)
        assert tracemalloc.get_traced_memory()[1] < 24 << 20
    finally:
        tracemalloc.stop()


def test_replaced_archive_is_never_misread(tiny_root, tmp_path):
    files = files_of(tiny_root, SFEA)
    path = pack(tmp_path / "a.zip", files)
    dataset = load("static-activations", "test", path)
    before, pickled = dataset.fingerprint(), pickle.dumps(dataset)
    os.replace(pack(tmp_path / "b.zip", dict(reversed(files.items()))), path)
    assert_same_data(dataset, load("static-activations", "test", tiny_root))
    assert load("static-activations", "test", path).fingerprint() != before
    with pytest.raises(CorruptFileError):
        pickle.loads(pickled).to_numpy()


def test_a_missing_frame_is_named_inside_the_archive(test_split, tmp_path):
    files = {name: data for name, data in test_split.items() if name.startswith(f"{DFEA}/")}
    files.popitem()
    with pytest.raises(EmoHeVRDBError, match=rf"a\.zip/{DFEA}/test_set/Surprise/.*29 frames"):
        load("dynamic-activations", "test", pack(tmp_path / "a.zip", files))


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_workers(start_method, zips, local):
    dataset = load("static-image", "test", zips("aes"), password=PASSWORD)
    assert_workers_read(dataset, local, start_method)
