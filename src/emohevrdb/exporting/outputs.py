"""A safe folder for what a user's own program derives from the dataset."""

from contextlib import AbstractContextManager
from pathlib import Path

from emohevrdb._support.outputs import PathLike, output_path, write_errors
from emohevrdb._support.owned import atomic_file
from emohevrdb.spec.errors import OutputError


class OutputFolder:
    """A folder for your own results, such as weights, which the dataset's licence also covers.

    Create it before training, so that an unusable folder is refused at once.

    Args:
        path: A new or empty local folder. A new one is created for its owner only.

    Raises:
        OutputError: The folder is in use, lies inside a subset, or cannot be created.
    """

    def __init__(self, path: PathLike) -> None:
        self._path = output_path(path)
        if self._path.is_file() or any(self._path.glob("*")):
            raise OutputError(self._path, "is in use", "Choose a new folder.")
        with write_errors(self._path):
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def new_file(self, name: str) -> AbstractContextManager[Path]:
        """Give a `with` block a temporary path to write, which then becomes the file `name`.

        The file appears whole or not at all, is owner-only, and never replaces another.
        """
        return atomic_file(self._path / name)
