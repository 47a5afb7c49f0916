"""`plot(scores)`, read back from the figure."""

import numpy as np
import pytest
from scipy.special import softmax

from emohevrdb import ACTIVATION_NAMES, EMOTION_NAMES, evaluate, load, plot
from tests.plotting.test_plot import close_figures, drawn  # noqa: F401


def guessed(dataset):
    logits = np.random.default_rng(0).normal(0, 2, (len(dataset), 7))
    return evaluate(dataset, zip(dataset.ids, softmax(logits, axis=1), strict=True))


def test_the_pages_show_each_mistake_once_and_in_order(demo_root):
    scores = guessed(load("static-image", "test", demo_root))
    mistakes, figures = scores.mistakes, [plot(scores, page=page) for page in (1, 2, 3)]
    assert [len(figure.axes) for figure in figures] == [20, 20, len(mistakes) - 40]
    for cell, one in zip([a for figure in figures for a in figure.axes], mistakes, strict=True):
        assert np.array_equal(drawn(cell), one.image)
        assert cell.get_xlabel() == f"Participant {one.participant}\n{one.id}"
        truth, guess = EMOTION_NAMES[one.label], EMOTION_NAMES[one.predicted]
        assert cell.get_title() == f"True: {truth}\nPredicted: {guess} ({one.confidence:.0%})"
    assert figures[1].get_suptitle().startswith("SYNTHETIC")
    assert figures[1].get_suptitle().endswith("most confident first: page 2 of 3")
    for page in 0, 4, 1.5:
        with pytest.raises(ValueError, match="fill 1 to 3"):
            plot(scores, page=page)


def test_paired_clips_show_both_labelled_frames(tiny_root):
    scores = guessed(load("dynamic-multimodal", "train", tiny_root, view="paired"))
    assert min(scores.mistakes.column("reference_index")) < 29
    for cell, one in zip(plot(scores).axes, scores.mistakes, strict=True):
        frames = one.frames[one.reference_index], one.side_frames[one.reference_index]
        assert np.array_equal(drawn(cell), np.hstack(frames))


@pytest.mark.parametrize("task", ["static-activations", "dynamic-activations"])
def test_without_pixels_it_shows_the_strongest_activations(tiny_root, task):
    scores, stills = (
        guessed(load(task, "test", tiny_root)),
        load("static-activations", "test", tiny_root),
    )
    for cell, id_ in zip(plot(scores).axes, scores.mistakes.ids, strict=True):
        values = stills[id_].activations
        assert cell.texts[0].get_text() == f"{ACTIVATION_NAMES[values.argmax()]} {values.max():.2f}"
        assert [bar.get_width() for bar in cell.patches] == sorted(values, reverse=True)[:6]


def test_valence_and_no_mistakes(tiny_root):
    data = load("static-image", "test", tiny_root)
    figure = plot(evaluate(data, dict.fromkeys(data.ids, "anger")).valence)
    assert {cell.get_title().split("\n")[1] for cell in figure.axes} == {"Predicted: negative"}
    assert "6 of 14 are wrong, by id" in figure.get_suptitle()
    figure = plot(evaluate(data, zip(data.ids, data.labels, strict=True)))
    figure.canvas.draw()
    assert not figure.axes and figure.get_suptitle().endswith("0 of 14 are wrong")


def test_options_of_other_pictures_are_refused(tiny_root):
    data = load("static-image", "test", tiny_root)
    with pytest.raises(ValueError, match="takes only page="):
        plot(guessed(data), "grid")
    with pytest.raises(ValueError, match="page is for the mistakes"):
        plot(data, page=2)


def test_calibrated_activations_are_not_cut_off(demo_root):
    clips = load("dynamic-activations", "test", demo_root).calibrated()
    assert plot(clips, "bars").axes[0].get_xlim() == (-1, 1)
    name = ACTIVATION_NAMES[clips[0].activations.min(axis=0).argmin()]
    assert plot(clips[0], "timeline", channels=name).axes[0].get_ylim()[0] < -1
