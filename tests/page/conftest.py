import pytest

from facestream.web.server import Page
from tests.page.browser import chromium


@pytest.fixture(scope="module")
def shared_browser():
    with chromium() as started:
        yield started


@pytest.fixture
def browser(shared_browser):
    yield shared_browser
    shared_browser.open("about:blank")
    shared_browser.errors()  # reading clears them


@pytest.fixture
def serve(link):
    """Serves the page from this process, and returns its address."""
    pages = []

    def start(token=None):
        pages.append(Page(link, "0", token))
        pages[-1].start()
        return pages[-1].url.rstrip("/")

    yield start
    for page in pages:
        page.close()
