"""What `prepare` and the builder share: opening a root, and naming what is cached of it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import datasets

from emohevrdb._support.digests import digest
from emohevrdb._support.owned import Cache
from emohevrdb.core.loading import load_splits
from emohevrdb.core.root import DatasetRoot, Root, StorageOptions
from emohevrdb.exporting.folder import fingerprint_of
from emohevrdb.exporting.tasks import chosen_tasks
from emohevrdb.spec.errors import PasswordError
from emohevrdb.spec.facts import View
from emohevrdb.storage.archive import extract_first
from emohevrdb.storage.secrets import Password

_ENCRYPTED = "it is password-protected, and Hugging Face would keep it decrypted in its cache"


class Source:
    """Some tasks of a root, with a fingerprint that changes with the root, any file or option."""

    def __init__(
        self,
        root: Root,
        tasks: str | Iterable[str] | None,
        *,
        view: str | View,
        allow_partial: bool,
        storage_options: StorageOptions,
        password: Password,
    ) -> None:
        try:
            found = DatasetRoot(root, storage_options=storage_options, password=password)
            self.contents = {
                task: load_splits(found, task, view=view, allow_partial=allow_partial)
                for task in chosen_tasks(tasks, found)
            }
        except PasswordError as error:  # the right password would only be refused below
            raise extract_first(error.path, _ENCRYPTED) from None
        parts = [part for splits in self.contents.values() for part in splits.values()]
        if any(part.is_encrypted for part in parts):
            raise extract_first(found.path, _ENCRYPTED)
        self._fingerprint = fingerprint_of(self.contents)
        self._options = (found.path, *self.contents, *(part.view for part in parts))
        served = "all tasks" if tasks is None else ", ".join(self.contents)
        synthetic = " (synthetic)" if any(part.is_synthetic for part in parts) else ""
        self.description = f"{served} of {found.path}{synthetic}"

    def cache(self, parent: Path, content: str, **options: Any) -> Cache:
        # The parent is part of the name, because rows may name files in it.
        source = (parent, content, *self._options)
        description = f"{content} of {self.description}"
        # Short, because an Arrow file's path has the name twice and Windows allows 259 characters.
        state = digest(self._fingerprint, datasets.__version__)[:10]
        return Cache.locate(
            parent, "huggingface", description, source=source, state=state, **options
        )
