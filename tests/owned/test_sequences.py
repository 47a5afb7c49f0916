import os
from pathlib import Path

import pytest

from tests.archives import files_of, pack
from tests.trees import SI


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_commands_changes_a_users_files(seed, tiny_root, tmp_path, run_python):
    archive = pack(tmp_path / "download.zip", files_of(tiny_root, SI))
    run_python(Path(__file__).with_name("sequences.py"), archive, tmp_path / "world", seed)
