"""The page's main path behind a real reverse proxy with TLS, and in Firefox."""

import re
import subprocess

import pytest
from selenium.webdriver import Keys

from tests.monitoring.pages import TOKEN, page_url
from tests.page.browser import firefox, see
from tests.page.drawing import draw_zone, pacing_clip, see_zone_entered
from tests.support.cameras import Daemon
from tests.support.needs import program
from tests.support.pipeline import ROOT
from tests.support.servers import free_port

pytestmark = pytest.mark.soak


class Nginx(Daemon):
    """With the `location` of docs/page.md."""

    def __init__(self, folder, upstream):
        self.port = free_port()
        key, certificate, settings = (folder / name for name in ("key.pem", "certificate.pem", "nginx.conf"))
        sign = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
        subprocess.run([*sign, "-keyout", key, "-out", certificate], check=True, capture_output=True)
        temporary = "".join(
            f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        location = re.search(r"```nginx(.*?)```", (ROOT / "docs/page.md").read_text(), re.DOTALL)[1]
        settings.write_text(f"""
            daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
            http {{
                access_log off; {temporary}
                server {{
                    listen 127.0.0.1:{self.port} ssl;
                    ssl_certificate {certificate}; ssl_certificate_key {key};
                    {location.replace("http://127.0.0.1:8470", upstream)}
                }}
            }}""")
        self.command = [program("nginx"), "-e", "stderr", "-c", settings]


class Shop:
    def __init__(self, facestream):
        self._facestream, self._port = facestream, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._config = facestream.folder / "pipeline.yaml"
        self._camera = "history: {path: shop.sqlite}\n"
        self._camera += f"cameras:\n  shop:\n    source: {pacing_clip(facestream.folder)}\n    loop: true\n"
        self._config.write_text(self._camera)
        self._start()

    def _start(self):
        self._process = self._facestream("run", "--web", self._port, env={"FACESTREAM_WEB_TOKEN": TOKEN})
        page_url(self._process)

    def set_up_and_review(self, browser, url, downloads):
        browser.open(url)
        see(lambda: browser.visible("#sign-in"))
        browser.find("#token").send_keys(TOKEN, Keys.ENTER)
        self._config.write_text(self._camera + draw_zone(browser, "till"))
        see_zone_entered(browser, "till")
        browser.click("#to-review")
        browser.choose("[name=zone]", "till")
        see(
            lambda: browser.driver.current_url.endswith("zone=till") and browser.visible("#bars .visits"),
            "a bar",
        )
        browser.click("#csv")
        see(lambda: any(",shop,till," in path.read_text() for path in downloads.glob("*.csv")), "the CSV")
        browser.driver.back()
        browser.driver.back()
        see(lambda: browser.visible("#enlarged .face") and browser.text("#connection") == "live")

    def restart(self, browser, cause):
        """Its Redis starts empty, so the first run's events can come only from the history."""
        self._process.stop()
        see(lambda: re.fullmatch(f"Out of date since .*: {cause}", browser.text("#notices")), cause)
        self._start()
        see(lambda: browser.text("#connection") == "live")
        browser.choose("#events-type", "camera_up")
        see(lambda: len(ups := browser.texts("#events .what")) > 1 and set(ups) == {"Camera up"}, "both runs")


def test_the_page_works_under_a_path_of_a_proxy_with_tls(browser, facestream, tmp_path):
    shop = Shop(facestream)
    browser.command("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    with Nginx(tmp_path, shop.url) as proxy:
        shop.set_up_and_review(browser, f"https://127.0.0.1:{proxy.port}/facestream/", tmp_path)
        shop.restart(browser, r"facestream does not answer behind its proxy \(HTTP 502\)")


def test_the_page_works_in_firefox(facestream, tmp_path):
    shop = Shop(facestream)
    with firefox(tmp_path) as browser:
        shop.set_up_and_review(browser, shop.url, tmp_path)
        shop.restart(browser, "facestream does not answer")
        browser.click("#sign-out")
        see(lambda: browser.visible("#sign-in") and not browser.visible("main"))
