"""The page's feed of events: the past from the history, and what happens from then on from Redis."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

import msgspec

from facestream.errors import FacestreamError
from facestream.stages.messages import Event
from facestream.transport.connection.link import Link
from facestream.transport.streams import public
from facestream.web.review import Review

#: The most events in an answer, and the most entries of the stream that are read for one.
MAX_EVENTS = 1000


class Wanted(msgspec.Struct, frozen=True):
    """An empty text stands for any camera, any type, or a page that has no events yet."""

    camera: str = ""
    type: str = ""
    after: str = ""  # the cursor of the last answer
    count: Annotated[int, msgspec.Meta(ge=1, le=MAX_EVENTS)] = 100


class Events(msgspec.Struct):
    cursor: str
    events: list[Event]  # oldest first


def read_events(link: Link, review: Review, wanted: Wanted) -> Events:
    """The newest events that are wanted. A page that comes back after an hour skips to the present."""
    key = link.keys.events
    entries = public.after(link, key, public.check_id(wanted.after), MAX_EVENTS) if wanted.after else []
    if not wanted.after or len(entries) == MAX_EVENTS:
        entries = public.latest(link, key, MAX_EVENTS)
    events = _matching((entry.json for entry in entries), wanted)
    if not wanted.after:
        # The history may be off, on another host, or a moment behind the stream.
        with suppress(FacestreamError), review.history() as history:
            stored = history.recent(
                wanted.camera or None, [wanted.type] * bool(wanted.type), count=wanted.count
            )
            by_id = {event.id: event for event in _matching((each.json for each in stored), wanted) + events}
            events = sorted(by_id.values(), key=lambda event: event.at)
    return Events(entries[-1].id if entries else wanted.after or public.START, events[-wanted.count :])


def _matching(texts: Iterable[bytes], wanted: Wanted) -> list[Event]:
    events = []
    for text in texts:
        with suppress(ValueError):  # any Redis client can add to the stream
            events.append(msgspec.json.decode(text, type=Event))
    return [each for each in events if wanted.camera in ("", each.camera) and wanted.type in ("", each.type)]
