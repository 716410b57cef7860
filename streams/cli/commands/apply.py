"""`sluice apply`."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, NamedTuple

import msgspec
import orjson
import typer

from streams.cli.kafka_options import (
    DEFAULT_BROKERS,
    DEFAULT_PREFIX,
    BrokersOption,
    PrefixOption,
    connect,
)
from streams.cli.terminal import OutputOption, plain, wants_json
from streams.errors import UsageError

if TYPE_CHECKING:
    from streams.audit.rehearsal import Rehearsal
    from streams.events.decode import Envelope
    from streams.kafka.connection import Connection


class _Manifest(NamedTuple):
    where: str
    envelope: "Envelope"


def command(
    files: Annotated[
        list[str],
        typer.Option("--filename", "-f", metavar="FILE", help="Manifests; - is standard input."),
    ],
    cluster: Annotated[
        str | None, typer.Option(show_default="default", help="The cluster to change.")
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Send nothing; show whom it would admit or evict now."),
    ] = False,
    timeout: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="How long to wait for a worker.")
    ] = 20,
    output: OutputOption = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Send manifests, and report each as accepted or rejected. Exit 1 if any is rejected."""
    manifests = _read(files, cluster)
    connection, as_json = connect(brokers, prefix), wants_json(output)
    if dry_run:
        rejections = _rehearse(connection, manifests, as_json)
    else:
        rejections = asyncio.run(_apply(connection, manifests, timeout, as_json))
    raise typer.Exit(1 if rejections else 0)


def _read(files: Sequence[str], cluster: str | None) -> list[_Manifest]:
    from streams.cli.sources import check_sources, read_sources
    from streams.events.inputs import ConfigApplied, ConfigDeleted

    check_sources(files, cluster)
    manifests = []
    for where, envelope in read_sources(files, cluster):
        if not isinstance(envelope.event, ConfigApplied | ConfigDeleted | None):
            raise UsageError(f"{where} is an event and no manifest; send it with `sluice publish`")
        manifests.append(_Manifest(where, envelope))
    if not manifests:
        raise UsageError(f"there is no manifest in {', '.join(files)}")
    return manifests


async def _apply(
    connection: "Connection", manifests: Sequence[_Manifest], timeout_s: float, as_json: bool
) -> int:
    from streams.kafka.verdicts import verdicts

    rejections = 0
    async for n, rejection in verdicts(connection, [m.envelope for m in manifests], timeout_s):
        _report(manifests[n], rejection, as_json)
        rejections += rejection is not None
    return rejections


def _rehearse(connection: "Connection", manifests: Sequence[_Manifest], as_json: bool) -> int:
    from streams.audit.rehearsal import rehearse
    from streams.audit.topics import TopicJournal

    rejections = 0
    with TopicJournal(connection) as journal:
        for cluster in dict.fromkeys(manifest.envelope.cluster for manifest in manifests):
            own = [manifest for manifest in manifests if manifest.envelope.cluster == cluster]
            now_ms = time.time_ns() // 1_000_000
            rehearsal = rehearse(journal, cluster, [m.envelope for m in own], now_ms)
            for manifest, rejection in zip(own, rehearsal.rejections, strict=True):
                _report(manifest, rejection, as_json, dry_run=True)
                rejections += rejection is not None
            (_effects_as_json if as_json else _effects_as_text)(rehearsal)
    return rejections


def _effects_as_json(rehearsal: "Rehearsal") -> None:
    """Wrapped, so that no script can take one for a real command."""
    for when, outputs in (("now", rehearsal.at_once), ("later", rehearsal.later)):
        for output in outputs:
            print(msgspec.json.encode({"when": when, "would": output, "dryRun": True}).decode())


def _effects_as_text(rehearsal: "Rehearsal") -> None:
    import rich

    from streams.cli.timeline import line

    if not (rehearsal.at_once or rehearsal.later):
        print("\nNobody would be admitted or evicted.")
    headings = ("At once:", "Later, unless something else changes:")
    for heading, outputs in zip(headings, (rehearsal.at_once, rehearsal.later), strict=True):
        if outputs:
            print(f"\n{heading}", flush=True)
            rich.get_console().print(*map(line, outputs), sep="\n", soft_wrap=True)


def _report(
    manifest: _Manifest, rejection: str | None, as_json: bool, dry_run: bool = False
) -> None:
    kind, name = _identity(manifest.envelope)
    result = "accepted" if rejection is None else "rejected"
    if as_json:
        fields = {"result": result, "kind": kind, "name": name, "message": rejection}
        fields |= {"cluster": manifest.envelope.cluster, "source": manifest.where}
        stated = {field: value for field, value in fields.items() if value is not None}
        print(orjson.dumps(stated | {"dryRun": dry_run}).decode(), flush=True)
        return
    subject = f"{kind} {name}" if kind else "manifest"
    cause = f": {manifest.where}: {rejection}" if rejection else ""
    print(plain(f"{subject} {result}{' (dry run)' * dry_run}{cause}"), flush=True)


def _identity(envelope: "Envelope") -> tuple[str | None, str | None]:
    """Its kind and name, which even an invalid manifest tends to have."""
    with suppress(orjson.JSONDecodeError, LookupError, TypeError):
        manifest = orjson.loads(envelope.raw)["object"]
        return str(manifest["kind"])[:80], str(manifest["metadata"]["name"])[:600]
    return None, None
