"""Scores and comparisons by the published protocol, training helpers and annotator agreement."""

from emohevrdb.evaluation.annotations import (
    Agreement,
    Annotations,
    cohen_kappa,
    fleiss_kappa,
    read_annotations,
)
from emohevrdb.evaluation.comparison import Comparison, Overlap, compare, comparison_table
from emohevrdb.evaluation.folds import participant_folds
from emohevrdb.evaluation.labels import LabelOrder, convert_labels, convert_probabilities
from emohevrdb.evaluation.prediction_csv import read_predictions
from emohevrdb.evaluation.predictions import PredictionError
from emohevrdb.evaluation.resampling import Resampling
from emohevrdb.evaluation.runs import class_table, results_table
from emohevrdb.evaluation.scores import ClassScore, Origin, Scores
from emohevrdb.evaluation.scoring import evaluate
from emohevrdb.evaluation.tables import Table
from emohevrdb.evaluation.training import (
    Standardizer,
    class_weights,
    mixing_weights,
    sample_weights,
)

__all__ = [
    "Agreement",
    "Annotations",
    "ClassScore",
    "Comparison",
    "LabelOrder",
    "Origin",
    "Overlap",
    "PredictionError",
    "Resampling",
    "Scores",
    "Standardizer",
    "Table",
    "class_table",
    "class_weights",
    "cohen_kappa",
    "compare",
    "comparison_table",
    "convert_labels",
    "convert_probabilities",
    "evaluate",
    "fleiss_kappa",
    "mixing_weights",
    "participant_folds",
    "read_annotations",
    "read_predictions",
    "results_table",
    "sample_weights",
]
