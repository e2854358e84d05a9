"""Finding one's way about the page, and being let in. No worker is needed for that."""

import re
import signal
import time
from datetime import datetime, timedelta

from selenium.webdriver import Keys

from tests.monitoring.pages import TOKEN, page_url
from tests.monitoring.scraping import fetch
from tests.page.browser import see, see_problem
from tests.page.staging import announce, configure
from tests.support.cameras import http_server, reply
from tests.support.history import event

AISLES = [f"Warehouse north aisle {number}" for number in range(1, 61)]


def tile(name):
    return f'.tile[data-name="{name}"]'


def entered(camera, track):
    return event("face_entered", time.time(), camera, track)


def focused(browser):
    return browser.driver.execute_script(
        "return document.activeElement.dataset.name ?? document.activeElement.id"
    )


def test_history_address_title_and_camera_agree(browser, serve, link):
    url = serve()
    configure(link, ["A", "B & c"])
    browser.open(url)

    def shows(name, address):
        see(lambda: browser.text("#enlarged h2") == name, f"camera {name}")
        assert (browser.driver.title, browser.driver.current_url) == (
            f"{name} · facestream",
            f"{url}/{address}",
        )
        assert browser.texts(".chosen .name") == [name]

    browser.click(tile("A"))
    browser.click(tile("B & c"))
    shows("B & c", "#camera=B+%26+c")
    browser.driver.back()
    shows("A", "#camera=A")
    browser.driver.forward()
    browser.driver.get(f"{url}/#camera=A")
    shows("A", "#camera=A")

    configure(link, ["B & c"])
    see(lambda: "no camera of this name" in browser.each("#enlarged .screen", "node.dataset.message")[0])
    assert browser.texts("#enlarged h2, #enlarged .note") == ["A", "gone"]
    browser.click("#close")
    see(lambda: browser.driver.title == "facestream" and not browser.visible("#enlarged"))
    browser.open("about:blank")
    browser.open(url)
    shows("B & c", "#camera=B+%26+c")  # a lone camera opens by itself
    assert browser.errors() == []


def test_a_long_grid_keeps_its_place_and_can_be_searched_and_used_by_keyboard(browser, serve, link):
    configure(link, [*AISLES, "Café", "Søndre gate"])
    browser.open(serve(), width=1000, height=700)
    see(lambda: browser.texts(".tile .name") == ["Café", "Søndre gate", *AISLES], "tiles in natural order")
    assert not any(browser.each(".tile .name", "node.scrollWidth > node.clientWidth"))

    browser.each(tile(AISLES[50]), "node.focus()")
    scrolled = browser.each("#grid, html", "node.scrollTop")
    configure(link, [*AISLES, "Café", "Søndre gate", "Yard"])
    see(lambda: browser.visible(tile("Yard")))
    assert (focused(browser), browser.each("#grid, html", "node.scrollTop")) == (AISLES[50], scrolled)
    assert scrolled[1] > 0

    browser.press(Keys.ENTER)
    see(lambda: focused(browser) == "enlarged", "the focus to follow")
    browser.press(Keys.TAB, Keys.TAB)
    assert browser.each(":focus", "node.name") == ["changed"]
    for text, found in ("cafe", "Café"), ("SONDRE", "Søndre gate"), ("isle 60", AISLES[59]):
        browser.find("#filter").send_keys(text)
        assert browser.texts(".tile .name") == [found]
        browser.press(Keys.ESCAPE)
        assert (browser.visible(".tile"), browser.text("#enlarged h2")) == (63, AISLES[50])
    browser.press(Keys.TAB, Keys.ESCAPE)
    see(lambda: focused(browser) == AISLES[50] and not browser.visible("#enlarged"), "the focus to return")


def test_of_200_cameras_only_those_in_sight_are_asked_for_pictures(browser, serve, link):
    configure(link, [f"camera {number}" for number in range(1, 201)])
    watched = link.keys.named("{preview}", "watched")
    browser.open(serve())
    asked = see(lambda: link.client.zrange(watched, 0, -1), "a request for pictures")
    assert len(asked) <= 48
    assert b"small:camera 200" not in asked
    browser.find("#filter").send_keys("RA 200")
    see(lambda: link.client.zrange(watched, 0, -1) == [b"small:camera 200"], "only the one that is shown")


def test_an_event_gives_its_day_and_cause_stays_under_the_pointer_and_opens_its_camera(browser, serve, link):
    configure(link, ["door", "yard"])
    yesterday = datetime.now() - timedelta(days=1)
    down = event("camera_down", yesterday.timestamp(), "yard", reason="error", detail="connection refused")
    announce(link, down, entered("door", 1))
    browser.open(serve())
    see(lambda: browser.texts("#events .where") == ["door", "yard · connection refused"])
    recent, old = browser.texts("#events time")
    assert re.fullmatch(r"\d\d:\d\d:\d\d", recent)
    assert old.startswith(f"{yesterday:%b} {yesterday.day}, ")

    def points_at_the_list():
        browser.point_at("#events .what")
        return browser.visible("#events:hover")

    see(lambda: browser.visible(".tile") == 2 and browser.text("#notices"))  # they move the list as they come
    see(points_at_the_list)
    announce(link, entered("yard", 2))
    see(lambda: browser.text("#held").startswith("1 new"))
    assert browser.texts("#events .what") == ["Face #1 entered", "Camera down"]
    browser.click("#events time")
    see(lambda: browser.text("#enlarged h2") == "door")
    browser.point_at("h1")
    see(lambda: browser.texts("#events .what")[0] == "Face #2 entered")

    browser.choose("#events-camera", "yard")
    see(lambda: browser.texts("#events .what") == ["Face #2 entered", "Camera down"])
    browser.choose("#events-type", "camera_down")
    see(lambda: browser.texts("#events .what") == ["Camera down"])


