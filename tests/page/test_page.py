"""The page, in a real browser, on a real pipeline."""

import pytest

from facestream import Client
from tests.monitoring.pages import TOKEN, Run, page_url
from tests.monitoring.scraping import fetch
from tests.page.browser import chromium
from tests.support.media import scene, write_video
from tests.support.waiting import until

MARKUP = "<img src=x onerror=alert(1)>"
ZONE = "<b>desk</b>"
AREAS = {
    "zones": {ZONE: [[0, 0.1], [1, 0.1], [1, 0.9], [0, 0.9]]},
    "masks": [[[0, 0], [0.2, 0], [0.2, 0.1]]],
}


@pytest.fixture(scope="module")
def shared_browser():
    with chromium() as started:
        yield started


@pytest.fixture
def browser(facestream, shared_browser):
    yield shared_browser
    shared_browser.open("about:blank")
    shared_browser.errors()  # reading clears them


def see(condition, what):
    return until(condition, 90, what)


def figure(browser, stage, field):
    return browser.texts(f'[data-stage="{stage}"] [data-field="{field}"]')[0]


@pytest.mark.timeout(400)  # on a busy machine, a browser that draws video takes seconds over each click
def test_the_page_shows_moving_boxes_live_figures_and_layers_with_names_as_text(browser, facestream):
    # A face that never rests, so that every layer always has something to show.
    steps = [*range(20), *range(20, 0, -1)]
    clip = facestream.folder / "pacing.mp4"
    write_video(clip, [scene(left=0.1 + step / 60) for step in steps], rate=10)
    run = Run(facestream, {MARKUP: {"source": str(clip), "loop": True, **AREAS}})
    browser.open(run.url, width=960, height=1100)

    for where in "#focus", ".tile":
        places = set()

        def box_has_moved(where=where, places=places):
            places.update(browser.each(f"{where} .face", "node.textContent.split(' ')[0] + node.style.left"))
            return len(places) >= 5

        see(box_has_moved, f"moving boxes in {where}")
    assert all(place.startswith("#") for place in places)
    assert browser.each("#focus img", "node.naturalWidth") == [320]

    see(lambda: float(figure(browser, "arbitrate", "rate") or 0) > 0, "a rate")
    see(lambda: figure(browser, "scan", "work").endswith("s"), "a processing time")
    assert figure(browser, "scan", "workers") == "1"
    assert browser.texts('#totals [data-field="cameras"]') == ["1 of 1"]

    for layer in "changed", "candidates", "verified", "masks", "zones", "tracks":
        drawn = f"#focus .picture .{layer} > *"
        see(lambda drawn=drawn: browser.visible(drawn), f"the {layer} layer")
        browser.find(f"#layers .{layer}").click()
        assert not browser.visible(drawn)

    see(lambda: any(f"entered {ZONE}" in text for text in browser.texts("#events .what")), "a zone event")
    assert browser.texts(".tile .name") == browser.texts("#focus h2") == [MARKUP]
    assert set(browser.texts("#events button")) == {MARKUP}
    assert browser.texts("#focus .zones .label") == [ZONE]
    assert browser.each('img[src="x"], #events b, #focus b', "1") == []

    browser.open(run.url, width=360, height=740)
    see(lambda: browser.visible("#focus .picture"), "the picture on a phone")
    assert browser.each("html", "node.scrollWidth") == [360]
    assert browser.errors() == []

    assert facestream("scale", "scan=0").wait() == 0
    see(lambda: figure(browser, "scan", "flag") == "no worker", "the stage without a worker")
    see(lambda: figure(browser, "scan", "backlog") != "0", "its backlog")
    run.process.stop()
    see(lambda: browser.texts("#connection") == ["facestream does not answer"], "the loss of the server")


def test_of_200_cameras_only_those_in_sight_are_asked_for_pictures(browser, facestream, redis_url, link):
    names = [f"camera {number}" for number in range(1, 201)]
    run = Run(facestream, {name: {} for name in names}, "--redis", redis_url)
    watched = link.keys.named("{preview}", "watched")
    browser.open(run.url, height=700)

    see(lambda: browser.texts(".tile .name") == names, "200 tiles in natural order")
    asked = see(lambda: link.client.zrange(watched, 0, -1), "a request for pictures")
    assert len(asked) <= 48
    assert b"small:camera 200" not in asked

    browser.find("#filter").send_keys("RA 200")
    assert browser.visible(".tile") == 1
    see(lambda: link.client.zrange(watched, 0, -1) == [b"small:camera 200"], "only the one that is shown")
    browser.find(".tile:not([hidden])").click()
    with Client(redis_url) as client:
        picture = scene()
        see(lambda: client.publish(picture, "camera 200") and browser.visible("#focus .face"), "its face")
    assert browser.errors() == []


def test_a_page_with_a_token_shows_nothing_until_it_is_typed(browser, facestream, redis_url):
    url = page_url(facestream("web", "--web", "0", "--redis", redis_url, env={"FACESTREAM_WEB_TOKEN": TOKEN}))
    assert fetch(f"{url}/api/status").status == 401
    browser.open(url)
    see(lambda: browser.visible("#sign-in"), "the form")
    assert not browser.visible("main")

    browser.find("#token").send_keys(f"{TOKEN}\n")
    see(lambda: browser.texts("#connection") == ["live"], "the page to open")
    assert figure(browser, "feed", "flag") == "no worker"
