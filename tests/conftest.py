"""Fixtures for all tests: real servers, the data beside the repository, and the `facestream` command."""

import pytest

from tests.support import needs, servers
from tests.support.links import ClientLink
from tests.support.processes import Launcher

#: A test that uses one of these starts a pipeline's processes, or reads the research data.
_SLOW_FIXTURES = {"facestream", "shared"}
_SLOW_FILES = "deploy/*", "page/*", "pipeline/test_scaling.py", "sources/test_streams.py"


def pytest_itemcollected(item):
    if _SLOW_FIXTURES.intersection(item.fixturenames) or any(map(item.path.match, _SLOW_FILES)):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True, scope="session")
def no_real_history(tmp_path_factory):
    """Whatever a test starts, and however, it finds the default history in a temporary folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(autouse=True)
def own_history(tmp_path_factory, monkeypatch):
    """Else a page would show the events that an earlier test left in the default history."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))


@pytest.fixture
def server():
    """An empty server of this test's own."""
    started = servers.any_server()
    yield started
    started.close()


@pytest.fixture
def redis_url(server):
    return server.url


@pytest.fixture
def link(redis_url):
    opened = ClientLink(redis_url)
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def shared():
    return needs.shared_data()


@pytest.fixture(scope="session")
def clips(shared):
    return shared / "clips"


@pytest.fixture
def facestream(request):
    """Starts `facestream ARGS`. Whatever still runs at the end is stopped, before its server is."""
    if "server" in request.fixturenames:
        request.getfixturevalue("server")
    launcher = Launcher()
    yield launcher
    launcher.close()
