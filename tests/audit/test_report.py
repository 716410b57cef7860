import csv
import io
from pathlib import Path

import pytest

from tests.audit.histories import START, at, lived, preemption, queue, set_up, submit
from tests.support.browser import browser, page

__all__ = ["browser", "page"]

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    '=HYPERLINK("x")',
    "\t@sum",
    "</style>\"'{{7*7}}",
    "w" * 300,
]


@pytest.fixture
def report(sluice, saved, tmp_path, page):
    def open_report(history, *arguments):
        html = tmp_path / "report.html"
        result = sluice("report", html, "--journal", saved(history), *arguments).json
        page.goto(html.as_uri())
        return result

    return open_report


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_a_period_is_accounted_for_and_drawn(report, page, tmp_path):
    accounts = report(preemption(), "--csv", tmp_path / "hours.csv")["accounts"]
    cluster = accounts[0]
    assert (cluster["waitMedianSeconds"], cluster["waitP95Seconds"]) == (30, 200)
    assert cluster["utilisation"] == {"cpu": 1}
    hours = {
        row["name"]: float(row["hours"]) for row in rows_of((tmp_path / "hours.csv").read_bytes())
    }
    expected = {"q": 8 * 1330, "lab": 4 * (1330 + 130 + 1000), "shop": 4 * 200}
    assert hours == pytest.approx({name: s / 3600 for name, s in expected.items()}, abs=1e-6)

    plot = page.get_by_role("img", name="cpu held in queue q against its nominal quota")
    used, limit = (
        plot.locator(f"path.{n}").evaluate("p => p.getBBox().y") for n in ("used", "limit")
    )
    assert used == limit  # The queue is full throughout.
    assert page.locator("#evictions .legend").inner_text().split() == ["InClusterQueue", "1"]
    assert "3m20s" in page.locator("#waits").inner_text()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").click()
    assert Path(download.value.path()).read_bytes() == (tmp_path / "hours.csv").read_bytes()


def test_a_period_cuts_what_runs_across_its_ends(report):
    accounts = report(preemption(), "--from", START + 200, "--to", START + 560)["accounts"]
    assert accounts[0]["resourceHours"] == {"cpu": 0.8}
    assert (accounts[0]["waitP95Seconds"], accounts[0]["evictions"]) == (130, {})


def test_a_what_if_shows_both_sides(report, page, saved):
    report(preemption(), "-f", saved([queue("q", 12)]))
    assert page.locator("h1").inner_text() == "What-if for default"
    assert "3m20s → 0s" in page.locator("#affected").inner_text()
    assert page.locator("#evictions svg").count() == 2
    assert "never ran" in page.locator("#assumptions").inner_text()


def test_names_stay_text_in_the_page_and_in_a_spreadsheet(report, page, tmp_path):
    events = set_up(*(queue(name, 1) for name in HOSTILE))
    events += [submit(0, name, 1, queue=name, namespace=name) for name in HOSTILE]
    report(lived(events, dict.fromkeys(HOSTILE, 60)), "--csv", tmp_path / "hours.csv")
    assert set(page.locator("#chargeback td bdi").all_text_contents()) == set(HOSTILE)
    assert page.locator("img, script").count() == 0
    page.set_viewport_size({"width": 390, "height": 800})
    assert not overflows(page)
    names = {row["name"] for row in rows_of((tmp_path / "hours.csv").read_bytes())}
    assert names == {f"'{name}" for name in HOSTILE[:-1]} | {HOSTILE[-1]}


def test_a_history_without_work_says_so(report, page):
    report([at(0, "tick")])
    assert "No gang held anything" in page.inner_text("main")
    assert "Nothing was evicted" in page.inner_text("main")


def test_it_follows_the_dark_scheme(report, page):
    report(preemption())
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_the_journal_is_never_overwritten(sluice, saved):
    journal = saved(preemption())
    assert sluice("report", journal, "--journal", journal).code == 2
    assert journal.read_text().startswith("{")
