"""A fixture for tests that look into the caches."""

import os
from types import SimpleNamespace

import datasets
import pytest


@pytest.fixture
def caches(tmp_path, monkeypatch):
    """Empty caches of ours and of `datasets`, under the umask that most users have."""
    home = tmp_path / "home" / ".cache"
    found = SimpleNamespace(home=home, ours=home / "emohevrdb", theirs=home / "datasets")
    home.mkdir(parents=True)
    monkeypatch.setenv("EMOHEVRDB_CACHE", str(found.ours))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", found.theirs)
    umask = os.umask(0o022)
    yield found
    os.umask(umask)
