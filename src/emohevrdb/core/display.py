"""How samples and datasets appear in Jupyter. Needs only Pillow."""

import base64
import io
from collections.abc import Iterable
from html import escape

import numpy as np
from PIL import Image

from emohevrdb.core.activations import labelled_activations
from emohevrdb.core.decoding import UndecodedExample
from emohevrdb.spec.facts import ACTIVATION_NAMES, EMOTION_NAMES

_STRONGEST_CHANNELS = 3


def examples_html(title: str, examples: Iterable[UndecodedExample], is_synthetic: bool) -> str:
    """Each example's labelled frame and strongest activations, under a line of text."""
    cards = "".join(
        f'<div style="margin:4px;font-size:small">{_card(example, is_synthetic)}</div>'
        for example in examples
    )
    return f'<code>{escape(title)}</code><div style="display:flex;flex-wrap:wrap">{cards}</div>'


def _card(example: UndecodedExample, is_synthetic: bool) -> str:
    fields = example.fields
    lines = [f"<b>{EMOTION_NAMES[fields['label']]}</b>"]
    if is_synthetic:
        lines[0] += " (synthetic)"
    for pixels in example.read_labelled_frame().values():
        file = io.BytesIO()
        Image.fromarray(pixels).reduce(2).save(file, "JPEG", quality=90)
        source = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
        lines.append(f'<img alt="{escape(fields["id"])}" src="{source}">')
    if "activations" in fields:
        values = labelled_activations(fields)
        strongest = np.argsort(-values)[:_STRONGEST_CHANNELS]
        lines += [f"{ACTIVATION_NAMES[channel]} {values[channel]:.2f}" for channel in strongest]
    return "<br>".join(lines)
