"""What a title of a predictions file says about its column, and what a cell holds."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from emohevrdb.core.named_values import find_class_groups
from emohevrdb.spec.facts import EMOTION_NAMES
from emohevrdb.spec.names import SampleId, parse_id
from emohevrdb.storage.tables import column_key

ID_KEYS = (
    "sampleid", "id", "ids", "fileid", "sequenceid", "imageid", "filename", "file", "path",
    "filepath", "imagepath", "image", "sample", "reenactmentid",
)  # fmt: skip
INDEX_KEYS = ("", "index", "unnamed0")
LIST_KEYS = ("probabilities", "probs", "logits", "scores")

_SAYS_TRUE = re.compile("true|truth|target|actual|gold|^gt")
_SAYS_LABEL = re.compile("(labels?|class|emotion)(id|idx|index|name)?")
_ENCODING_WORDS = re.compile(
    r"(?<=pred)(icted|ictions?|s$)|(labels?|class|emotion|ids?|idx|index|name)+$"
)
_WRAPPER = re.compile(r"(?:tensor|array|np\.\w+)\(|, *(?:device|dtype|grad_fn)=[^()]*|\)")


class ModelColumns(NamedTuple):
    """Where one model's predictions stand: in one column, or in seven by class."""

    name: str
    description: str
    positions: tuple[int, ...]
    has_named_classes: bool = False

    def read(self, cells: Sequence[str]) -> str | list[float] | dict[str, float]:
        """A class as it is written, or seven numbers, with their class names if they have any."""
        if len(self.positions) == 1:
            return value_of(cells[self.positions[0]])
        numbers = [_number(cells[index]) for index in self.positions]
        return dict(zip(EMOTION_NAMES, numbers, strict=True)) if self.has_named_classes else numbers


def get_model_key(title: str) -> str:
    """Return the same key for one model's columns, such as `image_pred` and `image_pred_id`."""
    return _ENCODING_WORDS.sub("", column_key(title)[:100])


def says_prediction(key: str) -> bool:
    return "pred" in key or key == "yhat"


def says_true(key: str) -> bool:
    return not says_prediction(key) and bool(_SAYS_TRUE.search(key))


def says_label(key: str) -> bool:
    return says_true(key) or bool(_SAYS_LABEL.fullmatch(key))


def single_column(titles: Sequence[str], at: int) -> ModelColumns:
    return ModelColumns(titles[at], f"the column {titles[at]!r:.60}", (at,))


def groups_of_seven(titles: Sequence[str]) -> list[ModelColumns]:
    """Columns such as `p_anger` to `p_surprise`, or `logit_0` to `logit_6`."""
    models = []
    for name, indices, has_class_names in find_class_groups(titles):
        span = f"the columns {titles[indices[0]]!r:.60} to {titles[indices[-1]]!r:.60}"
        models.append(ModelColumns(name, span, indices, has_class_names))
    return models


def unwrapped(cell: str) -> str:
    """Without what `str` adds to a tensor or an array."""
    return _WRAPPER.sub("", cell[:1000])


def value_of(cell: str) -> str | list[float]:
    text = unwrapped(cell)
    if not text.startswith("["):
        return text
    return [_number(part) for part in re.findall(r"[^\s,\[\]]+", text)]


def parse_label_cell(cell: str) -> str | list[float]:
    """Return `value_of(cell)`, or the cell itself if that cannot be parsed."""
    try:
        return value_of(cell)
    except ValueError:
        return cell


def is_number_or_boolean(cell: str) -> bool:
    try:
        return cell.lower() in ("true", "false") or not math.isnan(_number(cell))
    except ValueError:
        return False


def id_in(cell: str) -> SampleId | None:
    """An id, also as a file name, a path, or TensorFlow's bytes."""
    text = cell.removeprefix("b'").strip("'").replace("\\", "/").rstrip("/").rpartition("/")[2]
    return parse_id(re.sub(r"\.(jpe?g|json)$", "", text, flags=re.IGNORECASE))


def _number(cell: str) -> float:
    text = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[0-9]", text):
        return int(text)  # seven of these may be class ids
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError(f"{cell!r:.60} in place of a number") from None
