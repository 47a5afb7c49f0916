"""The package outside the checkout. `make demo` covers the torch extra alone."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.archives import PASSWORD, files_of, pack
from tests.s3_server import s3_server
from tests.trees import SI

pytestmark = pytest.mark.installs
PROJECT = Path(__file__).parent.parent
LOAD = """
import sys, emohevrdb
data = emohevrdb.load("dynamic-multimodal", "test", sys.argv[1])
"""
USES = {
    "tables": "print(len(data.to_pandas()))",
    "plot": "print(sum(len(axes.images) for axes in emohevrdb.plot(data).axes))",
    "evaluation": "print(int(14 * emohevrdb.evaluate(data, zip(data.ids, data.labels)).macro_f1))",
    "transforms": "print(len(list(map(emohevrdb.transforms.ClipAugmentation().read, data))))",
    "archives": "print(len(emohevrdb.load('static-image', 'test', emohevrdb.unpack('a.7z', 'a'))))",
    "s3": "print(len(emohevrdb.load('static-image', 'test', {url!r}, storage_options={keys})))",
}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_core_installs_and_runs_the_demo(
    source, fresh_python, run_python, tmp_path, user_environment
):
    requirement = f"git+{PROJECT.as_uri()}"
    if source == "wheel":
        command = [sys.executable, "-m", "build", "--outdir", tmp_path, PROJECT]
        subprocess.run(command, check=True, env=user_environment, capture_output=True)
        (requirement,) = tmp_path.glob("*.whl")
        assert "emohevrdb/py.typed" in zipfile.ZipFile(requirement).namelist()
    there = {"python": fresh_python(requirement), "cwd": tmp_path}
    command = there["python"].with_name("emohevrdb")
    subprocess.run([command, "demo", "data", "--per-class=1"], check=True, cwd=tmp_path)
    done = run_python(
        "-c", LOAD + "print(data[0].frames.shape, emohevrdb.__file__)", "data", **there
    )
    assert done.stdout.startswith(f"(30, 224, 224, 3) {tmp_path}")
    pack(tmp_path / "aes.zip", files_of(tmp_path / "data", SI), "aes")
    code = (
        "from emohevrdb import load; print(load('static-image', 'test', 'aes.zip')[0].image.shape)"
    )
    done = run_python("-c", code, env={"EMOHEVRDB_PASSWORD": PASSWORD}, **there)
    assert done.stdout == "(224, 224, 3)\n"
    for extra in ("torch", "tfds", "huggingface"):
        error = run_python("-c", f"import emohevrdb.{extra}", status=1, **there).stderr
        assert f"emohevrdb[{extra}]" in error.splitlines()[-1]


@pytest.mark.parametrize("extra", USES)
def test_an_extra_is_named_when_missing_and_works_alone(
    extra, fresh_python, run_python, tiny_root, tmp_path
):
    pack(tmp_path / "a.7z", files_of(tiny_root, SI), "7z")
    with s3_server() as server:
        use = USES[extra].format(url=server.upload(tiny_root / SI), keys=server.storage_options)
        program = ("-c", LOAD + use, tiny_root)
        missing = run_python(*program, python=fresh_python(PROJECT), cwd=tmp_path, status=1)
        assert f"emohevrdb[{extra}]" in missing.stderr.splitlines()[-1]
        done = run_python(*program, python=fresh_python(f"{PROJECT}[{extra}]"), cwd=tmp_path)
    assert done.stdout == "14\n"
