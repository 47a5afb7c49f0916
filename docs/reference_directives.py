"""Two Sphinx directives that write the reference from the code, so that no list is kept by hand."""

import inspect
import re
import sys
import textwrap
from enum import Enum
from importlib import import_module

import typer.main
from docutils import nodes
from sphinx import addnodes
from sphinx.pycode import ModuleAnalyzer
from sphinx.util.docutils import SphinxDirective
from typer.testing import CliRunner

import emohevrdb
from emohevrdb.cli import app

# The library constructs these for you, so their constructors are not shown.
RESULTS = {"Annotations", "Comparison", "Dataset", "Sample", "Scores", "ValidationReport"}
SPECIAL_METHODS = "__call__, __getitem__"
# NumPy's aliases arrive expanded, and would fill several lines of a signature.
NUMPY_ALIASES = {
    r"(_?Buffer \| )?_SupportsArray.*_NestedSequence\[[^]]*\]": "ArrayLike",
    r"ndarray\[tuple\[\w+, \.\.\.\], dtype\[(\w+)\]\]": r"NDArray[\1]",
}


class PublicNames(SphinxDirective):
    """`.. public-names:: PACKAGE` describes each name in the package's `__all__`."""

    required_arguments = 1

    def run(self):
        package = import_module(self.arguments[0])
        names = sorted(package.__all__, key=lambda name: _place_in_page(package, name))
        entries = [_entry(package, name) for name in names]
        text = "\n\n".join([f".. automodule:: {package.__name__}", *entries])
        return self.parse_text_to_nodes(text, allow_section_headings=True)


class Commands(SphinxDirective):
    """`.. commands::` gives each command a section with its `--help`."""

    def run(self):
        sections = []
        for name in typer.main.get_command(app).commands:
            result = CliRunner().invoke(app, [name, "--help"], prog_name="emohevrdb")
            if result.exit_code:
                raise self.error(f"emohevrdb {name} --help failed: {result.output}")
            title = f"emohevrdb {name}"
            block = _directive("code-block:: text", result.output)
            sections.append(f"{title}\n{'-' * len(title)}\n\n{block}")
        return self.parse_text_to_nodes("\n\n".join(sections), allow_section_headings=True)


def _place_in_page(package, name):
    """`load` comes first, then functions, classes, enums, errors and constants."""
    value = getattr(package, name)
    if value is emohevrdb.load:
        return -1
    if not inspect.isclass(value):
        return 0 if callable(value) else 4
    if issubclass(value, Enum):
        return 2
    return 3 if issubclass(value, Exception) else 1


def _entry(package, name):
    value = getattr(package, name)
    if inspect.ismodule(value):
        return ""
    if package is not emohevrdb and name in emohevrdb.__all__:
        kind = "class" if inspect.isclass(value) else "function"
        return _directive(f"py:{kind}:: {name}", f"This is :py:obj:`emohevrdb.{name}`.")
    if inspect.isclass(value):
        return _class_entry(name, value)
    if callable(value):
        return f".. autofunction:: {name}"
    return _directive(f"py:data:: {name}", _docstring_of_constant(name, value))


def _class_entry(name, value):
    options = [":members:", f":special-members: {SPECIAL_METHODS}"]
    if issubclass(value, Enum):
        options.append(":undoc-members:")
    if value.__base__.__module__.startswith("emohevrdb."):
        options.append(":show-inheritance:")
    kind = "exception" if issubclass(value, Exception) else "class"
    return "\n   ".join([f".. auto{kind}:: {name}", *options])


def _docstring_of_constant(name, value):
    """autodoc looks for it only in the package that exports the constant, not where it is set."""
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("emohevrdb.") and vars(module).get(name) is value:
            lines = ModuleAnalyzer.for_module(module_name).find_attr_docs().get(("", name))
            if lines:
                return "\n".join(lines)
    return ""


def _directive(head, body):
    return f".. {head}\n\n{textwrap.indent(body, '   ')}"


def _hide_constructor(app, what, name, value, options, signature, returns):
    is_class = inspect.isclass(value)
    if is_class and (value.__name__ in RESULTS or issubclass(value, Enum | Exception)):
        return "", None
    return None


def _skip_private_bases(app, name, value, options, bases):
    bases[:] = [next(base for base in value.__mro__[1:] if not base.__name__.startswith("_"))]


def _shorten_array_types(app, doctree, page):
    for kind in (addnodes.desc_sig_name, addnodes.desc_returns, addnodes.desc_annotation):
        for node in list(doctree.findall(kind)):
            short = full = "".join(child.astext() for child in node.children)
            for pattern, alias in NUMPY_ALIASES.items():
                short = re.sub(pattern, alias, short)
            if short != full:
                node[:] = [nodes.Text(short)]


def setup(app):
    app.add_directive("public-names", PublicNames)
    app.add_directive("commands", Commands)
    app.connect("autodoc-process-signature", _hide_constructor)
    app.connect("autodoc-process-bases", _skip_private_bases)
    app.connect("doctree-resolved", _shorten_array_types)
    return {"parallel_read_safe": True}
