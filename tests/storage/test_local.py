"""`file://` URLs, at each entry point that takes a root or an archive."""

import random
import shutil

import pytest
from typer.testing import CliRunner

from emohevrdb import load, unpack, validate
from emohevrdb.cli import app
from emohevrdb.core.root import locate
from tests.archives import SFEA_CSV, assert_same_data, files_of, pack

TASK = "static-activations"


@pytest.mark.parametrize("name", ["my data", "dätä é", "100%", "a%20b", "run #1 [a]"])
def test_file_url_at_every_entry_point(name, tiny_root, tmp_path, monkeypatch):
    root = shutil.copytree(tiny_root / SFEA_CSV, tmp_path / name / SFEA_CSV).parent
    archive_url = pack(tmp_path / f"{name}.zip", files_of(root)).as_uri()
    monkeypatch.setenv("EMOHEVRDB_ROOT", root.as_uri())
    expected = load(TASK, "test", tiny_root)
    urls = [root.as_uri(), archive_url, f"zip::{archive_url}", f"dir://{SFEA_CSV}::{root.as_uri()}"]
    for url in [*urls, None, unpack(archive_url, tmp_path / "unpacked")]:
        assert_same_data(load(TASK, "test", url), expected)
    manifest = tmp_path / f"{name}.sha256"
    assert validate(archive_url, write_manifest=manifest).ok
    for arguments in (["info"], ["validate", "--manifest", manifest.as_uri()]):
        assert CliRunner().invoke(app, [*arguments, root.as_uri()]).exit_code == 0


def test_file_url_round_trip(tmp_path):
    generator = random.Random(0)
    for _ in range(200):
        path = tmp_path / "".join(generator.choices("a %25F?#+&;=@é顔", k=8))
        assert locate(path.as_uri()).path == locate(path).path == str(path)


def test_file_url_with_a_host_a_relative_path_or_no_encoding(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "100% #1?"
    for url in (
        f"file://{tmp_path}/{name}",
        f"file://localhost{tmp_path}/{name}",
        f"file://{name}",
    ):
        assert locate(url).path == str(tmp_path / name)
