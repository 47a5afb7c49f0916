"""Trains every baseline for a few steps, in this process and without pretrained weights."""

import csv
import importlib
import os
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import emohevrdb
from emohevrdb.exporting import OutputFolder
from emohevrdb.torch import EmoHeVRDataset, EmotionFolder

FOLDER = Path(__file__).parents[2] / "examples" / "baselines"
FUSIONS = ["average", "late", "intermediate"]
BRIEFLY = ["--no-pretrained", "--max-epochs", "1"]


@pytest.fixture(autouse=True)
def beside_the_scripts(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)


@pytest.fixture
def script(monkeypatch, capsys):
    """Runs a file as `python NAME.py ...` does, and returns what it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def module(name):
    return importlib.import_module(name)


def probabilities_in(path):
    header, *rows = csv.reader(path.read_text().splitlines())
    assert header == ["id", *emohevrdb.EMOTION_NAMES]
    return {id_: np.array(values, float) for id_, *values in rows}


def trainable(network):
    return sum(parameter.numel() for parameter in network.parameters() if parameter.requires_grad)


@pytest.mark.parametrize(
    ("command", "task", "names"),
    [
        slow("static_image", "static-image", ["static_image"]),
        ("static_logistic", "static-activations", ["static_logistic"]),
        ("static_mlp", "static-activations", ["static_mlp"]),
        slow("static_multimodal", "static-multimodal", [f"static_{name}" for name in FUSIONS]),
        slow("dynamic_image", "dynamic-image", ["dynamic_image"]),
        ("dynamic_activations", "dynamic-activations", ["dynamic_activations"]),
        slow(
            "dynamic_multimodal --fusion intermediate",
            "dynamic-multimodal",
            ["dynamic_intermediate"],
        ),
        ("alexnet_lbp", "static-image", ["alexnet_lbp"]),
        slow("resnet_bam", "static-image", ["resnet_bam"]),
        slow("resnet_bam --no-attention", "static-image", ["resnet"]),
    ],
)
def test_quick_run_scores_the_test_split(command, task, names, script, tiny_root, tmp_path):
    output = tmp_path / "run"
    printed = script(*command.split(), "--root", tiny_root, "--quick", *BRIEFLY, "--output", output)
    test = emohevrdb.load(task, "test", tiny_root)
    assert sorted(path.stem for path in output.glob("*.csv")) == sorted(names)
    for name in names:
        predictions = probabilities_in(output / f"{name}.csv")
        assert list(predictions) == test.ids
        np.testing.assert_allclose(np.sum(list(predictions.values()), axis=1), 1, atol=1e-5)
        assert f"{name}, quick settings\n{emohevrdb.evaluate(test, predictions)}" in printed
    if os.name == "posix":
        assert not any(path.stat().st_mode & 0o077 for path in [output, *output.iterdir()])
    for weights in output.glob("*.pt"):
        weights.unlink()


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "phases"), [("static", 6), ("dynamic", 5)])
def test_published_schedules_run_with_augmentation(kind, phases, script, tiny_root, monkeypatch):
    load = emohevrdb.load

    def one_per_class(*arguments):
        dataset = load(*arguments)
        return dataset[np.unique(dataset.labels, return_index=True)[1]]

    monkeypatch.setattr(emohevrdb, "load", one_per_class)
    monkeypatch.setattr(module("experiment").Run, "image_size", 32)
    printed = script(f"{kind}_multimodal", "--root", tiny_root, *BRIEFLY)
    assert f"{kind}_image: phase {phases} of {phases}" in printed
    assert all(f"\n{kind}_{name}\n" in printed for name in FUSIONS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("static_logistic", "static-activations"),
        ("static_mlp", "static-activations"),
        ("dynamic_activations", "dynamic-activations"),
    ],
)
def test_activation_models_learn_and_repeat(name, task, script, demo_root, tmp_path):
    for folder in "first", "second":
        script(name, "--root", demo_root, "--max-epochs", 25, "--output", tmp_path / folder)
    first, second = (tmp_path / folder / f"{name}.csv" for folder in ("first", "second"))
    assert first.read_text() == second.read_text()
    predicted = [row.argmax() for row in probabilities_in(first).values()]
    assert np.mean(predicted == emohevrdb.load(task, "test", demo_root).labels) > 0.7


def test_sizes_match_the_authors_keras_summaries(tiny_root):
    """PyTorch's LSTM has a second bias, which adds four parameters per unit."""
    train = emohevrdb.load("dynamic-activations", "train", tiny_root)
    assert trainable(module("static_mlp").build()) == 16_903
    assert trainable(module("dynamic_activations").build(train)) == 115_719 + 4 * 128
    assert trainable(module("static_multimodal").build("late")) == 112
    assert trainable(module("static_multimodal").build("intermediate")) == 1_256_455
    assert trainable(module("dynamic_multimodal").build("late")) == 98
    assert trainable(module("dynamic_multimodal").build("intermediate")) == 3_287


