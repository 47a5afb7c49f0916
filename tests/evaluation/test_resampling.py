"""A log's windows overlap, so intervals and tests resample whole emojis."""

import numpy as np
import pytest
from scipy import stats

from emohevrdb import EMOTION_NAMES, compare, evaluate, read_recording
from tests.raw_trees import START, append, log_row

EMOJI_COUNT, CORRECT_COUNT = 9, 6


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    rows = [
        log_row(START + 5000 * emoji + 33 * row, f"Level 1;{emoji};{EMOTION_NAMES[emoji % 7]}")
        for emoji in range(EMOJI_COUNT)
        for row in range(65)
    ]
    return read_recording(append(tmp_path_factory.mktemp("log") / "faceexpressions.csv", rows))


def score_windows(windows, correct_count=CORRECT_COUNT):
    is_wrong = windows.to_numpy()["emoji"] >= correct_count
    return evaluate(windows, zip(windows.ids, (windows.labels + is_wrong) % 7, strict=True))


@pytest.mark.parametrize("step", [1, 7, 30])
def test_the_step_does_not_change_the_interval(log, step):
    scores = score_windows(log.windows(step))
    hits = np.arange(EMOJI_COUNT) < CORRECT_COUNT
    low, high = stats.ttest_1samp(hits.astype(float), 0).confidence_interval()
    assert scores.interval == pytest.approx((low, min(high, 1)))
    assert "9 emojis (jackknife)" in str(scores)


@pytest.mark.parametrize("step", [1, 30])
def test_the_step_does_not_change_a_comparison(log, step):
    windows = log.windows(step)
    result = compare(score_windows(windows), score_windows(windows, EMOJI_COUNT))
    assert result.difference == pytest.approx(1 / 3)
    assert (result.p_value, result.mcnemar_p_value) == (2 / 2**3, None)
    assert "over emojis" in str(result)


def test_one_emoji_gives_no_information_about_others(log):
    assert score_windows(log.windows()[:10]).interval == (0, 1)
