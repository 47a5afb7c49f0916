import re
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "examples" / "frozen_features.py"


@pytest.mark.slow
def test_every_participant_is_scored_for_each_seed(demo_root, run_python, tmp_path):
    text = run_python(SCRIPT, demo_root, "--seeds", 2, "--no-pretrained", cwd=tmp_path).stdout
    assert text.startswith("SYNTHETIC") and "resample 16 participants" in text
    runs, samples, mean, deviation = re.search(r"-18 +(\d+) +(\d+) +(\S+) ± (\S+)", text).groups()
    assert (runs, samples) == ("2", "202")
    assert float(mean) > 25 and float(deviation) > 0  # chance is 14%, and the weights are random
    assert not list(tmp_path.iterdir())
