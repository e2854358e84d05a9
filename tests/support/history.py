"""Events with chosen times, and a history made of them without a pipeline."""

import json
import time

from facestream.sinks.history.writer import History
from facestream.times import utc


def event(kind, at, camera="door", track=None, epoch=1, **facts):
    """As the pipeline makes it. `at` is in UTC seconds."""
    track_id = f"{camera}:{epoch}:{track}"
    own = {"id": f"{camera}:{epoch}:{at}:{kind}"}
    if track is not None:
        own = {"id": f"{track_id}:{kind}", "track": track, "track_id": track_id}
    if "zone" in facts:
        own["id"] += f":{at}:{facts['zone']}"
    return {"type": kind, "camera": camera, "at": utc(at), "version": 1} | own | facts


def visit(at, seconds, camera="door", track=1, **facts):
    """A start and its end: of a zone, if the facts name one."""
    kind = "zone" if "zone" in facts else "face"
    return [
        event(f"{kind}_entered", at, camera, track, **facts),
        event(f"{kind}_left", at + seconds, camera, track, duration=seconds, reason="lost", **facts),
    ]


def write(path, events, keep_days=3650):
    """Record event dicts in the order given, as a pipeline would that is still running."""
    history, now = History(path, "", keep_days), time.time()
    history.begin("a test", {}, now)
    first = max(int(now * 1000), int(history.position.partition("-")[0]) + 1)
    entries = [(f"{first}-{n}", each["camera"], json.dumps(each).encode()) for n, each in enumerate(events)]
    history.record(entries, now, now)
    history.close()
