"""The recipes, run as programs against the real frameworks."""

import json
import re
import socket
import sys
from pathlib import Path

import pytest

import emohevrdb

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
EPOCHS = 15  # of the recipes for several ranks
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}

# Runs a recipe. Each rank notes the ids that our loader delivered, and the weights after each step.
WATCHED = """
import json, os, runpy
from pathlib import Path
from torch.optim.optimizer import register_optimizer_step_post_hook
from emohevrdb.torch.loader import ThreadedLoader

epochs, weights, batches_of = [], [], ThreadedLoader.__iter__

def noting_ids(loader):
    epochs.append(ids := [])
    for batch in batches_of(loader):
        ids += batch["id"]
        yield batch

def note_weights(optimizer, *_):
    weights.append(sum(p.sum().item() for p in optimizer.param_groups[0]["params"]))

ThreadedLoader.__iter__ = noting_ids
register_optimizer_step_post_hook(note_weights)
runpy.run_path(os.environ["RECIPE"])["main"]()
seen = {"epochs": list(filter(None, epochs)), "weights": weights}
Path(__file__).with_name(f"rank-{os.environ['LOCAL_RANK']}.json").write_text(json.dumps(seen))
"""


@pytest.fixture
def score(run_python, tmp_path):
    """Runs a program that must print one score and leave no file. Gives samples and accuracy."""
    (folder := tmp_path / "empty").mkdir()

    def score(*arguments, env=None):
        output = run_python(*arguments, cwd=folder, env=LOOPBACK | (env or {})).stdout
        assert list(folder.iterdir()) == []
        assert "SYNTHETIC" in output
        ((samples, accuracy),) = re.findall(r"This model +(\d+) +([\d.]+)", output)
        print(f"{accuracy}% of {samples} samples")
        return int(samples), float(accuracy)

    return score


@pytest.fixture
def on_two_ranks(score, tmp_path):
    """Starts a recipe as its page says, and also gives what each rank saw."""
    (watched := tmp_path / "watched.py").write_text(WATCHED)

    def run(recipe, *arguments):
        command = [watched, *arguments, "--devices=2"]
        if recipe == "with_accelerate.py":
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            command = [
                *["-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"],
                *["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", watched, *arguments],
            ]
        scored = score(*command, env={"RECIPE": EXAMPLES / recipe, "CUDA_VISIBLE_DEVICES": ""})
        return *scored, [json.loads((tmp_path / f"rank-{n}.json").read_text()) for n in (0, 1)]

    return run


@pytest.mark.parametrize("recipe", ["with_lightning.py", "with_accelerate.py"])
def test_two_ranks_train_one_model_and_score_an_odd_split(recipe, write_once, on_two_ranks):
    root = write_once("odd", per_class=3)
    train, test = (
        emohevrdb.load("static-image", split, root, view="central") for split in ("train", "test")
    )
    assert len(train) % 2 == len(test) % 2 == 1

    samples, accuracy, (first, second) = on_two_ranks(recipe, root, "--view=central")
    assert samples == len(test) and accuracy > 40
    assert first["weights"] == second["weights"] and len(set(first["weights"])) > EPOCHS
    for ours, theirs, split in zip(
        first["epochs"], second["epochs"], [train] * EPOCHS + [test], strict=True
    ):
        assert set(ours + theirs) == set(split.ids)
        assert max(len(ours), len(theirs)) == (len(split) + 1) // 2  # one may repeat, as padding
    assert len({frozenset(share) for share in first["epochs"][:EPOCHS]}) == EPOCHS


@pytest.mark.parametrize("recipe", ["with_lightning.py", "with_accelerate.py"])
def test_one_rank_needs_no_launcher(recipe, tiny_root, score):
    assert score(EXAMPLES / recipe, env={"EMOHEVRDB_ROOT": tiny_root})[0] == 14


@pytest.mark.parametrize(
    "recipe", ["with_trainer.py", "huggingface_train.py", "video_model.py", "keras_fit.py"]
)
def test_a_recipe_learns_and_scores_the_whole_test_split(recipe, demo_root, score):
    samples, accuracy = score(EXAMPLES / recipe, demo_root)
    assert samples == 56 and accuracy > 40


def test_the_trainer_starts_from_a_model_of_other_classes(tiny_root, score, tmp_path):
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "image_size": 32}
    config = transformers.ViTConfig(num_hidden_layers=1, num_labels=10, **sizes)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "saved")
    transformers.ViTImageProcessor(size=32).save_pretrained(tmp_path / "saved")
    samples, _ = score(EXAMPLES / "with_trainer.py", tiny_root, "--pretrained", tmp_path / "saved")
    assert samples == 14
