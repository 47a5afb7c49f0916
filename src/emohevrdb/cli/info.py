"""The command `emohevrdb info`."""

import json

import typer

from emohevrdb.cli.common import AsJson, RootArgument, with_password
from emohevrdb.core.root import DatasetRoot
from emohevrdb.spec.facts import EMOTION_NAMES
from emohevrdb.spec.tasks import Task
from emohevrdb.validation.overview import Overview, describe


def info(root: RootArgument = None, as_json: AsJson = False) -> None:
    """List the subsets, the tasks that they allow, and counts by split and class."""
    overview = with_password(lambda password: describe(DatasetRoot(root, password=password)))
    typer.echo(json.dumps(overview.model_dump(), indent=2) if as_json else _as_text(overview))


def _as_text(overview: Overview) -> str:
    titles = [*EMOTION_NAMES, "  All"]
    lines = [f"{overview.name} at {overview.root}", "", f"{'Reenactments':<14}{' '.join(titles)}"]
    for subset, splits in overview.subsets.items():
        lines.append(subset)
        for split, found in splits.items():
            total = sum(found.reenactments.values())
            counts = [*found.reenactments.values(), total]
            cells = [f"{n:>{len(title)},}" for n, title in zip(counts, titles, strict=True)]
            shortfall = "" if total == found.expected else f" of {found.expected:,} expected"
            lines.append(f"  {split:<12}{' '.join(cells)}{shortfall}")
    lines += ["", "Tasks (each reenactment gives a sample per camera with pixels, one without)"]
    for task in Task:
        sources = " + ".join(overview.tasks.get(task, ()))
        lines.append(f"  {task:<21}{sources or 'not available: a subset is missing'}")
    if overview.problems:
        count = len(overview.problems)
        lines += ["", f"Problems met while counting: {count:,}. `emohevrdb validate` lists them."]
    return "\n".join(lines)
