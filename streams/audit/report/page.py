"""The report: one file, with no script and nothing to fetch."""

import base64
from collections import Counter
from typing import NamedTuple

import jinja2

from streams import __version__
from streams.audit import figures
from streams.audit.accounts import Account, accounts_of, in_units, limits_of
from streams.audit.ledger import CLUSTER, Ledger, Owner
from streams.audit.report.chargeback import chargeback_csv
from streams.audit.report.charts import Plot
from streams.audit.whatif.comparison import Comparison, WhatIf
from streams.events.quantities import CPU, MEMORY
from streams.events.times import format_time

_OWNERS_PLOTTED = 12  # Of each kind.
_RESOURCES_SHOWN = 6
_EVICTION_BARS = 60
_WIDTH, _HEIGHT = 1100, 160
_LIMIT_NAMES = {"cluster": "capacity", "queue": "nominal quota", "pool": "entitlement"}


class Side(NamedTuple):
    policy: str
    ledger: Ledger
    accounts: dict[Owner, Account]

    def account(self, owner: Owner) -> Account:
        return self.accounts.get(owner) or Account(*owner)

    def usage(self, owner: Owner, resource: str) -> list[float]:
        series = self.ledger.usage.get((owner, resource))
        return [in_units(resource, mean) for mean in series.means()] if series else []


class Report:
    """The template reads its attributes. In a what-if, the baseline is the first of two sides."""

    def __init__(self, cluster: str, subject: Ledger | WhatIf) -> None:
        self.cluster = cluster
        self.comparison: Comparison | None = None
        if isinstance(subject, Ledger):
            ledgers = {"actual": subject}
        else:
            ledgers = {"baseline": subject.baseline, "changed": subject.changed}
            self.comparison = subject.comparison
        self.sides = [Side(name, ledger, accounts_of(ledger)) for name, ledger in ledgers.items()]
        self.period = self.sides[0].ledger.period
        self.owners = list(dict.fromkeys(owner for side in self.sides for owner in side.accounts))
        users = Counter(resource for side in self.sides for _, resource in side.ledger.usage)
        ranked = sorted(users, key=lambda name: (name != CPU, name != MEMORY, -users[name], name))
        self.resources, self.more_resources = ranked[:_RESOURCES_SHOWN], ranked[_RESOURCES_SHOWN:]
        self.columns = min(len(self.resources), 3)
        reasons = Counter(each.reason for side in self.sides for each in side.ledger.evictions)
        self.reasons = [reason for reason, _ in reasons.most_common()]

    def csv(self) -> bytes:
        return chargeback_csv({side.policy: side.accounts.values() for side in self.sides})

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("streams.audit", "report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {
            "seconds": figures.show_seconds,
            "number": figures.show_number,
            "percent": figures.show_percent,
            "with_unit": figures.with_unit,
            "time": lambda ms: format_time(ms)[:19].replace("T", " "),
        }
        return environment.get_template("report.html").render(
            report=self,
            whole=CLUSTER,
            limit_names=_LIMIT_NAMES,
            csv=base64.b64encode(self.csv()).decode(),
            version=__version__,
        )

    def of_kind(self, kind: str) -> list[Owner]:
        return [owner for owner in self.owners if owner.kind == kind]

    def evicted(self, kind: str) -> list[Owner]:
        return [o for o in self.of_kind(kind) if any(s.account(o).evictions for s in self.sides)]

    def busiest(self, kind: str) -> list[Owner]:
        """By their largest share of any resource that the cluster used."""
        side = self.sides[-1]
        whole = side.account(CLUSTER).resource_hours

        def share(owner: Owner) -> float:
            hours = side.account(owner).resource_hours
            return max((hours[name] / whole[name] for name in hours if whole.get(name)), default=0)

        return sorted(self.of_kind(kind), key=share, reverse=True)[:_OWNERS_PLOTTED]

    def longest_wait(self, kind: str) -> float:
        waits = (s.account(o).wait_p95_seconds for s in self.sides for o in self.of_kind(kind))
        return max(waits, default=0) or 1

    def usage_plot(self, owner: Owner, resource: str) -> Plot | None:
        usages = [side.usage(owner, resource) for side in self.sides]
        limits = [limits_of(side.ledger, owner, resource) for side in self.sides]
        if not any(usages):
            return None
        highest = max(max(each, default=0) for each in usages + limits)
        plot = Plot(self.period, highest, _WIDTH // self.columns, _HEIGHT)
        plot.area("used", usages[-1])
        if self.comparison:
            plot.line("baseline", usages[0])
            plot.line("limit baseline", limits[0])
        plot.line("limit", limits[-1])
        return plot

    def waiting_plot(self) -> Plot:
        counts = [side.ledger.waiting.means() for side in self.sides]
        plot = Plot(self.period, max(1, *map(max, counts)), _WIDTH, _HEIGHT)
        plot.area("used", counts[-1])
        if self.comparison:
            plot.line("baseline", counts[0])
        return plot

    def eviction_plot(self, side: Side) -> Plot:
        # Both sides get one scale. Its steps are whole numbers from 4 up.
        highest = max(bar.total() for each in self.sides for bar in self._eviction_bars(each))
        plot = Plot(self.period, max(highest, 4), _WIDTH, _HEIGHT)
        for slot, bar in enumerate(self._eviction_bars(side)):
            low = 0
            for number, reason in enumerate(self.reasons):
                if count := bar[reason]:
                    plot.bar(
                        f"r{number}", slot, _EVICTION_BARS, low, low + count, f"{reason}: {count}"
                    )
                    low += count
        return plot

    def _eviction_bars(self, side: Side) -> list[Counter[str]]:
        bars = [Counter[str]() for _ in range(_EVICTION_BARS)]
        for each in side.ledger.evictions:
            slot = (each.time_ms - self.period.start_ms) * _EVICTION_BARS // self.period.length_ms
            bars[max(0, min(slot, _EVICTION_BARS - 1))][each.reason] += 1
        return bars
