"""Adding and subtracting amounts."""

from collections.abc import Iterable

from streams.events.quantities import Amounts


def add(ledger: Amounts, amounts: Amounts, times: int = 1) -> None:
    """Change `ledger` in place, keeping no zeros. Below zero is a bug, and is never clamped."""
    for resource, amount in amounts.items():
        balance = ledger.get(resource, 0) + amount * times
        if balance > 0:
            ledger[resource] = balance
        elif balance == 0:
            ledger.pop(resource, None)
        else:
            raise AssertionError(f"more {resource} was released than was held")


def total(parts: Iterable[Amounts]) -> Amounts:
    ledger: Amounts = {}
    for part in parts:
        add(ledger, part)
    return ledger