def test_dynamic_intermediate_head_matches_the_published_formula():
    torch.manual_seed(0)
    head = module("dynamic_multimodal").build("intermediate").eval().requires_grad_(False)
    batch = {"pixel_features": torch.randn(5, 32), "activation_features": torch.randn(5, 128)}

    def project_features(projection, features):
        hidden = projection[1](features).relu()
        variance, mean = torch.var_mean(hidden, 1, correction=0, keepdim=True)
        return (hidden - mean) / (variance + 1e-3).sqrt()

    dropouts = {name: part.p for name, part in head.named_modules() if isinstance(part, nn.Dropout)}
    assert dropouts == {"project_pixels.0": 0.15, "project_activations.0": 0.25, "head.1": 0.2}
    pixels = project_features(head.project_pixels, batch["pixel_features"])
    activations = project_features(head.project_activations, batch["activation_features"])
    fused = pixels * (activations @ head.pixel_gate.weight.T).sigmoid()
    fused += activations * (pixels @ head.activation_gate.weight.T).sigmoid()
    assert fused.shape == (5, 16)
    torch.testing.assert_close(head(batch), head.head[-1](fused.sigmoid()))


def test_dynamic_intermediate_schedule_halves_the_rate_after_four_epochs():
    (phase,) = module("dynamic_multimodal").PHASES["intermediate"]
    rates = np.diff([0, *fit_scripted(phase, [(3, 1), *[(4, 1)] * 80]).positions])
    assert rates == pytest.approx(5e-4 / np.repeat([1, 2, 4, 8], [5, 4, 4, 4]), rel=1e-3)
    improving = fit_scripted(phase, [(5 - epoch / 50, 1) for epoch in range(99)])
    assert improving.epoch == 80


def test_dynamic_fusion_reads_the_dense_layer_of_the_activation_network(tiny_root):
    train = emohevrdb.load("dynamic-activations", "train", tiny_root)
    network = module("dynamic_activations").build(train).eval()
    assert trainable(network.body) == 98_304 + 16_512 + 4 * 128
    assert network.body(torch.tensor(train[:2].column("activations"))).min() == 0  # after ReLU


@pytest.mark.parametrize(
    ("name", "in_keras", "second_bias"),
    [
        ("static_image", [8_967, 1_130_551, 3_138_851, 3_956_625, 3_974_499, 3_974_499], 0),
        ("dynamic_image", [168_295, 414_055, 5_547_291, 5_908_695, 5_965_527], 4 * 32),
    ],
)
def test_phases_unfreeze_what_the_keras_layer_counts_do(name, in_keras, second_bias):
    """The counts are those of keras.applications' networks with the authors' heads."""
    network = module(name).build(module("experiment").Run(pretrained=False))
    for phase, count in zip(module(name).PHASES, in_keras, strict=True):
        module("training").unfreeze(network, phase.unfreeze_from)
        assert trainable(network) == count + second_bias
    norms = [part for part in network.train().modules() if isinstance(part, nn.BatchNorm2d)]
    assert norms
    assert not any(norm.training for norm in norms)


def test_full_size_alexnet_reads_both_image_and_patterns():
    network = module("alexnet_lbp").build(module("experiment").Run()).eval()
    images = torch.rand(1, 6, 224, 224, requires_grad=True)
    network.requires_grad_(False)({"image": images})[0, 0].backward()
    assert images.grad.abs().sum((0, 2, 3)).all()


def test_attention_ends_the_first_three_stages():
    resnet_bam, run = module("resnet_bam"), module("experiment").Run(pretrained=False)

    def places(attention):
        parts = resnet_bam.build(run, attention).body.named_modules()
        return [name for name, part in parts if isinstance(part, resnet_bam.BottleneckAttention)]

    assert places(True) == ["layer1.3", "layer2.4", "layer3.6"]
    assert places(False) == []


def test_fusion_of_probabilities():
    pixels, activations = torch.eye(7)[[0]], torch.eye(7)[[1]] * 0.6 + torch.eye(7)[[0]] * 0.4
    batch = {"pixel_probabilities": pixels, "activation_probabilities": activations}
    averaged = module("fusion").Average()(batch).softmax(1)
    assert averaged[0].tolist() == pytest.approx([0.7, 0.3, 0, 0, 0, 0, 0])

    late = module("fusion").LateGating(bias=False).requires_grad_(False)
    late.pixel_gate.weight.zero_()
    late.activation_gate.weight.zero_()[1, 0] = np.log(6)  # the pixels' vote for 0 opens gate 1
    expected = [1 / 7 + 0.4 / 12, 0.6 * 6 / 12, 0, 0, 0, 0, 0]
    assert late(batch)[0].tolist() == pytest.approx(expected)


