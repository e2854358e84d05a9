"""Dead letters for what a sink's receiver will not take. They hold the entry, so it can be sent by hand."""

import msgspec

from facestream.transport.dead import DEAD_LETTERS_KEPT
from facestream.transport.link import Link
from facestream.transport.public import Entry


def set_aside(link: Link, sink: str, entry: Entry, reason: str) -> None:
    letter = {"version": 1, "stage": "sink", "camera": entry.camera, "reason": f"refused: {reason}"}
    letter |= {"sink": sink, "stream_id": entry.id, "body": entry.json.decode(errors="replace")}
    key, fields = link.keys.dead, ("camera", entry.camera, "json", msgspec.json.encode(letter))
    link.call(key, "XADD", key, "MAXLEN", "~", DEAD_LETTERS_KEPT, "*", *fields)
