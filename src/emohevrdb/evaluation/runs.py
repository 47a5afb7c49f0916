"""Puts several models, and several runs of each, into one table, if they belong together."""

from collections.abc import Iterable, Mapping, Sequence

from emohevrdb.evaluation.results import lay_out, with_task
from emohevrdb.evaluation.scores import CLASS_TITLES, UAR_NOTE, Scores, create_class_rows, result_of
from emohevrdb.evaluation.tables import Table


def results_table(
    models: Mapping[str, Scores | Sequence[Scores]], *, per_class: bool = False
) -> Table:
    """Make a table with each model's accuracy, interval and macro F1.

    The published baselines stand above the models to which they apply, and the caption cites them.

    Args:
        models: The scores of each model, by the name to show. Several runs of a model on the same
            samples show as their mean and sample deviation, with the interval of that mean.
        per_class: Add a column for each class's F1.
    """
    if not models:
        raise ValueError("Name at least one model: {'My model': scores}.")
    runs = {str(name): _runs(str(name), given) for name, given in models.items()}
    first, *others = [scores for of_model in runs.values() for scores in of_model]
    if any(scores.class_names != first.class_names for scores in others):
        raise ValueError("Scores of emotions and of valence need a table each.")
    if any(scores.resample != first.resample for scores in others):
        raise ValueError("Intervals over reenactments and over participants need a table each.")
    results = {name: result_of(*of_model) for name, of_model in runs.items()}
    return lay_out(results, first.class_names if per_class else ())


def class_table(scores: Scores | Sequence[Scores]) -> Table:
    """Make a table with the precision, recall and F1 of each class, and their means.

    Args:
        scores: One model's scores. Several runs show as their mean and sample deviation.
    """
    runs = _runs("class_table", scores)
    spread = f", as mean and sample deviation over {len(runs)} runs" if len(runs) > 1 else ""
    caption = f"{with_task(runs[0].data, runs[0].task)}. Scores in %{spread}. {UAR_NOTE}"
    return Table(caption, ["Class", *CLASS_TITLES], create_class_rows(*runs))


def _runs(name: str, given: Scores | Sequence[Scores]) -> list[Scores]:
    runs = list(given) if isinstance(given, Iterable) else [given]
    if not runs or not all(isinstance(run, Scores) for run in runs):
        raise TypeError(f"{name} needs a result of emohevrdb.evaluate, or a list of them.")
    if len({(run.samples, run.task, run.data, run.class_names) for run in runs}) > 1:
        raise ValueError(
            f"The runs of {name} differ in their task, classes or samples. Score the predictions "
            "of all folds together, as one run."
        )
    return runs
