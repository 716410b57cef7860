"""`python -m tests.console.screenshot` draws docs/images/console.png again."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.console import scenes
from tests.console.harness import Console

PICTURE = Path(__file__).parents[2] / "docs/images/console.png"


def draw(console):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900}, device_scale_factor=1.5)
        page.goto(console.link("prod"))
        page.get_by_text("Borrows").first.wait_for()
        page.screenshot(path=PICTURE, full_page=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        events = scenes.write(Path(directory, "events.jsonl"), scenes.ordinary())
        console = Console(Path(directory, "console.log"), "--journal", events)
        try:
            draw(console)
        finally:
            console.kill()
