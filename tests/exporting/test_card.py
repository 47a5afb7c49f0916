"""A dataset's name stays text in the card and in a CSV export."""

import csv

import datasets
import pytest
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt

import emohevrdb
from emohevrdb.spec.provenance import Provenance, plain_name

pytestmark = pytest.mark.usefixtures("caches")
TASK = "static-activations"


@pytest.mark.parametrize("name", ["1. lab (2027)", "(a) __b__", "=A1", "@x: #y", "\U00020000 lab"])
def test_a_name_stays_text(name, tiny_root, tmp_path, monkeypatch):
    provenance = Provenance(name=plain_name(name), is_licensed=False)
    monkeypatch.setattr(emohevrdb.Dataset, "provenance", provenance)
    data = emohevrdb.load(TASK, "test", tiny_root)[:1]
    directory = emohevrdb.export(data, tmp_path / "out")

    card = DatasetCard.load(directory / "README.md")
    assert card.data.pretty_name == provenance.title
    heading, notice = [token for token in MarkdownIt().parse(card.text) if token.children][:2]
    assert [(token.type, token.content) for token in heading.children] == [
        ("text", provenance.title)
    ]
    tokens = [token for token in notice.children if token.content or token.type != "text"]
    assert [token.type for token in tokens] == ["strong_open", "text", "strong_close"]
    assert Provenance.stated_in(tokens[1].content) == provenance
    description = datasets.load_dataset_builder(str(directory)).info.description
    assert Provenance.stated_in(description) == provenance

    with emohevrdb.export(data, tmp_path / "out.csv").open(encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert provenance.notice in cells
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
