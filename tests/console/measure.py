"""`python -m tests.console.measure`: CPU times with 1,000 queues and 50,000 waiting gangs."""

import resource
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright
from prometheus_client import generate_latest

from streams.audit.files import FileJournal
from streams.audit.history import NOW
from streams.audit.story import tell
from streams.console import api
from streams.console.query import Query
from streams.console.replica import Replica
from streams.memory import collect_less_often
from streams.worker.gauges import Gauges, gauge_families
from streams.worker.scrape import _Collected
from tests.console import scenes
from tests.console.harness import Console

QUERIES = {"search": Query(q="job-49"), "standing": Query(name="job-49999")}


def cpu_ms(work):
    began = time.thread_time()
    work()
    return 1000 * (time.thread_time() - began)


def report(what, work, runs=5):
    print(f"{what:40}{median(cpu_ms(work) for _ in range(runs)):8.0f} ms", flush=True)


def measure_server(journal):
    replicas = []
    report("replay of 52,002 events", lambda: replicas.append(Replica(journal, "large", NOW)), 1)
    [replica] = replicas
    print(f"{'peak memory':40}{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10:8} MiB")

    def answer(name):
        replica._derived.clear()  # As after each change of a busy cluster.
        api.reply(api._PAGES[name](replica, QUERIES.get(name, Query())))

    for name in api._PAGES:
        report(f"API, {name}", partial(answer, name))
    report("API, story", lambda: tell(journal, "large", "job-49999"), 1)
    gauges = Gauges()
    gauges.read(replica.engine)
    report("scrape, reading", lambda: Gauges().read(replica.engine))
    report("scrape, writing", lambda: generate_latest(_Collected(gauge_families({0: gauges}))))


def measure_browser(console):
    console.get("summary", cluster="large")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(console.link("large", "nodes"))
        page.get_by_text("No nodes").wait_for()
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy_ms():
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        for screen in ("overview", "queues", "waiting", "feed"):
            before = busy_ms()
            page.goto(console.link("large", screen))
            page.locator("#tabs [aria-current]", has_text=screen).wait_for()
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            print(f"{f'browser, {screen}':40}{busy_ms() - before:8.0f} ms", flush=True)


if __name__ == "__main__":
    collect_less_often()
    with tempfile.TemporaryDirectory() as directory:
        events = scenes.write(Path(directory, "large.jsonl"), scenes.large())
        measure_server(FileJournal(events))
        console = Console(Path(directory, "console.log"), "--journal", events)
        try:
            measure_browser(console)
        finally:
            console.kill()
