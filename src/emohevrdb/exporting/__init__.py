"""Converts a dataset, or a selection of it, to Parquet, `.npz` or CSV, and keeps outputs safe."""

from emohevrdb.exporting.exporter import export
from emohevrdb.exporting.outputs import OutputFolder

__all__ = ["OutputFolder", "export"]
