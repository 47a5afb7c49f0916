import pytest

from emohevrdb.huggingface import prepare
from tests.exporting.caches import caches  # noqa: F401


@pytest.fixture(scope="session")
def prepared(tiny_root):
    return prepare(tiny_root)
