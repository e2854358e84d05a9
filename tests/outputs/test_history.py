"""The history: what sinks get from it after each kind of restart, and what it keeps."""

import contextlib
import json
import sqlite3
import subprocess
import sys
import time
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from facestream.config import load
from facestream.runtime.sink import recorder
from facestream.sinks.history import report
from facestream.sinks.history.location import history_file
from facestream.sinks.history.reader import HistoryError, Reader
from facestream.times import utc
from facestream.transport.streams import public
from tests.support.history import event, visit, write
from tests.support.sinks import SinkWorker, emit, lines_in, lose_data

DAY = 86_400


@pytest.fixture
def worker(empty_link, tmp_path):
    """Makes a worker whose history is `file`, with one sink, whose lines are `.taken()`."""
    with contextlib.ExitStack() as stack:

        def make(history=None, log="log", **filters):
            sinks = {"log": {"type": "jsonl", "path": tmp_path / log, **filters}} if log else {}
            history = {"path": tmp_path / "file"} | (history or {})
            made = stack.enter_context(SinkWorker(empty_link, sinks=sinks, history=history))
            made.taken = lambda: lines_in(tmp_path / log)
            return made

        yield make


def stored(path, **filters):
    with Reader(path) as history:
        return [json.loads(row.json) for row in history.recent(**{"count": 10_000} | filters)]


def visits(path):
    with Reader(path) as history:
        return sum(row.visits for row in report.rows(history, report.periods("day"), zones=[""]))


def kinds(events):
    return [each["type"] for each in events]


def test_after_redis_loses_its_data_a_sink_gets_what_it_was_owed_and_open_visits_end(
    worker, empty_link, tmp_path
):
    now, first = time.time(), worker()
    owed = [
        event("camera_up", now - 9),
        *visit(now - 8, 2),
        event("face_entered", now - 5, track=2, score=0.9, box=[1, 2, 3, 3], time=4.0),
        event("zone_entered", now - 4, track=2, zone="till"),
    ]
    emit(empty_link, *owed)
    first.record()
    last_known = time.time()
    first.close()
    lose_data(empty_link)
    second = worker()
    second.later = 3600
    emit(empty_link, again := event("camera_up", now + 3600, epoch=2))
    second.step()
    taken = second.taken()
    assert (taken[:5], kinds(taken[5:8]), taken[8:]) == (
        owed,
        ["zone_left", "face_left", "camera_down"],
        [again],
    )
    for end in taken[5:8]:
        assert end["reason"] == "interrupted"
        assert utc(now) <= end["at"] <= utc(last_known)
    left = taken[6]
    assert (left["id"], left["best_score"]) == ("door:1:2:face_left", 0.9)
    assert 5 <= left["duration"] == pytest.approx(left["time"] - 4, abs=0.002)
    assert stored(tmp_path / "file") == taken


def test_an_upgrade_delivers_what_the_last_release_left_in_redis_and_nothing_twice(
    worker, empty_link, tmp_path
):
    """The first release kept only this: the stream, and a hash of each sink's last delivered id."""
    began = time.time() - 30 * DAY
    events = [each for track in range(600) for each in visit(began + track * 10, 2, track=track)]
    for number, each in enumerate(events):
        emit(empty_link, each, entry_id=f"{round(began * 1000)}-{number}")
    key = "facestream:sinks:{facestream:events}"
    empty_link.call(key, "HSET", key, "log", f"{round(began * 1000)}-700")
    for _ in range(2):
        with worker() as upgraded:
            upgraded.step()
            assert upgraded.taken() == events[701:]
    assert stored(tmp_path / "file") == events


def test_a_sink_that_is_away_for_longer_than_redis_remembers_misses_nothing(worker, empty_link):
    running, events = worker(), visit(time.time(), 1)
    emit(empty_link, *events)
    running.record()
    empty_link.call(empty_link.keys.events, "XTRIM", empty_link.keys.events, "MAXLEN", 0)
    running.step()
    assert running.taken() == events


