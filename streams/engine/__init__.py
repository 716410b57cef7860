"""The pure engine: events in, outputs out, with no I/O, wall clock or randomness."""

from streams.engine.engine import Engine
from streams.engine.tables import CorruptState, Tables

__all__ = ["CorruptState", "Engine", "Tables"]
