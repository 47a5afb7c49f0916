"""Compares what two subsets hold of the same reenactments.

The authors made the subsets in separate runs, and never compared them. So only a difference that
rounding or another crop cannot explain is a problem.
"""

import numpy as np

from emohevrdb.core.activations import ROUNDING_ERROR
from emohevrdb.core.checks import match
from emohevrdb.spec.errors import RESTORE, MismatchError, OnProblem
from emohevrdb.spec.facts import ACTIVATION_NAMES
from emohevrdb.validation.contents import Contents

# The mean difference of two thumbnails, in levels of 255, above which they show different scenes.
_ANOTHER_PICTURE = 40


def check_agreement(left: Contents, right: Contents, on_problem: OnProblem) -> list[str]:
    """Report what disagrees, and return the items of `left` that differ only slightly."""
    first, second = left.listing, right.listing
    pairs = np.array(match(first, second, on_problem), np.intp).reshape(-1, 2)
    if first.subset.has_images != second.subset.has_images:
        return []
    whole_clips = first.subset.is_dynamic and second.subset.is_dynamic
    if whole_clips:  # `match` has reported those whose frames cannot be paired
        same_times = first.timestamps_ms[pairs[:, 0]] == second.timestamps_ms[pairs[:, 1]]
        pairs = pairs[same_times.all(axis=1)]
    left_values, right_values = (
        contents.compared(whole_clips)[items]
        for contents, items in zip((left, right), pairs.T, strict=True)
    )
    distances = abs(left_values - right_values)  # NaN marks damage that is reported already
    slight = []
    for pair in np.flatnonzero((distances > 0).any(axis=(1, 2))).tolist():
        item, other = first.describe(pairs[pair, 0]), second.describe(pairs[pair, 1])
        if first.subset.has_images and distances[pair, 0, 1:].mean() > _ANOTHER_PICTURE:
            cause = f"it shows another picture than the labelled frame of {other}"
        elif not first.subset.has_images and (distances[pair] > ROUNDING_ERROR).any():
            frame, channel = np.argwhere(distances[pair] > ROUNDING_ERROR)[0]
            which = f"frame {frame}" if whole_clips else "the labelled frame"
            here, there = left_values[pair, frame, channel], right_values[pair, frame, channel]
            name = ACTIVATION_NAMES[channel]
            cause = f"{name} of {which} is {here:.9g}, but {there:.9g} in {other}"
        else:
            slight.append(item)
            continue
        on_problem(MismatchError(item, cause, RESTORE))
    return slight
