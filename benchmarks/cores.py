"""How the rate grows with the cores that the process may use. It needs Linux."""

import os
import statistics
import sys
from collections import defaultdict
from dataclasses import replace

import torch

from benchmarks import limits, pytorch
from benchmarks.harness import turn
from benchmarks.work import CORES, Work, recipe

COUNTS = [2**power for power in range(1, CORES.bit_length())]


def table(clips: Work, rounds: int) -> str:
    stills, everywhere = replace(clips, clips=False), sorted(os.sched_getaffinity(0))
    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    loading = pytorch.CHANNELS_LAST | {"device": device}
    readers = {
        "Plain clips": pytorch.loader(clips, loading=loading),
        "Model-ready clips": pytorch.loader(
            clips, loading=loading, example_transform=recipe(clips)
        ),
        "Model-ready stills": pytorch.loader(
            stills, loading=loading, example_transform=recipe(stills)
        ),
    }
    rates = defaultdict(list)
    for count in COUNTS * rounds:
        os.sched_setaffinity(
            0, everywhere[:count]
        )  # a pool of this size starts now, and inherits it
        for title, settings in ({"Decode limit": limits.decode(clips)} | readers).items():
            frames, seconds = turn(settings[""])
            rates[count, title].append(frames / seconds)
            print(f"  {count} cores, {title}: {frames / seconds:,.0f}/s", file=sys.stderr)
    os.sched_setaffinity(0, everywhere)
    titles = ["Decode limit", *readers]
    lines = [f"| Cores | {' | '.join(titles)} |", "|--:" * (len(titles) + 1) + "|"]
    for count in COUNTS:
        medians = (f"{statistics.median(rates[count, title]):,.0f}" for title in titles)
        lines.append(f"| {count} | {' | '.join(medians)} |")
    return "\n".join(lines)
