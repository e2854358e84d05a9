"""Visits, dwell and time down, by camera and zone, for each local hour or day."""

import csv
import io
import itertools
import math
import re
import time
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from facestream.errors import SettingError
from facestream.sinks.history.database import QUARTER_SECONDS
from facestream.sinks.history.reader import Place, Reader

MAX_DAYS = 3660
MAX_ROWS = 2_000_000

_DAY = timedelta(days=1)
#: What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(r"\s*([=+\-@'].*|[\d.,:/%\s-]+(e[+-]?\d+)?|true|false)", re.IGNORECASE | re.DOTALL)


class Period(NamedTuple):
    start: float
    end: float
    label: str  # a date, or a local time with its offset


class Row(msgspec.Struct, gc=False):
    period: str
    camera: str
    zone: str | None  # None for the whole picture
    visits: int  # that began in the period
    dwell_seconds: float  # of those visits, once they have ended
    mean_dwell_seconds: float | None
    up_seconds: float
    down_seconds: float


def periods(
    by: str, first: str | None = None, last: str | None = None, timezone: str | None = None
) -> list[Period]:
    """The whole hours or days that lie between two texts. A date as `last` includes that day.

    By default they end today, and cover one day by hour or seven by day, in this host's time zone.
    """
    if by not in ("hour", "day"):
        raise SettingError(f"--by {by}: expected hour or day")
    zone = _zone(timezone)
    end = _moment("--to", last or "today", zone, end_of_day=True)
    if first:
        start = _moment("--from", first, zone)
    else:
        start = _midnight(_local(end - 1, zone).date() - (6 if by == "day" else 0) * _DAY, zone)
    if start >= end:
        raise SettingError(f"--from {first} is not before --to {last or 'today'}")
    if end - start > MAX_DAYS * 86_400:
        raise SettingError(f"a report covers at most {MAX_DAYS:,} days")

    def label(moment: int) -> str:
        local = _local(moment, zone).isoformat("T", "minutes")
        return local[:10] if by == "day" else f"{local[:13]}:00{local[16:]}"

    # Clocks change on a quarter of an hour, so walking by quarters finds days and hours of any length.
    margin = 2 * 86_400
    quarters = range(int(start - start % QUARTER_SECONDS) - margin, int(end) + margin, QUARTER_SECONDS)
    runs = ((text, list(run)) for text, run in itertools.groupby(quarters, label))
    found = (Period(run[0], run[-1] + QUARTER_SECONDS, text) for text, run in runs)
    return [period for period in found if period.end > start and period.start < end]


def rows(
    history: Reader,
    periods: Sequence[Period],
    cameras: Collection[str] = (),
    zones: Collection[str] | None = None,
) -> list[Row]:
    """By camera, zone and time, from when each place was first known. The zone "" is the whole picture."""
    known = history.all_places()
    if unknown := set(cameras) - {place.camera for place in known}:
        from facestream.config.section import suggestion

        name, names = min(unknown), history.places()
        raise SettingError(
            f"the history has no camera '{name}'" + f"; {suggestion(name, names)}" * bool(names)
        )
    starts, now = [period.start for period in periods], time.time()
    places = {
        place: range(
            max(0, bisect_right(starts, place.first_at) - 1), bisect_right(starts, _last(place, now))
        )
        for place in known
        if (not cameras or place.camera in cameras) and (zones is None or place.zone in zones)
        if place.first_at < periods[-1].end
    }
    if sum(map(len, places.values())) > MAX_ROWS:
        raise SettingError(f"that is over {MAX_ROWS:,} rows: ask by day, or for fewer days or cameras")
    history.set_periods([period[:2] for period in periods])
    wholes, found = {place.camera: place for place in known if not place.zone}, []
    for camera, own in itertools.groupby(places, lambda place: place.camera):
        spans = history.watched(camera, periods[0].start, periods[-1].end)
        whole = wholes[camera]
        times = _up_and_down(spans, periods, starts, whole.first_at, _last(whole, now))
        for place in own:
            counts = {count[0]: count for count in history.counts(place)}
            zone = place.zone or None
            for index in places[place]:
                _, visits, ended, dwell = counts.get(index, (index, 0, 0, 0.0))
                mean = round(dwell / ended, 1) if ended else None
                found.append(
                    Row(periods[index].label, camera, zone, visits, round(dwell, 1), mean, *times[index])
                )
    return found


def as_csv(rows: Sequence[Row]) -> str:
    """A name that a spreadsheet would not show as it is gets an apostrophe in front."""
    names = {name for row in rows for name in (row.camera, row.zone) if name}
    escaped = {name: f"'{name}" for name in names if _NOT_TEXT.fullmatch(name)}
    lines: Iterable[Sequence[Any]] = map(msgspec.structs.astuple, rows)
    if escaped:
        lines = (
            (at, escaped.get(camera, camera), escaped.get(zone, zone), *rest)
            for at, camera, zone, *rest in lines
        )
    # Without the byte order mark, Excel reads UTF-8 as Windows-1252.
    text = io.StringIO("" if all(map(str.isascii, names)) else "\ufeff")
    text.seek(0, io.SEEK_END)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Row.__struct_fields__)
    writer.writerows(lines)
    return text.getvalue()


def _last(place: Place, now: float) -> float:
    """A recording's end may lie ahead of the clock, as when it is given the present as its start."""
    return now if place.last_at == math.inf else place.last_at


def _up_and_down(
    spans: list[tuple[float, float]],
    periods: Sequence[Period],
    starts: list[float],
    first: float,
    last: float,
) -> list[tuple[float, float]]:
    """For each period, the seconds between `first` and `last` that the spans cover, and those they do not."""
    up, reached = [0.0] * len(periods), first
    for since, until in spans:
        since, until = max(since, reached), min(until, last)
        if since < until:
            reached = until
            for index in range(max(0, bisect_right(starts, since) - 1), bisect_left(starts, until)):
                start, end, _ = periods[index]
                up[index] += max(0, min(until, end) - max(since, start))
    return [
        (round(seconds, 1), round(max(0.0, min(end, last) - max(start, first) - seconds), 1))
        for seconds, (start, end, _) in zip(up, periods, strict=True)
    ]


def _zone(name: str | None) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise SettingError(f"--timezone {name}: expected a name such as Europe/Berlin, or UTC") from None


def _local(moment: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(moment, UTC).astimezone(zone)


def _midnight(day: date, zone: tzinfo | None) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()


def _moment(option: str, text: str, zone: tzinfo | None, end_of_day: bool = False) -> float:
    today, text = _local(time.time(), zone).date(), text.strip()
    text = {"today": str(today), "yesterday": str(today - _DAY)}.get(text.lower(), text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise SettingError(
            f"{option} {text}: write a date or time as 2027-01-31 or 2027-01-31T09:00, or today or yesterday"
        ) from None
    if not 1970 < moment.year < 3000:
        raise SettingError(f"{option} {text}: the year is out of range")
    if len(text) <= len("2027-01-31"):
        return _midnight(moment.date() + end_of_day * _DAY, zone)
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
