"""The page on a real pipeline, which these tests share: each gives it a new pipeline.yaml."""

import json
import re
import time
from urllib.parse import urlencode

import pytest
import yaml
from selenium.webdriver import Keys

from facestream import Client
from tests.monitoring.pages import page_url
from tests.monitoring.scraping import fetch
from tests.page.browser import see, see_problem
from tests.page.drawing import PICTURE, draw_zone, pacing_clip, see_zone_entered
from tests.support import servers
from tests.support.cameras import Mediamtx, publishing
from tests.support.media import scene, write_video
from tests.support.processes import Launcher

pytestmark = pytest.mark.timeout(
    400
)  # on a busy machine, a browser that draws video takes seconds over a click

NAME = "<img src=x onerror=alert(1)> by the loading bay"
SQUARE = [[0.2, 0.2], [0.8, 0.2], [0.8, 0.8], [0.2, 0.8]]


class SharedRun:
    def __init__(self, facestream, server, rtsp_url):
        self.facestream, self.server, self.rtsp_url = facestream, server, rtsp_url
        self.config = facestream.folder / "pipeline.yaml"
        self.write("version: 1")
        self.url = page_url(facestream("run", "--config", self.config, "--redis", server.url, "--web", "0"))

    def write(self, text):
        draft = self.config.with_suffix(".new")
        draft.write_text(text)
        draft.replace(self.config)

    def show(self, browser, width=1000, name=NAME, others=None, sinks=None, **settings):
        """Open the page on a camera. The default one stays connected from one test to the next."""
        cameras = {name: {"source": self.rtsp_url, "fps": 5, **settings}, **(others or {})}
        self.write(json.dumps({"cameras": cameras, "sinks": sinks or {}}))

        def has_taken_it():
            areas = [(each["name"], each["masks"], each["zones"]) for each in self.status()["cameras"]]
            return (name, settings.get("masks", []), settings.get("zones", {})) in areas

        see(has_taken_it)
        browser.open(f"{self.url}/#{urlencode({'camera': name})}", width, 900)

    def status(self):
        return fetch(f"{self.url}/api/status").json()

    def scale(self, *counts):
        command = self.facestream("scale", *counts, "--redis", self.server.url)
        assert command.wait() == 0, command.stderr


@pytest.fixture(scope="module")
def run():
    server, launcher = servers.any_server(), Launcher()
    with Mediamtx(launcher.folder) as rtsp, publishing(rtsp.url(), pacing_clip(launcher.folder)):
        try:
            yield SharedRun(launcher, server, rtsp.url())
        finally:
            launcher.close()
            server.close()


def figure(browser, stage, field):
    return browser.text(f'[data-stage="{stage}"] [data-field="{field}"]')


def total(browser, field):
    return browser.text(f'#totals [data-field="{field}"]')


def drafted(browser):
    return yaml.safe_load(browser.each("#yaml", "node.value")[0])


def near(points):
    return [pytest.approx(point, abs=0.01) for point in points]


def test_the_page_shows_moving_boxes_live_figures_and_layers_with_names_as_text(browser, run):
    zones = {"<b>desk</b>": [[0, 0], [1, 0], [1, 0.9], [0, 0.9]], "the same corner": [[0, 0], [1, 0], [0, 1]]}
    zones["a long name at the edge"] = [[0.98, 0.98], [1, 0.98], [1, 1]]
    areas = {"zones": zones, "masks": [[[0, 0], [0.2, 0], [0.2, 0.1]]]}
    run.show(browser, min_face=40, **areas)

    for where in "#enlarged", ".tile":
        places = set()

        def box_has_moved(where=where, places=places):
            browser.each(where, "node.scrollIntoView()")
            places.update(browser.each(f"{where} .face", "node.style.left"))
            return len(places) >= 3

        see(box_has_moved, f"moving boxes in {where}")
    browser.each("#enlarged", "node.scrollIntoView()")
    see(lambda: float(figure(browser, "arbitrate", "rate") or 0) > 0, "a rate")
    see(lambda: figure(browser, "scan", "work").endswith("s"), "a processing time")
    assert (figure(browser, "scan", "workers"), total(browser, "cameras")) == ("1", "1 of 1")

    picture, smallest, *labels = browser.boxes(f"{PICTURE}, {PICTURE} .min-face") + browser.boxes(
        ".names .label"
    )
    assert smallest["width"] == pytest.approx(picture["width"] * 40 / 320, abs=1) == smallest["height"]
    assert browser.texts("#enlarged .names .label") == list(zones)
    assert labels[0]["bottom"] <= labels[1]["top"]
    assert all(label[side] <= picture[side] + 1 for label in labels for side in ("right", "bottom"))

    for layer in "changed", "candidates", "verified", "masks", "zones", "tracks", "min-face":
        drawn = f"{PICTURE} .{layer} > *"
        see(
            lambda drawn=drawn: any(browser.each(drawn, "node.getClientRects().length")), f"the {layer} layer"
        )
        browser.click(f"#layers .{layer}")
        assert not any(browser.each(drawn, "node.getClientRects().length"))

    see(lambda: any("entered <b>desk</b>" in text for text in browser.texts("#events .what")), "a zone event")
    assert browser.texts(".tile .name") == browser.texts("#enlarged h2") == [NAME]
    assert browser.each('img[src="x"], #events b, .names b', "1") == []
    assert browser.errors() == []


