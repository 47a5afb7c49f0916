import pytest

import emohevrdb
from tests.raw_trees import CROP, study


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Participant 3 trains on 3 reenactments, 2 validates on one, and 1 tests on 2. Shared."""
    raw = tmp_path_factory.mktemp("built") / "raw"
    votes = study(raw, {1: [0, 3], 2: [5], 3: [0, 3, 4]})
    options = {"votes": votes, "validation": [2], "test": [1], "crop": CROP}
    return emohevrdb.build(raw, raw.with_name("my-lab"), **options).root


@pytest.fixture
def raw(tmp_path):
    return tmp_path / "raw"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