class Constant(nn.Module):
    """Predicts the same logits for every sample."""

    def __init__(self):
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(7))

    def forward(self, batch):
        return self.logits.expand(len(batch["label"]), 7)


class Labels:
    def __init__(self, *labels):
        self.labels = np.array(labels)

    def loader(self, batch_size, **options):
        return [{"label": torch.tensor(self.labels)}]


def test_loop_slows_stops_and_returns_to_the_best_epoch(capsys):
    training, network = module("training"), Constant()
    phase = training.Phase(50, 0.1, 2, "loss", 4, slow_after=2, slow_by=1e-4, keep_by="loss")
    training.fit(network, Labels(0, 0), Labels(1, 1), phase, torch.ones(7))
    losses = [line.split()[3] for line in capsys.readouterr().out.splitlines()]
    # Every step harms validation: three at the full rate, then two too small to show.
    assert len(losses) == 5
    assert losses[0] < losses[1] < losses[2] == losses[3] == losses[4]
    assert network.logits[0].item() == pytest.approx(0.1, abs=1e-4)  # Adam's first step


def test_loop_weights_the_classes():
    training, network = module("training"), Constant()
    weights = torch.tensor([1.0, 9, 1, 1, 1, 1, 1])
    phase = training.Phase(60, 0.1, keep_by="loss")
    training.fit(network, Labels(0, 0, 0, 1), Labels(0, 1), phase, weights)
    assert network.logits.argmax() == 1


class Scripted(nn.Module):
    """Gives each epoch's (loss, right answers) on a validation split of one batch."""

    def __init__(self, *results):
        super().__init__()
        self.results = enumerate(results, 1)
        self.epoch = nn.Buffer(torch.tensor(0))  # which the weights are from
        self.weight = nn.Parameter(torch.zeros(7))
        self.started_from, self.batch_sizes, self.positions = [], [], []

    def forward(self, batch):
        labels = batch["label"]
        if self.training:
            self.batch_sizes.append(len(labels))
            # Constant logits give a constant gradient, so that each step of Adam is the rate.
            return (self.weight - self.weight.detach()).expand(len(labels), 7)
        epoch, (loss, right) = next(self.results)
        self.started_from.append(self.epoch.item())
        self.positions.append(self.weight[0].item())
        self.epoch.fill_(epoch)
        on_label = torch.ones(len(labels), 1)
        on_label[right:] = np.exp(-loss * len(labels) / (len(labels) - right))
        return torch.where(torch.eye(7, dtype=bool)[labels], on_label, (1 - on_label) / 6).log()


def fit_scripted(phase, results):
    network, data = Scripted(*results), Labels(0, 0, 0, 0)
    module("training").fit(network, data, data, replace(phase, unfreeze_from=None), torch.ones(7))
    return network


@pytest.mark.parametrize(
    ("name", "index", "kept", "epochs"),
    [
        *(("static_image", index, 3, n) for index, n in enumerate([20, 20, 20, 20, 40, 10])),
        ("static_mlp", 0, 3, 3 + 20),
        ("static_multimodal", "late", 3, 2 + 12),
        ("static_multimodal", "intermediate", 3, 2 + 16),
        *(("dynamic_image", index, 2, n) for index, n in enumerate([4, 4, 6, 6, 20])),
        ("dynamic_activations", 0, 2, 2 + 12),
        ("dynamic_multimodal", "late", 3, 3 + 16),
        ("dynamic_multimodal", "intermediate", 2, 2 + 16),
    ],
)
def test_phases_stop_and_keep_the_epoch_as_the_notebooks_do(name, index, kept, epochs):
    """Epoch 2 has the lowest loss, and epoch 3 is the first of two with the highest accuracy."""
    phases = module(name).PHASES[index]
    (phase,) = phases if isinstance(phases, list) else [phases]
    network = fit_scripted(phase, [(5, 1), (3, 2), (4, 3), (4, 3), *[(5, 1)] * 40])
    assert (network.epoch, len(network.started_from)) == (kept, epochs)


