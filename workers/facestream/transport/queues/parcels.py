"""What an entry of a stage's stream holds: a ticket, which stays with a frame to the end, and a message."""

from typing import NamedTuple

import msgspec
from msgspec import Struct

from facestream.stages.messages import Candidates, Changes, Frame, Message, Region, Verdicts
from facestream.transport.connection.keys import MESSAGE_VERSION
from facestream.transport.control.records import pack
from facestream.transport.queues.commit import Unit

#: A crowd of thousands needs a tenth of this.
MAX_MESSAGE_BYTES = 4 * 2**20
#: A live frame's pixels expire at this many times its age limit.
PIXEL_LIFETIMES = 3
#: A live camera without a frame for this long is down, and its tracks end.
SILENT_SECONDS = 8


class Ticket(Struct, frozen=True, array_like=True):
    version: int
    camera: str
    sequence: int  # an end has that of the frame after it
    profile: str
    pixels: str  # names the key; empty if nothing is stored
    received_at: float
    max_age_seconds: float | None  # None: the frame waits for as long as it takes
    crop: Region | None = None  # the part of the frame that is stored, if feed sends only what changed
    colour: bool = False  # a JPEG is stored too

    def is_stale(self, now: float, lifetimes: float = 1) -> bool:
        return self.max_age_seconds is not None and now - self.received_at > lifetimes * self.max_age_seconds


class Dropped(Message, frozen=True):
    """Takes a frame's place, so that arbitrate counts it and does not wait for it."""

    stage: str
    reason: str


class Ended(Message, frozen=True):
    """The frames before this were the last of their source, or of its connection."""

    count: int  # of the camera's ends so far
    reason: str
    error: str = ""


Body = Frame | Changes | Candidates | Verdicts | Dropped | Ended


class Parcel(Struct, frozen=True, array_like=True):
    ticket: Ticket
    body: Body


class Opened(NamedTuple):
    """As much of an entry as could be read."""

    ticket: Ticket | None
    body: Body | None
    sent_at: float
    fault: str = ""


_unpack_ticket = msgspec.msgpack.Decoder(Ticket).decode
_unpack_body = msgspec.msgpack.Decoder(Body).decode


def open_entry(fields: list[bytes]) -> Opened:
    """Never raises. With a ticket, even a bad message can be counted against its camera."""
    ticket = None
    try:
        if fields[::2] != [b"ticket", b"body", b"at"]:
            raise ValueError("unknown fields")
        if len(fields[1]) <= MAX_MESSAGE_BYTES:
            ticket = _unpack_ticket(fields[1])
            if ticket.version != MESSAGE_VERSION:
                return Opened(None, None, 0, f"malformed: version {ticket.version}")
        if ticket is None or len(fields[3]) > MAX_MESSAGE_BYTES:
            return Opened(ticket, None, 0, f"oversized: over {MAX_MESSAGE_BYTES:,} bytes")
        return Opened(ticket, _unpack_body(fields[3]), float(fields[5]))
    except (ValueError, msgspec.DecodeError) as error:
        return Opened(ticket, None, 0, f"malformed: {error}")


def forward(unit: Unit, partition: int, ticket: Ticket, body: Body, now: float, *, fed: bool = False) -> None:
    """Send a message to the next stage that has work to do on it, or, if `fed`, to difference."""
    if isinstance(body, Changes) and body.region is None:
        body = Candidates(body, [])
    if isinstance(body, Candidates) and not body.spots:
        body = Verdicts(body, [])
    stage = "difference" if fed else _NEXT_STAGE.get(type(body), "arbitrate")
    stream = unit.shard.stream(stage, partition)
    unit.do("XADD", stream, "*", "ticket", pack(ticket), "body", pack(body), "at", now)


_NEXT_STAGE: dict[type, str] = {Frame: "difference", Changes: "scan", Candidates: "verify"}
