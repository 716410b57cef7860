"""Each leaf's timer: it runs while the leaf has excess, and evicts when it fires."""

from collections.abc import Iterable, Mapping

from streams.engine.budget import Budget
from streams.engine.context import Context
from streams.engine.outcomes import Outcomes
from streams.engine.pools.entitlements import Entitlements
from streams.engine.pools.leaf import Leaf
from streams.engine.pools.preemption import excess, overdraft, victims
from streams.engine.rows import GangEviction
from streams.engine.timers import Due
from streams.events.times import parse_duration


class ExcessWatch:
    def __init__(
        self, context: Context, leaves: Mapping[str, Leaf], budget: Budget, outcomes: Outcomes
    ) -> None:
        self._context, self._leaves = context, leaves
        self._budget, self._outcomes = budget, outcomes
        self._wait_ms = parse_duration(context.settings.pools.over_entitlement_for)
        self.overdrawn: set[str] = set()  # Only these can gain or lose excess by a shortage alone.

    def look_at(self, paths: Iterable[str], entitled: Entitlements, *, may_start: bool) -> None:
        timers, evicting = self._context.timers, self._context.settings.pools.preemption
        for path in paths:
            leaf = self._leaves.get(path)
            over = leaf is not None and self.is_overdrawn(leaf, entitled)
            if not over and path not in self.overdrawn:
                continue
            (self.overdrawn.add if over else self.overdrawn.discard)(path)
            if not (leaf and over and evicting and self._has_excess(leaf, entitled)):
                timers.set(Due.POOL, path, None)
                self._budget.cancel(Due.POOL, path)
            elif may_start and not self._is_running(path):
                timers.set(Due.POOL, path, self._context.now_ms + self._wait_ms)

    def fire(self, leaf: Leaf, entitled: Entitlements) -> None:
        for gang, reason, message in list(victims(leaf, entitled, self._wait_ms)):
            eviction = GangEviction(reason, message, None, self._context.now_ms)
            self._outcomes.preempt(gang, eviction, (Due.POOL, leaf.path))

    def settings_changed(self) -> None:
        """A running timer keeps its start."""
        context, before_ms = self._context, self._wait_ms
        self._wait_ms = parse_duration(context.settings.pools.over_entitlement_for)
        for path in self.overdrawn:
            if (due_ms := context.timers.get(Due.POOL, path)) is not None:
                due_ms += self._wait_ms - before_ms
                context.timers.set(Due.POOL, path, max(due_ms, context.now_ms))

    @staticmethod
    def is_overdrawn(leaf: Leaf, entitled: Entitlements) -> bool:
        return bool(
            overdraft(leaf, entitled, slack=False)
            or (leaf.staying_slack and overdraft(leaf, entitled, slack=True))
        )

    @staticmethod
    def _has_excess(leaf: Leaf, entitled: Entitlements) -> bool:
        return bool(excess(leaf, entitled, slack=False) or excess(leaf, entitled, slack=True))

    def _is_running(self, path: str) -> bool:
        running = self._context.timers.get(Due.POOL, path) is not None
        return running or self._budget.holds(Due.POOL, path)