@pytest.mark.parametrize(
    ("name", "started_from", "tested"),
    [("static_image", [0, 2, 4], 5), ("dynamic_image", [0, 1, 3], 3)],
)
def test_only_dynamic_image_returns_to_its_most_accurate_phase(
    name, started_from, tested, tiny_root, tmp_path, monkeypatch
):
    """The second phase is the first to reach the best accuracy, though not at its lowest loss."""
    network = Scripted((5, 4), (6, 5), (4, 2), (5, 9), (3, 9), (4, 3))
    phase = replace(module(name).QUICK_PHASES[0], epochs=2, unfreeze_from=None)
    monkeypatch.setattr(module(name), "QUICK_PHASES", [phase] * 3)
    monkeypatch.setattr(module(name), "build", lambda run: network)
    output = OutputFolder(tmp_path / "run")
    module(name).trained(module("experiment").Run(tiny_root, quick=True, output=output))
    assert network.started_from[::2] == started_from
    assert network.epoch == torch.load(tmp_path / "run" / f"{name}.pt")["epoch"] == tested


@pytest.mark.parametrize(
    ("name", "samples", "batch_sizes"),
    [
        ("dynamic_image", 34, [32]),
        ("dynamic_image", 31, [31]),
        ("static_image", 34, [32, 2]),
        ("static_image", 33, [32]),
        ("static_image", 1, [1]),
    ],
)
def test_a_short_last_batch_is_dropped_but_never_the_only(name, samples, batch_sizes, tiny_root):
    network = Scripted((3, 1))
    train = module("experiment").Run(tiny_root, quick=True).data(module(name).TASK, "train")
    phase = replace(module(name).PHASES[0], epochs=1, unfreeze_from=None)
    module("training").fit(network, train[:samples], Labels(0, 0), phase, torch.ones(7))
    assert network.batch_sizes == batch_sizes


def test_tiny_gains_put_off_stopping_but_not_slowing():
    phase = module("training").Phase(6, 0.1, 4, "loss", stop_after=3, slow_after=2, slow_by=0.5)
    network = fit_scripted(phase, [(3 - 1e-5 * epoch, 1) for epoch in range(6)])
    rates = np.diff([0, *network.positions])
    assert rates == pytest.approx([0.1, 0.1, 0.1, 0.05, 0.05, 0.025], rel=1e-3)


def test_outputs_stay_out_of_the_dataset_and_off_earlier_runs(script, tiny_root, tmp_path):
    inside = tiny_root / "emoji-hero-vr-db-si" / "run"
    with pytest.raises(SystemExit, match="inside a subset of the dataset"):
        script("static_mlp", "--root", tiny_root, "--output", inside)
    assert not inside.exists()
    (tmp_path / "static_mlp.pt").write_text("earlier")
    with pytest.raises(SystemExit, match="is in use"):
        script("static_mlp", "--root", tiny_root, "--output", tmp_path)
    assert (tmp_path / "static_mlp.pt").read_text() == "earlier"


def test_a_missing_copy_is_a_message(script, tmp_path):
    with pytest.raises(SystemExit, match="nowhere"):
        script("static_image", "--root", tmp_path / "nowhere")


@pytest.mark.slow
def test_cross_dataset_trains_on_each_and_tests_on_each(
    script, tiny_root, other_root, reference_dir, tmp_path
):
    other = [other_root / "train", other_root / "val", "--ignore", "contempt", "--order=affectnet"]
    options = ["--detector", reference_dir / "blaze_face_short_range.tflite", "--output", tmp_path]
    printed = script("cross_dataset", *other, *options, "--root", tiny_root, "--quick", *BRIEFLY)
    on_ours, on_other = printed.strip().split("\n\n")[-2:]
    assert on_ours.startswith("SYNTHETIC")
    assert on_other.startswith("affectnet/val, not EmoHeVRDB")
    trainings = ["other", "emohevrdb", "mix"]
    for table, total in ((on_ours, "14"), (on_other, "7")):
        rows = [(line.split()[2], line.split()[-5]) for line in table.splitlines()[2:]]
        assert rows == [(name, total) for name in ("affectnet/train", "Synthetic", "both")]
    heads = {torch.load(tmp_path / f"{n}.pt")["head.1.weight"].sum().item() for n in trainings}
    assert len(heads) == 3


def test_the_mix_draws_one_in_five_from_the_other_dataset(tiny_root, other_root):
    ours = EmoHeVRDataset("static-image", "train", tiny_root)
    other = EmotionFolder(other_root / "train", order="affectnet", ignore="contempt")
    mix = module("cross_dataset").Mix(ours, other, other_share=0.2, workers=0)
    torch.manual_seed(0)
    batches = [batch for _ in range(15) for batch in mix.loader(64, shuffle=True)]
    people = torch.cat([batch["participant"] for batch in batches])
    assert len(people) == 15 * round(1.25 * len(ours))
    assert (people == -1).float().mean() == pytest.approx(0.2, abs=0.04)
