import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

from emohevrdb import ACTIVATION_NAMES, EMOTION_NAMES, Task, load
from emohevrdb.core.display import examples_html


def pictures(html):
    sources = re.findall(r'src="data:image/jpeg;base64,([^"]+)"', html)
    return [np.array(Image.open(io.BytesIO(base64.b64decode(s))), float) for s in sources]


@pytest.mark.parametrize("task", Task)
def test_dataset_shows_a_card_per_emotion(task, tiny_root):
    html = load(task, "test", tiny_root)._repr_html_()
    assert re.findall(r"<b>(\w+)</b> \(synthetic\)", html) == list(EMOTION_NAMES)
    assert len(pictures(html)) == 7 * task.has_pixels
    assert "&lt;synthetic stand-in" in html
    assert "http" not in re.sub(r"base64,[^\"]+", "", html)


def test_clip_shows_its_labelled_frame_in_both_views(tiny_root):
    clips = load("dynamic-multimodal", "train", tiny_root, view="paired")
    clip = min(clips, key=lambda sample: sample.reference_index)
    assert clip.reference_index < 29
    still = load("static-multimodal", "train", tiny_root, view="paired")[clip.id]
    central, side = pictures(clip._repr_html_())
    np.testing.assert_array_equal([central, side], pictures(still._repr_html_()))
    assert np.abs(side - still.side_image[::2, ::2]).mean() < np.abs(side - central).mean()
    strongest = still.activations.argmax()
    assert f"{ACTIVATION_NAMES[strongest]} {still.activations.max():.2f}" in clip._repr_html_()


def test_empty_selection(tiny_root):
    html = load("static-image", "test", tiny_root)[:0]._repr_html_()
    assert "0 samples" in html
    assert not pictures(html)


def test_text_stays_text():
    assert "<script>" not in examples_html("<script>", [], False)
