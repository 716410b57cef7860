"""Events from files as people save them: JSON Lines, arrays, indented JSON, YAML, gzip."""

import codecs
import gzip
import io
import itertools
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from streams.errors import SluiceError, UsageError
from streams.events.base import Invalid
from streams.events.decode import Envelope, decode
from streams.events.inputs import DEFAULT_CLUSTER
from streams.events.limits import MAX_DOCUMENT_BYTES, MAX_RECORD_BYTES
from streams.events.yaml_documents import yaml_to_json

Document = dict[str, Any]
Converter = Callable[[Document], Iterable[Document]]
_Lines = Iterator[tuple[int, bytes]]

_LONGEST_RECORD = 2 * MAX_RECORD_BYTES + 1  # `decode` allows a `record.raw` twice the limit.
_NAMED_FORMATS = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
_YAML_START = re.compile(rb"""---|%YAML|- |["']?[\w./-]+["']?\s*:(\s|$)""")
_LIST_START = re.compile(rb'\s*(\[|\{\s*"(apiVersion|kind|items)")')


class Located(NamedTuple):
    """An event, and the line on which it, or the document that holds it, begins."""

    line: int
    envelope: Envelope


def as_applied(manifest: Document) -> list[Document]:
    return [{"type": "config.applied", "object": manifest}]


def read_events(
    path: str | Path,
    *,
    cluster: str | None = None,
    convert: Converter = as_applied,
    on_read: Callable[[int], None] | None = None,
) -> Iterator[Located]:
    """Stream the events of a file, or of standard input for `-`. Bad ones come with their error.

    `cluster` is for events that name none. `convert` turns a bare Kubernetes object into events,
    and may raise `Invalid`. `on_read` is told the bytes read so far before each read, which on a
    pipe is also the moment before waiting.
    """
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            source = io.BufferedReader(_Watched(file, on_read), 1 << 16)
            for line, data in _documents(_decompressed(source, path), str(path)):
                for envelope in _events(data, cluster, convert):
                    yield Located(line, envelope)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SluiceError(f"{path} is a damaged or truncated gzip file: {error}") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


class _Watched(io.RawIOBase):
    def __init__(self, file: Any, on_read: Callable[[int], None] | None) -> None:
        self._file, self._on_read, self._done = file, on_read, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._on_read:
            self._on_read(self._done)
        count: int = self._file.readinto1(buffer)
        self._done += count
        return count


def _decompressed(source: "io.BufferedReader[_Watched]", path: str | Path) -> io.BufferedIOBase:
    start = source.peek(2)[:2]
    if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise SluiceError(f"{path} is in UTF-16; save it as UTF-8")
    return gzip.GzipFile(fileobj=source) if start == b"\x1f\x8b" else source


def _lines(source: io.BufferedIOBase) -> _Lines:
    """Numbered lines. One past the limit is cut there, and the rest of it is never held."""
    for number in itertools.count(1):
        line = source.readline(_LONGEST_RECORD)
        if not line:
            return
        if line[0] == 0xEF:  # Files joined with `cat` have a byte-order mark on later lines too.
            line = line.removeprefix(codecs.BOM_UTF8)
        if len(line) > MAX_RECORD_BYTES and not line.endswith(b"\n"):
            if _LIST_START.match(line):
                line += source.readline(MAX_DOCUMENT_BYTES)
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = source.readline(_LONGEST_RECORD)
        yield number, line


def _documents(source: io.BufferedIOBase, name: str) -> Iterator[tuple[int, bytes | Envelope]]:
    """Each top-level value as JSON text, or the refusal of one that is not valid YAML."""
    lines, head = _lines(source), []
    for number, line in lines:
        if line.strip():
            head.append((number, line))
            if not line.lstrip().startswith(b"#"):
                break
    suffix = Path(name.removesuffix(".gz")).suffix
    is_yaml = suffix in (".yaml", ".yml")
    if head and suffix not in _NAMED_FORMATS and _YAML_START.match(head[-1][1].lstrip()):
        # A stray first line, such as `Warning: ...`, does not make YAML of the JSON after it.
        head += itertools.islice(lines, 1)
        is_yaml = head[0][1].startswith(b"---") or not head[-1][1].startswith(b"{")
    return (_yaml_documents if is_yaml else _json_documents)(itertools.chain(head, lines))


