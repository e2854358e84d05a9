"""Reading live sources as a feeder does."""

import itertools
import time
from contextlib import closing, contextmanager

import pytest

from facestream.config import Camera, Config
from facestream.errors import SourceError
from facestream.sources import LiveSource


def camera(source, name="test", **settings):
    return Config(defaults=Camera(**settings)).with_sources([source], name).cameras[name]


def taken(source, seconds=30):
    """Everything that a LiveSource gives."""
    deadline = time.monotonic() + seconds
    while True:
        assert time.monotonic() < deadline, "the source gave nothing"
        for item in source.take() if source.waiting() else ():
            yield item
            deadline = time.monotonic() + seconds
        time.sleep(0.005)


def frames(source, on_damage=print, **settings):
    """One connection's frames. Its failure is raised."""
    with closing(LiveSource(camera(source, **settings), on_damage)) as live:
        for item in taken(live):
            if isinstance(item, SourceError):
                raise item
            yield item


def first(count, source, **settings):
    with closing(frames(source, **settings)) as shots:
        return list(itertools.islice(shots, count))


def failure(source, **settings):
    """Why a source gives no frame."""
    with pytest.raises(SourceError) as error:
        first(1, source, **settings)
    return str(error.value)


@contextmanager
def following(source, **settings):
    """Yields a function that waits for the next frame, or the next failure, and returns it."""

    def wait(failure=False):
        deadline = time.monotonic() + 30
        for item in items:
            if isinstance(item, SourceError) == failure:
                return item
            assert time.monotonic() < deadline, item

    with closing(LiveSource(camera(source, **settings), print)) as live:
        items = taken(live)
        yield wait
