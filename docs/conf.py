"""Sphinx's settings for the manual. `make docs` builds it into build/docs."""

import re
import sys
from pathlib import Path

import emohevrdb

sys.path.insert(0, str(Path(__file__).parent))

project = "emohevrdb"
release = emohevrdb.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "reference_directives",
]

# Headings get the anchors that Git hosts give them, so one link works in both places.
myst_heading_anchors = 4

default_role = "literal"
autodoc_member_order = "bysource"
# An override without a docstring of its own is described by its base class.
autodoc_inherit_docstrings = False
# Napoleon would spell out each field's type by its private module.
napoleon_attr_annotations = False
python_maximum_signature_line_length = 66
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"emohevrdb {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]


def link_from_docs(app, path, including_page, content):
    """The README and the changelog lie above docs/, so their links need one more step."""
    content[0] = re.sub(r"\]\((?!https?:|#)", "](../", content[0])


def setup(app):
    app.connect("include-read", link_from_docs)
