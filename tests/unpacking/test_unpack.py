import itertools
import os
import random
import select
import shutil
import stat
import struct
import subprocess
import sys
import time
import zipfile

import py7zr
import pytest

from emohevrdb import (
    CorruptFileError,
    EmoHeVRDBError,
    LayoutError,
    NotFoundError,
    OutputError,
    PasswordError,
    load,
    unpack,
)
from emohevrdb.unpacking import assembly
from emohevrdb.unpacking.target import Target
from tests.archives import (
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
from tests.s3_server import s3_server

ENCRYPTED = ["aes", "zipcrypto", "7z-encrypted", "7z-hidden"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and terminals")


@pytest.fixture(scope="module")
def files(tiny_root):
    return files_of(tiny_root, SI, SFEA)


@pytest.fixture(scope="module")
def small(tiny_root):
    return files_of(tiny_root, SFEA)


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def packed(folder, files, kind="plain"):
    return pack(folder / ("a.7z" if kind.startswith("7z") else "a.zip"), files, kind)


@pytest.mark.parametrize("kind", ["plain", "7z", *ENCRYPTED])
def test_extracts_every_byte_for_the_owner_only(kind, files, tmp_path, out):
    shuffled = dict(random.Random(0).sample(list(files.items()), len(files)))
    root = unpack(packed(tmp_path, shuffled, kind), out / "new/root", password=PASSWORD)
    assert root == out / "new/root"
    assert files_of(root) == files
    assert os.listdir(out) == ["new"]
    if os.name == "posix":
        modes = {stat.S_IMODE(path.stat().st_mode) for path in [root, *root.rglob("*")]}
        assert modes == {0o600, 0o700}


@pytest.mark.parametrize("kind", ENCRYPTED)
def test_password_absent_wrong_then_right(kind, small, tmp_path, out, monkeypatch):
    path = packed(tmp_path, small, kind)
    for password, cause in ((None, "no password was given"), ("other", "password is wrong")):
        with pytest.raises(PasswordError, match=f"{path.name}: .*{cause}"):
            unpack(path, out / "new/root", password=password)
        assert os.listdir(out) == []
    monkeypatch.setenv("EMOHEVRDB_PASSWORD", PASSWORD)
    assert files_of(unpack(path, out / "new/root")) == small


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name.removeprefix(f"{SFEA}/"),
        lambda name: f"{SFEA}/{name}",
        lambda name: f"wrapper/{name}",
        lambda name: name.replace("/", "\\"),
    ],
)
def test_subsets_land_directly_in_the_root(rename, small, tmp_path, out):
    members = {rename(name): data for name, data in small.items()} | {"__MACOSX/._a": b"x"}
    path = pack(tmp_path / "download", members)
    extracted = files_of(unpack(path, out))
    assert {name: data for name, data in extracted.items() if "__MACOSX" not in name} == small
    assert os.listdir(out) == [SFEA]


@pytest.mark.parametrize("method", ["STORED", "DEFLATED", "BZIP2", "LZMA", "ZSTANDARD"])
def test_every_compression_method_of_zipfile(method, small, tmp_path, out):
    path = pack(tmp_path / "a.zip", small, method=getattr(zipfile, f"ZIP_{method}"))
    assert files_of(unpack(path, out)) == small
    zipped, extracted = (load("static-activations", "test", root) for root in (path, out))
    assert_same_data(zipped, extracted)


def test_parts_folders_and_inner_archives(files, small, tmp_path, out):
    stills = [(name, data) for name, data in files.items() if name not in small]
    inner = pack(tmp_path / "inner.7z", small, "7z-encrypted").read_bytes()
    pack(tmp_path / "downloads/part-1.zip", dict(stills[:40]), "aes")
    pack(tmp_path / "downloads/part-2.zip", dict(stills[39:]))
    outer = pack(tmp_path / "outer.zip", {"inside/b.7z": inner, "terms.pdf": b"terms"})
    root = unpack([tmp_path / "downloads", outer], out, password=PASSWORD)
    assert files_of(root) == files | {"other-files/outer/terms.pdf": b"terms"}


