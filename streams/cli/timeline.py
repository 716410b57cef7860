"""Outputs as lines for people, and a summary of many."""

from collections import Counter

from rich.console import RenderableType
from rich.text import Text

from streams.cli.display import add_row, table
from streams.cli.terminal import plain
from streams.events import outputs
from streams.events.inputs import DEFAULT_CLUSTER

_VERBS = {
    "gang.admitted": ("admit", "green"),
    "gang.reserved": ("reserve", "cyan"),
    "gang.waiting": ("wait", "yellow"),
    "gang.rejected": ("reject", "magenta"),
    "evict.gang": ("evict", "red"),
    "evict.pod": ("evict pod", "red"),
    "event.rejected": ("bad event", "magenta"),
    "snapshot": ("snapshot", "blue"),
}


def line(output: outputs.Output) -> Text:
    verb, colour = _VERBS[output.type]
    subject, message = _subject_and_message(output)
    cluster = "" if output.cluster == DEFAULT_CLUSTER else f"{plain(output.cluster)} "
    reason = getattr(output, "reason", None)
    return Text.assemble(
        (f"{output.time[:10]} {output.time[11:19]} {cluster}", "dim"),
        (f"{verb:9} ", f"bold {colour}"),
        (f"{plain(subject)} " if subject else "", "bold"),
        (f"{reason}{_qualifier(output)}: " if reason else "", colour),
        plain(message),
    )


def _subject_and_message(output: outputs.Output) -> tuple[str, str]:
    match output:
        case outputs.GangReserved(gang=gang, queue=queue, checks=checks):
            return (
                gang,
                f"It holds quota in {queue}, and waits for {', '.join(checks) or 'its pool'}.",
            )
        case outputs.GangAdmitted(gang=gang, attempt=attempt, message=message) if attempt > 1:
            return gang, f"(attempt {attempt}) {message}"
        case outputs.EvictPod():
            return f"{output.namespace}/{output.name}", output.message
        case outputs.EventRejected():
            return f"#{output.position}", output.message
        case outputs.Snapshot(pools=pools, queues=queues, nodes=nodes):
            counts = f"{len(pools) - 1} pools, {len(queues)} queues, {len(nodes)} nodes"
            return "", f"{counts}; --output json prints it whole."
    return output.gang, output.message


def _qualifier(output: outputs.Output) -> str:
    if not isinstance(output, outputs.EvictGang | outputs.EvictPod):
        return ""
    return " (dry run)" if output.dry_run else f" (retry {output.retry})" if output.retry else ""


class Summary:
    """Counts by type and reason."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, output: outputs.Output) -> None:
        self._counts[output.type, getattr(output, "reason", "")] += 1

    def table(self) -> RenderableType | None:
        rows = table("output", "reason", ">count")
        for kind, (_, colour) in _VERBS.items():
            for (of_kind, reason), count in sorted(self._counts.items()):
                if of_kind == kind:
                    add_row(rows, Text(kind, colour), reason, f"{count:,}")
        return rows if self._counts else None
