from tests.support.broker import broker, connection, prefix  # noqa: F401