def test_adds_to_a_root_but_never_replaces(small, tiny_root, tmp_path, out):
    first = pack(tmp_path / "a.zip", small | {"README": b"1"})
    unpack(first, out)
    tables = files_of(tiny_root, SFEA_CSV)
    unpack(pack(tmp_path / "later/a.zip", tables | {"README": b"2"}), out)
    expected = small | tables | {"other-files/a/README": b"1", "other-files/a-2/README": b"2"}
    assert files_of(out) == expected
    bare = pack(tmp_path / "b.zip", {n.partition("/")[2]: data for n, data in small.items()})
    for again in (first, bare):
        with pytest.raises(OutputError, match=f"{SFEA}: already exists"):
            unpack(again, out)
    assert files_of(out) == expected


def test_bad_arguments(small, tmp_path, out):
    path = packed(tmp_path, small)
    (tmp_path / "page.zip").write_text("<html>")
    other = pack(tmp_path / "other.zip", small | {next(iter(small)): b"different"})
    for archives, destination, error, text in (
        (path, other, OutputError, "destination folder last"),
        (path, out / SI / "x", OutputError, "inside a subset"),
        (tmp_path / "none.zip", out, NotFoundError, "none.zip"),
        (out, out, NotFoundError, "holds no zip"),
        (tmp_path / "page.zip", out, LayoutError, "not a zip or 7z"),
        (pack(tmp_path / "b.zip", {"a/b": b""}), out, NotFoundError, "b.zip: holds no subset"),
        (pack(tmp_path / "c.zip", {"a": b"", "a/b": b""}), out, LayoutError, "clashes"),
        (pack(tmp_path / "d.zip", {"0/a": b"", "6/a": b""}), out, LayoutError, "d.zip: .*pre-rel"),
        ([path, other], out, LayoutError, "holds a different"),
        ([], out, ValueError, "at least one"),
    ):
        with pytest.raises(error, match=text):
            unpack(archives, destination)
        assert os.listdir(out) == []


@pytest.mark.parametrize("kind", ["plain", "aes", "zipcrypto", "7z", "7z-encrypted"])
def test_damage_leaves_nothing(kind, files, tmp_path, out):
    path = packed(tmp_path, files, kind)
    flip_byte(path, path.stat().st_size // 2)
    with pytest.raises(CorruptFileError, match=f"{path.name}.*Download it again"):
        unpack(path, out, password=PASSWORD)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(CorruptFileError, match=f"{path.name}.*Download it again"):
        unpack(path, out, password=PASSWORD)
    assert os.listdir(out) == []


def test_interruption_leaves_nothing(files, tmp_path, out, monkeypatch):
    create, calls = Target.create, itertools.count()

    def interrupted(target, path):
        if next(calls) == 30:
            raise KeyboardInterrupt
        return create(target, path)

    monkeypatch.setattr(Target, "create", interrupted)
    with pytest.raises(KeyboardInterrupt):
        unpack(packed(tmp_path, files, "aes"), out, password=PASSWORD)
    assert os.listdir(out) == []


def test_invalid_content_is_kept_and_reported_where_it_lies(small, tmp_path, out):
    name = next(name for name in small if "test_set" in name)
    with pytest.raises(EmoHeVRDBError, match="2 values instead of 63") as caught:
        unpack(packed(tmp_path, small | {name: b"[0, 1]"}), out)
    assert "partial-" not in str(caught.value)
    assert (out / name).read_bytes() == b"[0, 1]"


def test_allow_partial(small, tmp_path, out):
    path = packed(tmp_path, {name: data for name, data in small.items() if "training" not in name})
    with pytest.raises(EmoHeVRDBError, match="training_set"):
        unpack(path, out / "strict")
    assert unpack(path, out / "lenient", allow_partial=True).is_dir()


@pytest.mark.parametrize("kind", ["plain", "7z"])
def test_escaping_members(kind, small, tmp_path, out):
    for name in ("../../../escaped", str(out / "escaped"), "..\\..\\..\\escaped"):
        path = packed(tmp_path, small | ({name: b"x"} if kind == "plain" else {}), kind)
        if kind == "7z":
            with py7zr.SevenZipFile(path, "w") as archive:
                archive.writestr(b"x", "harmless")
                archive.header.files_info.files[0]["filename"] = name  # writestr would refuse it
        with pytest.raises(LayoutError, match="points outside"):
            unpack(path, out / "root")
        assert os.listdir(out) == []


@posix_only
def test_links(tmp_path, out):
    zipped = pack(tmp_path / "a.zip", {f"{SI}/x": b"x", SI: str(out).encode()})
    patch_directory(zipped, 40, struct.pack("<H", stat.S_IFLNK | 0o777))
    (tmp_path / "link").symlink_to("out")
    with py7zr.SevenZipFile(tmp_path / "a.7z", "w") as archive:
        archive.write(tmp_path / "link", SI)
    for path in (zipped, tmp_path / "a.7z"):
        with pytest.raises(LayoutError, match="is a link"):
            unpack(path, out / "root")
    assert os.listdir(out) == []


def test_archives_that_inflate_without_bound(tmp_path, out, monkeypatch):
    monkeypatch.setattr(assembly, "_ALWAYS_ALLOWED_BYTES", 1 << 16)
    zeros = {f"{SI}/a": bytes(1 << 22)}
    honest, solid = pack(tmp_path / "a.zip", zeros), pack(tmp_path / "a.7z", zeros, "7z")
    nested = pack(tmp_path / "b.zip", {"a.zip": honest.read_bytes()})
    for path in (honest, solid, nested):
        with pytest.raises(LayoutError, match="inflates to 4,194,304 bytes"):
            unpack(path, out)
    patch_directory(honest, 24, struct.pack("<I", 500))
    with pytest.raises(CorruptFileError, match="inflates beyond its stated 500 bytes"):
        unpack(honest, out)
    for _ in range(3):
        pack(nested, {"b.zip": nested.read_bytes()}, method=zipfile.ZIP_STORED)
    with pytest.raises(LayoutError, match=r"b\.zip/b\.zip/b\.zip: archives are nested"):
        unpack(nested, out)
    assert os.listdir(out) == []


def test_too_little_space_is_known_beforehand(small, tmp_path, out, monkeypatch):
    usage = shutil.disk_usage(out)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OutputError, match="GB are free"):
        unpack(packed(tmp_path, small), out)
    assert os.listdir(out) == []