def test_the_loss_of_events_before_they_were_recorded_is_logged(worker, empty_link, caplog):
    running, now = worker(), time.time()
    for track in 1, 2:
        emit(empty_link, *visit(now, 1, track=track))
        running.step()
    assert not caplog.records
    emit(empty_link, *visit(now, 1, track=3))
    empty_link.call(empty_link.keys.events, "XTRIM", empty_link.keys.events, "MAXLEN", 1)
    running.step()
    assert "may have missed some" in caplog.text


@pytest.mark.parametrize("enabled", [True, False])
def test_a_visit_whose_end_a_failover_lost_is_ended_once_by_the_next_epoch(worker, empty_link, enabled):
    running, now = worker({"enabled": enabled}), time.time()
    emit(
        empty_link,
        event("camera_up", now),
        *(event("face_entered", now + n, track=1, epoch=n) for n in (1, 2)),
    )
    for _ in range(2):
        running.restart()
        running.step()
    assert [each["id"] for each in running.taken()[1:]] == [
        "door:1:1:face_entered",
        "door:1:1:face_left",
        "door:2:1:face_entered",
    ]
    assert running.recorder.cameras["door"].faces == {"": 1}


def test_pipelines_that_share_the_file_get_none_of_each_others_events(worker, empty_link):
    events = [event("camera_up", time.time())]
    with worker({"pipeline": "shop"}) as shop:
        emit(empty_link, *events)
        shop.record()
    lose_data(empty_link)
    with worker({"pipeline": "home"}, "other") as home:
        home.step()
        assert home.taken() == []
    lose_data(empty_link)
    with worker({"pipeline": "shop"}) as shop:
        shop.step()
        assert kinds(shop.taken()) == ["camera_up", "camera_down"]


def test_a_second_run_of_one_pipeline_ends_no_visit_of_the_first_while_that_lives(
    worker, empty_link, tmp_path
):
    emit(empty_link, event("face_entered", time.time(), track=1))
    with worker() as first:
        first.step()
    token = empty_link.call(key := "facestream:sinks:{facestream:events}", "HGET", key, "\0token").decode()
    lose_data(empty_link)
    hold = (
        "import pathlib, sys; from facestream.sinks.history.writer import History; "
        "history = History(pathlib.Path(sys.argv[1]), '', 1); "
        f"history.begin('{token}', {{}}, 0); print(); input()"
    )
    command = [sys.executable, "-uc", hold, tmp_path / "file"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as living,
        worker() as second,
    ):
        living.stdout.readline()
        second.step()
        living.communicate(b"\n")
    assert kinds(second.taken()) == ["face_entered"]
    worker().step()
    assert kinds(second.taken()) == ["face_entered", "face_left"]


def test_each_settings_file_is_a_pipeline_of_its_own_and_moves_with_its_history(tmp_path):
    def name(folder, text):
        (path := tmp_path / folder / "pipeline.yaml").parent.mkdir(exist_ok=True)
        path.write_text(text)
        return load(path).history.pipeline

    assert name("a", "version: 1") != name("b", "version: 1")
    assert name("a", "history: {path: h.sqlite}") == name("b", "history: {path: h.sqlite}")


def test_two_pipelines_with_default_settings_count_apart_and_a_moved_one_keeps_its_counts(
    empty_link, tmp_path, monkeypatch
):
    def run(folder, count):
        (path := tmp_path / folder / "pipeline.yaml").parent.mkdir(exist_ok=True)
        path.write_text("cameras: {door: {}}")
        lose_data(empty_link)
        with SinkWorker(empty_link, history=(own := load(path).history)) as running:
            emit(empty_link, *(event("face_entered", time.time(), track=n) for n in range(count)))
            running.step()
        return visits(history_file(own, "facestream"))

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    assert [run("north", 1), run("south", 10), run("north", 1), run("south", 10)] == [1, 10, 2, 20]
    (tmp_path / "link").symlink_to("south")
    (tmp_path / "north").rename(tmp_path / "moved")
    assert [run("link", 10), run("moved", 1), run("north", 100)] == [30, 3, 100]


