"""The scores of one model, and how they print."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from emohevrdb.core.dataset import Dataset
from emohevrdb.core.sources import find_source
from emohevrdb.evaluation import huggingface_rows, published
from emohevrdb.evaluation.bootstrap import DRAWS
from emohevrdb.evaluation.figure import confusion_figure
from emohevrdb.evaluation.labels import VALENCE_NAMES, VALENCES, Labels
from emohevrdb.evaluation.resampling import Resampling, accuracy_interval, is_one_person
from emohevrdb.evaluation.results import SUMMARY_TITLES, Result, lay_out, with_task
from emohevrdb.evaluation.tables import Number, Table, mean_percent, percent
from emohevrdb.spec.arrays import Indices
from emohevrdb.spec.errors import needs_extra
from emohevrdb.spec.facts import EMOTION_NAMES, UNKNOWN, VIEW_NAMES, Split
from emohevrdb.spec.names import SampleId
from emohevrdb.spec.tasks import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLASS_TITLES = ("Precision", "Recall", "F1", "Samples")
UAR_NOTE = "The mean recall is the balanced accuracy (UAR)."


class Origin(StrEnum):
    """What is known about the scored samples. The value is how reports name it."""

    REAL = "EmoHeVRDB"
    """The ids are those of a real dataset, or exactly those of the official test split."""
    SYNTHETIC = "SYNTHETIC data (not EmoHeVRDB)"
    """The ids are those of synthetic data."""
    UNVERIFIED = "UNVERIFIED ids (maybe synthetic or incomplete)"
    """The ids were checked against no dataset."""
    OTHER = "not EmoHeVRDB"
    """The ids are those of a dataset that you built or combined, or of an `EmotionFolder`."""


class ClassScore(NamedTuple):
    """The scores of one class, as fractions."""

    precision: float
    """The share of the class's predictions that are right."""
    recall: float
    """The share of the class's samples that were recognised."""
    f1: float
    """The harmonic mean of precision and recall."""
    support: int
    """The number of samples of the class."""


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """The scores of one model, which `evaluate` returns.

    Scores are fractions. Printing shows them as tables, in per cent.

    Attributes:
        samples: The parsed id of each sample. They are distinct and sorted.
        labels: The true class id of each sample.
        predicted: The predicted class id of each sample.
        task: The task, or None if a file was scored without naming one.
        origin: Whether the samples are EmoHeVRDB's, synthetic, other data or unverified.
        class_names: The name of each class id: seven emotions, or three valences.
        draws: The number of bootstrap draws for the intervals.
        seed: The seed of the bootstrap.
        resample: Whether intervals resample reenactments or participants.
        confidence: The probability of each predicted emotion. It is NaN where only a class was
            given, and None for valence.
        dataset: The dataset that was scored. A pickle leaves it out.
        name: The name of data other than EmoHeVRDB and its stand-in.
        is_calibrated: Whether the dataset's activations were calibrated.
    """

    samples: tuple[SampleId, ...]
    labels: Labels
    predicted: Labels
    task: Task | None
    origin: Origin
    class_names: tuple[str, ...] = EMOTION_NAMES
    draws: int = DRAWS
    seed: int = 0
    resample: Resampling = Resampling.REENACTMENT
    confidence: NDArray[np.float64] | None = None
    dataset: Any = None
    name: str = ""
    is_calibrated: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "resample", Resampling(self.resample))  # `replace` may give text
        self.resample.require_enough(self.samples)

    def __getstate__(self) -> dict[str, Any]:
        # Stored scores must open without the dataset, and must not carry its values or secrets.
        return vars(self) | {"dataset": None}

    @property
    def ids(self) -> list[str]:
        """The id of each sample, in the order of `labels` and `predicted`."""
        return [sample.id for sample in self.samples]

    @property
    def is_synthetic(self) -> bool:
        """Whether the samples are synthetic."""
        return self.origin is Origin.SYNTHETIC

    @property
    def total(self) -> int:
        """The number of samples."""
        return len(self.samples)

    @property
    def correct(self) -> int:
        """The number of samples whose prediction is right."""
        return int((self.labels == self.predicted).sum())

    @property
    def accuracy(self) -> float:
        """The share of samples whose prediction is right."""
        return self.correct / self.total

    @property
    def balanced_accuracy(self) -> float:
        """The unweighted average recall (UAR): the mean recall of the classes that have samples."""
        return float(np.mean([score.recall for score in self.per_class.values() if score.support]))

    @cached_property
    def hits(self) -> dict[str, list[bool]]:
        """For each reenactment, whether each of its samples is right."""
        is_right = self.labels == self.predicted
        groups = self._positions_by(lambda sample: sample.reenactment_id)
        return {id_: is_right[positions].tolist() for id_, positions in groups.items()}

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The accuracy's 95% interval. The views of a reenactment are resampled together."""
        is_right = self.labels == self.predicted
        return accuracy_interval(self.samples, is_right, self.resample, self.draws, self.seed)

    @property
    def mistakes(self) -> Dataset:
        """The samples that were predicted wrongly, most confident first, then by id.

        They have the fields `predicted` and `confidence`. Those of a Hugging Face dataset are
        its own rows, unchanged.
        """
        if self.dataset is None:
            raise ValueError(
                "These scores have no dataset, because a pickle leaves it out. "
                "Put it back with dataclasses.replace(scores, dataset=test)."
            )
        wrong, confidence = self.ranked_mistakes()
        ids = [self.samples[position].id for position in wrong]
        if (source := find_source(self.dataset)) is None:
            return cast(Dataset, huggingface_rows.select(self.dataset, ids))
        mistakes = source[ids].with_field("predicted", self.predicted[wrong], overwrite=True)
        return mistakes.with_field("confidence", confidence, overwrite=True)

    def ranked_mistakes(self) -> tuple[Indices, NDArray[np.float64]]:
        """The position in `samples`, and the confidence, of each of `mistakes`.

        :meta private:
        """
        confidence = np.full(self.total, np.nan) if self.confidence is None else self.confidence
        ranked = np.argsort(-confidence, kind="stable")
        wrong = ranked[(self.labels != self.predicted)[ranked]]
        return wrong, confidence[wrong]

    @cached_property
    def per_class(self) -> dict[str, ClassScore]:
        """The scores of each class that occurs or is predicted. An undefined score is 0."""
        occurring = np.union1d(self.labels, self.predicted)
        columns = sklearn_metrics().precision_recall_fscore_support(
            self.labels, self.predicted, labels=occurring, average=None, zero_division=0
        )
        return {
            self.class_names[label]: ClassScore(float(precision), float(recall), float(f1), int(n))
            for label, precision, recall, f1, n in zip(occurring, *columns, strict=True)
        }

    @property
    def macro_precision(self) -> float:
        """The mean precision of the classes in `per_class`."""
        return float(np.mean([score.precision for score in self.per_class.values()]))

    @property
    def macro_recall(self) -> float:
        """The mean recall of the classes in `per_class`, as in scikit-learn's macro average.

        A class that is predicted but has no samples counts as 0. Report `balanced_accuracy`.
        """
        return float(np.mean([score.recall for score in self.per_class.values()]))

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes in `per_class`."""
        return float(np.mean([score.f1 for score in self.per_class.values()]))

    @property
    def confusion(self) -> NDArray[np.int64]:
        """The counts of samples, with a row per true class and a column per predicted class."""
        every = range(len(self.class_names))
        return np.asarray(
            sklearn_metrics().confusion_matrix(self.labels, self.predicted, labels=every)
        )

    @cached_property
    def by_view(self) -> dict[str, Scores]:
        """The scores of the `central` and `side` views. It is empty if samples have no camera."""
        groups = self._positions_by(lambda sample: sample.view)
        return {name: self._part(groups[n]) for n, name in enumerate(VIEW_NAMES) if n in groups}

    @cached_property
    def by_participant(self) -> dict[int, Scores]:
        """The scores of each participant, by number. Their intervals resample reenactments."""
        groups = self._positions_by(lambda sample: sample.participant)
        return {person: self._part(groups[person]) for person in sorted(groups.keys() - {UNKNOWN})}

    @cached_property
    def valence(self) -> Scores:
        """The scores of the same predictions on three classes: positive, neutral and negative."""
        if self.class_names == VALENCE_NAMES:
            return self
        labels, predicted = VALENCES[self.labels], VALENCES[self.predicted]
        return replace(
            self, labels=labels, predicted=predicted, class_names=VALENCE_NAMES, confidence=None
        )

    @property
    def baselines(self) -> dict[str, float]:
        """The task's published accuracies by model. Only the official test split has any."""
        if self.task is None or self.origin is not Origin.REAL or self.class_names != EMOTION_NAMES:
            return {}
        is_comparable = published.is_official_test(self.samples, self.task)
        return dict(published.BASELINES[self.task]) if is_comparable else {}

    @property
    def data(self) -> str:
        """Which data was scored, in words."""
        present = {sample.split for sample in self.samples}
        splits = "+".join(split for split in Split if split in present)
        calibration = "calibrated" if self.is_calibrated else ""
        return ", ".join(filter(None, [self.name, self.origin, splits, calibration]))

    def plot(self, *, normalize: bool = True) -> "Figure":
        """Draw the confusion matrix, and return the matplotlib figure.

        Args:
            normalize: Show per cent of each true class. False shows counts.
        """
        subject = with_task(self.data, self.task)
        title = f"{subject}\naccuracy {self.accuracy:.2%}, {self.total:,} samples"
        return confusion_figure(self.confusion, self.class_names, title, normalize=normalize)

    def to_dict(self) -> dict[str, Any]:
        """Return all scores as plain values, ready for JSON."""
        return _summary(self) | {
            "task": self.task and self.task.value,
            "origin": self.origin.name.lower(),
            "data": self.data,
            "is_calibrated": self.is_calibrated,
            "resample": self.resample.value,
            "baselines": self.baselines,
            **_classes(self),
            "by_view": {view: _summary(part) for view, part in self.by_view.items()},
            "by_participant": {str(n): _summary(part) for n, part in self.by_participant.items()},
            "valence": _summary(self.valence) | _classes(self.valence),
        }

    def __str__(self) -> str:
        return "\n\n".join(map(str, self._tables()))

    def __repr__(self) -> str:
        subject = with_task(self.data, self.task)
        return f"<Scores: accuracy {self.accuracy:.2%} of {self.total:,}; {subject}>"

    def _repr_html_(self) -> str:
        return "\n".join(table.render("html") for table in self._tables())

    def _tables(self) -> list[Table]:
        return [lay_out({"This model": result_of(self)}, ()), *detail_tables(self)]

    def _positions_by(self, key: Callable[[SampleId], Hashable]) -> dict[Any, list[int]]:
        groups = defaultdict(list)
        for position, sample in enumerate(self.samples):
            groups[key(sample)].append(position)
        return dict(groups)

    def _part(self, positions: list[int]) -> Scores:
        samples = tuple(self.samples[position] for position in positions)
        return replace(
            self,
            samples=samples,
            labels=self.labels[positions],
            predicted=self.predicted[positions],
            confidence=None if self.confidence is None else self.confidence[positions],
            resample=Resampling.REENACTMENT if is_one_person(samples) else self.resample,
        )


