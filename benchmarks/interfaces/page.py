"""Looking at a running pipeline: `status`, the metrics, and the page in Chromium."""

import time

from benchmarks.interfaces.live import live, observe, wait_for_cameras
from benchmarks.interfaces.timing import command_cost
from benchmarks.scaling.load import Load, lobby_jpegs
from benchmarks.scaling.rig import table
from tests.monitoring.scraping import fetch
from tests.page.browser import chromium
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
        until(lambda: browser.texts(".tile img"), 60, "a picture")
        picture, watched = time.monotonic() - began, observe(pipeline)
        browser.open("about:blank")
    shares = [f"{seen['cpu'] / seen['seconds']:.0%}" for seen in (unwatched, watched)]
    return cameras, status, *requests, f"{tiles:.2f}", f"{picture:.2f}", *shares


def report(inputs):
    headings = "`status`, s", "`/api/status`, ms", "`/metrics`, ms", "All tiles, s", "First picture, s"
    with chromium() as browser:
        rows = [measure(browser, cameras) for cameras in (1, 200)]
    table(["Cameras at 1 fps", *headings, "Pipeline's share of a core", "With the page open"], rows)
