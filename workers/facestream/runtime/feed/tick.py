"""When a feeder ticks, and when its live cameras are searched.

Each stage that has anything to do wakes once a tick, with cold caches, and that costs more than a frame does.
So a tick should hold several frames, and cameras should be searched on the same ticks. Both follow one clock.
"""

import math
from collections.abc import Collection

from facestream.config import Camera

#: The longest tick, which few cameras get. A frame waits for at most this long, or a tenth of its age limit.
LONGEST_SECONDS = 0.1
#: More cameras split that into as many as this many ticks, so that each holds about `_FRAMES` frames.
_MOST_PARTS, _FRAMES = 5, 10
#: This many cameras are searched together. If all were, a large feeder's searches would queue.
_SEARCH_GROUP = 8


def length_seconds(rates: Collection[float], max_age_seconds: float) -> float:
    """For cameras with these frames a second. One alone has nobody to wait for."""
    parts = max(round(sum(rates) * LONGEST_SECONDS / _FRAMES), math.ceil(1 / max_age_seconds), 1)
    return LONGEST_SECONDS / min(_MOST_PARTS, parts if len(rates) > 1 else max(parts, 3))


def following(now: float, period_seconds: float, phase_seconds: float = 0) -> float:
    """The first time after `now` that is a whole number of periods from the phase."""
    return now + period_seconds - (now - phase_seconds) % period_seconds


def next_search(arrived: float, camera: Camera, place: int) -> float:
    """When the search after this frame's is due, for the camera in this place among its feeder's."""
    period_seconds = math.ceil(round(camera.search_interval_seconds * camera.fps, 6)) / camera.fps
    if not period_seconds:
        return arrived
    # The frame that is searched may arrive a little before its time, or a whole frame after it.
    return following(arrived + period_seconds / 3, period_seconds, place // _SEARCH_GROUP * LONGEST_SECONDS)
