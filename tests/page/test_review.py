"""What the page takes from the history."""

import json
import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.monitoring.scraping import fetch
from tests.page.browser import see
from tests.page.staging import announce, configure
from tests.support import history

BERLIN = "Europe/Berlin"
#: The clocks went back on this day, so it had 25 hours.
DAY = "2025-10-26"
MIDNIGHT = datetime.fromisoformat(DAY).replace(tzinfo=ZoneInfo(BERLIN)).timestamp()
CAMERA = "=Café & bar"


@pytest.fixture
def path(tmp_path, link):
    """A history of that day, in which the camera was down for the whole of one hour and half of the next."""
    chance = random.Random(1)
    events = [history.event("camera_up", MIDNIGHT, camera) for camera in (CAMERA, "yard")]
    events += [
        history.event("camera_down", MIDNIGHT + 10 * 3600, CAMERA, reason="timeout"),
        history.event("camera_up", MIDNIGHT + 11.5 * 3600, CAMERA, epoch=2),
    ]
    for track in range(1, 120):
        at = MIDNIGHT + 3600 * chance.choice([2, 3, 3, 8, 12, 12, 12, 24]) + chance.uniform(0, 3000)
        for zone in [{}, {"zone": "till"}][: chance.randint(1, 2)]:
            events += history.visit(
                at, chance.uniform(1, 60), CAMERA, track, epoch=1 + (at > MIDNIGHT + 36000), **zone
            )
    history.write(path := tmp_path / "history.sqlite", sorted(events, key=lambda event: event["at"]))
    configure(link, history={"path": path})
    return path


def test_the_chart_and_its_csv_agree_with_facestream_report(browser, serve, facestream, path, tmp_path):
    def report(by, form):
        choice = "--camera", CAMERA, "--by", by, "--from", DAY, "--to", DAY, "--timezone", BERLIN
        command = facestream("report", "--history", path, *choice, form)
        assert command.wait() == 0, command.stderr
        return command.stdout

    def shares(kind, side):
        return browser.each("#bars li", f"parseFloat(node.querySelector('.{kind}')?.style.{side} ?? 0) / 100")

    def agrees(rows):
        total = str(sum(row["visits"] for row in rows))
        see(
            lambda: (
                browser.text('[data-field="visits"]') == total and browser.visible("#bars li") == len(rows)
            )
        )
        top = int(browser.texts("#scale li")[0])
        assert [round(share * top) for share in shares("visits", "height")] == [row["visits"] for row in rows]
        down = [row["down_seconds"] / (row["down_seconds"] + row["up_seconds"]) for row in rows]
        assert shares("down", "width") == pytest.approx(down, abs=0.001)

    browser.command("Emulation.setTimezoneOverride", timezoneId=BERLIN)
    browser.command("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    browser.open(f"{serve()}/#view=review&from={DAY}&to={DAY}")
    agrees([row for row in json.loads(report("hour", "--json")) if row["zone"] is None])
    assert (len(shares("down", "width")), shares("down", "width")[9:13]) == (25, [0, 1, 0.5, 0])
    assert browser.texts("#summary dd")[::2] == ["119", "90 min"]

    browser.choose("[name=zone]", "till")
    browser.choose("[name=by]", "day")
    agrees([row for row in json.loads(report("day", "--json")) if row["zone"] == "till"])
    browser.click("#csv")
    heading, _, till = report("day", "--csv").splitlines(keepends=True)
    see(lambda: [file.read_text() for file in tmp_path.glob("*.csv")] == [heading + till], "the same CSV")
    assert browser.errors() == []

    browser.driver.get(f"{browser.driver.current_url}&from=2020-01-01")
    see(lambda: "Choose fewer days" in browser.text("#review-note") and not browser.visible("#chart"))


def test_events_outlive_redis_and_come_once_though_both_hold_them(serve, link, path):
    url = serve()

    def events(query):
        return fetch(f"{url}/api/events?{query}").json()["events"]

    (up,) = events("camera=yard")
    assert [event["reason"] for event in events("type=camera_down")] == ["timeout"]
    assert (len(events("")), len(events("count=300"))) == (100, 300)
    announce(link, up, down := history.event("camera_down", MIDNIGHT + 60, "yard"))
    assert events("camera=yard") == [up, down]


def test_without_a_history_review_says_why_and_events_still_come(serve, link, tmp_path):
    url = serve()
    announce(link, history.event("camera_up", MIDNIGHT))
    for settings, cause in ({"enabled": False}, "turned off"), ({"path": tmp_path / "none"}, "no history"):
        configure(link, history=settings)
        assert cause in fetch(f"{url}/api/places").text
        assert len(fetch(f"{url}/api/events").json()["events"]) == 1
