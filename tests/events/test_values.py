"""Quantities, durations and times."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.events.base import Invalid
from streams.events.quantities import parse_amount, show_amount, to_decimal
from streams.events.times import format_time, parse_duration, parse_time, show_duration

seeded = settings(derandomize=True, max_examples=500, deadline=None, database=None)


@pytest.mark.parametrize(
    ("resource", "quantity", "amount"),
    [
        ("cpu", "500m", 500),
        ("cpu", 0.1, 100),
        ("cpu", "0.1m", 1),
        ("cpu", "100n", 1),
        ("cpu", " +.5 ", 500),
        ("cpu", "5.", 5000),
        ("cpu", "-0", 0),
        ("cpu", "1E", 10**21),
        ("cpu", "1E3", 10**6),
        ("cpu", "1e-99999999999", 1),
        ("cpu", "0e99999999999", 0),
        ("memory", "100m", 1),
        ("memory", "1.5Gi", 3 << 29),
        ("memory", "9Ei", 2**63 - 1),
        ("hugepages-2Mi", "2k", 2000),
        ("nvidia.com/gpu", 0.5, 500),
    ],
)
def test_quantities_are_exact_and_round_up(resource, quantity, amount):
    assert parse_amount(resource, quantity) == amount


@pytest.mark.parametrize(
    "quantity",
    [
        "",
        "Mi",
        "+",
        "1K",
        "1KB",
        "1 Gi",
        "1e1.5",
        "NaN",
        "1_000",
        "٣",
        -1,
        "-1m",
        2**63,
        "1e99999999",
    ],
)
def test_bad_quantities_are_refused(quantity):
    with pytest.raises(Invalid):
        parse_amount("cpu", quantity)


@pytest.mark.parametrize(
    ("duration", "ms"),
    [("300s", 300_000), ("1h30m", 5_400_000), ("1.5m", 90_000), ("0", 0), ("1µs", 1), (0.1, 100)],
)
def test_durations(duration, ms):
    assert parse_duration(duration) == ms


@pytest.mark.parametrize("duration", ["", "5", "-1s", "1d", "s", -1, 1e30, "9999999h"])
def test_bad_durations_are_refused(duration):
    with pytest.raises(Invalid):
        parse_duration(duration)


@pytest.mark.parametrize(
    "time",
    [
        1767225600.0004,
        "2026-01-01T00:00:00Z",
        "2026-01-01T05:30:00+05:30",
        "2025-12-31t23:59:59.9996z",
    ],
)
def test_times_round_to_the_nearest_millisecond(time):
    assert format_time(parse_time(time)) == "2026-01-01T00:00:00.000Z"


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        (1767225600000, "milliseconds"),
        ("2026-01-01T00:00:00", "no time zone"),
        ("01/02/2026", "not a time"),
        (-1, "out of range"),
    ],
)
def test_ambiguous_times_name_the_cause(time, cause):
    with pytest.raises(Invalid, match=cause):
        parse_time(time)


def test_amounts_for_people():
    assert show_amount("memory", 3 << 29) == "1.5Gi"
    assert show_amount("memory", 100 << 20) == "100Mi"
    assert show_amount("cpu", 10_500) == "10.5"


@seeded
@given(st.integers(0, 2**63 - 1), st.sampled_from(["cpu", "memory"]))
def test_amounts_survive_being_written(amount, resource):
    assert parse_amount(resource, to_decimal(resource, amount)) == amount


@seeded
@given(st.integers(0, 10**12))
def test_durations_and_times_survive_being_written(ms):
    assert parse_duration(show_duration(ms)) == ms
    assert parse_time(format_time(ms)) == ms


@seeded
@given(st.text("0123456789.+-eEKMGimnuhsTZ: ") | st.text() | st.floats() | st.integers())
def test_any_value_parses_or_is_refused(value):
    for parse in (lambda v: parse_amount("cpu", v), parse_duration, parse_time):
        try:
            assert parse(value) >= 0
        except Invalid as error:
            assert len(str(error)) < 250
