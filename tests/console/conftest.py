import pytest

from tests.console import scenes
from tests.console.harness import Console
from tests.support.browser import browser, page

__all__ = ["browser", "page"]


@pytest.fixture(scope="session")
def events_file(tmp_path_factory):
    events = [
        *scenes.ordinary(),
        *scenes.hostile(),
        *scenes.large(queues=120, waiting=360),
        {"type": "tick", "cluster": "quiet"},
    ]
    return scenes.write(tmp_path_factory.mktemp("console") / "events.jsonl", events)


@pytest.fixture(scope="session")
def console(events_file):
    console = Console(events_file.with_name("console.log"), "--journal", events_file)
    yield console
    console.kill()


@pytest.fixture
def start_console(tmp_path):
    started = []

    def start(*arguments, **options):
        started.append(Console(tmp_path / f"console-{len(started)}.log", *arguments, **options))
        return started[-1]

    yield start
    for console in started:
        console.kill()
        print(console.log.read_text()[-4000:])
