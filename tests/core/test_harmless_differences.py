"""Copies that differ from a clean one only in how they were extracted, named or saved."""

import csv
import io
import json
import os
import random
import shutil

import pandas
import pytest

import emohevrdb
from emohevrdb import load
from tests.trees import DFEA, DFEA_CSV, SFEA, SFEA_CSV, SI, TASKS, assert_same, put, snapshot

LITTER = [
    "._1700478995850-2-1-1-0-0-0.jpg",
    "._x.json",
    ".DS_Store",
    "__MACOSX/a/._b",
    "Thumbs.db",
    "desktop.ini",
    ".ipynb_checkpoints/x-checkpoint.json",
    "README.md",
    "readme.txt",
]


def assert_like_clean(root, clean, tasks=TASKS):
    for task in tasks:
        found, expected = (load(task, "test", each) for each in (root, clean))
        assert_same(found.to_numpy(pixels=False), expected.to_numpy(pixels=False))
        assert_same(found[-1].to_example(), expected[-1].to_example())
    assert emohevrdb.validate(root).problems == ()


def test_litter_at_any_depth(tiny_copy, tiny_root):
    for folder in [parent for parent, _, _ in os.walk(tiny_copy)]:
        for name in LITTER:
            put(folder, name, b"\0\5\26\7")
    put(tiny_copy, "notes/results.csv", "whatever lies beside the subsets")
    assert_like_clean(tiny_copy, tiny_root)


def test_subsets_nested_in_their_own_name_or_linked(tiny_root, tmp_path):
    for number, subset in enumerate(sorted(tiny_root.iterdir())):
        link = tmp_path / subset.name / subset.name if number % 2 else tmp_path / subset.name
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(subset)
    assert_like_clean(tmp_path, tiny_root)


@pytest.mark.parametrize(
    "rename", [str.upper, str.lower, lambda name: name.replace(".jpg", ".jpeg")]
)
def test_other_letter_case_and_extensions(tiny_copy, tiny_root, tmp_path, rename):
    for parent, folders, files in os.walk(tiny_copy, topdown=False):
        for name in folders + files:
            os.rename(f"{parent}/{name}", f"{parent}/{rename(name)}")
    assert_like_clean(tiny_copy, tiny_root)
    emohevrdb.validate(tiny_root, write_manifest=tmp_path / "sums")
    assert emohevrdb.validate(tiny_copy, manifest=tmp_path / "sums").ok


def test_awkward_roots(tiny_copy, tiny_root, tmp_path, monkeypatch):
    put(tmp_path, f"my dätä/db1/{SI}/test_set/Anger/decoy.jpg", b"")
    tiny_copy.rename(tmp_path / "my dätä/db[1]")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert_like_clean("~/my dätä/db[1]", tiny_root)
    monkeypatch.chdir(tmp_path / "my dätä")
    dataset = load("static-multimodal", "test", "db[1]")
    monkeypatch.chdir(tmp_path)
    assert_same(dataset.to_numpy(), load("static-multimodal", "test", tiny_root).to_numpy())


def test_a_read_only_copy_is_read_and_left_alone(tiny_copy, tiny_root):
    before = snapshot(tiny_copy)
    folders = [parent for parent, _, _ in os.walk(tiny_copy)]
    for folder in folders:
        os.chmod(folder, 0o555)
    try:
        assert_like_clean(tiny_copy, tiny_root)
    finally:
        for folder in folders:
            os.chmod(folder, 0o755)
    assert snapshot(tiny_copy) == before


def test_listings_in_any_order(tiny_root, monkeypatch):
    expected = load("dynamic-multimodal", "test", tiny_root).to_numpy()
    listdir = os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: sorted(listdir(path), reverse=True))
    assert_same(load("dynamic-multimodal", "test", tiny_root).to_numpy(), expected)


def test_json_with_a_bom_indentation_and_integers(tiny_copy, tiny_root):
    for path in [*tiny_copy.glob(f"{SFEA}/*/*/*.json"), *tiny_copy.glob(f"{DFEA}/*/*/*/*.json")]:
        values = [
            int(value) if value in (0, 1) else value for value in json.loads(path.read_text())
        ]
        path.write_text(json.dumps(values, indent=2), "utf-8-sig", newline="\r\n")
    assert_like_clean(tiny_copy, tiny_root)


def rewritten(change=lambda rows: rows, **dialect):
    def resave(text):
        file = io.StringIO()
        csv.writer(file, **dialect).writerows(change(list(csv.reader(text.splitlines()))))
        return file.getvalue()

    return resave


def through_pandas(text):
    return pandas.read_csv(io.StringIO(text)).to_csv()


RESAVED = {
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": rewritten(delimiter="\t"),
    "quoted": rewritten(quoting=csv.QUOTE_ALL),
    "title and empty rows": lambda text: "Activations, v2\n\n" + text.replace("\n", "\n,,\n\n"),
    "index column": through_pandas,
    "reversed columns": rewritten(lambda rows: [row[::-1] for row in rows]),
    "upper case": str.upper,
    "shuffled": rewritten(lambda rows: rows[:1] + random.Random(0).sample(rows[1:], len(rows) - 1)),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
@pytest.mark.parametrize(("task", "subset"), [("static", SFEA_CSV), ("dynamic", DFEA_CSV)])
def test_resaved_csv(tiny_root, tmp_path, task, subset, resave):
    shutil.copytree(tiny_root / subset, tmp_path / subset)
    path = tmp_path / subset / "test_set.csv"
    path.write_bytes(resave(path.read_text()).encode())
    assert_like_clean(tmp_path, tiny_root, [f"{task}-activations"])