def test_a_zone_drawn_on_an_rtsp_camera_raises_events_once_its_yaml_is_pasted(browser, run):
    name = 'Till:\N{NO-BREAK SPACE}#1 "café"'
    run.show(browser)
    copied = draw_zone(browser, name)
    assert yaml.safe_load(copied)["zones"] == {name: near([[0.1, 0.1], [0.6, 0.1], [0.6, 0.8], [0.1, 0.8]])}
    assert "Not in use yet" in browser.text("#editor")
    run.write(f"cameras:\n  {NAME}:\n    source: {run.rtsp_url}\n    fps: 5\n{copied}")
    see_zone_entered(browser, name)
    assert browser.errors() == []


@pytest.mark.parametrize(("by", "width"), [("mouse", 1000), ("touch", 390)])
def test_areas_are_drawn_and_adjusted(browser, run, by, width):
    run.show(browser, width, zones={"old": SQUARE})
    see(lambda: browser.visible(PICTURE))
    browser.click("#set-up")

    def after(*points, kind="zones", key="old"):
        browser.stroke(PICTURE, *points, by=by)
        return drafted(browser)[kind][key]

    assert after((0.75, 0.7), (0.99, 0.7)) == near(
        [[0.4, 0.2], [1, 0.2], [1, 0.8], [0.4, 0.8]]
    )  # up to the edge
    assert after((1, 0.2), (0.9, 0.1))[1:2] == near([[0.9, 0.1]])
    assert after((0.7, 0.8), (0.7, 0.95))[2:] == near([[1, 0.8], [0.7, 0.95], [0.4, 0.8]])
    assert after((0.7, 0.95), (1, 0.8)) == near([[0.4, 0.2], [0.9, 0.1], [1, 0.8], [0.4, 0.8]])
    browser.find(".corner").send_keys(*[Keys.LEFT] * 10)
    assert drafted(browser)["zones"]["old"][:1] == near([[0.35, 0.2]])

    browser.click("#add-mask")
    triangle = [[0.05, 0.9], [0.3, 0.9], [0.3, 0.4]]
    for corner in *triangle, triangle[0], (0.05, 0.05):
        drawn = after(corner, kind="masks", key=0)
    assert drawn == near(triangle)

    browser.click("#add-zone")
    after((0.1, 0.1), (0.3, 0.3))
    browser.find("#areas li:last-child input").send_keys(Keys.CONTROL, "a", Keys.NULL, "old ")
    assert "same name" in browser.text("#editor")
    assert browser.each("#copy", "node.disabled") == [True]
    browser.click("#areas .zones button")
    assert drafted(browser)["zones"] == {"old": near([[0.1, 0.1], [0.3, 0.1], [0.3, 0.3], [0.1, 0.3]])}
    browser.click("#reset")
    assert drafted(browser) == {"masks": [], "zones": {"old": SQUARE}}
    assert browser.errors() == []


