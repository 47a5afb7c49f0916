"""Lays out the table of results: a row per model, below the published baselines."""

from collections.abc import Sequence
from dataclasses import dataclass

from emohevrdb.evaluation import published
from emohevrdb.evaluation.tables import Number, Table, mean_percent, percent, span
from emohevrdb.spec.tasks import Task

SUMMARY_TITLES = ("Samples", "Accuracy", "95% interval", "Macro F1")


@dataclass(frozen=True, kw_only=True)
class Result:
    """One model's numbers. Each list has an entry per run."""

    task: Task | None
    data: str
    baselines: dict[str, float]
    resampled: str
    total: int
    accuracies: list[float]
    interval: tuple[float, float]
    macro_f1s: list[float]
    class_f1s: dict[str, list[float]]

    def summary(self) -> list[str]:
        accuracy, macro_f1 = mean_percent(self.accuracies), mean_percent(self.macro_f1s)
        return [Number.of(self.total), accuracy, span(self.interval), macro_f1]


def lay_out(results: dict[str, Result], classes: Sequence[str]) -> Table:
    tasks = list(dict.fromkeys(result.task for result in results.values()))
    sources = list(dict.fromkeys(result.data for result in results.values()))
    has_runs = any(len(result.accuracies) > 1 for result in results.values())
    rows: list[dict[str, str]] = []
    cited = []
    for task in tasks:
        of_task = {name: result for name, result in results.items() if result.task == task}
        # A baseline stands only beside models that were all scored on its samples.
        if task and len(sources) == 1 and all(result.baselines for result in of_task.values()):
            rows += _baseline_rows(next(iter(of_task.values())))
            cited.append(task)
        rows += [_row(name, result) for name, result in of_task.items()]

    header = ["Model", "Task", "Runs", *SUMMARY_TITLES, *(f"{c} F1" for c in classes), "Data"]
    is_shown = {"Task": len(tasks) > 1, "Runs": has_runs, "Data": len(sources) > 1}
    header = [title for title in header if is_shown.get(title, True)]
    subject = with_task("; ".join(sources), tasks[0] if len(tasks) == 1 else None)
    spread = ", as mean and sample deviation over runs" if has_runs else ""
    resampled = " or ".join(dict.fromkeys(result.resampled for result in results.values()))
    caption = f"{subject}. Scores in %{spread}; intervals resample {resampled}."
    if cited:
        caption += f" {published.citation(cited)}"
    return Table(caption, header, [[row.get(title, "") for title in header] for row in rows])


def with_task(data: str, task: Task | None) -> str:
    return f"{data}, {task}" if task else data


def _baseline_rows(beside: Result) -> list[dict[str, str]]:
    shared = {"Task": str(beside.task), "Samples": Number.of(beside.total)}
    return [
        shared | {"Model": f"{name} (published)", "Accuracy": percent(accuracy)}
        for name, accuracy in beside.baselines.items()
    ]


def _row(name: str, result: Result) -> dict[str, str]:
    return {
        "Model": name,
        "Task": str(result.task or ""),
        "Runs": Number.of(len(result.accuracies)),
        **dict(zip(SUMMARY_TITLES, result.summary(), strict=True)),
        **{f"{label} F1": mean_percent(f1s) for label, f1s in result.class_f1s.items()},
        "Data": result.data,
    }
