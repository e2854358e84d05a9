"""Reading the history, while a sink worker may be writing it."""

import math
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

from facestream.names import EventType
from facestream.sinks.history.database import QUARTER_SECONDS, explained, open_to_read
from facestream.sinks.history.database import HistoryError as HistoryError

#: A recorder writes every few seconds. One that has been silent for longer than this is not running.
_RUNNING_SECONDS = 15


class Stored(NamedTuple):
    number: int  # in the order of recording
    json: bytes


class Place(NamedTuple):
    id: int
    camera: str
    zone: str  # empty for the whole picture
    first_at: float
    last_at: float  # infinite while a pipeline still has it


class Reader:
    """Sees the history as it was at the first question. Raises HistoryError."""

    def __init__(self, path: Path) -> None:
        self._path, self._database = path, open_to_read(path)
        self._ask("BEGIN")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def places(self) -> dict[str, list[str]]:
        """Each camera's zones."""
        cameras: dict[str, list[str]] = {}
        for place in self.all_places():
            cameras.setdefault(place.camera, []).extend(filter(None, [place.zone]))
        return cameras

    def all_places(self) -> list[Place]:
        columns = "id, camera, zone, first_at, coalesce(last_at, ?)"
        return [Place(*row) for row in self._ask(f"SELECT {columns} FROM places ORDER BY 2, 3", math.inf)]

    def recent(
        self,
        camera: str | None = None,
        types: Collection[str] = (),
        after: int | None = None,
        before: int | None = None,
        count: int = 100,
    ) -> list[Stored]:
        """The newest events whose numbers lie between `after` and `before`, oldest first."""
        where = "number > ? AND number < ?"
        bounds = after or 0, 2**63 - 1 if before is None else before
        # One question for each type, so that each is a short walk along an index.
        filters: list[tuple[str, ...]] = [()]
        if camera is not None or types:
            where += " AND type = ?" + " AND camera = ?" * (camera is not None)
            filters = [
                (kind,) if camera is None else (kind, camera) for kind in set(types or get_args(EventType))
            ]
        question = f"SELECT number, CAST(json AS BLOB) FROM events WHERE {where} ORDER BY number DESC LIMIT ?"
        rows = sorted(row for values in filters for row in self._ask(question, *bounds, *values, count))
        return [Stored(*row) for row in rows[-count:]]

    def watched(self, camera: str, since: float, until: float) -> list[tuple[float, float]]:
        """When the camera was up, in order of starts. The spans may overlap."""
        now = time.time()
        spans = self._ask("SELECT since, until FROM spans WHERE camera = ? AND until > ?", camera, since)
        spans += self._ask(
            "SELECT since, iif(known_at > ?, ?, known_at) FROM sessions "
            "CROSS JOIN cameras ON session = sessions.id AND cameras.camera = ? "
            "JOIN spans ON spans.id = span WHERE present AND NOT settled",
            now - _RUNNING_SECONDS,
            math.inf,
            camera,
        )
        return sorted(span for span in spans if span[0] < until)

    def set_periods(self, periods: Sequence[tuple[float, float]]) -> None:
        """The starts and ends of the periods that `counts` sums over."""
        self._ask("CREATE TEMP TABLE IF NOT EXISTS periods (number INTEGER PRIMARY KEY, first, last)")
        self._ask("DELETE FROM periods")
        rows = [(n, int(a // QUARTER_SECONDS), int(b // QUARTER_SECONDS)) for n, (a, b) in enumerate(periods)]
        with explained(self._path):
            self._database.executemany("INSERT INTO periods VALUES (?, ?, ?)", rows)

    def counts(self, place: Place) -> list[tuple[int, int, int, float]]:
        """For each period with visits: its index, those visits, how many have ended, and their seconds."""
        return self._ask(
            "SELECT number, sum(visits), sum(ended), sum(dwell_seconds) FROM periods "
            "CROSS JOIN counts ON place = ? AND quarter >= first AND quarter < last GROUP BY number",
            place.id,
        )

    def _ask(self, question: str, *values: object) -> list[Any]:
        with explained(self._path):
            return self._database.execute(question, values).fetchall()