def test_a_run_of_sources_neither_removes_the_pipelines_cameras_nor_shortens_its_retention(
    empty_link, tmp_path
):
    shop = {"path": tmp_path / "file", "pipeline": "shop", "keep_days": 1000}
    with SinkWorker(empty_link, history=shop, cameras={"dead": {}}) as running:
        emit(empty_link, *visit(time.time() - 500 * DAY, 2))
        running.step()
    for history in (shop, {"path": shop["path"]}):  # with --config, and without
        lose_data(empty_link)
        with SinkWorker(empty_link, history=history) as running:
            running.step()
    assert kinds(stored(shop["path"])) == ["face_entered", "face_left"]
    with Reader(shop["path"]) as history:
        assert history.all_places()[0][1::3] == ("dead", float("inf"))


def test_a_camera_that_comes_up_twice_went_down_in_between(worker, empty_link):
    running, now = worker(), time.time()
    first = [event("camera_up", now - 9), event("face_entered", now - 8, track=1)]
    emit(empty_link, *first, event("camera_up", now, epoch=2))
    running.step()
    assert [(each["type"], each["at"]) for each in running.taken()[2:]] == [
        ("face_left", utc(now - 8)),
        ("camera_down", utc(now - 8)),
        ("camera_up", utc(now)),
    ]


def _later_version(path):
    write(path, [])
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")


def _foreign(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_text("my notes " * 100), "not a database"),
        (_later_version, "a later release"),
        (_foreign, "another program's"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_alone_while_sinks_go_on(
    worker, empty_link, tmp_path, monkeypatch, caplog, spoil, cause
):
    spoil(path := tmp_path / "file")
    content, running, now = path.read_bytes(), worker(), time.time()
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0)
    emit(empty_link, *(events := visit(now, 1)))
    with pytest.raises(HistoryError, match=cause):
        Reader(path)
    running.step()
    running.step()
    assert (running.taken(), path.read_bytes()) == (events, content)
    assert cause in running.problems["history_unwritable"]
    assert caplog.text.count("cannot be written") == 1
    path.unlink()
    emit(empty_link, *(more := visit(now, 1, track=2)))
    running.step()
    assert running.taken() == stored(path) == events + more
    assert not running.problems


def test_a_disk_that_fills_and_is_freed_costs_no_event_and_repeats_none(
    worker, empty_link, tmp_path, monkeypatch
):
    running, now = worker(), time.time()
    events = [each for track in range(200) for each in visit(now, 1, track=track)]
    emit(empty_link, *events[:3])
    running.record()
    running.recorder.history._database.execute("PRAGMA max_page_count = 1")
    emit(empty_link, *events[3:])
    running.step()
    assert "disk is full" in running.problems["history_unwritable"]
    assert running.taken() == events
    monkeypatch.setattr(time, "monotonic", lambda real=time.monotonic: real() + recorder.RETRY_SECONDS)
    running.step()
    assert running.taken() == stored(tmp_path / "file") == events
    assert visits(tmp_path / "file") == 200


def test_a_file_that_is_deleted_while_in_use_is_made_again(worker, empty_link, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0)
    running, events = worker(), visit(time.time(), 1)
    emit(empty_link, events[0])
    running.step()
    (tmp_path / "file").unlink()
    emit(empty_link, events[1])
    running.step()
    assert running.taken() == stored(tmp_path / "file") == events


def test_with_the_history_off_nothing_is_written_and_sinks_resume_from_redis(worker, empty_link, tmp_path):
    events = visit(time.time(), 1)
    for each in events:
        emit(empty_link, each)
        with worker({"enabled": False}) as running:
            running.step()
    assert running.taken() == events
    assert [path.name for path in tmp_path.iterdir()] == ["log"]


