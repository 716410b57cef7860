"""The console on a real broker and worker, from before the topics exist until after an outage."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.console import scenes
from tests.console.scenes import gang, node, pod, pool
from tests.support.broker import new_topics, running_kafka, wait_for
from tests.support.wire import Sender, read_outputs
from tests.support.workers import start_worker

__all__ = ["start_worker"]

expect.set_options(timeout=120_000)


def test_it_follows_what_is_committed(start_console, start_worker, page):
    main, notices = page.locator("main"), page.locator("#notices")
    with running_kafka() as kafka, ThreadPoolExecutor() as apart:  # It is stopped, so not shared.
        console = start_console("--brokers", kafka.address, "--prefix", "live")
        page.goto(console.url)
        expect(main).to_contain_text("sluice topics create")
        connection = apart.submit(new_topics, kafka.address, "live").result()
        worker, sender = start_worker(connection), Sender(connection)
        expect(main).to_contain_text("Nothing has been decided yet")

        first = [node("n", 1), pod("p", "n", 8), pool("/a", reservation=64)]
        first += [gang(name, {"cpu": 64}, pool="/a") for name in ("first", "second")]
        sender.send(first + scenes.ordinary(), "tasks")
        expect(page.get_by_label("Cluster").locator("option")).to_have_text(["default", "prod"])
        page.goto(console.link("default", "nodes"))
        timer = page.locator(".timer span")
        expect(timer).to_contain_text("left")
        expect(timer).not_to_have_text(timer.inner_text())  # It runs on, with no event.

        page.goto(console.link("default", "story", name="second"))
        expect(page.locator("h1")).to_have_text("gang second waiting")
        sender.send([{"type": "gang.finished", "gang": "first"}])
        expect(page.locator("h1")).to_have_text("gang second admitted")
        expect(page.locator(".chapters")).to_contain_text("first finished")

        published = [each for each in read_outputs(connection) if each["cluster"] == "prod"]
        assert console.get("feed", cluster="prod")["rows"] == published[::-1]
        assert console.get("summary", cluster="prod", at=scenes.at(100))["admitted"] == 2

        page.goto(console.link("default", "feed"))
        expect(main).to_contain_text("admitted")
        page.get_by_role("button", name="Pause").click()
        sender.send([gang("third", {"cpu": 1}, pool="/a")])
        wait_for(lambda: console.get("feed", q="third")["total"], "the console to follow")
        page.keyboard.press("p")
        expect(main).to_contain_text("third")

        kafka.nodes[0].kill()
        expect(notices).to_contain_text("Disconnected. Kafka at")
        expect(main).to_contain_text("third")
        kafka.start()
        Sender(connection).send([gang("fourth", {"cpu": 1}, pool="/a")])
        expect(main).to_contain_text("fourth")
        expect(notices).to_be_empty()

        page.goto("about:blank")
        worker.kill()
    console.stop()  # With no broker to say goodbye to.
    assert console.process.returncode == 0
    assert "Traceback" not in console.log.read_text()
    page.problems[:] = [each for each in page.problems if "Failed to load resource" not in each]
