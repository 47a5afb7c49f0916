"""An ordered selection of a task's samples."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_128_hexdigest

from emohevrdb._support import threads
from emohevrdb._support.digests import digest
from emohevrdb._support.outputs import PathLike
from emohevrdb._support.values import convert_to_builtin
from emohevrdb.core import own_fields
from emohevrdb.core.calibration import resting_faces
from emohevrdb.core.combining import combined, people_of
from emohevrdb.core.decoding import UndecodedBatch, read_fields, unbatch
from emohevrdb.core.display import examples_html
from emohevrdb.core.index import Index
from emohevrdb.core.indices import is_single_key, parse_index, parse_indices
from emohevrdb.core.pixel_cache import CachedPixels
from emohevrdb.core.sample import Sample
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.errors import needs_extra
from emohevrdb.spec.facts import (
    ACTIVATION_NAMES,
    EMOJIS_PER_LEVEL,
    EMOTION_NAMES,
    PARTICIPANT_COUNTS,
    UNKNOWN,
    Split,
    ViewMode,
)
from emohevrdb.spec.names import SampleId, parse_emotion
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import RELEASED_FIELDS, Example, Field, Kind, Task

if TYPE_CHECKING:
    import pandas

# Within a dataset, whose own `_rows` point into the index. An id stands for its position.
Positions = Sequence[int] | list[str] | Indices

_STILLS_PER_JOB = 32


class Dataset(Sequence[Sample]):
    """The sequence of samples that `emohevrdb.load` returns. Pixels are read when asked for.

    A position or an id gives a `Sample`. A slice, a list of positions or ids, or a boolean mask
    gives another dataset. `a + b` has the samples of both, which may be from different roots.
    """

    def __init__(self, index: Index, rows: Indices) -> None:
        self._index = index
        self._rows = rows

    @property
    def task(self) -> Task:
        """The task that was loaded."""
        return self._index.task

    @property
    def view(self) -> ViewMode:
        """How the two cameras became samples."""
        return self._index.view

    @property
    def splits(self) -> tuple[Split, ...]:
        """The splits that were loaded."""
        return self._index.splits

    @property
    def is_synthetic(self) -> bool:
        """Whether any of it comes from `emohevrdb demo`, and not from real people."""
        return self.provenance.is_synthetic

    @property
    def name(self) -> str:
        """What captions call it. Only the released dataset is plain `EmoHeVRDB`."""
        return self.provenance.title

    @property
    def provenance(self) -> Provenance:
        """Whose data it is.

        :meta private:
        """
        return self._index.provenance

    @property
    def is_encrypted(self) -> bool:
        """Whether it is read from a password-protected archive."""
        return self._index.is_encrypted

    @property
    def is_calibrated(self) -> bool:
        """Whether its activations are those of `calibrated`, and not the released ones."""
        return self._index.resting_faces is not None

    @property
    def fields(self) -> tuple[Field, ...]:
        """The name, kind, dtype and shape of each entry of an example."""
        return self._index.fields

    @property
    def ids(self) -> list[str]:
        """Every sample's id, in order."""
        return list(self.column("id").tolist())

    @property
    def labels(self) -> NDArray[np.int64]:
        """Every sample's class, in order, as a position in `EMOTION_NAMES`."""
        return self.column("label")

    def column(self, name: str) -> NDArray[Any]:
        """Return one field other than pixels, or the `split` as text, for every sample."""
        column = self._index.column(name, self._rows)
        if column is None:
            names = [field.name for field in self.fields if field.kind is not Kind.IMAGE]
            raise KeyError(f"{self!r} has no column {name!r}. Use: {', '.join(names)}, split")
        return column

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, item: object) -> bool:
        id_ = item.id if isinstance(item, Sample) else convert_to_builtin(item)
        return id_ in self._positions

    @overload
    def __getitem__(self, key: int | np.integer[Any] | str) -> Sample: ...
    @overload
    def __getitem__(self, key: slice | Positions) -> Dataset: ...
    def __getitem__(self, key: int | np.integer[Any] | str | slice | Positions) -> Sample | Dataset:
        if not is_single_key(key):
            return Dataset(self._index, self.get_rows(key))
        row = int(self._rows[self.get_index(key)])
        sample_id = self._index.sample_id(row)
        return Sample(*sample_id, self.task, self.is_synthetic, _index=self._index, _row=row)

    def __add__(self, other: Dataset) -> Dataset:
        if not isinstance(other, Dataset):
            return NotImplemented
        return Dataset(*combined((self._index, self._rows), (other._index, other._rows)))

    def require_distinct_people(self, other: Dataset) -> None:
        """Refuse, as `+` does, one number for two people.

        :meta private:
        """
        people_of((self._index, self._rows), (other._index, other._rows))

    def sample_ids(self) -> list[SampleId]:
        """What each sample's id says.

        :meta private:
        """
        return [self._index.sample_id(row) for row in self._rows.tolist()]

    def count_shared_reenactments(self) -> dict[int, Indices]:
        """Count, by participant and class, the loaded reenactments that every task has.

        Selections do not change the counts.

        :meta private:
        """
        return self._index.count_shared_reenactments()

    def __getitems__(self, positions: object) -> NoReturn:
        # PyTorch's DataLoader asks for this first, and could not collate a Sample.
        raise TypeError(
            "A DataLoader needs tensors, which this dataset does not give. Wrap it, as in "
            "emohevrdb.torch.EmoHeVRDataset(dataset).loader(batch_size=32)."
        )

    def select(
        self,
        predicate: Callable[[Sample], object] | None = None,
        *,
        participants: Iterable[int] | int | None = None,
        emotions: Iterable[int | str] | int | str | None = None,
        levels: Iterable[int] | int | None = None,
        ids: Iterable[str] | str | None = None,
    ) -> Dataset:
        """Return the samples that meet every condition, in their present order.

        Args:
            predicate: A function that is true for the samples to keep.
            participants: One participant's number or several.
            emotions: One class or several, by name or label.
            levels: One level of the game or several.
            ids: One sample's id or several.
        """
        keep = np.ones(len(self), bool)
        conditions: list[tuple[str, Any, Callable[[Any], object]]] = [
            ("participant", participants, partial(self._known, "participant", PARTICIPANT_COUNTS)),
            ("label", emotions, parse_emotion),
            ("level", levels, partial(self._known, "level", EMOJIS_PER_LEVEL)),
            ("id", ids, lambda id_: self[str(id_)].id),
        ]
        for name, wanted, parse in conditions:
            if wanted is not None:
                values = convert_to_builtin(wanted)
                if isinstance(values, str) or not isinstance(values, Iterable):
                    values = [values]
                allowed = {parse(convert_to_builtin(value)) for value in values}
                if name == "participant" and allowed:
                    self._require_one_of(allowed)
                keep &= np.array([value in allowed for value in self.column(name).tolist()], bool)
        chosen = self[np.flatnonzero(keep)]
        if predicate is None:
            return chosen
        return chosen[[position for position, sample in enumerate(chosen) if predicate(sample)]]

    def with_field(
        self,
        name: str,
        values: Mapping[str, ArrayLike] | ArrayLike,
        *,
        per_frame: bool | None = None,
        overwrite: bool = False,
    ) -> Dataset:
        """Return these samples with a field of your own, such as features, soft labels or weights.

        Args:
            name: The field's name in examples, batches, tables and exports.
            values: A number, an array or a text for each sample: a mapping with exactly their ids,
                or an array in their order. They are copied, and keep their dtype. Values that are
                named by class or by activation are put in the order of those.
            per_frame: Whether each value's first axis is a clip's time, which transforms then
                follow. By default it is for a shape of (30, ...). For (30,), you must say.
            overwrite: Replace a field of yours that has this name.
        """
        index, rows = self._index, self._rows
        own_fields.check_name(name, {*RELEASED_FIELDS, *ACTIVATION_NAMES, *dir(Sample)})
        if name in index.own_fields and not overwrite:
            raise ValueError(f"{self!r} already has {name}. Pass overwrite=True to replace it.")
        array = own_fields.values_in_order(name, values, self.ids, repr(self))
        slots = np.zeros(len(index.row_splits), np.intp)
        slots[rows] = np.arange(len(rows))
        for position in np.flatnonzero(slots[rows] != np.arange(len(rows))):
            if array[[position]].tobytes() != array[[slots[rows[position]]]].tobytes():
                raise ValueError(f"{name} has two values for {self[position].id}, which repeats.")
        is_timed = own_fields.is_per_frame(name, array.shape[1:], self.task.is_dynamic, per_frame)
        field = own_fields.OwnField(name, array, slots, is_timed)
        return Dataset(replace(index, own_fields=index.own_fields | {name: field}), rows)

    def calibrated(self, neutrals: int = 1) -> Dataset:
        """Return the samples with activations relative to their participant's resting face.

        That face is the mean of the labelled frames of the person's earliest neutral reenactments
        in this dataset. Those are left out, in all their views, so they cannot be scored.

        Args:
            neutrals: How many reenactments of each participant to use.
        """
        faces, is_used = resting_faces(self._index, self._rows, neutrals)
        return Dataset(replace(self._index, resting_faces=faces), self._rows[~is_used])

    def batch(self, positions: Positions) -> Example:
        """Return these samples as one array per field, decoded on all usable cores."""
        if is_single_key(positions):
            raise TypeError(
                f"batch takes a list of indices or ids, got {positions!r:.60}. To iterate over "
                "batches, use emohevrdb.torch.EmoHeVRDataset(data).loader(batch_size)."
            )
        index, rows = self._index, self.get_rows(positions)
        pixels = read_fields(index.frame_store, index.pixel_references(rows))
        return index.without_pixels(rows) | pixels

    def undecoded(self, positions: Positions, activations: Any = None) -> UndecodedBatch:
        """Return these samples for an adapter that chooses frames before it decodes them.

        If `activations` is given, it replaces the samples' activations, which are then not read.

        :meta private:
        """
        return self._index.undecoded(self.get_rows(positions), activations)

    def get_index(self, key: object) -> int:
        """Return the index that one integer or id selects.

        :meta private:
        """
        return parse_index(key, len(self), self._position)

    def get_rows(self, positions: object) -> Indices:
        """Return the row of each of these samples. Selections of a dataset keep its row numbers.

        :meta private:
        """
        return self._rows[parse_indices(positions, len(self), self._position)]

    def cached(self, cache_dir: PathLike) -> Dataset:
        """Decode the pixels once into `cache_dir`, and return a dataset that reads them there."""
        if not self.task.has_pixels:
            return self
        if not self.splits:
            raise ValueError(f"{self!r} cannot be cached, as it is not in the released layout.")
        pixels = CachedPixels(self._index.pixels.splits, self._pixel_frames(), cache_dir)
        return Dataset(replace(self._index, pixels=pixels), self._rows)

    def to_numpy(self, *, pixels: bool = True) -> Example:
        """Return every sample, as one array per field. The training clips take 9.2 GB."""
        return self.batch(range(len(self))) if pixels else self._index.without_pixels(self._rows)

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a table with a row per sample, without pixels.

        A still has a column per activation. A clip has a list with one array of them for each
        frame, because Arrow takes only one-dimensional arrays as cells.
        """
        with needs_extra("tables"):
            import pandas
        columns = self.to_numpy(pixels=False)
        columns["split"] = self.column("split")
        columns["emotion"] = pandas.Categorical.from_codes(self.labels, list(EMOTION_NAMES))
        if self.task.has_activations and not self.task.is_dynamic:
            columns.update(zip(ACTIVATION_NAMES, columns.pop("activations").T, strict=True))
        return pandas.DataFrame({name: _split_axes(column) for name, column in columns.items()})

    def encoded_examples(self) -> Iterator[Example]:
        """Yield each example with a `Jpeg`, or a list of 30, in place of each pixel array.

        :meta private:
        """

        def read(rows: Indices) -> list[Example]:
            batch = self._index.without_pixels(rows)
            for name, frame_numbers in self._index.pixel_references(rows).items():
                jpegs = self._index.pixels.read_jpegs(frame_numbers.ravel())
                batch[name] = [jpegs] if self.task.is_dynamic else jpegs
            return unbatch(batch)

        step = 1 if self.task.is_dynamic else _STILLS_PER_JOB
        chunks = (self._rows[at : at + step] for at in range(0, len(self), step))
        for examples in threads.in_order(read, chunks):
            yield from examples

    def fingerprint(self) -> str:
        """Return a text that changes with the task, the samples, the root and any file read."""
        index, rows = self._index, self._rows
        parts = [self.task, self.view, self.provenance, self.ids]
        if self.task.is_dynamic:
            parts.append(self.column("frame_timestamps_ms").tolist())
        if self.task.has_pixels:
            parts.append(index.pixels.files.fingerprint(self._pixel_frames()))
        if index.activations is not None:
            parts.append(index.activations.fingerprint(index.activation_frames[rows]))
        if index.resting_faces is not None:
            parts.append(index.resting_faces.tolist())
        for own in index.own_fields.values():
            parts += [own.declaration, xxh3_128_hexdigest(own[rows].tobytes())]
        return digest(*parts)

    def __repr__(self) -> str:
        is_stand_in = self.is_synthetic and not self.provenance.name
        kind = "synthetic stand-in for EmoHeVRDB" if is_stand_in else self.name
        if not self.splits:
            return f"<{kind}: {self.task}, {len(self):,} samples>"
        view = f", view {self.view}" if self.task.has_pixels else ""
        calibrated = ", calibrated" if self.is_calibrated else ""
        people = len(set(self.column("participant").tolist()))
        return (
            f"<{kind}: {self.task}, {'+'.join(self.splits)}{view}{calibrated}, "
            f"{len(self):,} samples of {people} participants>"
        )

    def _repr_html_(self) -> str:
        labels, firsts = np.unique(self.labels, return_index=True)
        examples = self.undecoded(firsts[labels != UNKNOWN]).examples()
        return examples_html(repr(self), examples, self.is_synthetic)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {id_: position for position, id_ in enumerate(self.ids)}

    def _position(self, id_: str) -> int:
        if id_ not in self._positions:
            raise KeyError(f"{self!r} has no sample with the id {id_!r}")
        return self._positions[id_]

    def _known(self, column: str, published: Collection[int], value: Any) -> int:
        known = {*published, *self._index.columns[column].tolist()}
        number = float(value)
        if isinstance(value, bool) or number not in known:
            raise ValueError(
                f"There is no {column} {value!r}. They are numbered {min(known)} to {max(known)}."
            )
        return int(number)

    def _require_one_of(self, participants: set[Any]) -> None:
        loaded = sorted(set(self._index.columns["participant"].tolist()))
        if participants.isdisjoint(loaded):
            raise ValueError(
                f"None of the participants {sorted(participants)} is in {self.task}, "
                f"{'+'.join(self.splits)}. It has {loaded}."
            )

    def _pixel_frames(self) -> Indices:
        return np.unique(list(self._index.pixel_references(self._rows).values()))


def _split_axes(array: NDArray[Any]) -> Any:
    """Return nested lists whose leaves are one-dimensional arrays."""
    return list(map(_split_axes, array)) if array.ndim > 1 else array
