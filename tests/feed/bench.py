"""Feed's logic on a bench: a dictionary stands in for Redis, and nothing waits for a clock."""

from functools import cache

import numpy as np

from facestream.config import Camera, Config
from facestream.detector.grey import to_grey
from facestream.runtime.bundle import bundle
from facestream.runtime.feed.assignment import Plan
from facestream.runtime.feed.camera import CameraFeed
from facestream.runtime.feed.captures import Capture, stored_size
from facestream.runtime.feed.window import Window
from facestream.sources import Shot
from facestream.stages.messages import Frame
from facestream.transport.control.records import ArbitrateRecord

WALL = np.full((48, 64, 3), 128, np.uint8)


class Photo(Shot):
    source = codec = "photo"

    def __init__(self, picture):
        self._picture, self.size, self.conversions = picture, picture.shape[1::-1], 0

    def grey(self, scale=1.0):
        self.conversions += 1
        return to_grey(self._picture, scale)

    def colour(self, enough_px=None):
        return self._picture


@cache
def _defaults():
    return bundle(Config())


def plan(**settings):
    return Plan(Camera(**settings), _defaults())


def open_feed(stored=None, window=None, owner="feeder", now=1000.0, arbitrated=None, **settings):
    feed = CameraFeed("door", plan(**settings), window or Window(), stored, arbitrated or ArbitrateRecord())
    feed.start(owner, now)
    return feed


def capture(feed, time, now, picture=WALL, lossless=False, **fields):
    shot, camera = Photo(picture), feed.plan.camera
    sizes = shot.size, stored_size(shot.size, camera)
    frame = Frame("door", 0, 0, "photo", round(10 * time), time, now, camera.live, *sizes, **fields)
    return Capture(frame, shot, lossless or not camera.live, now)


def send(feed, captures, now):
    """Commit them, whatever the room. Returns the batch."""
    feed.put(captures)
    while feed.send_next(now):
        pass
    feed.has_news = True
    batch = feed.seal(now)
    assert feed.confirm(batch.record)
    return batch
