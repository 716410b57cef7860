"""The benchmarks by name, and running them."""

import os
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import mean

from streams.memory import collect_less_often
from tests.benchmarks import (
    behind,
    flat,
    growth,
    kueue,
    latency,
    pool_trees,
    recorded,
    scaling,
    takeover,
    throughput,
)
from tests.benchmarks.lab import Lab
from tests.benchmarks.results import Outcome, Row

BENCHMARKS = {
    "1": kueue.baseline,
    "2": kueue.large_scale,
    "3": throughput.run,
    "4": latency.run,
    "5": recorded.run,
    "6": pool_trees.run,
    "7": growth.run,
    "8": takeover.run,
    "scaling": scaling.run,
    "behind": behind.run,
    "flat": flat.run,
}
INPUTS = {
    "2": kueue.inputs,
    "3": throughput.inputs,
    "5": recorded.inputs,
    "6": pool_trees.inputs,
    "7": growth.inputs,
}


def measure(lab, name, runs, profile=False):
    """Only the first run is profiled. A run that gives up stands alone, and is not repeated."""
    began, figures, loads = time.monotonic(), [], []
    runs = 1 if name == "flat" else runs  # It times nothing, and its input is always the same.
    for run in range(1, runs + 1):
        lab.profiling = profile and run == 1
        figures.append(list(BENCHMARKS[name](lab)))
        loads.append(os.getloadavg()[0])
        ratios = ", ".join(f"{figure.ratio:.3g}" for figure in figures[-1])
        print(
            f"{name}, run {run}, after {time.monotonic() - began:.0f} s: {ratios}", file=sys.stderr
        )
        if any(figure.gave_up for figure in figures[-1]):
            figures = figures[-1:]
            break
    lab.forget()
    rows = [Row.of(name, same) for same in zip(*figures, strict=True)]
    return Outcome(name, rows, len(figures), time.monotonic() - began, mean(loads))


def measure_all(lab, names, runs, profile):
    """Yields each outcome, or None for one that failed.

    `flat` runs in the processor time that benchmark 1 leaves idle.
    """
    if {"1", "flat"} <= set(names):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            alongside = pool.submit(_measure_flat_politely, lab.scale)
            yield _unless_failed(measure, lab, "1", runs, profile)
            yield _unless_failed(alongside.result)
        names = [name for name in names if name not in ("1", "flat")]
    for name in names:
        yield _unless_failed(measure, lab, name, runs, profile)


def _unless_failed(function, *arguments):
    try:
        return function(*arguments)
    except Exception:
        traceback.print_exc()
        return None


def _measure_flat_politely(scale):
    os.nice(19)
    collect_less_often()
    with Lab(scale) as lab:
        return measure(lab, "flat", runs=1)
