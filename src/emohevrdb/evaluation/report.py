"""What `emohevrdb evaluate` reports: the scores of the models in some files, and comparisons."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from emohevrdb._support.owned import atomic_file
from emohevrdb.evaluation.comparison import compare, comparison_table
from emohevrdb.evaluation.files import Model
from emohevrdb.evaluation.resampling import Resampling
from emohevrdb.evaluation.runs import results_table
from emohevrdb.evaluation.scores import Scores, detail_tables
from emohevrdb.evaluation.tables import Format


class Report:
    """Each model's scores, and a comparison of each pair."""

    def __init__(
        self, models: Sequence[Model], scores: Sequence[Scores], resample: Resampling, seed: int
    ) -> None:
        self._models = models
        self._scores = {
            model.name: replace(result, resample=resample, seed=seed)
            for model, result in zip(models, scores, strict=True)
        }
        self._comparisons = {
            (a, b): compare(self._scores[a], self._scores[b], seed=seed)
            for a, b in combinations(self._scores, 2)
        }

    def to_dict(self) -> dict[str, Any]:
        models = [
            {"name": model.name, "file": model.path, "column": model.column, "order": model.order}
            | self._scores[model.name].to_dict()
            for model in self._models
        ]
        comparisons = [
            {"a": a, "b": b, **result.to_dict()} for (a, b), result in self._comparisons.items()
        ]
        return {"models": models, "comparisons": comparisons}

    def render(self, format: Format, *, per_class: bool) -> str:
        tables = [results_table(self._scores, per_class=per_class)]
        if self._comparisons:
            tables.append(comparison_table(self._comparisons))
        elif format is Format.TEXT:
            tables += detail_tables(*self._scores.values())
        return "\n\n".join(table.render(format) for table in tables)

    def save_confusion(self, path: Path, *, overwrite: bool) -> None:
        """Draw the confusion matrix of the only model."""
        (scores,) = self._scores.values()
        with atomic_file(path, overwrite=overwrite) as staged:
            scores.plot().savefig(staged, dpi=150, format=path.suffix[1:] or "png")
