from tests.support.broker import broker, connection, prefix
from tests.support.workers import start_worker

__all__ = ["broker", "connection", "prefix", "start_worker"]
