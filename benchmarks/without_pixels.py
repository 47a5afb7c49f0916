"""Reading activations, opening a split and validating, each beside its hand-written equivalent."""

import json
from pathlib import Path

import numpy as np
import pandas

import emohevrdb
from benchmarks.work import Settings, Work

DFEA, DFEA_CSV = "emoji-hero-vr-db-dfea", "emoji-hero-vr-db-dfea-as-csv"


def _rows(array: np.ndarray) -> list[int]:
    return [array.size // 63]


def _load(root: Path) -> list[int]:
    dataset = emohevrdb.load("dynamic-activations", "train+validation+test", root)
    return _rows(dataset.to_numpy()["activations"])


def from_json(work: Work) -> Settings:
    return {"": lambda: _load(work.root / DFEA)}


def from_csv(work: Work) -> Settings:
    return {"": lambda: _load(work.root / DFEA_CSV)}


def json_loop(work: Work) -> Settings:
    def read(path: Path) -> list[float]:
        with open(path) as file:
            return json.load(file)

    def run() -> list[int]:
        clips = sorted((work.root / DFEA).glob("*/*/*"))
        return _rows(np.array([[read(p) for p in sorted(c.iterdir())] for c in clips], np.float32))

    return {"": run}


def pandas_groupby(work: Work) -> Settings:
    def run() -> list[int]:
        table = pandas.concat(map(pandas.read_csv, sorted((work.root / DFEA_CSV).glob("*.csv"))))
        clips = table.sort_values("timestamp").groupby("sequence_id")
        return _rows(np.stack([clip.iloc[:, 2:-1].to_numpy(np.float32) for _, clip in clips]))

    return {"": run}


def open_split(work: Work) -> Settings:
    return {"": lambda: [len(emohevrdb.load(work.task(), work.split, work.root)) * work.length]}


def pathlib_listing(work: Work) -> Settings:
    return {"": lambda: [len(sorted(work.folder.rglob("*.jpg")))]}


def validation(work: Work) -> Settings:
    """Counts the JPEGs alone, so that its rate compares with the decode limit."""
    jpegs = sum(1 for _ in work.root.rglob("*.jpg"))
    return {"": lambda: [jpegs * emohevrdb.validate(work.root).ok]}
