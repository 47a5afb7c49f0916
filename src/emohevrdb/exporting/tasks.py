"""Reads the `tasks=` option."""

from collections.abc import Iterable

from emohevrdb.core.root import DatasetRoot
from emohevrdb.spec.tasks import Task


def chosen_tasks(tasks: str | Iterable[str] | None, root: DatasetRoot) -> list[Task]:
    """The named tasks in their usual order, or else all that the root can serve."""
    if tasks is None:
        return list(root.tasks)
    named = {Task(task) for task in ([tasks] if isinstance(tasks, str) else tasks)}
    if not named:
        raise ValueError("tasks= is empty. Leave it out to get every task of the dataset.")
    return [task for task in Task if task in named]
