"""Reads every file below a root, and reports every problem at once."""

from emohevrdb.validation.inspection import validate
from emohevrdb.validation.report import ValidationReport

__all__ = ["ValidationReport", "validate"]
