"""Runs jobs on this process's share of the cores, and ahead of need within a memory budget."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from emohevrdb._support.cores import thread_count
from emohevrdb._support.pools import abandon, is_pooled, pool, result_of
from emohevrdb.spec.facts import FRAMES_PER_CLIP, IMAGE_SHAPE

MAX_BYTES_AHEAD = 512_000_000
_CLIP_BYTES = FRAMES_PER_CLIP * math.prod(IMAGE_SHAPE)


def free_threads() -> int:
    """How many threads a job may be split over: one, if it is itself on the pool."""
    return 1 if is_pooled() else thread_count()


class Work[T]:
    """Jobs running on the pool, and the step that makes one result of them.

    `nbytes` is the memory that the jobs hold until the result is taken.
    """

    _abandon = staticmethod(abandon)  # at exit, `ahead` may be closed after this module's globals

    def __init__(
        self,
        jobs: Sequence[Callable[[], Any]],
        finish: Callable[[list[Any]], T],
        nbytes: int = 0,
        purpose: str = "decode",
    ) -> None:
        executor = pool(purpose, thread_count()) if jobs else None
        self._futures = [executor.submit(job) for job in jobs] if executor else []
        self._finish = finish
        self.nbytes = nbytes

    def __len__(self) -> int:
        return len(self._futures)

    def then[U](self, step: Callable[[T], U]) -> Work[U]:
        """Add a step for the thread that takes the result."""
        return self._finished_by(lambda done: step(self._finish(done)))

    def within(self, context: Callable[[], AbstractContextManager[Any]]) -> Work[T]:
        """Take the steps so far inside a context."""

        def finish(done: list[Any]) -> T:
            with context():
                return self._finish(done)

        return self._finished_by(finish)

    def _finished_by[U](self, finish: Callable[[list[Any]], U]) -> Work[U]:
        following = Work([], finish, self.nbytes)
        following._futures = self._futures
        return following

    def result(self) -> T:
        try:
            # By position, or this frame would hold a failed job, whose traceback holds the frame.
            done = [result_of(self._futures[at]) for at in range(len(self))]
        except BaseException:
            self.cancel()
            raise
        return self._finish(done)

    def cancel(self) -> None:
        """The work is then over, and its result must not be asked for."""
        self._abandon(self._futures)


def run[T](jobs: Sequence[Callable[[], T]], purpose: str = "decode") -> list[T]:
    """Run the jobs, on the pool for that purpose if it helps, and wait for them."""
    if len(jobs) < 2 or free_threads() == 1:
        return [job() for job in jobs]
    return Work[list[T]](jobs, list, purpose=purpose).result()


def ahead[T](started: Iterable[Work[T]]) -> Iterator[Work[T]]:
    """Yield each work once enough has been started behind it to keep every thread busy.

    One more is started, or the threads would run dry while the caller is busy.
    At most `MAX_BYTES_AHEAD` are held, or two works if that is more.
    """
    pending: deque[Work[T]] = deque()
    enough, held = 2 * thread_count(), 0
    try:
        for work in started:
            pending.append(work)
            held += work.nbytes
            while len(pending) > 1 and (
                (len(pending) - 2) * max(len(work), 1) >= enough
                or held + work.nbytes > MAX_BYTES_AHEAD
            ):
                held -= pending[0].nbytes
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        for work in pending:
            work.cancel()


def how_many_at_once(nbytes: int) -> int:
    """The same bound for tf.data, which would otherwise hold one result per visible core."""
    return min(thread_count(), max(2, MAX_BYTES_AHEAD // max(nbytes, 1)))


def in_order[T](function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """`map` on the pool, for jobs that each hold about a decoded clip or less."""
    started = (Work([partial(function, item)], lambda done: done[0], _CLIP_BYTES) for item in items)
    return (work.result() for work in ahead(started))


class PerProcess[T]:
    """A handle that each process opens for itself. Pickles hold only the way to open it."""

    def __init__(self, open_handle: Callable[[], T]) -> None:
        self._open = open_handle
        self._locks: dict[int, threading.Lock] = {}
        self._handles: dict[int, T] = {}

    def get(self) -> T:
        pid = os.getpid()
        if pid not in self._handles:
            with self._locks.setdefault(pid, threading.Lock()):
                if pid not in self._handles:
                    self._handles[pid] = self._open()
        return self._handles[pid]

    def __reduce__(self) -> tuple[Any, ...]:
        return PerProcess, (self._open,)