def test_a_page_that_is_out_of_date_says_so_in_view_with_the_time_and_cause(
    browser, facestream, server, link
):
    configure(link, AISLES[:20])
    web = facestream("web", "--web", "0", "--redis", server.url)
    browser.open(page_url(web), width=390, height=600)
    see(lambda: browser.texts(".tile .note"))
    browser.each("html", "node.scrollTo(0, 900)")

    def says(cause):
        pattern = rf"Out of date since \d\d:\d\d:\d\d: .*{cause}"
        see(lambda: re.match(pattern, browser.text("#notices")), f"a notice about {cause}")
        (notice,) = browser.boxes("#notices")
        assert 0 <= notice["top"] < notice["bottom"] < 600 < browser.each("html", "node.scrollTop")[0]
        assert (browser.text("#connection"), browser.texts(".tile .note")) == ("out of date", [])

    for stop, resume, cause in (
        (server.freeze, server.thaw, "Redis"),
        (
            lambda: web.signal(signal.SIGSTOP),
            lambda: web.signal(signal.SIGCONT),
            "facestream does not answer",
        ),
    ):
        stop()
        says(cause)
        resume()
        see(
            lambda: browser.texts(".tile .note") and "Out of date" not in browser.text("#notices"), "recovery"
        )
    server.stop()
    says("cannot reach Redis")
    web.stop()
    says("facestream does not answer")


def test_a_missing_sink_worker_and_a_full_redis_are_shown(browser, serve, server, link):
    configure(link, sinks={"log": {"type": "jsonl", "path": "events.jsonl"}})
    browser.open(serve())
    see_problem(browser, "sink", "worker")
    see_problem(browser, "scan", "worker")
    assert browser.text('[data-stage="scan"] .flag') == "no worker"
    server.configure("maxmemory", 1)
    see_problem(browser, "Redis", "full")


def test_a_proxys_own_page_is_never_shown(browser, serve):
    url, answers = serve(), [502]

    def proxy(request):
        if request.path.startswith("/api/"):
            return reply(request, b"<h1>Gateway</h1>", answers[-1], Content_Type="text/html")
        passed = fetch(url + request.path)
        reply(request, passed.text.encode(), passed.status, Content_Type=passed.headers["content-type"])

    with http_server(proxy) as address:
        browser.open(f"http://{address}/")
        for status in 502, 200:  # the second is a proxy's own form for signing in
            answers.append(status)
            notice = f"Nothing to show yet: facestream does not answer behind its proxy (HTTP {status})"
            see(lambda notice=notice: browser.text("#notices") == notice, notice)


def test_a_token_is_refused_in_words_remembered_if_asked_and_a_locked_tab_forgets_all(browser, serve, link):
    configure(link, ["boardroom", "vault"])
    announce(link, entered("vault", 1))
    url = serve(TOKEN)

    def is_locked():
        return browser.visible("#sign-in") and "vault" not in browser.driver.page_source

    def sign_in():
        browser.find("#token").send_keys(Keys.CONTROL, "a", Keys.NULL, f"{TOKEN}\n")
        see(
            lambda: browser.text("#events .where") == "vault" and browser.visible(".tile"), "the page to open"
        )
        return browser.driver.execute_script("return [sessionStorage.length, localStorage.length]")

    browser.open(url)
    see(is_locked)
    assert not browser.visible("#refused, main")
    browser.find("#token").send_keys("a wrong token\n")
    assert re.search("refused.*FACESTREAM_WEB_TOKEN", see(lambda: browser.text("#refused")), re.DOTALL)
    assert sign_in() == [1, 0]

    browser.driver.execute_script("sessionStorage.token = 'one that is no longer right'")
    see(lambda: is_locked() and browser.visible("#refused"), "the tab to lock")
    browser.driver.set_network_conditions(offline=True, latency=0, throughput=0)
    browser.find("#token").send_keys(f"{TOKEN}\n")
    see(lambda: "does not answer" in browser.text("#notices"))
    assert is_locked()
    browser.click("#remember")
    browser.driver.execute_script("sessionStorage.clear()")
    browser.driver.delete_network_conditions()
    see(lambda: not browser.visible("#notices li"))
    assert sign_in() == [0, 1]

    first = browser.driver.current_window_handle
    browser.driver.switch_to.new_window()
    browser.open(url)
    browser.click("#sign-out")
    see(is_locked, "the second tab to lock")
    assert not browser.visible("#refused")
    browser.driver.close()
    browser.driver.switch_to.window(first)
    see(is_locked, "the first tab to lock")
