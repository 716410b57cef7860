"""What holds for the whole run, and for every process in it."""

import signal

import pytest

# A test that uses several goes with the first.
COSTLY = ("control_plane", "decided", "served", "clean_run", "watched", "console")


def pytest_configure():
    """A shell starts background jobs with SIGINT ignored, and children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # xdist reads the marks in the same hook.
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to one pytest process, so that it is built once."""
    for item in items:
        used = [name for name in COSTLY if name in item.fixturenames]
        if used and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(used[0]))
