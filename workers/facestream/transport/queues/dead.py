"""Dead letters: a note of each thing that could not be processed or delivered. None holds pixels."""

import msgspec

from facestream.transport.connection.link import Link
from facestream.transport.queues.transaction import Transaction
from facestream.transport.streams.public import Entry

DEAD_LETTERS_KEPT = 1000
#: A message that has been tried alone this often, and taken its worker down each time, is given up.
MAX_ATTEMPTS = 3

_MAX_REASON_CHARACTERS = 300


def bury(link: Link, transaction: Transaction, stage: str, camera: str, reason: str, **facts: str) -> None:
    transaction.publish(link, link.keys.dead, DEAD_LETTERS_KEPT, *_letter(stage, camera, reason, **facts))


def set_aside(link: Link, sink: str, entry: Entry, reason: str) -> None:
    """For what a sink's receiver will not take. The letter holds the entry, so it can be sent by hand."""
    body, key = entry.json.decode(errors="replace"), link.keys.dead
    camera, json = _letter(
        "sink", entry.camera, f"refused: {reason}", sink=sink, stream_id=entry.id, body=body
    )
    link.call(key, "XADD", key, "MAXLEN", "~", DEAD_LETTERS_KEPT, "*", "camera", camera, "json", json)


def _letter(stage: str, camera: str, reason: str, **facts: str) -> tuple[str, bytes]:
    camera, reason = camera[:_MAX_REASON_CHARACTERS], reason[:_MAX_REASON_CHARACTERS]
    letter = {"version": 1, "stage": stage, "camera": camera, "reason": reason, **facts}
    return camera, msgspec.json.encode(letter)