@posix_only
@pytest.mark.parametrize("kind", ["plain", pytest.param("7z-encrypted", marks=pytest.mark.slow)])
def test_a_failing_write_is_not_blamed_on_the_archive(kind, files, tmp_path, out, run_python):
    code = (
        "import resource; from emohevrdb.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)); main()"
    )
    path, env = packed(tmp_path, files, kind), {"EMOHEVRDB_PASSWORD": PASSWORD}
    done = run_python("-B", "-c", code, "unpack", path, out, status=1, env=env)
    assert f"{out}: cannot be written" in done.stderr
    assert os.listdir(out) == []


def test_from_a_url(files, small, tmp_path, out):
    pack(tmp_path / "up/a.7z", small, "7z-hidden")
    pack(tmp_path / "up/b.zip", {n: d for n, d in files.items() if n not in small}, "aes")
    with s3_server() as server:
        url = server.upload(tmp_path / "up")
        unpack(url, out, password=PASSWORD, storage_options=server.storage_options)
        assert server.take_requests()["get"] < 30  # fewer than there are members
    assert files_of(out) == files


def test_command(small, tmp_path, out, cli):
    path = packed(tmp_path, small, "aes")
    assert "EMOHEVRDB_PASSWORD" in cli("unpack", path, out, status=1).stderr
    assert "No such option" in cli("unpack", path, out, "--password", "x", status=2).stderr
    done = cli("unpack", path, out, env={"EMOHEVRDB_PASSWORD": PASSWORD})
    assert str(out) in done.stdout
    assert files_of(out) == small


@posix_only
def test_prompt_on_a_terminal_hides_the_password_and_asks_again(small, tmp_path, out):
    import termios

    terminal, inside = os.openpty()
    command = [sys.executable, "-m", "emohevrdb", "unpack", packed(tmp_path, small, "aes"), out]
    shown = b""
    with subprocess.Popen(
        command, stdin=inside, stdout=inside, stderr=inside, start_new_session=True
    ) as process:
        try:
            for count, answer in enumerate(["mistyped", PASSWORD, None], start=1):
                while shown.count(b"Password:") < count and b"Extracted" not in shown:
                    assert select.select([terminal], [], [], 120)[0], shown
                    shown += os.read(terminal, 4096)
                if answer:
                    while termios.tcgetattr(inside)[3] & termios.ECHO:  # nobody types that fast
                        time.sleep(0.01)
                    os.write(terminal, f"{answer}\n".encode())
            assert process.wait(120) == 0
        finally:
            process.kill()
            os.close(terminal)
            os.close(inside)
    assert b"the password is wrong" in shown
    assert b"mistyped" not in shown
    assert PASSWORD.encode() not in shown
    assert files_of(out) == small
