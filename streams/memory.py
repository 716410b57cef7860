"""Tuning Python's garbage collector for a process that holds a cluster's state."""

import gc


def collect_less_often() -> None:
    """The state is large, long-lived and nearly free of cycles, so walking it is mostly waste."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
