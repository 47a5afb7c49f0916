"""Joins a task's listings into its index: splits end to end, views and modalities side by side."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from emohevrdb.core.activations import Activations
from emohevrdb.core.checks import match
from emohevrdb.core.identification import UNMARKED_NAME
from emohevrdb.core.index import Index
from emohevrdb.core.listing import Listing
from emohevrdb.core.pixels import Pixels
from emohevrdb.spec.arrays import ActivationArray, Indices
from emohevrdb.spec.errors import LayoutError, fail
from emohevrdb.spec.facts import View, ViewMode
from emohevrdb.spec.names import SampleId
from emohevrdb.spec.tasks import Kind, Task
from emohevrdb.storage.files import Files


def build_index(task: Task, view: ViewMode, modalities: list[list[Listing]]) -> Index:
    """`modalities` has a listing per split for the pixels, then for the activations.

    The first modality names the samples. Items are numbered through all splits.
    """
    first, last = modalities[0], modalities[-1]
    every_id = [sample_id for listing in first for sample_id in listing.sample_ids]
    items = activation_items = np.arange(len(every_id))
    if len(modalities) == 2:
        items, activation_items = _matching_items(first, last).T
    if not len(items):
        cause = "no reenactment has both images and activations"
        raise LayoutError(first[0].path, cause, "Load an image task instead.")
    if view is not ViewMode.BOTH:
        camera = View.CENTRAL if view is ViewMode.CENTRAL else View.SIDE
        chosen = np.flatnonzero([every_id[item].view is camera for item in items.tolist()])
        if not len(chosen):
            remedy = "Load the view 'central'."
            raise LayoutError(first[0].path, "it was recorded without a side camera", remedy)
        if view is ViewMode.PAIRED:
            chosen -= 1  # sorted by id, each side view follows its central one
        items, activation_items = items[chosen], activation_items[chosen]
    sample_ids = [every_id[item] for item in items.tolist()]
    columns = _columns(task, view, sample_ids, _timestamps(first)[items])

    def frame_numbers(listings: list[Listing], items: Indices) -> Indices:
        """Of whole clips or, for a static task, of their labelled frames."""
        starts = items * listings[0].frames_per_item
        if task.is_dynamic:
            return starts[:, None] + np.arange(listings[0].frames_per_item)
        return starts + _labelled_positions(_timestamps(listings)[items], columns["timestamp_ms"])

    pixel_fields = [field.name for field in task.inputs(view) if field.kind is Kind.IMAGE]
    return Index(
        task=task,
        view=view,
        splits=tuple(listing.split for listing in first),
        provenance=first[0].provenance | last[0].provenance,
        people=dict.fromkeys(columns["participant"].tolist(), _get_identity(first[0])),
        recordings=first[0].marker.recordings,
        is_encrypted=first[0].path.storage.is_encrypted or last[0].path.storage.is_encrypted,
        columns=columns,
        row_splits=np.array([str(sample_id.split) for sample_id in sample_ids]),
        image_only_ids=frozenset(
            sample_id.reenactment_id
            for sample_id in sample_ids
            if first[0].marker.lacks_activations(sample_id) and not task.has_activations
        ),
        pixels=Pixels([cast(Files, listing.content) for listing in first if task.has_pixels]),
        activations=_activations(last) if task.has_activations else None,
        pixel_frames={
            name: frame_numbers(first, items + side) for side, name in enumerate(pixel_fields)
        },
        activation_frames=frame_numbers(last, activation_items)
        if task.has_activations
        else items[:0],
    )


def _get_identity(listing: Listing) -> str:
    """Return the key of the dataset that the participant numbers of `listing` refer to."""
    is_marked = listing.provenance == listing.marker.provenance
    return listing.marker.identity if is_marked else UNMARKED_NAME


def _matching_items(images: list[Listing], activations: list[Listing]) -> Indices:
    pairs, offsets = [], np.zeros(2, np.intp)
    for left, right in zip(images, activations, strict=True):
        pairs.append(np.array(match(left, right, fail), np.intp).reshape(-1, 2) + offsets)
        offsets += (len(left.sample_ids), len(right.sample_ids))
    return np.concatenate(pairs)


def _columns(
    task: Task, view: ViewMode, sample_ids: list[SampleId], frame_times: NDArray[np.int64]
) -> dict[str, NDArray[Any]]:
    known: dict[str, Any] = dict(zip(SampleId._fields, zip(*sample_ids, strict=True), strict=True))
    known["label"] = known["emotion"]
    known["frame_timestamps_ms"] = frame_times
    known["reference_index"] = _labelled_positions(frame_times, np.array(known["timestamp_ms"]))
    if view is ViewMode.PAIRED:
        known["id"] = known["reenactment_id"]
    return {f.name: np.array(known[f.name], f.dtype) for f in task.fields(view) if f.name in known}


def _timestamps(listings: list[Listing]) -> NDArray[np.int64]:
    return np.concatenate([listing.timestamps_ms for listing in listings])


def _labelled_positions(frame_times: NDArray[np.int64], times: NDArray[np.int64]) -> Indices:
    return cast(Indices, (frame_times == times[:, None]).argmax(axis=1))


def _activations(listings: list[Listing]) -> Activations:
    parts = [listing.content for listing in listings]
    if isinstance(parts[0], Files):
        return Activations(Files.joined(cast(list[Files], parts)))
    tables = [(str(listing.path), len(listing.content)) for listing in listings]
    return Activations(np.concatenate(cast(list[ActivationArray], parts)), tables)
