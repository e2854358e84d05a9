"""`facestream report`, on histories with chosen times."""

import csv
import io
import json
import time
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from facestream.errors import SettingError
from facestream.sinks.history import report
from facestream.sinks.history.reader import Reader
from tests.support.history import event, visit, write

FOREVER = 100_000


def at(text):
    return datetime.fromisoformat(text).timestamp()


def rows_of(path, events, *period, **choice):
    write(path, events, FOREVER)
    with Reader(path) as history:
        return report.rows(history, report.periods(*period), **choice)


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Berlin", "2024-03-31", 23),
        ("Europe/Berlin", "2024-10-27", 25),
        ("America/Santiago", "2024-09-08", 23),  # has no midnight
        ("America/Havana", "2024-11-03", 25),  # has two
        ("Australia/Lord_Howe", "2024-10-06", 23.5),
        ("Asia/Kathmandu", "2024-06-01", 24),
    ],
)
def test_a_day_is_as_long_as_the_local_clock_makes_it(zone, day, hours, monkeypatch):
    (whole,), parts = (report.periods(by, day, day, zone) for by in ("day", "hour"))
    assert (whole.label, (whole.end - whole.start) / 3600) == (day, hours)
    assert [whole.start, *(part.end for part in parts)] == [*(part.start for part in parts), whole.end]
    assert len({part.label for part in parts}) == len(parts) == round(hours)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        by_default = report.periods("hour", day, day)
    time.tzset()
    assert by_default == parts


@settings(max_examples=15, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(st.integers(0, 3 * 86_400), st.integers(0, 5000), st.sampled_from("ab")), min_size=1),
    st.sampled_from(["Europe/Berlin", "Asia/Kathmandu"]),
)
def test_the_report_agrees_with_a_count_of_the_events(tmp_path_factory, visits, zone):
    began, events, counts, dwell = at("2024-10-26T00:00Z"), [], Counter(), Counter()
    for track, (offset, seconds, camera) in enumerate(visits):
        events += visit(began + offset, seconds, camera, track)
        local = datetime.fromtimestamp(began + offset, ZoneInfo(zone))
        counts[key := (camera, local.replace(minute=0).isoformat("T", "minutes"))] += 1
        dwell[key] += seconds
    events.sort(key=lambda each: each["at"])
    rows = rows_of(
        tmp_path_factory.mktemp("report") / "file", events, "hour", "2024-10-25", "2024-10-30", zone
    )
    assert Counter({(row.camera, row.period): row.visits for row in rows}) == counts
    assert Counter({(row.camera, row.period): row.dwell_seconds for row in rows}) == dwell


def test_an_hour_in_which_nobody_came_differs_from_one_in_which_nobody_looked(tmp_path):
    events = [
        event("camera_up", at("2024-06-01T09:30Z")),
        *visit(at("2024-06-01T09:59:50Z"), 30),
        *visit(at("2024-06-01T09:59:55Z"), 4, zone="till"),
        event("camera_down", at("2024-06-01T11:15Z")),
        event("camera_up", at("2024-06-01T13:00Z")),
        event("face_entered", at("2024-06-01T13:10Z"), track=2),
    ]
    rows = rows_of(tmp_path / "file", events, "hour", "2024-06-01", "2024-06-01T14:00", "UTC")
    assert [
        (row.period[11:13], row.visits, row.mean_dwell_seconds, row.up_seconds, row.down_seconds)
        for row in rows[:5]
    ] == [
        ("09", 1, 30, 1800, 0),
        ("10", 0, None, 3600, 0),
        ("11", 0, None, 900, 2700),
        ("12", 0, None, 0, 3600),
        ("13", 1, None, 3600, 0),
    ]
    assert [(row.zone, row.visits, row.down_seconds) for row in rows[5:8]] == [
        ("till", 1, 0),
        ("till", 0, 0),
        ("till", 0, 2700),
    ]


def test_a_camera_is_down_from_when_its_pipeline_was_killed(tmp_path, monkeypatch):
    now = time.time()
    write(tmp_path / "file", [event("camera_up", now - 100)])
    monkeypatch.setattr(time, "time", lambda: now + 1000)
    with Reader(tmp_path / "file") as history:
        rows = report.rows(history, report.periods("day"))
    up, down = sum(row.up_seconds for row in rows), sum(row.down_seconds for row in rows)
    assert (up + down, down) == (pytest.approx(1100, abs=0.5), pytest.approx(1000, abs=30))


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    unsafe = ["=1+1", "+SUM(A1)", "-2", "@home", " =cmd", "007", "1-2", "1e5", "TRUE", "'tis"]
    safe = ['Bob\'s "door", east', "Café", "2nd floor"]
    events = [each for name in unsafe + safe for each in visit(time.time(), 0, name, zone=name)]
    text = report.as_csv(rows_of(tmp_path / "file", events, "day", zones=unsafe + safe))
    cells = {(row["camera"], row["zone"]) for row in csv.DictReader(io.StringIO(text))}
    assert cells == {(name, name) for name in [*safe, *(f"'{name}" for name in unsafe)]}
    assert text.encode().startswith(b"\xef\xbb\xbfperiod,")


@pytest.mark.parametrize(
    ("period", "complaint"),
    [
        (("week",), "expected hour or day"),
        (("day", "31/01/2027"), "--from 31/01/2027: write a date"),
        (("day", "2027-02-01", "2027-01-01"), "is not before"),
        (("day", "1980-01-01", "2027-01-01"), "at most 3,660 days"),
        (("day", None, "9999-12-31"), "out of range"),
        (("day", None, None, "Berlin"), "such as Europe/Berlin"),
        (("day", None, None, "../etc"), "such as Europe/Berlin"),
        (("day", None, None, "Europe"), "such as Europe/Berlin"),
    ],
)
def test_a_period_that_makes_no_sense_is_refused(period, complaint):
    with pytest.raises(SettingError, match=complaint):
        report.periods(*period)


def test_the_command_prints_a_table_csv_or_json_and_names_what_is_wrong(facestream):
    def output(*args, code=0):
        process = facestream(
            "report", "--from", "2024-06-01", "--to", "2024-06-01", *args, env={"TZ": "Asia/Tokyo"}
        )
        assert process.wait() == code, process.stderr
        return process.stderr if code else process.stdout

    assert "there is no history at" in output(code=1)
    events = [
        event("camera_up", at("2024-05-31T14:00Z"), "玄関"),
        *visit(at("2024-05-31T15:30Z"), 75, "玄関"),
    ]
    write(facestream.folder / "visits.sqlite", events, FOREVER)
    (facestream.folder / "pipeline.yaml").write_text(
        "history: {path: visits.sqlite}\ncameras: [half an edit]"
    )
    assert output().splitlines() == [
        "Camera  Zone  Day         Visits       Dwell  Mean dwell        Up      Down",
        "玄関          2024-06-01       1     0:01:15      75.0 s  24:00:00         -",
    ]
    assert output("--csv").splitlines()[1] == "2024-06-01,玄関,,1,75.0,75.0,86400.0,0.0"
    first, *rest = json.loads(output("--json", "--by", "hour", "--camera", "玄関"))
    assert (first["period"], first["visits"], len(rest)) == ("2024-06-01T00:00+09:00", 1, 23)
    assert "has no camera 'door'; expected one of 玄関" in output("--camera", "door", code=2)
