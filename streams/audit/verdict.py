"""What a verification finds, and the verification of an export."""

from collections.abc import Iterable

import msgspec

from streams import __version__
from streams.audit.engines import Engines
from streams.audit.files import FileJournal
from streams.audit.history import choose_cluster
from streams.errors import SluiceError


class Difference(SluiceError):
    """The replay decides otherwise than the record says."""

    def __init__(self, cluster: str, position: int, release: str, what: str) -> None:
        upgrade = (
            f". Sluicegate {release} decided this and {__version__} replayed it, so the upgrade "
            f"may be the cause: verify with {release}, or --from a later time"
        )
        where = f"{cluster!r} differs at event {position}"
        super().__init__(f"{where}: {what}{upgrade if release != __version__ else ''}")


class Verified(msgspec.Struct, rename="camel"):
    """One cluster's events after the position `after`, up to `position` and its `hash`."""

    after: int
    position: int
    hash: str
    outputs: int = 0
    outputs_expired: int = 0  # These could not be compared.
    checkpoints: int = 0
    releases: list[str] = []
    trusted_head: str | None = None  # A kept head that only its first checkpoint claims.

    def note_release(self, release: str) -> None:
        if self.releases[-1:] != [release]:
            self.releases.append(release)


class KeptHeads:
    """Hashes that were kept elsewhere. Some chain must pass through each."""

    def __init__(self, hashes: Iterable[str]) -> None:
        self.unmet = {each.lower() for each in hashes}
        self.claimed: dict[
            str, str
        ] = {}  # By cluster: the hash of the checkpoint that it starts at.

    def require_all_met(self, found: dict[str, Verified]) -> None:
        """Anybody can write a checkpoint's hash, so it never vouches for another cluster."""
        for cluster, claim in self.claimed.items():
            if claim in self.unmet and len(found) == 1:
                self.unmet.remove(claim)
                found[cluster].trusted_head = claim
        if self.unmet:
            raise SluiceError(
                f"no verified event has the hash {min(self.unmet)}: history was rewritten or cut "
                "short, or that head is no later than the checkpoint where this began"
            )


def verify_export(
    journal: FileJournal, cluster: str | None, kept: KeptHeads
) -> dict[str, Verified]:
    """An export holds no outputs, but it says how many there were, and that is compared."""
    engines, found = Engines(), dict[str, Verified]()
    wanted = cluster and choose_cluster(journal, cluster)
    for number, envelope, stamp, part in journal.lines():
        name = envelope.cluster
        if stamp is None:
            raise SluiceError(
                f"line {number} of {journal.name} has no hash to verify: it is damaged, or "
                "`sluice journal export` did not write it"
            )
        if wanted and name != wanted:
            continue
        if name not in found:
            found[name] = Verified(stamp.position if part else 0, 0, "")
        verified = found[name]
        verified.position, verified.hash = stamp.position, stamp.hash
        verified.outputs += len(engines.apply(envelope))
        if part:
            kept.claimed[name] = part.hash
        else:
            kept.unmet.discard(stamp.hash)
        if stamp.engine:
            verified.note_release(stamp.engine)
        if stamp.seq is not None and stamp.seq != (seq := engines.by_cluster[name].seq):
            what = f"the export counts {stamp.seq} outputs so far, and the replay {seq}"
            raise Difference(name, stamp.position, (verified.releases or [__version__])[-1], what)
    engines.finish()
    if not found:
        raise SluiceError(f"{journal.name} is empty")
    return found
