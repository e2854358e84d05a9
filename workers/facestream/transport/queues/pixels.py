"""Reading stored frames, and only the rows that a stage needs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facestream.detector.grey import Image, Region
from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Command, Link
from facestream.transport.queues.parcels import Ticket


class Expired(Exception):
    """Something that the frame needs is no longer in Redis."""


class Pixels:
    """One frame's pixels, as the stages ask for them. Rows that were fetched ahead cost no round trip."""

    def __init__(self, link: Link, shard: Shard, ticket: Ticket, size: tuple[int, int]) -> None:
        self._link = link
        self._key = shard.pixels(ticket.pixels)
        self._stored = ticket.crop or (0, 0, *size)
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


class Want(NamedTuple):
    pixels: Pixels
    top: int
    bottom: int


def fetch_ahead(link: Link, wants: Sequence[Want]) -> None:
    """Fetch a whole batch's rows in one round trip."""
    replies = link.gather([pixels.request(top, bottom) for pixels, top, bottom in wants], lenient=True)
    for want, reply in zip(wants, replies, strict=True):
        if isinstance(reply, Exception):
            want.pixels.request(0, 0)  # asked again when it is needed, which raises the error in its place
        else:
            want.pixels.hold(reply)
