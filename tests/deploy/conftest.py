from tests.support.kubernetes import control_plane  # noqa: F401