def detail_tables(scores: Scores) -> list[Table]:
    """Tables to follow one that says which data was scored."""
    confusion = [
        [name, *map(Number.of, row)]
        for name, row in zip(scores.class_names, scores.confusion.tolist(), strict=True)
    ]
    groups = {f"{view.capitalize()} view": part for view, part in scores.by_view.items()}
    groups |= {f"Participant {person}": part for person, part in scores.by_participant.items()}
    group_rows = [[name, *result_of(part).summary()] for name, part in groups.items()]
    is_mixed = scores.resample is Resampling.PARTICIPANT
    group_note = "One participant's interval resamples reenactments." if is_mixed else ""
    tables = [
        Table(UAR_NOTE, ["Class", *CLASS_TITLES], create_class_rows(scores)),
        Table("", ["True \\ predicted", *scores.class_names], confusion),
    ]
    if group_rows:
        tables.append(Table(group_note, ["Group", *SUMMARY_TITLES], group_rows))
    if (valence := scores.valence) is not scores:
        accuracy = ["Accuracy", "", "", percent(valence.accuracy), Number.of(valence.total)]
        rows = [*create_class_rows(valence), accuracy]
        tables.append(Table("", ["Valence", *CLASS_TITLES], rows))
    return tables


def _summary(scores: Scores) -> dict[str, Any]:
    names = (
        "total correct accuracy interval balanced_accuracy macro_precision macro_recall macro_f1"
    )
    return {name: getattr(scores, name) for name in names.split()}


