"""What TFDS says about a task: its name, version, features, citation and licence."""

import os
from typing import Any

import tensorflow_datasets as tfds

from emohevrdb.spec.facts import ViewMode
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import Task
from emohevrdb.tfds.features import feature
from emohevrdb.tfds.splits import SplitInfos

NAME = "emohevrdb"
VERSION = tfds.core.Version("1.0.0")


class _OfflineInfo(tfds.core.DatasetInfo):  # type: ignore[misc]
    @property
    def splits(self) -> Any:
        return SplitInfos(super().splits.values())

    def initialize_from_bucket(self) -> None:
        """TFDS would look this dataset up in Google's storage."""


def dataset_info(
    task: Task, view: ViewMode, folder: str | os.PathLike[str], provenance: Provenance
) -> Any:
    """A `DatasetInfo` for records in `folder`. It knows no splits until they are set or read."""
    inputs = {field.name: field.name for field in task.inputs(view)}
    # Given a builder instead, every worker that unpickles a data source would list the dataset.
    identity = tfds.core.DatasetIdentity(
        name=NAME,
        version=VERSION,
        config_name=task.value,
        data_dir=os.fspath(folder),
        module_name=__package__,
    )
    return _OfflineInfo(
        builder=identity,
        features=tfds.features.FeaturesDict(
            {field.name: feature(field) for field in task.fields(view)}
        ),
        supervised_keys=(inputs if len(inputs) > 1 else next(iter(inputs)), "label"),
        **provenance.info_texts(),
    )
