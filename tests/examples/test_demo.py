import re
from pathlib import Path

import pytest

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


@pytest.mark.slow
def test_the_demo_learns(demo_root, run_python):
    output = run_python(DEMO, demo_root).stdout
    assert float(re.search(r"Test accuracy on synthetic data: ([\d.]+)%", output)[1]) > 50
