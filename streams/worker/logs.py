"""Logs as JSON lines on standard error. A worker that is well says nothing after its start."""

import logging
import shlex
import time
from datetime import UTC, datetime

import orjson

from streams.events.base import Notice

_MAX_NOTICED_FIELDS = 1_000
_REPEAT_AFTER_S = 30

_log = logging.getLogger("sluice")
_noticed: set[str] = set()


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(line, default=str).decode()


class _LibraryFilter(logging.Filter):
    """The libraries log every retry, ten times a second. Let each kind through now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._shown_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name == _log.name:
            return True
        place, now = (record.pathname, record.lineno), time.monotonic()
        if now < self._shown_at.get(place, -_REPEAT_AFTER_S) + _REPEAT_AFTER_S:
            return False
        self._shown_at[place] = now
        return True


def configure(level: str) -> None:
    """The libraries' warnings are routine, and their debug lines hold whole records."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    handler.addFilter(_LibraryFilter())
    logging.basicConfig(level="INFO" if level == "debug" else "ERROR", handlers=[handler])
    _log.setLevel(level.upper())


def info(message: str, **fields: object) -> None:
    _log.info(message, extra={"fields": fields})


def warning(message: str, **fields: object) -> None:
    _log.warning(message, extra={"fields": fields})


def engine_failed(cluster: str, error: BaseException | None) -> None:
    message = "the engine failed; nothing of that event is published"
    _log.error(message, exc_info=error, extra={"fields": {"cluster": cluster}})


def halted(cluster: str, reason: str) -> None:
    command = f"sluice resume --cluster {shlex.quote(cluster)}"
    remedy = f"upgrade and run `{command}`, or add --skip to reject the event"
    fields = {"cluster": cluster, "reason": reason, "remedy": remedy}
    _log.error("cluster halted; its events are set aside", extra={"fields": fields})


def notice_once(cluster: str, notice: Notice) -> None:
    if notice.field not in _noticed and len(_noticed) < _MAX_NOTICED_FIELDS:
        _noticed.add(notice.field)
        warning("field ignored", cluster=cluster, field=notice.field, detail=notice.message)
