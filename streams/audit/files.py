"""History from an export, or from any file of events."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from streams.audit.checkpoint_lines import Assembler, Part, part_in
from streams.audit.event_lines import Stamp, decided_bytes, split_stamp
from streams.audit.history import Journal, Mark
from streams.audit.state import engine_from
from streams.engine import Engine
from streams.events.decode import Envelope
from streams.events.files import Converter, as_applied, read_events
from streams.kafka.formats import Damaged
from streams.kafka.journal import GENESIS, link


class Line(NamedTuple):
    number: int
    envelope: Envelope
    stamp: Stamp | None  # If it is an export's.
    part: Part | None  # If it is a checkpoint's, and so no event.


class FileJournal(Journal):
    """Each reading starts from the top of the file. `-` is standard input."""

    def __init__(self, path: str | Path, convert: Converter = as_applied) -> None:
        super().__init__()
        self._convert = convert
        self.name = "standard input" if path == "-" else str(path)
        self.first_unreadable: str | None = None  # Outside an export, where none is expected.
        self._cleanup = ExitStack()
        self._path = self._spooled(path) if path == "-" or Path(path).is_fifo() else Path(path)
        self._starts: dict[str, Mark] = {}
        self._is_surveyed = False

    def close(self) -> None:
        self._cleanup.close()

    def clusters(self) -> list[str]:
        self._survey(None)
        return sorted(self._starts)

    def marks(self, cluster: str) -> list[Mark]:
        self._survey(cluster)
        return [self._starts[cluster]] if cluster in self._starts else []

    def engine(self, cluster: str, mark: Mark) -> Engine:
        assembler = Assembler()
        lines = self._lines_of(cluster) if mark.position else ()
        for line in takewhile(lambda line: line.part, lines):
            if line.part and (rows := assembler.add(line.part)) is not None:
                return engine_from(cluster, rows)
        assembler.require_whole()
        return Engine(cluster)

    def events(
        self, cluster: str, mark: Mark, until: Mark | None = None, mentioning: str = ""
    ) -> Iterator[Envelope]:
        return (line.envelope for line in self._lines_of(cluster) if line.part is None)

    def lines(self) -> Iterator[Line]:
        """Those of every cluster, checked."""
        size = max(self._path.stat().st_size, 1) if self._path.is_file() else 1
        chain = _Chain()
        located = read_events(
            self._path, convert=self._convert, on_read=lambda done: self.on_progress(done / size)
        )
        for number, envelope in located:
            try:
                line = chain.check(number, envelope)
            except Damaged as error:
                raise Damaged(f"{self.name} is damaged at line {number}: {error}") from None
            if envelope.error and not (line.stamp or line.part or self.first_unreadable):
                self.first_unreadable = f"{self.name}:{number}: {envelope.error}"
            yield line
        if chain.lines:
            raise Damaged(
                f"{self.name} is truncated: the export stops after {chain.lines:,} lines, "
                "without its last; copy or export it again"
            )

    def _lines_of(self, cluster: str) -> Iterator[Line]:
        return (line for line in self.lines() if line.envelope.cluster == cluster)

    def _survey(self, wanted: str | None) -> None:
        """Find where clusters start, at least as far as the wanted one."""
        if self._is_surveyed or wanted in self._starts:
            return
        for _, envelope, _, part in self.lines():
            if envelope.cluster not in self._starts:
                start = Mark(part.position, part.seq, part.clock_ms) if part else Mark()
                self._starts[envelope.cluster] = start
                if envelope.cluster == wanted:
                    return
        self._is_surveyed = True

    def _spooled(self, path: str | Path) -> Path:
        """A pipe can be read only once."""
        copy = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())) / "events"
        with (
            nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as source,
            copy.open("wb") as target,
        ):
            shutil.copyfileobj(source, target)
        return copy


class _Chain:
    """Follows an export's stamps. Plain events may come after it, or in place of it."""

    def __init__(self) -> None:
        self.lines = 0  # Of the export that is being read.
        self._heads: dict[str, tuple[int, bytes]] = {}
        self._started: set[str] = set()

    def check(self, number: int, envelope: Envelope) -> Line:
        part, split = part_in(envelope), split_stamp(envelope)
        if part:
            self._start_from(part)
        if split is None:
            if self.lines:
                raise Damaged("the line is cut short, or no export wrote it")
            return Line(number, envelope, None, part)
        line, stamp = split
        if not part:
            self._link(envelope, line, stamp)
        elif (stamp.position, stamp.hash) != (part.position, part.hash):
            raise Damaged(f"the checkpoint of {part.cluster!r} was altered: it has two hashes")
        self._count(stamp)
        return Line(number, envelope, stamp, part)

    def _start_from(self, part: Part) -> None:
        if part.cluster in self._started:
            raise Damaged(
                f"a checkpoint follows events of {part.cluster!r}; read one export at a time"
            )
        try:
            self._heads[part.cluster] = (part.position, bytes.fromhex(part.hash))
        except ValueError:
            raise Damaged("the checkpoint's hash is not in hex") from None

    def _link(self, envelope: Envelope, line: bytes, stamp: Stamp) -> None:
        cluster = envelope.cluster
        position, previous = self._heads.get(cluster, (0, GENESIS))
        if stamp.position != position + 1:
            raise Damaged(
                f"event {position + 1} of {cluster!r} should come next, not {stamp.position}; "
                "lines were removed, repeated or reordered"
            )
        raw = decided_bytes(envelope, line, stamp)
        digest = b"" if raw is None else link(previous, envelope.time_ms, raw)
        if raw is None or digest.hex() != stamp.hash:
            raise Damaged(f"event {stamp.position} of {cluster!r} was altered: its hash differs")
        self._heads[cluster] = (stamp.position, digest)
        self._started.add(cluster)

    def _count(self, stamp: Stamp) -> None:
        self.lines += 1
        if stamp.total is not None:
            if stamp.total != self.lines:
                raise Damaged(f"the export had {stamp.total:,} lines, and has {self.lines:,}")
            self.lines = 0
