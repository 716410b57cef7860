"""Resource-hours as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping

from streams.audit.accounts import Account
from streams.events.quantities import CPU, counts_bytes

_COLUMNS = ("policy", "kind", "name", "resource", "unit", "hours", "hours_lost")


def chargeback_csv(accounts_by_policy: Mapping[str, Iterable[Account]]) -> bytes:
    """With a byte-order mark, without which Excel does not read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    for policy, accounts in accounts_by_policy.items():
        for account in accounts:
            for resource, hours in account.resource_hours.items() if account.name else ():
                names = (policy, account.kind, _inert(account.name), _inert(resource))
                lost = account.work_lost_hours.get(resource, 0)
                writer.writerow([*names, _unit(resource), hours, lost])
    return text.getvalue().encode("utf-8-sig")


def _unit(resource: str) -> str:
    return "GiB" if counts_bytes(resource) else "core" if resource == CPU else "device"


def _inert(name: str) -> str:
    """A spreadsheet runs a cell that starts with `=`, `+`, `-` or `@`, or blanks and then those."""
    return name if name[0].isalnum() or name[0] == "/" else f"'{name}"