def _classes(scores: Scores) -> dict[str, Any]:
    per_class = {name: score._asdict() for name, score in scores.per_class.items()}
    return {"per_class": per_class, "confusion": scores.confusion.tolist()}


def result_of(first: Scores, *others: Scores) -> Result:
    runs = (first, *others)
    is_right = [run.labels == run.predicted for run in runs]
    occurring = dict.fromkeys(name for run in runs for name in run.per_class)
    return Result(
        task=first.task,
        data=first.data,
        baselines=first.baselines,
        resampled=first.resample.method(first.samples),
        total=first.total,
        accuracies=[run.accuracy for run in runs],
        interval=accuracy_interval(
            first.samples, is_right, first.resample, first.draws, first.seed
        ),
        macro_f1s=[run.macro_f1 for run in runs],
        class_f1s={
            name: [run.per_class[name].f1 if name in run.per_class else 0 for run in runs]
            for name in occurring
        },
    )


def create_class_rows(*runs: Scores) -> list[list[str]]:
    """Return a row for each class, and one of means. A class without samples has no recall."""
    first, rows = runs[0], []
    for name in first.class_names:
        if any(name in run.per_class for run in runs):
            scores = [run.per_class.get(name, ClassScore(0, 0, 0, 0)) for run in runs]
            precisions, recalls, f1s, supports = zip(*scores, strict=True)
            recall = mean_percent(recalls) if supports[0] else ""
            support = Number.of(supports[0])
            rows.append([name, mean_percent(precisions), recall, mean_percent(f1s), support])
    means = [(run.macro_precision, run.balanced_accuracy, run.macro_f1) for run in runs]
    cells = map(mean_percent, zip(*means, strict=True))
    return [*rows, ["Macro mean", *cells, Number.of(first.total)]]


def sklearn_metrics() -> Any:
    with needs_extra("evaluation"):
        from sklearn import metrics
    return metrics