def test_retention_deletes_old_events_and_counts_from_the_file_itself(worker, empty_link, tmp_path):
    now = time.time()
    with worker({"keep_days": 3}, log=None) as running:
        emit(empty_link, event("camera_up", now - 2 * DAY, "Oldtown"), *visit(now - 2 * DAY, 1, "Oldtown"))
        emit(
            empty_link,
            event("camera_down", now - 2 * DAY + 9, "Oldtown", reason="removed"),
            *visit(now - 9, 1),
        )
        running.record()
    assert visits(tmp_path / "file") == 2
    with worker({"keep_days": 1}, log=None) as running:
        running.record()
    assert (visits(tmp_path / "file"), len(stored(tmp_path / "file"))) == (1, 2)
    assert not any(b"Oldtown" in path.read_bytes() for path in tmp_path.iterdir())
    assert (tmp_path / "file").stat().st_mode & 0o077 == 0


def recording(began, seconds, entrances, epoch=1, cut_short=False):
    dated = {"recording": "dated", "epoch": epoch}
    events = [event("camera_up", began, **dated)]
    events += [each for n, at in enumerate(entrances) for each in visit(began + at, 2, track=n, **dated)]
    return events if cut_short else [*events, event("camera_down", began + seconds, reason="ended", **dated)]


def test_a_recording_is_counted_once_however_it_is_replayed_and_an_undated_one_never(
    worker, empty_link, tmp_path
):
    running, night = worker(), round(time.time()) - DAY
    plays = [
        (recording(night, 60, [10, 10], cut_short=True), 2),
        (recording(night, 60, [10, 10, 30]), 3),
        (recording(night, 60, [10, 10, 30]), 3),
        (recording(night, 60, [10.2, 10.4, 29.9], epoch=2), 3),  # with other settings
        (recording(night - 60, 60, [5], epoch=3), 4),
        (visit(time.time(), 2, "clip", recording="undated"), 4),
    ]
    for events, expected in plays:
        emit(empty_link, *events)
        running.step()
        assert visits(tmp_path / "file") == expected
    taken = running.taken()
    assert taken.pop(len(plays[0][0]))["reason"] == "interrupted"
    assert taken == [each for events, _ in plays for each in events]
    assert Counter(kinds(stored(tmp_path / "file")))["face_left"] == 4
    with Reader(tmp_path / "file") as history:
        assert list(history.places()) == ["door"]
        rows = report.rows(history, report.periods("day"))
    assert (sum(row.up_seconds for row in rows), sum(row.down_seconds for row in rows)) == (120, 0)


@pytest.mark.parametrize("order", [1, -1])
def test_a_segment_is_counted_once_alone_and_in_its_folder_although_its_ids_differ(
    worker, empty_link, tmp_path, order
):
    running, night = worker(), round(time.time()) - DAY
    alone, folder = recording(night + 60, 60, [10], epoch=1), recording(night, 180, [5, 70.2, 150], epoch=2)
    for events in (alone, folder)[::order]:
        emit(empty_link, *events)
        running.step()

    assert visits(tmp_path / "file") == 3


def test_a_recording_older_than_the_retention_is_not_dropped_in_silence(worker, empty_link, caplog):
    emit(empty_link, *recording(time.time() - 500 * DAY, 60, [10]))
    worker().step()
    assert caplog.text.count("door: the recording is older than history.keep_days") == 1


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"types": ["face_entered", "camera_down"]}, ["face_entered", "camera_down"]),
        ({"zones": ["till"]}, ["zone_entered till", "zone_left till"]),
        ({"zones": ["till"], "types": ["zone_entered", "camera_down"]}, ["zone_entered till", "camera_down"]),
        ({"cameras": ["yard"]}, []),
    ],
)
def test_a_sink_takes_only_its_types_zones_and_cameras(worker, empty_link, filters, expected):
    running, now = worker(**filters), time.time()
    entered, left = visit(now, 3)
    zones = [*visit(now, 1, zone="till"), *visit(now, 1, zone="mat")]
    emit(empty_link, event("camera_up", now), entered, *zones, left, event("camera_down", now + 4))
    running.step()
    assert [f"{each['type']} {each.get('zone', '')}".strip() for each in running.taken()] == expected
    assert running.is_drained()


