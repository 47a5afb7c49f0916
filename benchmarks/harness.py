"""Keeps each reader in a process of its own, and times them in turns."""

import multiprocessing
import statistics
import sys
import time
import warnings
from importlib import import_module
from multiprocessing.connection import Connection

from benchmarks.work import Epoch, Work

TRIAL_SECONDS = 2
TRIAL_BATCHES = 16  # workers deliver in bursts
TURN_SECONDS = 1
# Quick comparisons go on for more rounds, because one short turn is at the mercy of the machine.
SECONDS_PER_READER_AND_ROUND = 2


def compare(readers: dict[str, str], work: Work, rounds: int, pause: float) -> dict[str, dict]:
    """Per title, the median rate of the reader that `module.function` makes, and its range."""
    context = multiprocessing.get_context("spawn")
    pipes, processes, results = {}, [], {}
    try:
        for title, reader in readers.items():
            pipes[title], theirs = context.Pipe()
            processes.append(context.Process(target=_serve, args=(reader, work, theirs)))
            processes[-1].start()
            theirs.close()
            results[title] = {"setting": pipes[title].recv(), "rates": []}
        end = time.perf_counter() + SECONDS_PER_READER_AND_ROUND * len(readers) * rounds
        while rounds > 0 or time.perf_counter() < end:
            rounds -= 1
            for title, pipe in pipes.items():
                time.sleep(pause)
                pipe.send(True)
                count, seconds = pipe.recv()
                results[title]["count"] = count
                results[title]["rates"].append(count / seconds)
                print(f"  {title}: {count / seconds:,.0f}/s, {seconds:.3f} s", file=sys.stderr)
    finally:
        for pipe in pipes.values():
            pipe.close()
        for process in processes:
            process.join()
    return {
        title: found | {"rate": statistics.median(found["rates"])}
        for title, found in results.items()
    }


def _serve(reader: str, work: Work, pipe: Connection) -> None:
    multiprocessing.set_start_method("fork", force=True)  # workers start soonest this way
    warnings.filterwarnings("ignore", "This DataLoader will create")  # more workers than cores
    sys.stdout = sys.stderr  # only the tables go to the output
    module, function = reader.split(".")
    make_settings = getattr(import_module(f"benchmarks.{module}"), function)
    # The trial also warms up the file cache, workers and compilers.
    best, epoch = max(make_settings(work).items(), key=lambda setting: _trial(setting[1]))
    pipe.send(best)
    try:
        while pipe.recv():
            pipe.send(turn(epoch))
    except EOFError:
        return


def _trial(epoch: Epoch) -> float:
    start, total, batches = None, 0, 0
    while True:
        for count in epoch():
            total += count if start else 0
            start = start or time.perf_counter()
            batches += 1
            if batches > TRIAL_BATCHES and time.perf_counter() - start > TRIAL_SECONDS:
                return total / (time.perf_counter() - start)
        if not total:
            return 0.0  # work in one piece has no settings to compare


def turn(epoch: Epoch) -> tuple[int, float]:
    """The size and mean time of whole epochs, repeated until the clock can be trusted."""
    start, counts = time.perf_counter(), []
    while time.perf_counter() - start < TURN_SECONDS:
        counts.append(sum(epoch()))
    return counts[0], (time.perf_counter() - start) / len(counts)
