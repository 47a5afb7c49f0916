"""Progress bars, on standard error, for work that turns out to take a while."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(description: str, total: int | None, unit: str, show: bool = True) -> tqdm[Any]:
    is_log = not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        unit_scale=(total or 0) > 9999,
        delay=0.5,
        mininterval=5 if is_log else 0.1,
        disable=not show,
    )
