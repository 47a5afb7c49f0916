import pytest
from matplotlib import pyplot
from PIL import Image
from typer.testing import CliRunner

from emohevrdb import load
from emohevrdb.cli import app
from tests.archives import DI, PASSWORD, SFEA_CSV, SI, files_of, pack


@pytest.fixture
def title(tmp_path):
    """Runs `show` in this process, and gives the title of what it drew."""

    def run(*arguments):
        output = tmp_path / "picture.svg"
        arguments = ["show", *map(str, arguments), "-o", str(output), "--overwrite"]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.stdout == f"Wrote {output} (synthetic data)\n"
        return pyplot.gcf().get_suptitle()

    yield run
    pyplot.close("all")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "by emotion and view: train"),
        ("--kind image --emotion fear", "labelled frame\nFear"),
        ("--kind strip --split test --emotion 6", "film strip: Surprise"),
        ("--kind bars --channel JawDrop", "mean activations"),
        ("--kind timeline", "over time"),
        ("--kind distribution", "static-image: train+validation+test"),
        ("--kind distribution --task dynamic-activations", "dynamic-activations"),
    ],
)
def test_kinds(options, expected, title, tiny_root):
    assert expected in title(tiny_root, *options.split())


def test_an_id_or_participant_finds_its_split_and_camera(title, tiny_root):
    sample = load("static-image", "test", tiny_root, view="side")[3]
    assert title(tiny_root, "--id", sample.id, "--kind", "image").endswith(sample.id)
    assert title(tiny_root / SI, "--id", sample.reenactment_id).endswith(sample.reenactment_id)
    assert [cell.get_xlabel() for cell in pyplot.gcf().axes] == ["central", "side"]
    assert title(tiny_root, "--id", sample.id, "--kind", "bars").endswith(sample.reenactment_id)
    assert f"-2-{sample.participant}-" in title(
        tiny_root, "--kind", "image", "--participant", sample.participant
    )


def test_default_follows_the_subsets_present(title, tiny_root, tmp_path, monkeypatch):
    monkeypatch.setenv("EMOHEVRDB_PASSWORD", PASSWORD)
    path = pack(tmp_path / "a.zip", files_of(tiny_root, SFEA_CSV), "aes")
    assert "mean activations" in title(path)


def test_gif_by_suffix(cli, tiny_root, tmp_path):
    cli("show", "-o", tmp_path / "a.gif", env={"EMOHEVRDB_ROOT": tiny_root})
    assert Image.open(tmp_path / "a.gif").n_frames == 30


def test_errors(cli, title, tiny_root):
    assert "no screen" in cli("show", tiny_root, status=1).stderr
    for root, options, text in (
        (tiny_root, "--id nonsense", "not an id"),
        (tiny_root, "--participant 99", "no participant 99"),
        (tiny_root, "--id 1700000000000-2-1-1-0-0-0", "No sample"),
        (tiny_root, "--kind strip --task static-image", "cannot be drawn"),
        (tiny_root, "--kind gif", r"\.gif"),
        (tiny_root / SI, "--kind strip", f"needs {DI}"),
    ):
        with pytest.raises(Exception, match=text):
            title(root, *options.split())
