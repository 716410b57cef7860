"""`sluice tail`."""

import sys
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any, get_args

import orjson
import typer

from streams.cli.kafka_options import (
    DEFAULT_BROKERS,
    DEFAULT_PREFIX,
    BrokersOption,
    PrefixOption,
    connect,
)
from streams.cli.signals import run_until_signalled
from streams.cli.terminal import OutputOption, plain, wants_json
from streams.errors import UsageError

if TYPE_CHECKING:
    from streams.kafka.connection import Connection
    from streams.kafka.sequencing import OutputRecord

# An output passes if, for each entry, one of these fields matches one of these patterns.
_Filters = Mapping[tuple[str, ...], Sequence[str]]
_Patterns = list[str] | None


def _filter(flag: str, meaning: str) -> Any:
    return typer.Option(flag, metavar="PATTERN", help=meaning, rich_help_panel="Filters")


def command(
    cluster: Annotated[
        str | None, typer.Option(show_default="all", help="Only this cluster.")
    ] = None,
    types: Annotated[_Patterns, _filter("--type", "Such as gang.admitted or 'evict.*'.")] = None,
    names: Annotated[_Patterns, _filter("--name", "A gang, a preemptor or a pod.")] = None,
    queues: Annotated[_Patterns, _filter("--queue", "A ClusterQueue.")] = None,
    pools: Annotated[_Patterns, _filter("--pool", "A pool's path, such as '/ml/*'.")] = None,
    reasons: Annotated[_Patterns, _filter("--reason", "Such as CpuSuppression.")] = None,
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Begin with the oldest that the topics retain.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="How long Kafka may be away.")
    ] = 30,
    output: OutputOption = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Follow decisions, evictions and rejects, until Ctrl-C. A filter may be repeated."""
    _check_types(types or ())
    asked = {
        ("type",): types,
        ("gang", "preemptor", "name", "uid"): names,
        ("queue",): queues,
        ("pool",): pools,
        ("reason",): reasons,
    }
    filters = {fields: patterns for fields, patterns in asked.items() if patterns}
    connection, as_json = connect(brokers, prefix), wants_json(output)
    run_until_signalled(_tail(connection, cluster, filters, from_start, timeout, as_json))


def _check_types(patterns: Sequence[str]) -> None:
    """A misspelt type would look like a quiet cluster."""
    from streams.events.base import did_you_mean
    from streams.events.outputs import Output

    known = [kind.__struct_config__.tag for kind in get_args(Output)]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in known):
            hint = did_you_mean(pattern, known) or f"; use one of {', '.join(known)}"
            raise UsageError(f"--type {pattern!r} matches no output{hint}")


async def _tail(
    connection: "Connection",
    cluster: str | None,
    filters: _Filters,
    from_start: bool,
    timeout_s: float,
    as_json: bool,
) -> None:
    from streams.kafka.feed import open_feed

    async with open_feed(connection, cluster, from_start=from_start, timeout_s=timeout_s) as feed:
        where = f"{connection.prefix} at {connection.brokers}"
        print(f"Following {plain(cluster or 'every cluster')} of {where}", file=sys.stderr)
        while True:
            records = [record for record in await feed.poll() if _passes(record.value, filters)]
            (_print_json if as_json else _print_timeline)(records)


def _passes(value: bytes, filters: _Filters) -> bool:
    output = orjson.loads(value) if filters else {}
    return all(
        any(fnmatchcase(output.get(field) or "", p) for field in fields for p in patterns)
        for fields, patterns in filters.items()
    )


def _print_json(records: Sequence["OutputRecord"]) -> None:
    sys.stdout.buffer.writelines(record.value + b"\n" for record in records)
    sys.stdout.buffer.flush()


def _print_timeline(records: Sequence["OutputRecord"]) -> None:
    import rich

    from streams.cli.timeline import line
    from streams.kafka.following import Opaque, read_output

    for output in map(read_output, records):
        if isinstance(output, Opaque):
            print(plain(output.json.decode(errors="replace")), flush=True)
        else:
            rich.get_console().print(line(output), soft_wrap=True)
