import pytest

from tests.support.cameras import Mediamtx
from tests.support.media import scene, write_video


def pytest_configure(config):
    """The package silences these itself, but pytest undoes that."""
    config.addinivalue_line("filterwarnings", "ignore:The demuxer did not use these options")
    config.addinivalue_line("filterwarnings", "ignore:::PIL.TiffImagePlugin")


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "a.mp4", [scene((160, 120))] * 50, key_every=5)


@pytest.fixture(scope="module")
def rtsp(tmp_path_factory):
    with Mediamtx(tmp_path_factory.mktemp("rtsp")) as server:
        yield server
