"""Waiting for the results of particular pictures, in any number of threads."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from facestream.transport.connection.link import Link
from facestream.transport.streams import public

_BLOCK_SECONDS = 1.0


class Answers:
    """One waiting thread at a time reads the results for all of them, so each result is read once."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._changed = threading.Condition()
        self._results: dict[str, dict[str, Any] | None] = {}  # by the picture's id
        self._position = public.START
        self._is_reading = False

    @contextmanager
    def expecting(self, picture_id: str) -> Iterator[None]:
        """Enter this before the picture is sent."""
        with self._changed:
            if not self._results:
                self._position = public.last_id(self._link, self._link.keys.results)
            self._results[picture_id] = None
        try:
            yield
        finally:
            with self._changed:
                del self._results[picture_id]

    def wait(self, picture_id: str, deadline: float) -> dict[str, Any] | None:
        """None if the monotonic clock reaches the deadline first."""
        with self._changed:
            while self._results[picture_id] is None and (left := deadline - time.monotonic()) > 0:
                if self._is_reading:
                    self._changed.wait(min(left, _BLOCK_SECONDS))
                else:
                    self._read(min(left, _BLOCK_SECONDS))
            return self._results[picture_id]

    def _read(self, block_seconds: float) -> None:
        """Called with the lock, which it lets go of while it waits for Redis."""
        self._is_reading = True
        self._changed.release()
        try:
            page = public.after(
                self._link, self._link.keys.results, self._position, block_seconds=block_seconds
            )
        finally:
            self._changed.acquire()
            self._is_reading = False
            self._changed.notify_all()
        for entry in page:
            self._position = entry.id
            if (
                b'"id"' in entry.json
                and (result := msgspec.json.decode(entry.json)).get("id") in self._results
            ):
                self._results[result["id"]] = result
