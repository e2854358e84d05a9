"""The history: recording events, and `report` on a year of them."""

import contextlib
import sqlite3
import time
from datetime import date, timedelta

from benchmarks.interfaces.timing import COST, call_ms, command_cost
from benchmarks.scaling.rig import table
from facestream.sinks.history.database import QUARTER_SECONDS
from facestream.sinks.history.reader import Reader
from tests.support.history import event, visit, write

_YEAR_SECONDS = 365 * 86_400
_VISITS = 20_000


def a_year(path, cameras):
    """1,000 visits a day at each camera, spread over every quarter of an hour, and one outage a day.

    The counts are written directly. The events behind them would fill a disk, and no report reads them.
    """
    now, events = time.time(), []
    for day in range(int(now) - _YEAR_SECONDS, int(now), 86_400):
        for camera in (f"camera {number}" for number in range(cameras)):
            events += (
                event("camera_up", day, camera),
                event("camera_down", day + 86_000, camera, reason="down"),
            )
    write(path, events)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "WITH RECURSIVE quarters(q) AS (VALUES (?) UNION ALL SELECT q + 1 FROM quarters WHERE q < ?) "
            "INSERT INTO counts SELECT id, q, 10 + (q % 12 < 5), 10 + (q % 12 < 5), "
            "50 + (q * id) % 997 / 7.0 FROM places CROSS JOIN quarters",
            (int(now - _YEAR_SECONDS) // QUARTER_SECONDS, int(now) // QUARTER_SECONDS),
        )
    return path


def report_rows(folder):
    def days(count):
        return "--from", date.today() - timedelta(count), "--to", "yesterday"

    small, large = a_year(folder / "small.sqlite", 2), a_year(folder / "large.sqlite", 200)
    for name, path, options in (
        ("2 cameras, a month by day", small, days(31)),
        ("200 cameras, a month by day", large, days(31)),
        ("200 cameras, a month by hour", large, (*days(31), "--by", "hour")),
        ("The same as CSV", large, (*days(31), "--by", "hour", "--csv")),
        ("The same as JSON", large, (*days(31), "--by", "hour", "--json")),
        ("200 cameras, the year by day", large, days(365)),
    ):
        yield name, *command_cost("report", "--history", path, *options, tries=2)


def recording_rows(path):
    now, facts = time.time(), {"time": 9.2, "box": [412.5, 96.5, 88.2, 88.2], "score": 0.9712}
    events = []
    for number in range(_VISITS):
        entered, left = visit(
            now - _VISITS + number, 5.5, f"camera {number % 200}", number, epoch=1799055000000
        )
        events += entered | facts, left | {"time": 14.7, "best_score": 0.9912}
    began = time.process_time()
    write(path, events)
    yield "Events recorded in a second of CPU", f"{len(events) / (time.process_time() - began):,.0f}"
    yield "Bytes on disk for each visit", f"{path.stat().st_size / _VISITS:,.0f}"

    def newest():
        with Reader(path) as history:
            history.recent("camera 7")

    yield "A camera's newest 100 events, ms", call_ms(newest)


def report(inputs):
    table(["`report` on a year's history", *COST], report_rows(inputs.folder))
    print()
    table(["The history", "Measured"], recording_rows(inputs.folder / "recorded.sqlite"))