def test_on_a_phone_all_fits_no_text_is_small_and_the_colours_follow_the_system(browser, run):
    run.show(browser, 360, zones={"old": SQUARE})
    see(lambda: browser.visible(f"{PICTURE} .face") and browser.visible("#events li"))
    for button, shown in ("#set-up", "#editor"), ("#to-review", "#bars li"):
        browser.click(button)
        see(lambda shown=shown: browser.visible(shown), shown)
        assert browser.each("html", "node.scrollWidth") == [360]
        assert min(browser.each("body *", "parseFloat(getComputedStyle(node).fontSize)")) >= 12
    for scheme, is_light in ("dark", False), ("light", True):
        browser.prefer(scheme)
        (colour,) = browser.each("body", "getComputedStyle(node).backgroundColor")
        assert (int(re.search(r"\d+", colour)[0]) > 127) == is_light


def test_a_failing_sink_and_a_refused_edit_are_shown_with_their_causes(browser, run):
    hook = {"type": "webhook", "url": f"http://127.0.0.1:{servers.free_port()}/"}
    run.show(browser, sinks={"alerts": hook})
    see_problem(browser, "alerts", "refused")
    run.write("cameras:\n  dock:\n    fsp: 5")
    see_problem(browser, "pipeline.yaml", "fsp")
    run.show(browser)
    see(lambda: browser.text("#connection") == "live" and not browser.visible("#notices li"))


@pytest.mark.soak
def test_the_share_of_frames_dropped_is_the_recent_one(browser, run):
    def dropped():
        return float(total(browser, "dropped").strip("<%"))

    # Every frame is searched whole, so none gets through without verify.
    run.show(browser, differencing=False, search_interval_seconds=0)
    see(lambda: browser.visible(f"{PICTURE} .face"))
    run.scale("verify=0")
    see_problem(browser, "verify", "worker")
    assert figure(browser, "verify", "flag") == "no worker"
    see(lambda: dropped() > 50, "most frames to be dropped")
    see(lambda: "no picture since" in "".join(browser.each("#enlarged .stale", "node.dataset.message")))
    run.scale("verify=1")
    see(lambda: dropped() < 5 and browser.text("#connection") == "live", "the share to fall")


def test_one_click_on_a_false_face_gives_a_mask_that_removes_it(browser, run):
    poster = write_video(run.facestream.folder / "poster.mp4", [scene()] * 20, rate=10)
    run.show(browser, name="poster", source=str(poster), loop=True)
    browser.click(f"{PICTURE} .face")
    copied = browser.each("#yaml", "node.value")[0]
    run.write(f"cameras:\n  poster:\n    source: {poster}\n    loop: true\n{copied}")
    see(lambda: "is using" in browser.text("#editor"), "the edit to be taken")
    see(lambda: browser.each("#enlarged :is(.screen, .face)", "node.className") == ["screen"], "no face")
    (mask,) = drafted(browser)["masks"]
    assert 0.1 < mask[2][0] - mask[0][0] < 0.4


def test_a_reused_name_shows_no_old_picture_and_down_only_agrees_with_the_header(browser, run):
    run.show(browser, others={"never sent": {}})
    see(lambda: browser.visible(PICTURE))
    browser.click("#only-down")

    def agrees():
        header, *down = browser.texts('[data-field="cameras"], .tile .name')
        up, known = header.split(" of ")
        return int(known) - int(up) == len(down) > 0

    see(agrees)
    assert "never sent" in browser.texts(".tile .name") and NAME not in browser.texts(".tile .name")

    run.write("version: 1")
    see(lambda: browser.text("#enlarged .note") == "gone")
    run.write(json.dumps({"cameras": {NAME: {}}}))
    see(lambda: NAME in browser.texts(".tile .name"))
    assert browser.each(".picture img[src]", "1") == []
    with Client(run.server.url) as client:
        picture = scene()
        see(lambda: client.publish(picture, NAME) and browser.visible(f"{PICTURE} .face"), "the new picture")


@pytest.mark.soak
def test_a_camera_with_a_frame_every_ten_seconds_looks_steady(browser, run):
    run.show(browser, name="slow", source="demo", fps=0.1)

    def look():
        return browser.text("#enlarged .note"), browser.each("#enlarged .screen", "node.className")

    steady = "0.1 fps", ["screen"]
    see(lambda: look() == steady)
    for _ in range(60):
        time.sleep(0.5)
        assert look() == steady
