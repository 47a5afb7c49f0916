"""Reading the game's log, and cutting it into windows."""

import csv
import io
import pickle

import numpy as np
import pandas
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import emohevrdb
from emohevrdb import CorruptFileError, read_recording
from emohevrdb import transforms as T
from emohevrdb.evaluation import Standardizer, class_weights, mixing_weights, sample_weights
from emohevrdb.torch import EmoHeVRDataset
from tests.raw_trees import START, append, log_row, weights_at
from tests.trees import put

LINES = [
    log_row(START),
    f"{START + 16};Level 1;0;Anger;",
    log_row(START + 32, "Training (Anger);1;Fear"),
    "",
    log_row(START + 9000, "Fast Level;12;None"),
]


def read(tmp_path, text):
    return read_recording(put(tmp_path, "faceexpressions.csv", text))


def resaved(delimiter, **options):
    text = io.StringIO()
    rows = (line.split(";") if line else [""] * 5 for line in LINES)
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "\r\n".join([*LINES, "", ""]),
        "\n".join(LINES),
        "\ufeff" + "\r\n".join(LINES),
        "\n".join(reversed(LINES)),
        "\n".join(line.removesuffix(";") for line in LINES),
        "\n".join(f"{line};;" for line in LINES),
        "\n".join(["Participant 38", "", "time;level;emoji;emotion;ExpressionWeights", *LINES]),
        "\n".join(LINES).replace(str(START), "1.700.000.000.000").replace("1;Fear", "1.0;FEAR"),
        resaved(";"),
        resaved(","),
        resaved("\t", quoting=csv.QUOTE_ALL),
    ],
    ids=range(11),
)
def test_a_log_as_written_or_saved_again(text, tmp_path):
    log = read(tmp_path, text)
    times = [START, START + 32, START + 9000]
    assert (log.timestamps_ms.tolist(), log.untracked_ms.tolist()) == (times, [START + 16])
    np.testing.assert_array_equal(log.activations, list(map(weights_at, times)), strict=True)
    assert np.stack([log.labels, log.levels, log.emojis]).T.tolist() == [
        [0, 1, 0], [2, -1, 1], [-1, -1, 12],
    ]  # fmt: skip
    assert "<Recording: 3 rows, and 1 without tracking" in repr(log)


@pytest.mark.parametrize("first_line", [0, 1])
@pytest.mark.parametrize("round_trips", [1, 2])
@pytest.mark.parametrize(
    "options",
    [{}, {"header": None}, {"names": list("abcde"), "skip_blank_lines": False}],
    ids=range(3),
)
def test_a_log_saved_by_pandas(options, round_trips, first_line, tmp_path):
    expected = read(tmp_path, "\n".join(LINES[first_line:]))
    text = pandas.read_csv(expected.path, sep=";", **options).to_csv()
    if round_trips == 2:
        text = pandas.read_csv(io.StringIO(text)).to_csv()
    assert_equal_logs(read(tmp_path, text), expected)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    lines=st.lists(st.sampled_from(LINES), min_size=1, max_size=5).filter(any),
    separator=st.sampled_from(",;\t|"),
    has_header=st.booleans(),
    index_start=st.integers(0, 10**6),
)
def test_an_index_column_changes_nothing(
    lines, separator, has_header, index_start, tmp_path_factory
):
    directory = tmp_path_factory.mktemp("log")
    expected = read(directory, "\n".join(lines))
    table = pandas.read_csv(expected.path, sep=";", header=None)
    table.index += index_start
    assert_equal_logs(read(directory, table.to_csv(sep=separator, header=has_header)), expected)


def assert_equal_logs(actual, expected):
    for name in ("timestamps_ms", "activations", "labels", "levels", "emojis", "untracked_ms"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), strict=True)


