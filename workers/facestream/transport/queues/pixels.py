"""Reading stored frames, and only the rows that a stage needs."""

from collections.abc import Iterable, Sequence

import numpy as np

from facestream.detector.grey import Image, Region
from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Command, Link
from facestream.transport.queues.routing import Envelope
from facestream.transport.queues.transaction import Transaction


class Expired(Exception):
    """Something that the frame needs is no longer in Redis."""


class Pixels:
    """One frame's pixels, as the stages ask for them. Rows that were fetched ahead cost no round trip."""

    def __init__(self, link: Link, shard: Shard, envelope: Envelope, size: tuple[int, int]) -> None:
        self._link = link
        self._key = shard.pixels(envelope.pixels)
        self._stored = envelope.region or (0, 0, *size)
        self._span = (0, 0)
        self._held = b""

    def request(self, top: int, bottom: int) -> Command:
        left, first, right, last = self._stored
        self._span, self._held = (top, bottom), b""
        if (top, bottom) == (first, last):
            return "GET", self._key
        return "GETRANGE", self._key, (top - first) * (right - left), (bottom - first) * (right - left) - 1

    def hold(self, reply: bytes | None) -> None:
        self._held = reply or b""

    def __call__(self, region: Region) -> Image:
        """A region of the frame, which lies within what is stored of it."""
        left, top, right, bottom = region
        if not self._span[0] <= top <= bottom <= self._span[1]:
            self.hold(self._link.call(self._key, *self.request(top, bottom)))
        (first, last), (start, _, end, _) = self._span, self._stored
        if len(self._held) != (last - first) * (end - start):
            raise Expired
        rows = np.frombuffer(self._held, np.uint8).reshape(-1, end - start)
        return rows[top - first : bottom - first, left - start : right - start]


def fetch_ahead(link: Link, wanted: Sequence[tuple[Pixels, int, int]]) -> None:
    """Fetch rows, from a top to a bottom, of a whole batch's frames in one round trip."""
    wanted = [(pixels, top, bottom) for pixels, top, bottom in wanted if bottom > top]
    replies = link.gather([pixels.request(top, bottom) for pixels, top, bottom in wanted], lenient=True)
    for (pixels, _, _), reply in zip(wanted, replies, strict=True):
        if isinstance(reply, Exception):
            pixels.request(0, 0)  # asked again when it is needed, which raises the error in its place
        else:
            pixels.hold(reply)


def delete(transaction: Transaction, envelopes: Iterable[Envelope]) -> None:
    if keys := [transaction.shard.pixels(envelope.pixels) for envelope in envelopes if envelope.pixels]:
        transaction.do("DEL", *keys)
