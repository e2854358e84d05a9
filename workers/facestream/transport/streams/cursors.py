"""How far each sink has got in a public stream. It is kept in Redis, so that any sink worker can carry on."""

import secrets

from facestream.transport.connection.link import Link
from facestream.transport.streams import public

#: The readers that are no sinks. No sink's name holds this first character.
HISTORY, SNAPSHOTS = "\0history", "\0snapshots"

_TOKEN = "\0token"
#: A new sink starts this far back: it misses nothing that came while it started, and replays nothing old.
_NEW_SINK_SECONDS = 60
#: Ends the id of a cursor that has delivered nothing yet.
_NO_ENTRY = "-999999999"


class Cursor:
    def __init__(self, link: Link, stream: str, reader: str) -> None:
        self._link, self._stream, self._reader = link, stream, reader
        self._key = link.keys.beside(stream, "sinks")

    def load(self) -> str | None:
        stored: bytes | None = self._link.call(self._key, "HGET", self._key, self._reader)
        return None if stored is None else stored.decode()

    def begin(self) -> str:
        entry_id = f"{(int(self._link.call(self._key, 'TIME')[0]) - _NEW_SINK_SECONDS) * 1000}{_NO_ENTRY}"
        self.save(entry_id)
        return entry_id

    def save(self, entry_id: str) -> None:
        """A full server refuses this. Delivery goes on, and only a restart would then repeat entries."""
        self._link.gather([("HSET", self._key, self._reader, entry_id)], lenient=True)

    def is_at_end(self) -> bool:
        return not public.after(self._link, self._stream, self.load() or public.START, 1)


def was_trimmed_after(link: Link, stream: str, entry_id: str) -> bool:
    """Whether retention has removed a cursor's entry, and so perhaps some that followed it."""
    if entry_id == public.START or entry_id.endswith(_NO_ENTRY):
        return False
    return not link.call(stream, "XRANGE", stream, "-", entry_id, "COUNT", 1)


def events_after(link: Link, entry_id: str, block_seconds: float) -> tuple[str, list[public.Entry]]:
    """A page of events, with a token that changes whenever Redis has lost its data."""
    page = public.after(link, link.keys.events, entry_id, block_seconds=block_seconds)
    # Asked second, so that a page from after a loss never comes with the token from before it.
    key = link.keys.beside(link.keys.events, "sinks")
    token = link.call(key, "HGET", key, _TOKEN)
    token = (
        token or link.batch(key, [("HSETNX", key, _TOKEN, secrets.token_hex(8)), ("HGET", key, _TOKEN)])[1]
    )
    return token.decode(), page
