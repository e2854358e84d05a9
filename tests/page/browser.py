"""A real, headless Chromium."""

import contextlib
import os

from selenium import webdriver

from tests.support.needs import program

_FLAGS = """
    --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars
"""


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in _FLAGS.split():
        options.add_argument(flag)
    # The page must work offline, so no name resolves.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # it does not start as root otherwise
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield Browser(driver)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width=1400, height=1000):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.get(url)

    def each(self, selector, expression):
        """A JavaScript expression of `node`, for every match at one instant: the page redraws itself."""
        script = f"return [...document.querySelectorAll(arguments[0])].map((node) => {expression})"
        return self.driver.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, "node.textContent")

    def visible(self, selector):
        return sum(self.each(selector, "node.getClientRects().length > 0"))

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]
