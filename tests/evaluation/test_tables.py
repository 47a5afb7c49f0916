import csv
import io
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from emohevrdb import compare, evaluate
from emohevrdb.evaluation import class_table, results_table

NAMES = ["a_b & 5% {x}", "<b>x</b> | *y* [z](w) &amp; `c` \\", "=1+1", "@A1", "[1] $x$ ~^#"]


@pytest.fixture(scope="module")
def scores(images):
    return evaluate(images, zip(images.ids, images.labels.clip(max=5), strict=True))


@pytest.fixture(scope="module")
def table(scores):
    return results_table(dict.fromkeys(NAMES, scores))


def first_cells(html):
    rows = ElementTree.fromstring(f"<div>{html}</div>").iter("tr")
    return [row[0].text for row in rows][1:]


def test_names_stay_text_in_html_and_markdown(table):
    assert first_cells(table.render("html")) == NAMES
    assert first_cells(MarkdownIt().enable("table").render(table.render("markdown"))) == NAMES


def test_names_stay_text_in_a_spreadsheet(table, scores):
    rows = list(csv.DictReader(io.StringIO(table.render("csv"))))
    assert [row["Model"] for row in rows] == [*NAMES[:2], "'=1+1", "'@A1", NAMES[4]]
    assert rows[0]["Accuracy"] == "85.71"
    assert '"+0.00"' in compare(scores, scores).table().render("csv")


def test_names_stay_text_in_a_file_that_pandas_saves(table):
    rows = csv.DictReader(io.StringIO(table.to_pandas().to_csv()))
    assert [row["Model"] for row in rows] == [*NAMES[:2], "'=1+1", "'@A1", NAMES[4]]


@pytest.mark.parametrize("name", ["1. lab (2027)", "12) lab", "- lab", "+ lab", "# lab", "> lab"])
def test_a_caption_stays_a_paragraph(scores, name):
    table = class_table(replace(scores, name=name))
    html = MarkdownIt().enable("table").render(table.render("markdown"))
    elements = ElementTree.fromstring(f"<div>{html}</div>")
    assert [element.tag for element in elements] == ["table", "p"]
    assert elements[1].text == table.caption


def test_the_class_table_of_several_runs(images, scores):
    perfect = evaluate(images, zip(images.ids, images.labels, strict=True))
    frame = class_table([scores, perfect]).to_pandas().set_index("Class")
    assert frame.loc["Surprise", ["Recall", "Recall SD"]].tolist() == pytest.approx([50, 5000**0.5])
    assert frame.loc["Macro mean", "Recall"] == pytest.approx(100 * 13 / 14)
    with pytest.raises(ValueError, match="differ"):
        class_table([scores, scores.valence])


def test_names_stay_text_in_latex(table):
    lines = table.render("latex").splitlines()
    assert r"\begin{tabular}{lrrrr}" in lines[3]
    assert lines[7].lstrip().startswith(r"a\_b \& 5\% \{x\} ")
    assert r"\textless{}b\textgreater{}" in lines[8] and r"\textbackslash{}" in lines[8]
    assert lines[11].lstrip().startswith(r"{[}1{]} \$x\$ \textasciitilde{}\textasciicircum{}\# ")


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "html", "csv"])
def test_every_format_names_the_data_and_keeps_rows_whole(scores, format):
    for table in (
        results_table({"a": scores}),
        class_table(scores),
        compare(scores, scores).table(),
    ):
        assert "SYNTHETIC" in table.render(format)
    plain, broken = (results_table({name: scores}).render(format) for name in ("a b", "a\nb"))
    assert broken.split() == plain.split()
    assert format == "html" or broken == plain


def test_per_class_columns(scores):
    table = results_table({"a": scores}, per_class=True)
    row = dict(zip(table.header, table.rows[0], strict=True))
    assert (row["Anger F1"], row["Sadness F1"], row["Surprise F1"]) == ("100.00", "66.67", "0.00")
