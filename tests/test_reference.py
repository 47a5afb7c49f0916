"""Every public name can be found: in tab completion, in `help()` and in the manual's site."""

import dataclasses
import inspect
import pkgutil
import re
from enum import Enum
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest
import typer.main

import emohevrdb
from emohevrdb.cli import app
from emohevrdb.transforms import Transform

PROJECT = Path(__file__).parent.parent
DOCS = PROJECT / "docs"
PAGES = [PROJECT / "README.md", *sorted(DOCS.glob("*.md"))]
PRIVATE = {"_support", "cli", "core", "folders", "pipeline", "spec", "storage"}
PACKAGES = ["emohevrdb"] + [
    f"emohevrdb.{module.name}"
    for module in pkgutil.iter_modules(emohevrdb.__path__)
    if module.ispkg and module.name not in PRIVATE
]
COMMANDS = list(typer.main.get_command(app).commands)


def public_names(package_name):
    """The functions, classes and constants of `__all__`, by their public paths."""
    package = import_module(package_name)
    values = {f"{package_name}.{name}": getattr(package, name) for name in package.__all__}
    return {path: value for path, value in values.items() if not inspect.ismodule(value)}


def own_methods(cls):
    """The public methods and properties that a class adds to those of its bases."""
    return [
        name
        for name, member in vars(cls).items()
        if not name.startswith("_")
        and (inspect.isroutine(member) or isinstance(member, property | cached_property))
        and not any(hasattr(base, name) for base in cls.__bases__)
        and ":meta private:" not in (member.__doc__ or "")
    ]


def own_fields(cls):
    """A transform's fields are left out, because they are the arguments in its signature."""
    if issubclass(cls, tuple) or (dataclasses.is_dataclass(cls) and not issubclass(cls, Transform)):
        return [name for name in inspect.get_annotations(cls) if not name.startswith("_")]
    return []


def is_public(path):
    owner, _, name = path.rpartition(".")
    if path in PACKAGES:
        return True
    if owner in PACKAGES:
        return name in import_module(owner).__all__ or name == "__version__"
    if not is_public(owner):
        return False
    value = pkgutil.resolve_name(owner)
    return hasattr(value, name) or (inspect.isclass(value) and name in own_fields(value))


@pytest.mark.parametrize("package_name", PACKAGES)
def test_public_names_show_in_dir(package_name):
    package = import_module(package_name)
    assert set(package.__all__) <= set(dir(package))


@pytest.mark.parametrize("package_name", PACKAGES)
def test_functions_classes_and_methods_have_docstrings(package_name):
    values = {package_name: import_module(package_name)}
    for path, value in public_names(package_name).items():
        if callable(value):
            values[path] = value
        if inspect.isclass(value):
            values |= {f"{path}.{name}": getattr(value, name) for name in own_methods(value)}
    # A dataclass without a docstring gets its signature as one, which is no sentence.
    assert [path for path, value in values.items() if not is_prose(value.__doc__)] == []


@pytest.mark.parametrize("package_name", PACKAGES)
def test_signatures_can_be_inspected(package_name):
    """An unquoted type that is imported only for checking would raise a NameError."""
    for value in public_names(package_name).values():
        members = vars(value).values() if inspect.isclass(value) else [value]
        for function in filter(inspect.isfunction, members):
            assert isinstance(inspect.signature(function), inspect.Signature)


def is_prose(docstring):
    return bool(docstring) and not re.fullmatch(r"\w+\(.*\)", docstring)


def test_every_public_package_has_a_reference_page():
    text = "".join(page.read_text("utf-8") for page in (DOCS / "reference").glob("*.md"))
    assert sorted(re.findall(r"public-names:: (\S+)", text)) == sorted(PACKAGES)


def test_the_table_of_commands_is_whole():
    listed = re.findall(r"^\| `(\w+)` \|", (DOCS / "commands.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(COMMANDS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_names_in_the_manual_are_public(page):
    text = page.read_text("utf-8")
    paths = set(re.findall(r"(?<![\w./-])emohevrdb(?:\.\w+)+", text)) - {"emohevrdb.json"}
    paths |= {f"emohevrdb.transforms.{name}" for name in re.findall(r"\bT\.(\w+)", text)}
    for package, names in re.findall(r"^from (emohevrdb\S*) import (.+)", text, re.MULTILINE):
        paths |= {f"{package}.{name.split()[0]}" for name in names.split(",")}
    assert [path for path in sorted(paths) if not is_public(path)] == []
    assert set(re.findall(r"(?:`|^)emohevrdb ([a-z]+)", text, re.MULTILINE)) <= set(COMMANDS)


@pytest.fixture(scope="module")
def site(run_python, tmp_path_factory):
    """The HTML of each page, from a build in which every warning is an error."""
    folder = tmp_path_factory.mktemp("site")
    run_python("-m", "sphinx", "-q", "-W", "--keep-going", "-b", "html", DOCS, folder)
    return {
        page.relative_to(folder).with_suffix("").as_posix(): page.read_text("utf-8")
        for page in folder.rglob("*.html")
    }


@pytest.mark.slow
def test_the_site_describes_every_public_name_and_needs_no_network(site):
    reference = "".join(html for name, html in site.items() if name.startswith("reference/"))
    entries = dict(re.findall(r'<dt [^>]*id="([\w.]+)".*?</dt>\s*<dd>(.{5})', reference, re.DOTALL))
    described, listed = [], []
    for package_name in PACKAGES:
        for path, value in public_names(package_name).items():
            described.append(path)
            is_alias = package_name != "emohevrdb" and path.split(".")[-1] in emohevrdb.__all__
            if inspect.isclass(value) and not is_alias:
                described += [f"{path}.{name}" for name in own_methods(value) + own_fields(value)]
                if issubclass(value, Enum):
                    listed += [f"{path}.{member.name}" for member in value]
    assert [path for path in described if entries.get(path, "</dd>") == "</dd>"] == []
    assert [path for path in listed if path not in entries] == []
    assert [name for name in COMMANDS if f"Usage: emohevrdb {name} " not in site["commands"]] == []

    fetched = r'<(?:script|img|link)\b[^>]*(?:src|href)="(?:https?:)?//[^"]*'
    assert re.findall(fetched, "".join(site.values())) == []
