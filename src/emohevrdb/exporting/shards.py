"""Cuts a split into the consecutive parts that a stream shuffles and deals out to workers."""

from itertools import pairwise

# Divides evenly among 2, 4, 8 or 16 workers.
SHARDS = 32


def shards(samples: int) -> list[range]:
    """The positions in each part. No part is empty, and their sizes differ by one at most."""
    count = min(SHARDS, samples)
    bounds = (samples * number // count for number in range(count + 1))
    return [range(start, stop) for start, stop in pairwise(bounds)]