def _json_documents(lines: _Lines) -> Iterator[tuple[int, bytes]]:
    """A value is one line, unless the line opens something that the next ones continue."""
    start, pending = 0, bytearray()
    for number, line in lines:
        text = line.strip()
        if pending:
            if _continues(pending, line):
                if len(pending) <= MAX_DOCUMENT_BYTES:
                    pending += line
                if line[:1] in b"]}" and text[-1:] in b"]}" and _is_json(pending):
                    yield start, bytes(pending).strip()
                    pending.clear()
                continue
            yield start, bytes(pending).strip()
            pending.clear()
        if (text[:1] == b"{" and text[-1:] != b"}") or text == b"[" or _opens_array(text):
            start = number
            pending += line.lstrip()
        elif text:
            yield number, text
    if pending:
        yield start, bytes(pending).strip()


def _continues(pending: bytearray, line: bytes) -> bool:
    """An object at the margin starts afresh, unless an array is waiting for its next member."""
    if line[:1] == b"{":
        return pending[:1] == b"[" and pending[-80:].rstrip()[-1:] in b"[,"
    return line[:1] in b' \t\r\n",]}'


def _opens_array(text: bytes) -> bool:
    return text[:1] == b"[" and text[1:].lstrip()[:1] == b"{" and text[-1:] != b"]"


def _is_json(text: bytearray) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def _yaml_documents(lines: _Lines) -> Iterator[tuple[int, bytes | Envelope]]:
    """Documents are split before they are parsed, so that a bad one spoils no other."""
    start, pending = 1, bytearray()
    for number, line in itertools.chain(lines, [(0, b"---")]):
        if line[:3] == b"---" and not line[3:4].strip():
            if pending and (document := _from_yaml(bytes(pending), start)) != b"null":
                yield start, document
            pending.clear()
        if not pending:
            start = number
        if len(pending) <= MAX_DOCUMENT_BYTES and not line.startswith(b"%"):
            pending += line


def _from_yaml(text: bytes, first_line: int) -> bytes | Envelope:
    try:
        if len(text) > MAX_DOCUMENT_BYTES:
            raise Invalid("", f"the document is over the limit of {MAX_DOCUMENT_BYTES} bytes")
        return yaml_to_json(text, first_line)
    except Invalid as error:
        return _refused(text, error)


def _refused(raw: bytes, error: Invalid) -> Envelope:
    return Envelope(DEFAULT_CLUSTER, raw[: MAX_RECORD_BYTES + 1], error=str(error))


def _events(data: bytes | Envelope, cluster: str | None, convert: Converter) -> Iterable[Envelope]:
    if isinstance(data, Envelope):
        data.cluster = cluster or data.cluster
        return [data]
    envelope = decode(data, cluster)
    if envelope.event is not None and (cluster is None or envelope.cluster != DEFAULT_CLUSTER):
        return [envelope]
    try:
        value = orjson.loads(data) if len(data) <= MAX_DOCUMENT_BYTES else None
    except orjson.JSONDecodeError:
        value = None
    if _items(value) is not None:
        return (e for item in _items(value) or () for e in _item(item, None, cluster, convert))
    return _item(value, envelope, cluster, convert)


def _items(value: Any) -> list[Any] | None:
    """The members of an array of objects, or of a Kubernetes list."""
    if isinstance(value, list):
        return value if not value or any(isinstance(item, dict) for item in value) else None
    if not _is_object(value) or not str(value["kind"]).endswith("List"):
        return None
    # The API server leaves the kind off the items of a PodList or the like; kubectl adds it.
    common = {"apiVersion": value.get("apiVersion"), "kind": str(value["kind"])[:-4]}
    items = value.get("items") or []
    if not isinstance(items, list):
        return None
    return [common | item if isinstance(item, dict) else item for item in items]


def _is_object(value: Any) -> bool:
    return isinstance(value, dict) and "kind" in value and "type" not in value


def _item(
    value: Any, as_read: Envelope | None, cluster: str | None, convert: Converter
) -> list[Envelope]:
    """The events for one value. One that needs no change keeps the bytes that it was read from."""
    default = {} if cluster is None else {"cluster": cluster}
    try:
        if _is_object(value):
            return [decode(_dumped(default | event)) for event in convert(value)]
        if default and isinstance(value, dict) and "cluster" not in value:
            return [decode(_dumped(default | value))]
        return [as_read or decode(_dumped(value), cluster)]
    except Invalid as error:
        raw = as_read.raw if as_read else repr(value).encode()
        return list(_events(_refused(raw, error), cluster, convert))


def _dumped(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        raise Invalid("", "the event nests too deeply; the limit is 250 levels") from None
