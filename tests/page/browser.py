"""Real, headless browsers."""

import contextlib
import os

from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.select import Select

from tests.support.needs import program
from tests.support.waiting import until

_FLAGS = """
    --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars
"""
#: The page must work offline, so no name resolves.
_OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
}


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    options.accept_insecure_certs = True
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in _FLAGS.split():
        options.add_argument(flag)
    # The page must work offline, so no name resolves.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # it does not start as root otherwise
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield Chromium(driver)


@contextlib.contextmanager
def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = os.path.realpath(program("firefox-esr"))
    options.add_argument("--headless")
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    for name, value in (_OFFLINE | saving).items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        yield Browser(driver)


def see(condition, what=""):
    return until(condition, 90, what)


def see_problem(browser, *words):
    see(lambda: any(all(word in text for word in words) for text in browser.texts("#notices li")), words)
    assert browser.text("#connection") == "needs attention"


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width=1400, height=1000):
        self.resize(width, height)
        self.driver.get(url)

    def resize(self, width, height):
        self.driver.set_window_size(width, height)

    def each(self, selector, expression):
        """A JavaScript expression of `node`, for every match at one instant: the page redraws itself."""
        script = f"return [...document.querySelectorAll(arguments[0])].map((node) => {expression})"
        return self.driver.execute_script(script, selector)

    def texts(self, selector):
        """Of the matches that are shown."""
        texts = self.each(
            selector, "node.checkVisibility({visibilityProperty: true}) ? node.textContent : null"
        )
        return [text for text in texts if text is not None]

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def visible(self, selector):
        return len(self.texts(selector))

    def boxes(self, selector):
        return self.each(selector, "node.getBoundingClientRect().toJSON()")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        see(lambda: self.visible(selector), selector)
        self.find(selector).click()

    def choose(self, selector, value):
        see(lambda: value in self.each(f"{selector} option", "node.value"), f"{value} in {selector}")
        Select(self.find(selector)).select_by_value(value)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def stroke(self, selector, *points, by="mouse"):
        """Press at the first point and let go at the last. Points are shares of the element's size."""
        self.each(selector, "node.scrollIntoView({block: 'nearest'})")
        (box,) = self.boxes(selector)
        actions = ActionBuilder(self.driver, mouse=PointerInput(by, by), duration=0)
        for index, (x, y) in enumerate(points):
            place = box["x"] + x * box["width"], box["y"] + y * box["height"]
            actions.pointer_action.move_to_location(*map(round, place))
            if index == 0:
                actions.pointer_action.pointer_down()
        actions.pointer_action.pointer_up()
        actions.perform()

    def point_at(self, selector):
        webdriver.ActionChains(self.driver, duration=0).move_to_element(self.find(selector)).perform()

    def paste(self):
        """What the clipboard holds."""
        field = self.driver.execute_script(
            "return document.body.appendChild(document.createElement('textarea'))"
        )
        field.send_keys(webdriver.Keys.CONTROL, "v")
        return self.driver.execute_script("arguments[0].remove(); return arguments[0].value", field)


class Chromium(Browser):
    def command(self, name, **parameters):
        self.driver.execute_cdp_cmd(name, parameters)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.command("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme):
        self.command(
            "Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}]
        )

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]
