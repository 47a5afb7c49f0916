"""Finds the objects that a user's function or object refers to."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType

_MAX_DEPTH = 4
_MAX_CONTAINER_LENGTH = 64


def find_references(root: object, is_match: Callable[[object], bool]) -> list[object]:
    """Search attributes, closures and globals, in an order that is the same in every process."""
    matches, visited, level = [], {id(root): root}, [root]
    for _ in range(_MAX_DEPTH + 1):
        following = []
        for value in level:
            if is_match(value):
                matches.append(value)
                continue
            for child in _iterate_children(value):
                if id(child) not in visited:
                    visited[id(child)] = child
                    following.append(child)
        level = following
    return matches


def _iterate_children(value: object) -> Iterator[object]:
    if inspect.ismodule(value) or inspect.isclass(value):
        return
    if inspect.isfunction(value):
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # the variable is not yet assigned
                yield cell.cell_contents
        yield from value.__defaults__ or ()
        yield from (value.__globals__.get(name) for name in _iterate_names(value.__code__))
    elif inspect.ismethod(value):
        yield from (value.__self__, value.__func__)
    elif isinstance(value, partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, list | tuple | dict):
        if len(value) <= _MAX_CONTAINER_LENGTH:
            yield from value.values() if isinstance(value, Mapping) else value
    elif not hasattr(type(value), "__getitem__"):  # a dataset's transforms are not the root's
        yield from getattr(value, "__dict__", {}).values()
        yield from (getattr(type(value), name, None) for name in ("__call__", "__iter__", "apply"))


def _iterate_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant)
