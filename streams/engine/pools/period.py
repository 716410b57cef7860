"""`entitlementPeriod`: calculating entitlements at most so often, and storing them between."""

from collections.abc import Mapping

from msgspec.structs import astuple

from streams.engine.context import Context
from streams.engine.rows import Entitlement
from streams.engine.timers import Due
from streams.events.times import parse_duration


class Period:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.ms = parse_duration(context.settings.pools.entitlement_period)

    @property
    def rows(self) -> Mapping[str, Entitlement] | None:
        """The entitlements in force, or None if they follow every change."""
        return self._context.tables.entitlements if self.ms else None

    def settings_changed(self) -> None:
        self.ms = parse_duration(self._context.settings.pools.entitlement_period)
        if not self.ms:
            self.store({})
            self._context.progress.entitlements_ms = None

    def is_due(self) -> bool:
        """Whether to calculate now. If not, a timer makes up for it."""
        context = self._context
        last_ms = context.progress.entitlements_ms
        if last_ms is None or last_ms + self.ms <= context.now_ms:
            return True
        context.timers.set(Due.ENTITLEMENTS, "", last_ms + self.ms)
        return False

    def store(self, calculated: Mapping[str, Entitlement]) -> set[str]:
        """Return the pools whose entitlements changed."""
        context, table = self._context, self._context.tables.entitlements
        context.progress.entitlements_ms = context.now_ms
        context.timers.set(Due.ENTITLEMENTS, "", None)
        for path in sorted(table.keys() - calculated.keys()):
            del table[path]
        changed = set()
        for path, row in calculated.items():
            if path not in table or astuple(table[path]) != astuple(row):
                table[path] = row
                changed.add(path)
        return changed
