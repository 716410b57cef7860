"""Quantities and durations, in the few spellings that the generator uses."""

from collections import Counter
from fractions import Fraction
from functools import cache


@cache
def amount(resource, quantity):
    text = str(quantity)
    for suffix, factor in (("m", Fraction(1, 1000)), ("Gi", 2**30), ("", 1)):
        if text.endswith(suffix):
            units = Fraction(text.removesuffix(suffix)) * factor
            return int(units if resource == "memory" else units * 1000)
    raise AssertionError(quantity)


def amounts(quantities):
    return +Counter({resource: amount(resource, q) for resource, q in quantities.items()})


def millis(seconds):
    return round(seconds * 1000)
