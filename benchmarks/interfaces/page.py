"""Looking at a running pipeline: `status`, the metrics, and the page in Chromium."""

import signal
import time
from datetime import date, timedelta

from benchmarks.interfaces.history import a_year
from benchmarks.interfaces.live import live, observe, wait_for_cameras
from benchmarks.interfaces.timing import command_cost
from benchmarks.scaling.load import Load, lobby_jpegs
from benchmarks.scaling.rig import rig, table
from tests.monitoring.pages import page_url
from tests.monitoring.scraping import fetch
from tests.page.browser import chromium
from tests.page.staging import configure
from tests.support.waiting import until


def request_ms(url):
    """The quickest of three, each late enough that the server has to ask Redis again."""
    seconds = []
    for _ in range(3):
        time.sleep(0.55)
        began = time.monotonic()
        assert fetch(url).status == 200
        seconds.append(time.monotonic() - began)
    return f"{1000 * min(seconds):.1f}"


def measure(browser, cameras):
    with live() as (pipeline, url), Load(pipeline.link, cameras, cameras, lobby_jpegs()):
        wait_for_cameras(pipeline, cameras)
        status = command_cost("status", "--redis", pipeline.url)[0]
        requests = [request_ms(f"{url}/{path}") for path in ("api/status", "metrics")]
        unwatched, began = observe(pipeline), time.monotonic()
        browser.open(url)
        until(lambda: len(browser.texts(".tile")) == cameras, 60, "the tiles")
        tiles = time.monotonic() - began
        until(lambda: browser.visible(".tile img"), 60, "a picture")
        picture, watched = time.monotonic() - began, observe(pipeline)
        browser.open("about:blank")
    shares = [f"{seen['cpu'] / seen['seconds']:.0%}" for seen in (unwatched, watched)]
    return cameras, status, *requests, f"{tiles:.2f}", f"{picture:.2f}", *shares


def seconds_until(condition):
    began = time.monotonic()
    until(condition, 60)
    return f"{time.monotonic() - began:.2f}"


def review_and_outages(browser, history):
    with rig() as (server, pipeline):
        configure(pipeline.link, history={"path": history})
        web = pipeline.command("web", "--web", 0)
        url = page_url(web)
        fetch(f"{url}/api/events")  # the first request loads the web libraries
        for name, by, days in (
            ("A day by hour", "hour", 1),
            ("A month by hour", "hour", 31),
            ("A year by day", "day", 365),
        ):
            browser.open("about:blank")
            address = f"{url}/#view=review&camera=camera+7&by={by}&from={date.today() - timedelta(days - 1)}"
            began = time.monotonic()
            browser.open(address)
            until(lambda: browser.each("#bars li:first-child", "1"), 60, "the chart")
            yield f"{name}, from opening the page to its chart", f"{time.monotonic() - began:.2f}"

        def is_stale():
            return browser.text("#connection") == "out of date"

        for name, stop, resume in (
            ("Redis dies", server.stop, server.start),
            (
                "The page's process freezes",
                lambda: web.signal(signal.SIGSTOP),
                lambda: web.signal(signal.SIGCONT),
            ),
            ("Redis freezes", server.freeze, server.thaw),
        ):
            until(lambda: not is_stale())  # just after an answer, which is the slowest case
            stop()
            yield f"{name}, until the page says so", seconds_until(is_stale)
            resume()


def report(inputs):
    headings = "`status`, s", "`/api/status`, ms", "`/metrics`, ms", "All tiles, s", "First picture, s"
    with chromium() as browser:
        rows = [measure(browser, cameras) for cameras in (1, 200)]
        table(["Cameras at 1 fps", *headings, "Pipeline's share of a core", "With the page open"], rows)
        print()
        rows = review_and_outages(browser, a_year(inputs.folder / "review.sqlite", 200))
        table(["The page, with a year's history of 200 cameras", "Seconds"], rows)
