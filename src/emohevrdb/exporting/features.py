"""The core's fields as Hugging Face features, spelled without importing `datasets`."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from emohevrdb.core.pixels import Jpeg
from emohevrdb.spec.tasks import RELEASED_FIELDS, Example, Field, Kind, inputs_first

Feature = dict[str, Any]
# Gives the path by which a row names a JPEG, or None to embed it.
Link = Callable[[Jpeg], str | None]

_CUSTOM_FIELDS = re.compile(r" Custom fields per (frame|sample): ([^.]+)\.")


def describe_custom_fields(fields: Sequence[Field]) -> str:
    """Return sentences for a dataset's description, since a feature cannot mark a time axis."""
    custom = [field for field in fields if field.name not in RELEASED_FIELDS and field.shape]
    names = {
        unit: [field.name for field in custom if field.is_per_frame == (unit == "frame")]
        for unit in ("frame", "sample")
    }
    return "".join(f" Custom fields per {k}: {', '.join(v)}." for k, v in names.items() if v)


def parse_custom_fields(description: str) -> dict[str, bool]:
    """Return, for each field that `describe_custom_fields` listed, whether it is per frame."""
    matches = _CUSTOM_FIELDS.findall(description)
    return {name: unit == "frame" for unit, names in matches for name in names.split(", ")}


def features(fields: Sequence[Field]) -> dict[str, Feature]:
    """What `datasets.Features.from_dict` takes, on 3.6 and on current releases."""
    return inputs_first({field.name: _feature(field) for field in fields})


def storable(example: Example, fields: Sequence[Field], link: Link | None) -> Example:
    """Put an encoded example's JPEGs as an `Image` stores them."""

    def cell(jpeg: Jpeg) -> dict[str, Any]:
        path = link(jpeg) if link else None
        return {"bytes": None if path else jpeg.data, "path": path}

    row = {field.name: example[field.name] for field in fields}
    for field in fields:
        if field.kind is Kind.IMAGE:
            value = row[field.name]
            row[field.name] = list(map(cell, value)) if is_clip(field) else cell(value)
    return row


def is_clip(field: Field) -> bool:
    return field.kind is Kind.IMAGE and len(field.shape) == 4


def _feature(field: Field) -> Feature:
    dtype = "string" if field.kind is Kind.TEXT else field.dtype
    value: Feature = {"_type": "Value", "dtype": dtype}
    match field.kind:
        case Kind.CLASS_LABEL:
            return {"_type": "ClassLabel", "names": list(field.class_names)}
        case Kind.IMAGE:
            image = {"_type": "Image"}
            return {"_type": "Sequence", "feature": image} if is_clip(field) else image
        case Kind.TENSOR if len(field.shape) == 2:
            return {"_type": "Array2D", "shape": list(field.shape), "dtype": field.dtype}
        case _:
            for length in reversed(field.shape):
                value = {"_type": "Sequence", "feature": value, "length": length}
            return value
