"""The page's main path: draw a zone, paste its YAML, and see it raise an event."""

from tests.page.browser import see
from tests.support.media import scene, write_video

PICTURE = "#enlarged .picture"


def pacing_clip(folder):
    """A face that never rests, so that every layer always has something to show."""
    steps = [*range(10), *range(10, 0, -1)]
    return write_video(folder / "pacing.mp4", [scene(left=0.1 + step / 60) for step in steps], rate=10)


def draw_zone(browser, name):
    """Returns what the Copy button copies."""
    see(lambda: browser.visible(PICTURE), "the picture")
    browser.click("#set-up")
    browser.click("#add-zone")
    field = browser.find("#areas li:last-child input")
    field.clear()
    field.send_keys(name)
    browser.stroke(PICTURE, (0.1, 0.1), (0.4, 0.5), (0.6, 0.8))
    browser.click("#copy")
    return browser.paste()


def see_zone_entered(browser, name):
    see(lambda: "is using these areas" in browser.text("#editor"), "the edit to be taken")
    browser.click("#set-up")
    see(lambda: any(text.endswith(f"entered {name}") for text in browser.texts("#events .what")), "its event")
