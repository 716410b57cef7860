"""The page in Chromium. The `page` fixture fails a test on any error, dialog or outside request."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import streams.console
from tests.console.scenes import HOSTILE, at

expect.set_options(timeout=60_000)

STATIC = Path(streams.console.__file__).with_name("static")


def row(page, text):
    return page.locator("main tbody tr", has_text=text)


def heading(page):
    return page.locator("main h1")


def forgive(page, words):
    """Chromium logs each refused or failed request as an error."""
    page.problems[:] = [problem for problem in page.problems if words not in problem]


def test_no_script_can_write_markup():
    sources = [path.read_text() for path in STATIC.rglob("*.js")]
    assert len(sources) > 10
    assert not re.search(
        r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", "".join(sources)
    )


def test_an_owner_goes_from_a_queue_to_a_story_and_shares_it(console, page):
    page.goto(console.url)
    page.get_by_label("Cluster").select_option("prod")
    page.get_by_role("link", name="Queues 4").click()
    expect(heading(page)).to_have_text("Cohorts and queues")
    vision = row(page, "Borrows 8 from speech")
    used, borrowed = (
        vision.locator(f"rect.{part}").bounding_box() for part in ("used", "borrowed")
    )
    assert borrowed["width"] / used["width"] == pytest.approx(8 / 32, abs=0.01)
    vision.get_by_role("link", name="2").click()
    expect(page.locator("main td.subject")).to_have_text(["sweep", "ablation"])
    page.get_by_role("link", name="sweep").click()
    expect(page.locator(".chapters")).to_contain_text("InCohortReclamation")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy link").click()
    link = page.evaluate("navigator.clipboard.readText()")
    page.goto("about:blank")
    page.goto(link)
    expect(heading(page)).to_have_text("gang sweep waiting")
    expect(page.locator(".tile", has_text="Short by")).to_contain_text("8gpu of a100")


def test_it_works_by_keyboard_alone(console, page):
    page.goto(console.link("prod"))
    expect(row(page, "/data/etl").first).to_be_visible()
    page.keyboard.press("5")
    expect(row(page, "node-1")).to_contain_text("3m left")
    page.keyboard.press("/")
    page.keyboard.type("indexer")
    expect(heading(page)).to_have_text("Search for “indexer”")
    page.keyboard.press("Escape")
    for _ in range(2):
        page.keyboard.press("Tab")
    with page.expect_response(re.compile("api/v1/search")):
        pass  # A refresh must not take the focus away.
    expect(page.locator(":focus")).to_have_text("default/indexer")
    page.keyboard.press("Enter")
    expect(heading(page)).to_have_text("pod default/indexer running")
    page.keyboard.press("[")
    expect(page.locator("#notices")).to_contain_text("As of 2026-03-02 09:10:43 UTC")
    page.keyboard.press("p")
    page.keyboard.press("n")
    expect(page.locator("#notices")).to_be_empty()
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.wait_for_timeout(1500)
    assert not [url for url in asked if "api/v1/clusters" in url], "it is paused"


def test_the_time_control_shows_any_moment(console, page):
    page.goto(console.link("prod", "queues"))
    page.get_by_label("Moment, in UTC").fill(at(430)[:19])
    expect(row(page, "Borrows 24 from speech")).to_be_visible()
    page.get_by_label("Moment in the history").fill("0")
    expect(page.locator("main td.number b")).to_have_text(["0"] * 7)
    page.get_by_role("link", name="Back to the present").click()
    expect(row(page, "Borrows 8 from speech")).to_be_visible()
    page.get_by_role("link", name="Feed").click()
    page.get_by_role("link", name="Evictions").click()
    expect(page.locator("main td.subject")).to_have_text(["default/crawler", "sweep"])
    row(page, "sweep").get_by_role("link", name="09:07:00").click()
    expect(page.locator("#notices")).to_contain_text("As of 2026-03-02 09:07:00 UTC")


def test_long_lists_are_paged_and_filtered(console, page):
    page.goto(console.link("large", "waiting"))
    expect(page.locator("main tbody tr")).to_have_count(100)
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("101–200 of 360")
    page.get_by_label("Filter by name").press_sequentially("team-0007")
    expect(page.locator("main td.subject")).to_have_text(["job-127", "job-247", "job-367"])
    page.keyboard.type("x")
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.locator(".pager")).to_contain_text("1–100 of 360")
    expect(page.get_by_label("Filter by name")).to_have_value("")


def test_hostile_names_stay_text_and_their_links_work(console, page):
    def require_harmless():
        assert page.locator("main img, main script").count() == 0
        assert page.locator("a[href]:not([href^='#/'])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    for screen in ("overview", "queues", "nodes", "feed", "waiting"):
        page.goto(console.link(HOSTILE[2], screen))
        expect(page.locator("#tabs [aria-current]")).to_contain_text(screen.title())
        assert set(HOSTILE) <= set(page.locator("main bdi").all_text_contents())
        require_harmless()
    for name in HOSTILE:
        page.goto(console.link(HOSTILE[2], "waiting"))
        page.locator("td.subject").get_by_text(name, exact=True).click()
        expect(heading(page)).to_have_text(f"gang {name} waiting")
        expect(page.locator(".chapters")).to_contain_text(f"To queue {name}")
        require_harmless()


def test_each_screen_says_when_it_has_nothing(console, page):
    page.goto(console.link("quiet"))
    empty = ["No queues", "No pools", "Nobody is waiting", "Nothing recent"]
    expect(page.locator(".message strong")).to_have_text(empty)
    for link, words in [
        (console.link("quiet", "nodes"), "No nodes"),
        (console.link("prod", "story", name="swep"), "did you mean 'sweep'?"),
        (console.link("prod", "constructor"), "no such screen"),
        (console.link("prod", at="noon"), "'noon' is not a time"),
        (f"{console.url}/#/%zz", "no cluster '%zz'"),
        (console.link("prod", "search", q="lint"), "Nothing by that name is here now"),
    ]:
        page.goto(link)
        expect(page.locator("main")).to_contain_text(words)
    page.get_by_role("link", name="Look up this exact name").click()
    expect(heading(page)).to_have_text("gang lint finished")
    forgive(page, "status of 40")


def test_a_slow_replay_shows_as_loading(console, page):
    page.route("**/api/v1/story*", lambda route: route.fulfill(status=202, json={"loading": True}))
    page.goto(console.link("prod", "story", name="hotfix"))
    expect(page.get_by_role("progressbar", name="Loading")).to_be_visible()
    expect(page.locator(".tile", has_text="Place in line")).to_contain_text("1of 2")
    page.unroute("**/api/v1/story*")
    expect(page.locator(".chapters")).to_contain_text("at priority 100")


def test_it_follows_the_systems_theme_until_told_otherwise(console, page):
    light, dark = "rgb(244, 246, 249)", "rgb(15, 19, 25)"
    page.goto(console.link("quiet"))
    expect(page.locator("html")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Light or dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", light)


def test_it_asks_for_the_token_and_outlasts_its_server(start_console, events_file, page):
    token = "a-token-for-the-tests"
    console = start_console("--journal", events_file, env={"SLUICE_CONSOLE_TOKEN": token})
    page.goto(console.link("prod", "pools"))
    for attempt, words in (("wrong", "That token is not right"), (token, "Borrows 48")):
        page.get_by_label("Token").fill(attempt)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(words)

    page.route("**/api/**", lambda route: route.abort())
    expect(page.locator("#notices")).to_contain_text("Disconnected")
    expect(row(page, "Borrows 48")).to_be_visible()
    page.unroute("**/api/**")
    expect(page.locator("#notices")).to_be_empty()

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    console.kill()
    expect(page.locator("main")).to_contain_text("The console's server does not answer")
    page.goto("about:blank")
    forgive(page, "Failed to load resource")
