"""Lists a folder per emotion, and tells each folder's class from its name or number."""

from collections.abc import Iterable, Iterator

import numpy as np

from emohevrdb._support.outputs import PathLike
from emohevrdb.core.dataset import Dataset
from emohevrdb.core.foreign import foreign_dataset
from emohevrdb.folders.ignoring import IgnoreList, format_ignore_hint
from emohevrdb.folders.images import FORMATS, ResizedImages, get_image_suffixes
from emohevrdb.folders.numbering import (
    CONTEMPT,
    NAMED_ORDERS,
    PASS_MAPPING,
    Order,
    check_numbering,
    normalize_class_name,
    parse_order,
)
from emohevrdb.spec.errors import LayoutError, NotFoundError
from emohevrdb.spec.facts import EMOTION_NAMES
from emohevrdb.spec.names import CLASSES_BY_NAME, is_system_file
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import Task
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.files import Files
from emohevrdb.storage.local import local_path

MAX_DEPTH = 4
_TABLES = (".csv", ".tsv", ".txt", ".json", ".xlsx")


def load_folder(
    path: PathLike, *, ignore: Iterable[str | int] | str | int, order: Order
) -> Dataset:
    """Its images as samples of `static-image`, whose ids are their paths below it."""
    root, class_names, ignored = local_path(path), parse_order(order), IgnoreList(ignore)
    if (names := root.names()) is None:
        raise NotFoundError(root, "no such folder", "Name one that has a folder per emotion.")
    check_numbering(root, names, order)
    labels: dict[str, int] = {}
    for name in sorted(names):
        class_name = class_names.get(normalize_class_name(name), normalize_class_name(name))
        if ignored.match_path(name, class_name) or is_system_file(name):
            continue
        if name.lower().endswith(_TABLES) and (root / name).names() is None:
            continue
        if class_name not in CLASSES_BY_NAME:
            raise _create_unknown_class_error(root, name, class_name, has_order=bool(class_names))
        if not (images := list(_iter_images(root, name, ignored, MAX_DEPTH))):
            ignored.require_unambiguous_entries(root)
            remedy = f"Restore its images, or {format_ignore_hint(name)}."
            raise NotFoundError(root / name, "holds no image", remedy)
        labels |= dict.fromkeys(images, CLASSES_BY_NAME[class_name])
    ignored.require_unambiguous_entries(root)
    ignored.require_matched_entries(root)
    if not labels:
        raise NotFoundError(root, "holds no image", "Name a folder that has a folder per emotion.")
    columns = {"id": np.array(list(labels)), "label": np.array(list(labels.values()), np.int64)}
    pixels = ResizedImages([Files(root, [id_.encode(errors="surrogateescape") for id_ in labels])])
    provenance = Provenance.of_path(root.path)
    return foreign_dataset(Task.STATIC_IMAGE, provenance, columns, pixels, np.arange(len(labels)))


def _iter_images(
    root: StoragePath, directory: str, ignored: IgnoreList, max_depth: int
) -> Iterator[str]:
    """Yield the paths, relative to `root`, of the images in `directory` and its subdirectories."""
    suffixes = get_image_suffixes()
    for name in sorted((root / directory).names() or ()):
        path = f"{directory}/{name}"
        if ignored.match_path(path) or is_system_file(name):
            continue
        if name.lower().endswith(suffixes):
            yield path
        elif (root / path).names() is None:
            cause = f"does not have the suffix of a supported image format ({', '.join(FORMATS)})"
            remedy = f"If it is an image, save it as PNG. Otherwise {format_ignore_hint(path)}."
            raise LayoutError(root / path, cause, remedy)
        elif max_depth > 1:
            yield from _iter_images(root, path, ignored, max_depth - 1)
        else:
            cause = f"is over the limit of {MAX_DEPTH} nested folders"
            raise LayoutError(root / path, cause, "Move its images up.")


def _create_unknown_class_error(
    root: StoragePath, name: str, class_name: str, *, has_order: bool
) -> LayoutError:
    cause = f"{class_name!r} is not one of the emotions {', '.join(EMOTION_NAMES)}"
    if class_name.isdecimal() and has_order:
        cause, remedy = "is named by a number that order= does not specify", PASS_MAPPING
    elif class_name.isdecimal():
        cause = "is named by a number, and datasets number the emotions differently"
        remedy = (
            f"Pass order= with the numbering of this dataset: {', '.join(NAMED_ORDERS)}, or a "
            "mapping from every directory's name to its class."
        )
    elif class_name == CONTEMPT:
        remedy = f"Exclude that class with ignore={[CONTEMPT]}."
    else:
        remedy = (
            "If it holds one of them, specify which with order=. If it is a split, pass it as the "
            f"root. Otherwise {format_ignore_hint(name)}."
        )
    return LayoutError(root / name, cause, remedy)
