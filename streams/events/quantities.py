"""Kubernetes quantities, and the exact integers that stand for them.

An *amount* is in bytes for memory and storage, and in thousandths for everything else.
"""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Annotated

import msgspec

from streams.events.base import Invalid, Name, quoted
from streams.events.limits import MAX_AMOUNT, MAX_NUMBER_LENGTH, MAX_RESOURCES

Quantity = Annotated[
    str | int | float,
    msgspec.Meta(description="A Kubernetes quantity from 0 to 2^63 - 1, such as 500m, 4Gi or 2."),
]
Quantities = Annotated[dict[Name, Quantity], msgspec.Meta(max_length=MAX_RESOURCES)]
Amounts = dict[str, int]
Number = int | float

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
MILLI = 1000

_QUANTITY = re.compile(
    r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d+)|([KMGTPE]i|[numkMGTPE]))?", re.ASCII
)
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
# Beyond this power of ten, any digits that fit the length limit are too large, or round up to 1n.
_MAX_EXPONENT = MAX_NUMBER_LENGTH + 30


@lru_cache(maxsize=4096)
def parse_quantity(quantity: Quantity) -> Fraction:
    """The exact value. A float counts as its shortest decimal form, so 0.1 is one tenth."""
    text = str(quantity).strip()
    match = _QUANTITY.fullmatch(text) if len(text) <= MAX_NUMBER_LENGTH else None
    if match is None:
        raise Invalid("", f"{quoted(quantity)} is not a quantity; write it like 500m, 2 or 4Gi")
    digits, exponent, suffix = match.groups()
    power = int(exponent) if exponent else _DECIMAL.get(suffix, 0)
    value = Fraction(digits) * Fraction(10) ** max(-_MAX_EXPONENT, min(power, _MAX_EXPONENT))
    if value < 0:
        raise Invalid("", f"{quoted(quantity)} is negative; an amount is 0 or more")
    if suffix in _BINARY:
        return min(value * _BINARY[suffix], Fraction(MAX_AMOUNT))  # Kubernetes caps these.
    if value > MAX_AMOUNT:
        raise Invalid("", f"{quoted(quantity)} is too large; an amount is at most {MAX_AMOUNT}")
    return value


@lru_cache(maxsize=1024)
def counts_bytes(resource: str) -> bool:
    return resource in (MEMORY, "disk", "ephemeral-storage") or resource.startswith("hugepages-")


@lru_cache(maxsize=4096)
def parse_amount(resource: str, quantity: Quantity) -> int:
    return math.ceil(parse_quantity(quantity) * (1 if counts_bytes(resource) else MILLI))


def parse_amounts(quantities: Mapping[str, Quantity]) -> Amounts:
    """Amounts in name order. Equal inputs share one result, so callers must not change it."""
    return _parse_items(tuple(quantities.items()))


@lru_cache(maxsize=1024)
def _parse_items(items: tuple[tuple[str, Quantity], ...]) -> Amounts:
    amounts = {}
    for resource, quantity in sorted(items):
        try:
            amounts[resource] = parse_amount(resource, quantity)
        except Invalid as error:
            raise Invalid(resource, error.problem) from None
    return amounts


@lru_cache(maxsize=4096)
def to_number(resource: str, amount: int) -> Number:
    """An amount as it goes out: in cores, bytes or devices."""
    unit = 1 if counts_bytes(resource) else MILLI
    whole, rest = divmod(amount, unit)
    # Many JSON libraries refuse an integer past 64 bits.
    return amount / unit if rest or abs(whole) > MAX_AMOUNT else whole


def to_numbers(amounts: Mapping[str, int]) -> dict[str, Number]:
    """In name order, without the zeros."""
    return {name: to_number(name, amount) for name, amount in sorted(amounts.items()) if amount}


def to_decimal(resource: str, amount: int) -> str:
    """An amount as exact text, in cores, bytes or devices. It is also a valid quantity."""
    if counts_bytes(resource):
        return str(amount)
    whole, rest = divmod(amount, MILLI)
    return f"{whole}.{rest:03}".rstrip("0") if rest else str(whole)


@lru_cache(maxsize=4096)
def show_amount(resource: str, amount: int) -> str:
    """An amount for people: `2.5`, or `1.5Gi` to two decimals."""
    if counts_bytes(resource):
        for suffix, size in reversed(_BINARY.items()):
            if amount >= size:
                return f"{amount / size:.2f}".rstrip("0").rstrip(".") + suffix
    return to_decimal(resource, amount)


def show_amounts(amounts: Mapping[str, int]) -> str:
    """Such as `4 cpu, 8Gi memory`."""
    return _show_items(tuple(amounts.items()))


@lru_cache(maxsize=1024)
def _show_items(items: tuple[tuple[str, int], ...]) -> str:
    parts = [f"{show_amount(name, n)} {name}" for name, n in sorted(items) if n]
    return ", ".join(parts) or "nothing"
