"""Resolves `order=` to a class per directory, and rejects a numbering that would shift labels."""

import re
from collections.abc import Iterable, Mapping, Sequence

from emohevrdb.evaluation.labels import LabelOrder
from emohevrdb.spec.errors import LayoutError
from emohevrdb.spec.names import CLASSES_BY_NAME

Order = str | Sequence[str] | Mapping[int | str, str] | None

CONTEMPT = "contempt"  # AffectNet's eighth class
_RAF_DB = ("Surprise", "Fear", "Disgust", "Happiness", "Sadness", "Anger", "Neutral")
NAMED_ORDERS: dict[str, Mapping[int | str, str]] = {
    **{order.value: dict(enumerate(order.names)) for order in LabelOrder},
    LabelOrder.AFFECTNET.value: dict(enumerate((*LabelOrder.AFFECTNET.names, CONTEMPT))),
    "raf-db": dict(enumerate(_RAF_DB, start=1)),
}
PASS_MAPPING = (
    "Look up the class of each directory in the dataset's documentation, and pass order= as a "
    "mapping from every directory's name to its class."
)


def parse_order(order: Order) -> dict[str, str]:
    """Return the class name for each directory name, both normalized."""
    if isinstance(order, str) and order.lower() not in NAMED_ORDERS:
        raise ValueError(f"Unknown order {order!r}. Use one of: {', '.join(NAMED_ORDERS)}.")
    classes = NAMED_ORDERS[order.lower()] if isinstance(order, str) else order or {}
    pairs = classes.items() if isinstance(classes, Mapping) else enumerate(classes)
    return {normalize_class_name(key): normalize_class_name(name) for key, name in pairs}


def normalize_class_name(name: str | int) -> str:
    """Return one spelling for all the names of an emotion, and any other name in lower case."""
    text = str(name).strip().lower()
    return CLASSES_BY_NAME[text].name.lower() if text in CLASSES_BY_NAME else text


def check_numbering(root: object, names: Iterable[str], order: Order) -> None:
    """Reject numbered directories that `order` may label off by one, whatever `ignore=` has."""
    actual, expected = _select_numbers(names), _select_numbers(parse_order(order))
    if not actual or not expected:
        return
    extra, missing = set(actual) - set(expected), set(expected) - set(actual)
    cause = f"has the directories {', '.join(actual)}, but order= numbers {', '.join(expected)}"
    # An order of the user's may be a subset. A named one with an extra class is another dataset's.
    if extra and (missing or isinstance(order, str)):
        raise LayoutError(root, cause, PASS_MAPPING)
    # Only this directory distinguishes a numbering from 0 from a numbering from 1.
    boundary = "0" if "0" in expected else expected[-1]
    if boundary in missing and not isinstance(order, Mapping):
        cause += f". Without {boundary}, they may be numbered from 0 or from 1"
        raise LayoutError(root, cause, PASS_MAPPING)


def _select_numbers(names: Iterable[str]) -> list[str]:
    return sorted((name for name in names if re.fullmatch(r"[0-9]{1,2}", name)), key=int)