@pytest.mark.parametrize("timestamp", ["", "NaN", "1700000000", "2023-11-14 22:13:20"])
@pytest.mark.parametrize("line", [LINES[0], LINES[1], log_row(START, ";;")], ids=range(3))
def test_an_invalid_first_timestamp_is_named(timestamp, line, tmp_path):
    lines = [line.replace(str(START), timestamp).replace(str(START + 16), timestamp), *LINES]
    expected = f"line 1: the timestamp '{timestamp}' is not in Unix milliseconds.*delete the line"
    with pytest.raises(CorruptFileError, match=expected):
        read(tmp_path, "\n".join(lines))
    assert len(read(tmp_path, "\n".join(lines[1:]))) == 3


def test_a_row_of_zeros_is_untracked(tmp_path):
    zeros = [0] * 63
    rows = [log_row(START + 16 * n, weights=zeros if n == 40 else None) for n in range(80)]
    log = read(tmp_path, "\n".join([*rows, log_row(START - 16, weights=zeros + [0.5] * 7)]))
    assert (len(log), log.untracked_ms.tolist()) == (79, [START - 16, START + 16 * 40])
    assert not len(log.windows())


def test_the_tongue_is_dropped(tmp_path):
    log = read(tmp_path, log_row(START, weights=weights_at(START, 70).tolist()))
    np.testing.assert_array_equal(log.activations, [weights_at(START)])


def test_a_log_that_never_had_tracking(tmp_path):
    log = read(tmp_path, f"{LINES[1]}\n{log_row(START, weights=[])}")
    assert (log.activations.shape, log.untracked, len(log.windows())) == ((0, 63), 2, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (log_row(START, weights=[0.5] * 62), "62 values instead of 63 or 70"),
        (log_row(START, weights=[0.5] * 62 + [1.5]), r"UpperLipRaiserR is 1.5, outside \[0, 1\]"),
        (log_row(START, weights=["0.5"] * 63), "not a number"),
        (log_row(START, weights=[float("nan")] * 63), "not valid JSON"),
        (LINES[0][:200], "not valid JSON"),
        (LINES[0].replace(",", ";"), "its JSON is split"),
        (LINES[0].replace("ExpressionWeights", "Weights"), "no ExpressionWeights"),
        (LINES[0].replace(str(START), "1,70048E+12"), "a spreadsheet has rounded"),
        (LINES[0].replace(str(START), "1700000000"), "Unix milliseconds"),
        (LINES[0][:17], "Unix milliseconds"),
        ("NaN;Level 1;0;Anger;", "Unix milliseconds"),
        (LINES[0].replace("Anger", "Wut"), "'Wut' is not an emotion"),
    ],
    ids=range(12),
)
@pytest.mark.parametrize("before", [0, 2])
def test_a_damaged_line_is_named(line, message, before, tmp_path):
    with pytest.raises(
        CorruptFileError, match=f"faceexpressions.csv.*line {before + 1}.*{message}"
    ):
        read(tmp_path, "\n".join([*LINES[:before], line, *LINES]))


