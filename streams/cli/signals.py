"""For commands that keep running until SIGINT or SIGTERM.

After the first signal the others are ignored, so that nothing cuts the cleaning up short.
"""

import asyncio
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """Cancel `work` at a signal, and return once it has cleaned up."""

    async def run() -> bool:
        task = asyncio.create_task(work)
        loop = asyncio.get_running_loop()
        for number in _SIGNALS:
            loop.add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        with suppress(asyncio.CancelledError):
            await task
        return task.cancelled()

    if asyncio.run(run()):
        _ignore_signals()


@contextmanager
def until_signalled() -> Iterator[None]:
    """Leave a block of blocking code at a signal."""

    def interrupt(*_: object) -> None:
        _ignore_signals()
        raise KeyboardInterrupt

    for number in _SIGNALS:
        signal.signal(number, interrupt)
    with suppress(KeyboardInterrupt):
        yield


def _ignore_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
