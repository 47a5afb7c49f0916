"""Compares a `datasets.Dataset`'s columns with the fields that a transform acts on."""

from typing import Any

import datasets

from emohevrdb.evaluation.huggingface_rows import task_of
from emohevrdb.exporting.features import parse_custom_fields
from emohevrdb.pipeline.schema import POINT_FIELDS, Role, create_rename_error
from emohevrdb.spec.facts import FRAMES_PER_CLIP, ViewMode
from emohevrdb.spec.tasks import RELEASED_FIELDS, Kind


def check_columns(dataset: datasets.Dataset, roles: Role) -> None:
    """Raise if an input of the dataset's task with one of `roles` may have been renamed."""
    if (task := task_of(dataset)) is None:
        return
    unknown = _get_unknown_features(dataset)
    for field in task.inputs(ViewMode.BOTH if "view" in dataset.features else ViewMode.PAIRED):
        is_image = field.kind is Kind.IMAGE
        field_roles = Role.PIXELS if is_image else Role.ACTIVATIONS
        field_roles |= Role.TIME if task.is_dynamic else Role(0)
        if field.name in dataset.features or not roles & field_roles:
            continue
        for name, feature in unknown.items():
            if _has_images(feature) if is_image else _get_shape(feature) == field.shape:
                raise create_rename_error(field.name, name, "The transform")


def find_per_frame_columns(dataset: datasets.Dataset, roles: Role) -> list[str]:
    """Return the custom columns that follow the frames. Raise if that is not recorded for one."""
    time_fields = {"frames", "frame_timestamps_ms"}
    is_dynamic = (task := task_of(dataset)) and task.is_dynamic
    if Role.TIME not in roles or not (is_dynamic or time_fields & dataset.features.keys()):
        return []
    recorded = parse_custom_fields(dataset.info.description or "")
    names = [name for name in dataset.features if recorded.get(name)]
    for name, feature in _get_unknown_features(dataset).items():
        if _get_shape(feature)[:1] == (FRAMES_PER_CLIP,):
            raise ValueError(
                f"The column {name!r} has {FRAMES_PER_CLIP} entries for each clip. Pass "
                f"per_frame={[*names, name]} if it has one for each frame, or per_frame={names} "
                "if it describes the whole clip."
            )
    return names


def _get_unknown_features(dataset: datasets.Dataset) -> dict[str, Any]:
    known = {*RELEASED_FIELDS, *POINT_FIELDS, *parse_custom_fields(dataset.info.description or "")}
    return {name: feature for name, feature in dataset.features.items() if name not in known}


def _get_shape(feature: Any) -> tuple[int, ...]:
    """A list of variable length has the length -1."""
    if hasattr(feature, "feature"):
        return (getattr(feature, "length", -1), *_get_shape(feature.feature))
    return tuple(getattr(feature, "shape", ()))


def _has_images(feature: Any) -> bool:
    return isinstance(getattr(feature, "feature", feature), datasets.Image)
