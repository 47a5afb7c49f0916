"""What the machine can do at best, with nothing to read, shuffle or hand over."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import simplejpeg

from benchmarks.work import CORES, Settings, Work

SHAPE = (224, 224, 3)


def decode(work: Work) -> Settings:
    """simplejpeg on all cores, from memory into a reused buffer."""
    jpegs = [Path(path).read_bytes() for paths, _ in work.samples() for path in paths]
    cores = os.process_cpu_count()
    pool = ThreadPoolExecutor(cores)

    def share(core: int) -> int:
        buffer = np.empty(SHAPE, np.uint8)
        for jpeg in jpegs[core::cores]:
            simplejpeg.decode_jpeg(jpeg, buffer=buffer)
        return len(jpegs[core::cores])

    return {"": lambda: [sum(pool.map(share, range(cores)))]}


def copy(work: Work) -> Settings:
    """One copy of decoded pixels on all cores, into a reused batch."""
    pixels = np.ones((len(work.samples()), work.length, *SHAPE), np.uint8)
    order = np.random.default_rng(0).permutation(len(pixels))
    batches = np.ones((CORES, work.batch_size, *pixels.shape[1:]), np.uint8)
    pool = ThreadPoolExecutor(CORES)

    def share(core: int) -> int:
        for slot, sample in enumerate(order[core::CORES]):
            batches[core, slot % work.batch_size] = pixels[sample]
        return len(order[core::CORES]) * work.length

    return {"": lambda: [sum(pool.map(share, range(CORES)))]}
