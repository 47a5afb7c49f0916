import json
from itertools import combinations

import pytest
from PIL import Image
from typer.testing import CliRunner

import emohevrdb
from emohevrdb.cli import app


def run(*arguments):
    """In this process, since importing scikit-learn takes longer than any of these runs."""
    result = CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def models(*arguments):
    return json.loads(run(*arguments, "--json"))["models"]


def write(path, dataset, highest=5):
    path.parent.mkdir(exist_ok=True)
    rows = [f"{sample.id},{min(sample.label, highest)}\n" for sample in dataset]
    path.write_text("id,prediction\n" + "".join(rows))
    return path


def test_one_model(cli, images, demo_root, tmp_path):
    file, plot = write(tmp_path / "mine.csv", images), tmp_path / "confusion.png"
    text = cli("evaluate", file, "--plot", plot, env={"EMOHEVRDB_ROOT": demo_root}).stdout
    assert text.startswith("SYNTHETIC")
    assert text.splitlines()[2].split()[:3] == ["mine", "56", "85.71"]
    assert "Side view" in text and "Participant 8" in text and "negative" in text
    assert Image.open(plot).format == "PNG"
    with pytest.raises(emohevrdb.OutputError, match="already exists"):
        run(file, "--root", demo_root, "--plot", plot)


def test_two_files_are_compared(images, activations, demo_root, tmp_path):
    files = write(tmp_path / "a/p.csv", images, 4), write(tmp_path / "b/p.csv", activations)
    result = json.loads(run(*files, "--root", demo_root, "--json"))
    assert [model["total"] for model in result["models"]] == [56, 28]
    (comparison,) = result["comparisons"]
    assert (comparison["b"], comparison["difference"]) == (str(files[1]), 1 / 7)
    latex = run(*files, "--root", demo_root, "--format", "latex", "--name", "a_1", "--name", "b")
    assert latex.count(r"\begin{table}") == latex.count(r"a\_1") == 2


@pytest.mark.parametrize("task", ["static-image", "dynamic-multimodal", "dynamic-activations"])
def test_split_and_samples_follow_from_the_ids(demo_root, tmp_path, task):
    dataset = emohevrdb.load(task, "train+validation", demo_root)
    file = write(tmp_path / "p.csv", dataset)
    assert models(file, "--root", demo_root)[0]["total"] == len(dataset)
    with pytest.raises(emohevrdb.EmoHeVRDBError, match="not test"):
        run(file, "--root", demo_root, "--split", "test")


def test_missing_rows_are_never_taken_for_a_selection(images, demo_root, tmp_path):
    with pytest.raises(emohevrdb.EmoHeVRDBError, match="no prediction for 2 ids"):
        run(write(tmp_path / "p.csv", images[2:]), "--root", demo_root)
    # One of two ranks sees exactly the central view.
    central = write(tmp_path / "p.csv", images[::2])
    for source in (["--root", demo_root], ["--ids-only"]):
        with pytest.raises(emohevrdb.EmoHeVRDBError, match="Gather the predictions of all ranks"):
            run(central, *source)
        assert models(central, *source, "--view", "central")[0]["total"] == 28


def test_without_a_dataset_other_ids_are_unverified(cli, images, tmp_path):
    file = write(tmp_path / "p.csv", images)
    assert "--ids-only" in cli("evaluate", file, status=1).stderr
    text = run(file, "--ids-only", "--task", "static-image")
    assert text.startswith("UNVERIFIED ids (maybe synthetic")
    assert "published" not in text


def test_the_official_ids_need_no_dataset(reference_dir, official_root, tmp_path):
    file = reference_dir / "static_test_predictions.csv"
    tasks = [f"--task=static-{name}" for name in ("image", "activations", "multimodal")]
    found = models(file, *tasks)
    assert [(m["correct"], m["total"]) for m in found] == [(528, 756), (271, 378), (608, 756)]
    assert all(model["baselines"] for model in found)
    assert models(file, *tasks, "--root", official_root) == found
    assert not any(model["baselines"] for model in models(file))
    (tmp_path / "short.csv").write_text("\n".join(file.read_text().splitlines()[:-2]))
    with pytest.raises(emohevrdb.EmoHeVRDBError, match="377 reenactments"):
        run(tmp_path / "short.csv")
    with pytest.raises(emohevrdb.EmoHeVRDBError, match="is both"):
        run(file, "--column", "image_pred", "--task", "static-activations")


def test_the_authors_dynamic_file_gives_each_model_once(reference_dir):
    file = reference_dir / "dynamic_test_predictions.csv"
    names = ["image_pred", "fea_pred", "multimodal_pred"]
    assert [model["name"] for model in models(file)] == names
    tasks = [f"--task=dynamic-{name}" for name in ("image", "activations", "multimodal")]
    report = json.loads(run(file, *tasks, "--json"))
    counts = [(model["correct"], model["total"]) for model in report["models"]]
    assert counts == [(550, 756), (296, 378), (617, 756)]
    assert [(row["a"], row["b"]) for row in report["comparisons"]] == list(combinations(names, 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--task", "static-image"] * 3, "once per model"),
        (["--name", "same"] * 2, "of its own"),
        (["--plot", "unwritten.png"], "one model"),
    ],
)
def test_options_must_fit_the_models(images, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        run(write(tmp_path / "a.csv", images), write(tmp_path / "b.csv", images), *options)
