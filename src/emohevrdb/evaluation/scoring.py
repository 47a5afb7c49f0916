"""Scores one model's predictions against a dataset."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from emohevrdb.core.sources import Samples, source_of
from emohevrdb.evaluation import huggingface_rows
from emohevrdb.evaluation.bootstrap import DRAWS
from emohevrdb.evaluation.ids import parse_ids
from emohevrdb.evaluation.labels import LabelOrder
from emohevrdb.evaluation.predictions import Predictions, parse_predictions, require_ids
from emohevrdb.evaluation.published import has_official_test_reenactments
from emohevrdb.evaluation.resampling import Resampling
from emohevrdb.evaluation.scores import Origin, Scores
from emohevrdb.spec.names import SampleId
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import Task


def evaluate(
    dataset: Samples,
    predictions: Predictions,
    *,
    order: str = "released",
    resample: str = "reenactment",
    draws: int = DRAWS,
    seed: int = 0,
) -> Scores:
    """Score a prediction for every sample of a dataset. No pixel is read.

    Args:
        dataset: What `emohevrdb.load` returns, an `EmoHeVRDataset` or `EmotionFolder`, a `Subset`
            of any, or one split from Hugging Face's `load_dataset`.
        predictions: A mapping from sample id, a DataFrame, (id, prediction) pairs, or (id,
            prediction, true label) triples, whose labels are checked against the ids. A prediction
            is a class id, a class name, or seven probabilities or logits, which are read by their
            names if they have any. An id may repeat with its class.
        order: How the model numbers the classes: a `LabelOrder`, such as `fer2013`.
        resample: `reenactment` is the published protocol. `participant` gives intervals that
            describe other people than those scored.
        draws: The number of bootstrap draws for the intervals over reenactments.
        seed: The same seed gives the same intervals.

    Raises:
        PredictionError: An id is missing or unknown, a prediction cannot be read, one id has two
            classes, or a true label contradicts its id.
    """
    if huggingface_rows.are_rows(dataset):
        sample_ids = parse_ids(huggingface_rows.ids_of(dataset))
        task, whose = huggingface_rows.task_of(dataset), huggingface_rows.provenance_of(dataset)
        name, is_calibrated = "the Hugging Face dataset", False
        if whose is None and has_official_test_reenactments(sample_ids):
            whose = Provenance()
    else:
        dataset = source = source_of(dataset)
        sample_ids, task, whose = source.sample_ids(), source.task, source.provenance
        name, is_calibrated = repr(source), source.is_calibrated
    parsed = parse_predictions(predictions, LabelOrder(order), "predictions", sample_ids)
    classes = {id_: prediction.label for id_, prediction in parsed.items()}
    require_ids(classes, [one.id for one in sample_ids], "predictions", name)
    scores = score(sample_ids, classes, task, whose)
    return replace(
        scores,
        draws=draws,
        seed=seed,
        resample=Resampling(resample),
        confidence=np.array([parsed[id_].confidence for id_ in scores.ids]),
        dataset=dataset,
        is_calibrated=is_calibrated,
    )


def score(
    sample_ids: Iterable[SampleId],
    classes: Mapping[str, int],
    task: Task | None,
    whose: Provenance | None,
) -> Scores:
    """Score classes by sample id, once the ids have been checked. An id holds its true label."""
    samples = tuple(sorted(set(sample_ids)))
    labels = np.array([sample.emotion for sample in samples], np.int64)
    predicted = np.array([classes[sample.id] for sample in samples], np.int64)
    name = whose.name if whose else ""
    return Scores(samples, labels, predicted, task, _origin(whose), name=name)


def _origin(whose: Provenance | None) -> Origin:
    if whose is None:
        return Origin.UNVERIFIED
    if whose.is_synthetic:
        return Origin.SYNTHETIC
    return Origin.OTHER if whose.name else Origin.REAL
