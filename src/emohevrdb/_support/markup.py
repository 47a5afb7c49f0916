"""Escapes users' text, so that Markdown and spreadsheets show it literally."""

import re

_INLINE_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#@]")
# At the start of a line, these begin a list or a thematic break.
_BLOCK_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+]))")


def replace_control_characters(text: str) -> str:
    """Return `text` with a space in place of each line break or other unprintable character."""
    if text.isprintable():
        return text  # keeps a subclass of `str`
    return "".join(character if character.isprintable() else " " for character in text)


def escape_markdown(text: str) -> str:
    """Return `text` as one line that is literal in a paragraph, a heading or a table cell."""
    line = replace_control_characters(text).strip()
    return _BLOCK_MARKER.sub(r"\1\\", _INLINE_MARKUP.sub(r"\\\g<0>", line))


def escape_formula(text: str) -> str:
    """Return `text` as one line, with a leading apostrophe if a spreadsheet would evaluate it."""
    line = replace_control_characters(text)
    return f"'{line}" if line.lstrip().startswith(tuple("=+-@")) else line
