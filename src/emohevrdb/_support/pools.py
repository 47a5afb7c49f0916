"""Thread pools that survive a fork, and that a stalled read cannot hold hostage.

At exit, Python waits for the threads of a `ThreadPoolExecutor` for ever, even after Ctrl-C.
"""

import atexit
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

_EXIT_SECONDS = 2
_SIGNAL_CHECK_SECONDS = 0.1

_pools: dict[tuple[int, str, int], Pool] = {}
_all_threads: list[threading.Thread] = []
_this_thread = threading.local()


class Pool:
    def __init__(self, name: str, size: int) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._is_cancelled = False
        for _ in range(size):
            thread = threading.Thread(target=self._serve, name=name, daemon=True)
            thread.start()
            _all_threads.append(thread)

    def submit[T](self, job: Callable[..., T], /, *arguments: Any) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, partial(job, *arguments)))
        return future

    def shutdown(self, *, cancel_futures: bool = False) -> None:
        """The threads end after the jobs that are queued. This never waits for them."""
        self._is_cancelled = cancel_futures
        self._jobs.put(None)

    def _serve(self) -> None:
        _this_thread.is_pooled = True
        while self._run_next():
            pass
        self._jobs.put(None)

    def _run_next(self) -> bool:
        """A function of its own, so that an idle thread holds no job's memory."""
        if (item := self._jobs.get()) is None:
            return False
        future, job = item
        if self._is_cancelled:
            future.cancel()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)
                del item, future, job  # a cycle through the traceback would keep the job's memory
        return True


def pool(purpose: str, size: int) -> Pool:
    # A forked child inherits a pool without its threads, hence the process id in the key.
    key = (os.getpid(), purpose, size)
    if (found := _pools.get(key)) is None:
        new = Pool(f"emohevrdb-{purpose}", size)
        if (found := _pools.setdefault(key, new)) is not new:
            new.shutdown()
    return found


def is_pooled() -> bool:
    return getattr(_this_thread, "is_pooled", False)


def result_of[T](future: Future[T]) -> T:
    """Wait for a job. After Ctrl-C, later work gets new threads, since these may be stalled."""
    try:
        # An endless wait misses a signal that comes just before it, or goes to another thread.
        while not future.done():
            with suppress(TimeoutError):
                future.exception(_SIGNAL_CHECK_SECONDS)
        return future.result()
    except KeyboardInterrupt:
        _retire(cancel=False)
        raise
    finally:
        del future  # it may hold the error, whose traceback holds this frame


def abandon[T](futures: list[Future[T]]) -> None:
    """Cancel the jobs and empty the list, which a failed job's traceback may hold in a cycle."""
    while futures:
        futures.pop().cancel()


def _retire(*, cancel: bool) -> None:
    while _pools:
        _pools.popitem()[1].shutdown(cancel_futures=cancel)


@atexit.register
def _finish() -> None:
    """Give running jobs time to end: a thread cut off inside a decoder can abort the process."""
    _retire(cancel=True)
    deadline = time.monotonic() + _EXIT_SECONDS
    for thread in list(_all_threads):
        thread.join(max(0, deadline - time.monotonic()))
