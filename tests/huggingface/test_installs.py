"""Each in an environment of its own, made from the package index."""

import sys
from pathlib import Path

import pytest

from tests.exporting.released import readable_by_others

pytestmark = pytest.mark.installs
PROJECT = Path(__file__).parents[2]
PRELUDE = f"""
import importlib.util, pathlib, sys
import emohevrdb
sys.path.append({str(PROJECT)!r})
from tests.exporting.released import assert_released, set_activations
root = pathlib.Path(sys.argv[1])
assert not importlib.util.find_spec("torch")
"""
READ_EVERY_TASK = """
import datasets
from emohevrdb.huggingface import EmoHeVRDB, SCRIPT, prepare, with_decoder

def check(load):
    for task in map(str, emohevrdb.Task):
        test = load(task, split="test")
        assert list(test["id"]) == emohevrdb.load(task, "test", root).ids
        assert_released(test.with_format("numpy")[1], root, task)
        assert_released(with_decoder(test)[1], root, task)
        stream = load(task, split="test", streaming=True)
        assert_released(next(iter(stream.with_format("numpy"))), root, task)
"""


@pytest.fixture
def install(fresh_python, run_python, tmp_path, tiny_copy):
    """Installs the project, and returns a function that runs code beside it."""
    caches = {"HF_HOME": tmp_path / "hf", "EMOHEVRDB_CACHE": tmp_path / "cache"}

    def install(extras, *others):
        there = {"python": fresh_python(f"{PROJECT}{extras}", *others), "cwd": tmp_path}
        return lambda code: run_python("-c", PRELUDE + code, tiny_copy, env=caches, **there)

    return install


def test_the_huggingface_extra_alone(install):
    code = """
folder = prepare(root)
check(lambda task, **options: datasets.load_dataset(folder, task, **options))
builder = EmoHeVRDB("static-image", root)
builder.download_and_prepare()
assert_released(builder.as_dataset("test").with_format("numpy")[0], root, "static-image")
"""
    install("[huggingface]")(READ_EVERY_TASK + code)


def test_the_script_on_datasets_3_6(install, tmp_path):
    code = """
assert datasets.__version__ == "3.6.0"
def script(task, root=root, **options):
    return datasets.load_dataset(SCRIPT, task, root=root, trust_remote_code=True, **options)

check(script)
assert "side_image" in script("static-image", None, data_dir=str(root), view="paired")["test"][0]
set_activations(root, script("static-activations", split="test")[0]["id"], [0.5] * 63)
assert script("static-activations", split="test")[0]["activations"] == [0.5] * 63
"""
    install("", "datasets==3.6.0")(READ_EVERY_TASK + code)
    assert sys.platform == "win32" or readable_by_others(tmp_path / "hf" / "datasets") == []


def test_exports_need_no_more_than_the_tables_extra(install):
    code = """
assert emohevrdb.export(root, "a.csv", tasks="static-activations").stat().st_size
def names_its_extra(action, extra):
    try:
        action()
    except ImportError as error:
        return f"[{extra}]" in str(error)
assert names_its_extra(lambda: emohevrdb.export(root, "out"), "tables")
assert names_its_extra(lambda: importlib.import_module("emohevrdb.huggingface"), "huggingface")
"""
    install("")(code)
    code = """
import pandas
assert not importlib.util.find_spec("datasets")
folder = emohevrdb.export(root, "out", split="test")
assert len(pandas.read_parquet(folder / "dynamic-multimodal-test.parquet")) == 14
"""
    install("[tables]")(code)
