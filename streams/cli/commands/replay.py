"""`sluice replay`."""

import re
from typing import Annotated

import typer

from streams.audit.files import FileJournal
from streams.audit.verdict import KeptHeads, Verified, verify_export
from streams.cli.display import progress, show_json
from streams.cli.history_options import (
    EveryClusterOption,
    FromCheckpointOption,
    FromSeqOption,
    JournalOption,
    since_of,
)
from streams.cli.kafka_options import (
    DEFAULT_BROKERS,
    DEFAULT_PREFIX,
    BrokersOption,
    PrefixOption,
    connect,
)
from streams.cli.terminal import OutputOption, plain, wants_json
from streams.errors import UsageError
from streams.memory import collect_less_often


def command(
    verify: Annotated[
        bool, typer.Option("--verify", help="Exit 1 at the first difference. Required.")
    ] = False,
    head: Annotated[
        list[str] | None,
        typer.Option(metavar="HASH", help="A hash from `sluice journal head` that must be met."),
    ] = None,
    start: FromCheckpointOption = None,
    start_seq: FromSeqOption = None,
    cluster: EveryClusterOption = None,
    file: JournalOption = None,
    output: OutputOption = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Decide the journal again, and compare with what the topics hold. Nothing is written."""
    if not verify:
        raise UsageError("give --verify; to see the outputs, pipe an export into `sluice run -`")
    if not all(re.fullmatch("[0-9a-fA-F]{64}", each) for each in head or ()):
        raise UsageError("--head takes 64 hex digits, as `sluice journal head` prints them")
    collect_less_often()
    since, kept = since_of(start, start_seq), KeptHeads(head or ())
    if file is None:
        from streams.audit.topics import TopicJournal
        from streams.audit.verify import verify_topics

        with (
            TopicJournal(connect(brokers, prefix)) as topics,
            progress("Verifying") as topics.on_progress,
        ):
            found = verify_topics(topics, cluster, since, kept)
    elif since is None:
        with FileJournal(file) as export, progress("Verifying") as export.on_progress:
            found = verify_export(export, cluster, kept)
    else:
        raise UsageError("a file is verified whole; give --from to `sluice journal export` instead")
    kept.require_all_met(found)
    if wants_json(output):
        show_json({"verified": True, "clusters": found})
    else:
        lines = [
            _summary(name, each, "equal" if file is None else "counted")
            for name, each in found.items()
        ]
        print("\n".join(lines) or "The journal is empty.")


def _summary(cluster: str, verified: Verified, outputs_are: str) -> str:
    facts = [
        f"{verified.position - verified.after:,} events intact",
        verified.after and f"from the checkpoint at {verified.after:,}",
        f"{verified.outputs:,} outputs {outputs_are}",
        verified.outputs_expired and f"{verified.outputs_expired:,} expired",
        verified.checkpoints and f"{verified.checkpoints:,} checkpoints equal",
        verified.trusted_head and "the kept head TRUSTED from that checkpoint and not computed",
        verified.releases and f"decided by {' and '.join(verified.releases)}",
    ]
    return (
        plain(f"{cluster}: {', '.join(str(fact) for fact in facts if fact)}")
        + f"\n  head {verified.hash}"
    )