def test_a_short_outage_is_not_mentioned_even_across_a_restart_and_a_long_one_is(worker, empty_link):
    running, now = worker(min_down_seconds=600), time.time()
    emit(empty_link, event("camera_up", now), event("camera_down", now + 1), *visit(now, 1, "yard"))
    running.step()
    assert kinds(running.taken()) == ["camera_up", "face_entered", "face_left"]
    assert running.is_drained()
    running.restart()
    lose_data(empty_link)
    emit(
        empty_link,
        event("camera_down", now + 20),
        event("camera_up", now + 30),
        event("camera_down", now + 40),
    )
    for running.later, expected in (639, []), (641, ["camera_down"]):
        running.step()
        assert kinds(running.taken()[3:]) == expected
    emit(empty_link, event("camera_up", now + 700))
    running.step()
    assert [each["at"] for each in running.taken()[3:]] == [utc(now + 40), utc(now + 700)]


def test_the_newest_events_can_be_had_by_camera_and_type_a_page_at_a_time(tmp_path):
    now = time.time()
    events = [each for n in range(9) for each in visit(now + n, 0.5, "ab"[n % 2], track=n)]
    write(path := tmp_path / "file", events)
    assert stored(path, count=3) == events[-3:]
    assert stored(path, camera="b", count=3) == [each for each in events if each["camera"] == "b"][-3:]
    assert stored(path, camera="a", types=["face_left"], after=2, before=14) == [events[5], events[9]]


_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5), st.lists, max_leaves=2
)
_LIKELY = st.fixed_dictionaries(
    {"type": st.sampled_from(["camera_up", "face_entered", "face_left", "zone_entered", "x_entered"])},
    optional=dict.fromkeys(["id", "track_id", "zone", "duration", "time", "score"], _JSON)
    | {"at": st.sampled_from(["0001-01-01T00:00:00Z", "9999-12-31T23:59:59-10:00", "2027-01-01", "soon"])},
)


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.binary(max_size=9) | _LIKELY.map(lambda line: json.dumps(line).encode()), max_size=8))
def test_whatever_is_in_the_stream_is_queued_as_it_is_and_breaks_nothing(empty_link, tmp_path_factory, lines):
    folder, key = tmp_path_factory.mktemp("any"), empty_link.keys.events
    sinks = {"log": {"type": "jsonl", "path": folder / "log"}}
    with SinkWorker(empty_link, sinks=sinks, history={"path": folder / "file"}) as running:
        empty_link.batch(key, [("XADD", key, "*", "camera", "door", "json", line) for line in lines])
        running.record()
        queued = [entry.json for entry in running.deliveries["log"]._backlog.first(100, 0) if entry.id]
        assert queued == [entry.json for entry in public.after(empty_link, key, "0")] == lines
        lose_data(empty_link)
        running.step()
        assert not running.problems


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(["enter", "enter", "leave", "deliver", "restart", "lose"]), max_size=14))
def test_through_any_restarts_every_start_is_delivered_once_with_one_end(
    empty_link, tmp_path_factory, actions
):
    folder, present, epoch = tmp_path_factory.mktemp("run"), [], 1
    lose_data(empty_link)
    sinks = {"log": {"type": "jsonl", "path": folder / "log"}}
    with SinkWorker(empty_link, sinks=sinks, history={"path": folder / "file"}) as running:
        for track, action in enumerate([*actions, "lose", "deliver"]):
            if action == "enter":
                entered, left = visit(time.time(), 0, track=track, epoch=epoch)
                emit(empty_link, entered)
                present.append(left)
            elif action == "leave" and present:
                emit(empty_link, present.pop())
            elif action == "restart":
                running.restart()
            elif action == "lose":
                lose_data(empty_link)
                present, epoch = [], epoch + 1
            running.step() if action == "deliver" else running.record()
    by_track = {}
    for each in lines_in(folder / "log"):
        by_track.setdefault(each["track_id"], []).append(each["type"])
    assert list(by_track.values()) == [["face_entered", "face_left"]] * actions.count("enter")
    assert visits(folder / "file") == actions.count("enter")