@pytest.mark.parametrize(
    ("data", "message"),
    [("", "no row"), ("a,b\n1,2", "no row"), ("\n".join(LINES).encode("utf-16"), "UTF-16")],
    ids=range(3),
)
def test_other_files_are_refused(data, message, tmp_path):
    with pytest.raises(CorruptFileError, match=message):
        read(tmp_path, data)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    stretches=st.lists(
        st.tuples(st.integers(1, 90), st.sampled_from(["pause", "untracked", "emoji"])), max_size=4
    ),
    step=st.integers(1, 31),
    seed=st.integers(0, 99),
)
def test_windows_are_paced_and_never_cross_a_gap(stretches, step, seed, tmp_path_factory):
    rng, time, emoji = np.random.default_rng(seed), START, 0
    lines, expected = [], []
    for count, gap in [(70, "pause"), *stretches]:
        times = time + np.cumsum(rng.choice([12, 16, 20, 100], count, p=[0.3, 0.39, 0.3, 0.01]))
        lines += [log_row(t, f"Level 2;{emoji};Fear") for t in times]
        instants = [t for n in range(999) if (t := times[0] + n * 1000 // 30) <= times[-1]]
        for first in range(0, len(instants) - 29, step):
            frames = np.array(instants[first : first + 30])
            expected.append((frames, times[abs(frames[:, None] - times).argmin(axis=1)], emoji))
        time, emoji = times[-1] + 100 * (gap == "pause"), emoji + (gap == "emoji")
        lines += [f"{time + 1};Level 2;{emoji};Fear;"] if gap == "untracked" else []
    windows = read(tmp_path_factory.mktemp("log"), "\n".join(lines)).windows(step)
    assert len(windows) == len(expected)
    for window, (frames, rows, emoji) in zip(windows, expected, strict=True):
        assert window["frame_timestamps_ms"].tolist() == frames.tolist()
        assert window["activations"][:, 0].tolist() == [weights_at(row)[0] for row in rows]
        assert (window["timestamp_ms"], window["emoji"], window["label"]) == (frames[-1], emoji, 2)


@pytest.fixture
def windows(tmp_path):
    lines = [log_row(START + 16 * n) for n in range(80)]
    return read_recording(append(tmp_path / "faceexpressions.csv", lines)).windows()


def test_windows_have_the_form_and_pace_of_clips(windows, tiny_root, reference_dir):
    clip = emohevrdb.load("dynamic-activations", "test", tiny_root)[0].to_example()

    def form(example):
        return {k: (type(v), np.shape(v), getattr(v, "dtype", None)) for k, v in example.items()}

    assert form(windows[0]) == form(clip)
    real = np.loadtxt(
        reference_dir / "participant7_frame_timestamps.csv",
        "i8",
        delimiter=",",
        skiprows=1,
        usecols=1,
    )
    span = np.median(np.ptp(real.reshape(50, 30), axis=1))
    assert np.ptp(windows[0]["frame_timestamps_ms"]) == pytest.approx(span, abs=5)


def test_transforms_and_loaders_take_windows(windows, tiny_root):
    train = emohevrdb.load("dynamic-activations", "train", tiny_root)
    steps = T.Compose([T.MirrorFlip(1), T.Resample(10, 8), Standardizer.fit(train)])
    expected = np.stack([steps(window)["activations"] for window in windows])
    assert expected.shape == (9, 8, 63)
    data = pickle.loads(pickle.dumps(EmoHeVRDataset(windows, example_transform=steps)))
    np.testing.assert_array_equal(torch.cat([b["activations"] for b in data.loader(4)]), expected)
    (stock,) = torch.utils.data.DataLoader(windows[:2], 2)
    np.testing.assert_array_equal(stock["activations"], windows.to_numpy()["activations"][:2])
    windows[0]["activations"][:] = 2
    assert windows[0]["activations"].max() < 1


def test_windows_without_a_prompt_cannot_be_scored(tmp_path):
    lines = [log_row(START + 16 * n, ";;") for n in range(80)]
    windows = read(tmp_path, "\n".join(lines)).windows()
    assert windows[0]["label"] == -1
    with pytest.raises(ValueError, match="has no label"):
        emohevrdb.evaluate(windows, {window["id"]: 6 for window in windows})


@pytest.mark.parametrize(
    "weigh", [class_weights, sample_weights, lambda data: mixing_weights(data, [0])]
)
def test_windows_without_a_prompt_have_no_weight(weigh, tmp_path):
    prompts = [";;"] * 80 + ["Level 1;0;Anger"] * 80
    lines = [log_row(START + 16 * n, prompt) for n, prompt in enumerate(prompts)]
    windows = read(tmp_path, "\n".join(lines)).windows()
    with pytest.raises(ValueError, match="9 of the 18 samples have no label"):
        weigh(windows)
    prompted = windows[np.flatnonzero(windows.labels != -1)]
    assert prompted.ids == [window["id"] for window in windows[9:]]
    assert weigh(prompted).sum() == pytest.approx(1)
