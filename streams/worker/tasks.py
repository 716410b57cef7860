"""Coroutines that stand or fall together."""

import asyncio
from collections.abc import Coroutine
from typing import Any


def cancel_until_done(task: asyncio.Task[Any], patience_s: float) -> None:
    """aiokafka swallows a cancellation that arrives while it ends a task of its own."""
    if task.cancel():
        asyncio.get_running_loop().call_later(patience_s, cancel_until_done, task, patience_s)


async def run_together(*coroutines: Coroutine[Any, Any, object], patience_s: float = 15) -> None:
    """When the first one ends, give the others `patience_s` to clean up, and end as it did.

    Unlike a `TaskGroup` this raises the exception itself, so that callers can tell failures apart.
    """
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            cancel_until_done(task, patience_s)
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()
