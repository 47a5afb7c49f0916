"""The script that applies a model to a headset's log."""

import runpy
from pathlib import Path

import pytest
from PIL import Image

import emohevrdb

SCRIPT = Path(__file__).parents[2] / "examples" / "emotions_over_time.py"


@pytest.mark.slow
def test_it_finds_the_emotions_of_a_synthetic_log(demo_root, run_python, tmp_path):
    raw = emohevrdb.synthetic.write_recordings(tmp_path / "raw", participants=1)
    log, picture = raw / "1/faceexpressions.csv", tmp_path / "emotions.png"
    assert "5 without tracking" in run_python(SCRIPT, log, picture, "--root", demo_root).stdout
    assert Image.open(picture).width > 1000
    windows = emohevrdb.read_recording(log).windows()
    train = emohevrdb.load("dynamic-activations", "train", demo_root)
    probabilities = runpy.run_path(str(SCRIPT))["predict"](train, windows)
    assert (probabilities.argmax(axis=1) == windows.source.labels).mean() > 0.8
