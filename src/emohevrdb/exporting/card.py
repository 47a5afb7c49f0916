"""The dataset card, from which `load_dataset` learns a folder's configs and features."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from emohevrdb._support.markup import escape_markdown
from emohevrdb.core.dataset import Dataset
from emohevrdb.exporting.features import Feature, describe_custom_fields, features
from emohevrdb.exporting.provenance import FormatVersion, provenance_of
from emohevrdb.spec import facts
from emohevrdb.spec.facts import Split
from emohevrdb.spec.tasks import Field, Task

Contents = Mapping[Task, Mapping[Split, Dataset]]
Config = dict[str, Any]  # an entry of `configs:`, without its name and version


def datasets_in(contents: Contents) -> list[Dataset]:
    return [dataset for splits in contents.values() for dataset in splits.values()]


def version_of(fingerprint: str) -> str:
    return f"1.0.{int(fingerprint[:12], 16)}"


def describe_features(fields: Sequence[Field]) -> list[Feature]:
    return [{"name": name, **_in_card(feature)} for name, feature in features(fields).items()]


def render_card(
    contents: Contents,
    version: str,
    task_configs: Mapping[Task, Config],
    format_version: FormatVersion,
) -> str:
    configs, infos, table = ["configs:"], ["dataset_info:"], []
    for task, splits in contents.items():
        first = next(iter(splits.values()))
        # `load_dataset` keys its cache by this YAML, not by the files' content.
        configs += _entry(config_name=task, version=version, **task_configs[task])
        texts = first.provenance.info_texts()
        texts["description"] += describe_custom_fields(first.fields)
        infos += _entry(config_name=task, **texts, features=describe_features(first.fields))
        counts = " | ".join(f"{len(splits.get(split, ())):,}" for split in Split)
        view = first.view if task.has_pixels else ""
        table.append(f"| `{task}` | {view} | {counts} |")
    whose = provenance_of(*datasets_in(contents))
    blocks = [
        ["---", f"pretty_name: {_to_yaml(whose.title)}", "license: other", *configs, *infos, "---"],
        [f"# {escape_markdown(whose.title)}"],
        [f"**{escape_markdown(whose.notice)}**"],
        [] if whose.name else [facts.DESCRIPTION],
        [f"| Config | View | {' | '.join(Split)} |", "|---|---|--:|--:|--:|", *table],
        [f"Labels, from 0: {', '.join(facts.EMOTION_NAMES)}."],
        [f"Activations, in order: {', '.join(facts.ACTIVATION_NAMES)}."],
        [f"Format version {format_version} of the `emohevrdb` library's exports."],
        ["```bibtex", facts.CITATION, "```"] if whose.is_licensed else [],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _to_yaml(value: Any) -> str:
    """JSON is valid YAML, except for the surrogate pairs that `ensure_ascii` would write."""
    return json.dumps(value, ensure_ascii=False)


def _entry(**keys: Any) -> list[str]:
    """One item of a YAML list."""
    lines = []
    for key, value in keys.items():
        if isinstance(value, list):
            lines += [f"{key}:", *(f"- {_to_yaml(item)}" for item in value)]
        else:
            lines.append(f"{key}: {_to_yaml(value)}")
    return [f"- {lines[0]}", *(f"  {line}" for line in lines[1:])]


def _in_card(feature: Feature) -> Feature:
    """Cards spell features differently from Parquet metadata."""
    options = {key: value for key, value in feature.items() if key != "_type"}
    if feature["_type"] == "Value":
        return options
    if feature["_type"] == "Sequence":
        return {"sequence": _in_card(options.pop("feature")), **options}
    name = {"ClassLabel": "class_label", "Image": "image", "Array2D": "array2_d"}[feature["_type"]]
    return {"dtype": {name: options}}
