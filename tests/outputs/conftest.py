import contextlib

import pytest

from tests.support import servers
from tests.support.links import ClientLink
from tests.support.sinks import lose_data


@pytest.fixture(scope="package")
def shared_link():
    with (
        contextlib.closing(servers.any_server()) as server,
        contextlib.closing(ClientLink(server.url)) as link,
    ):
        yield link


@pytest.fixture
def empty_link(shared_link):
    """For tests that start no process, and so can share a server."""
    lose_data(shared_link)
    return shared_link
