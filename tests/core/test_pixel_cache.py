import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from emohevrdb import CorruptFileError, OutputError, load, synthetic
from emohevrdb.core import pixels
from tests.processes import wait_until_written
from tests.trees import DI, SI, assert_same, first

FILL = """
import sys, emohevrdb
data = emohevrdb.load("dynamic-image", "train", sys.argv[1])
print(flush=True)
sys.stdin.readline()
cached = data.cached(sys.argv[2])
assert all((a.frames == b.frames).all() for a, b in zip(cached, data))
"""


def cache_file(folder):
    (path,) = folder.rglob("*.pixels")
    return path


@pytest.mark.parametrize("task", ["static-multimodal", "dynamic-image"])
@pytest.mark.parametrize("view", ["both", "side", "paired"])
def test_a_warm_cache_serves_the_same_without_decoding(
    tiny_root, tmp_path, monkeypatch, task, view
):
    data = load(task, "validation+test", tiny_root, view=view)
    expected = data.to_numpy()
    assert_same(data.cached(tmp_path).to_numpy(), expected)
    monkeypatch.delattr(pixels, "decode_into")
    assert_same(data.cached(tmp_path).to_numpy(), expected)


def test_a_wider_selection_fills_in_the_rest(tiny_root, tmp_path):
    data = load("dynamic-image", "test", tiny_root)
    data.select(emotions="fear").cached(tmp_path)
    assert_same(data.cached(tmp_path).to_numpy(), data.to_numpy())


def test_it_is_owner_only(tiny_root, tmp_path):
    load("static-image", "test", tiny_root).cached(tmp_path)
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}


def test_another_root_gets_its_own_pixels(tiny_root, tmp_path):
    other = synthetic.write(tmp_path / "other", per_class=1, seed=1)
    for root in (tiny_root, other):
        data = load("static-image", "test", root)
        assert_same(data.cached(tmp_path / "cache").to_numpy(), data.to_numpy())


def test_a_replaced_file_of_equal_size_and_date_is_noticed(tiny_copy, tmp_path):
    target, source = sorted(tiny_copy.glob(f"{SI}/test_set/Fear/*"))
    target.write_bytes(target.read_bytes().ljust(60_000, b"\0"))
    before = load("static-image", "test", tiny_copy).cached(tmp_path / "cache")[target.stem].image
    status = target.stat()
    target.write_bytes(source.read_bytes().ljust(60_000, b"\0"))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = load("static-image", "test", tiny_copy).cached(tmp_path / "cache")
    assert np.array_equal(after[target.stem].image, after[source.stem].image)
    assert not np.array_equal(after[target.stem].image, before)
    assert cache_file(tmp_path / "cache")  # the outdated one is gone


@pytest.mark.parametrize("damage", ["lost page", "cut short"])
def test_a_damaged_cache_is_mended(tiny_root, tmp_path, damage):
    data = load("dynamic-image", "test", tiny_root)
    data.cached(tmp_path)
    with open(cache_file(tmp_path), "r+b") as file:
        file.seek(4096 * 5000)
        if damage == "lost page":
            file.write(bytes(4096))
        else:
            file.truncate()
    assert_same(data.cached(tmp_path).to_numpy(), data.to_numpy())


def test_a_damaged_image_is_never_cached_as_black(tiny_copy, tmp_path):
    first(tiny_copy, f"{DI}/test_set/Fear/*/*").write_bytes(b"")
    for _ in range(2):
        with pytest.raises(CorruptFileError):
            load("dynamic-image", "test", tiny_copy).cached(tmp_path / "cache")


@pytest.mark.slow
def test_four_processes_fill_it_while_one_is_killed(tiny_root, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    victim, *others = processes = [
        subprocess.Popen([sys.executable, "-c", code, tiny_root, tmp_path], **pipes)
        for code in (FILL + "import time; time.sleep(300)", FILL, FILL, FILL)
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    wait_until_written(victim, tmp_path, ".pixels", more_than_bytes=9000 * 512)
    victim.kill()
    assert [process.wait() for process in others] == [0, 0, 0]
    assert victim.wait() != 0


def test_free_space_is_checked_first(tiny_root, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**7)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OutputError, match=r"needs 0\.06 GB, but 0\.01 GB are free"):
        load("dynamic-image", "test", tiny_root).cached(tmp_path)


def test_writes_that_fail_midway_leave_only_whole_frames(tiny_root, tmp_path, run_python):
    data = load("dynamic-image", "train", tiny_root)
    data[:1].cached(tmp_path)
    # Like a full disk, this limit cuts a write short in the middle of a frame.
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000_000,) * 2)"
    done = run_python("-c", limit + FILL, tiny_root, tmp_path, status=1)
    assert "OutputError" in done.stderr
    assert_same(data.cached(tmp_path).to_numpy(), data.to_numpy())


def test_it_is_never_put_inside_the_copy(tiny_copy):
    with pytest.raises(OutputError, match="inside a subset"):
        load("static-image", "test", tiny_copy).cached(tiny_copy / SI / "cache")


def test_the_file_is_opened_in_binary_mode(tiny_root, tmp_path, monkeypatch):
    binary_flag = getattr(os, "O_BINARY", 1 << 30)
    open_file, recorded_flags = os.open, []

    def record_flags(path, flags, *arguments, **options):
        if str(path).endswith(".pixels"):
            recorded_flags.append(flags)
        return open_file(path, flags & ~(1 << 30), *arguments, **options)

    monkeypatch.setattr(os, "O_BINARY", binary_flag, raising=False)
    monkeypatch.setattr(os, "open", record_flags)
    load("static-image", "test", tiny_root).cached(tmp_path)
    assert [flags & binary_flag for flags in recorded_flags] == [binary_flag]
