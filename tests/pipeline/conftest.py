import pytest

from tests.support import media
from tests.support.pipeline import Pipeline, assert_no_leaked_keys, swaying


@pytest.fixture
def pipeline(facestream, redis_url):
    made = Pipeline(facestream, redis_url)
    yield made
    assert_no_leaked_keys(made)
    made.link.close()


@pytest.fixture(scope="session")
def face_clip(tmp_path_factory):
    """100 frames at 25 a second, with one face throughout."""
    return media.write_video(tmp_path_factory.mktemp("clips") / "face.mp4", swaying(100))


@pytest.fixture(scope="session")
def live(face_clip):
    """A live camera's settings."""
    return {"source": face_clip, "loop": True}


@pytest.fixture(scope="session")
def face():
    return media.jpeg(media.scene())
