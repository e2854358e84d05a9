"""What an entry of a stage's stream holds, and which stage it goes to next."""

import msgspec
from msgspec import Struct

from facestream.stages.messages import Candidates, Changes, Dropped, Ended, Frame, Region, Thumbnail, Verdicts
from facestream.transport.control.records import pack
from facestream.transport.queues.transaction import Transaction

#: A crowd of thousands needs a tenth of this.
MAX_MESSAGE_BYTES = 4 * 2**20
#: A live frame's pixels expire at this many times its age limit.
PIXEL_LIFETIMES = 3

Body = Thumbnail | Changes | Candidates | Verdicts | Dropped | Ended

_NEXT_STAGE: dict[type, str] = {Thumbnail: "difference", Changes: "scan", Candidates: "verify"}


class Envelope(Struct, array_like=True):
    """It stays with a frame from feed to arbitrate. Each stage replaces the body with its answer."""

    camera: str
    number: int  # the frame's; an end has that of the frame after it
    settings: str  # the digest of the camera's settings
    body: Body
    waiting_since: float
    max_age_seconds: float | None  # None: the frame waits for as long as it takes
    pixels: str = ""  # names their key; empty if none are stored
    region: Region | None = None  # the part of the frame that is stored, if feed sends only what changed
    acknowledged: int = 0  # feed has heard what became of the frames below this number
    sent_at: float = 0.0

    def is_stale(self, now: float, lifetimes: float = 1) -> bool:
        limit = self.max_age_seconds
        return limit is not None and now - self.waiting_since > lifetimes * limit

    @property
    def frame(self) -> Frame | None:
        body = self.body
        if isinstance(body, Verdicts):
            return body.candidates.changes.frame
        if isinstance(body, Candidates):
            return body.changes.frame
        return None if isinstance(body, Ended) else body.frame


_unpack = msgspec.msgpack.Decoder(Envelope).decode


def open_entry(fields: list[bytes]) -> Envelope | str:
    """An entry's envelope, or what is wrong with it. Never raises."""
    if len(fields) != 2 or fields[0] != b"envelope":
        return "malformed: unknown fields"
    if len(fields[1]) > MAX_MESSAGE_BYTES:
        return f"oversized: over {MAX_MESSAGE_BYTES:,} bytes"
    try:
        return _unpack(fields[1])
    except (ValueError, msgspec.DecodeError) as error:
        return f"malformed: {error}"


def route(envelope: Envelope) -> str:
    """The next stage that has work to do on a frame. The stages that it skips get their empty answers."""
    if isinstance(envelope.body, Changes) and envelope.body.region is None:
        envelope.body = Candidates(envelope.body, [])
    if isinstance(envelope.body, Candidates) and not envelope.body.spots:
        envelope.body = Verdicts(envelope.body, [])
    return _NEXT_STAGE.get(type(envelope.body), "arbitrate")


def forward(transaction: Transaction, partition: int, envelope: Envelope, now: float) -> None:
    stream, envelope.sent_at = transaction.shard.stream(route(envelope), partition), now
    transaction.do("XADD", stream, "*", "envelope", pack(envelope))
