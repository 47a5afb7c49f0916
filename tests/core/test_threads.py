"""Jobs on the pool give all their results, or an error."""

import pytest

from emohevrdb._support.threads import Work


@pytest.mark.parametrize("kind", [ValueError, StopIteration])
def test_a_failed_job_never_gives_a_part_of_the_results(kind):
    def fail():
        raise kind("in the second job")

    with pytest.raises(kind, match="in the second job"):
        Work([int, fail, int], list).result()
