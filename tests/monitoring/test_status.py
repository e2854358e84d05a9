"""What `status`, the page and the metrics say of a pipeline's records in Redis."""

import math
import time

import pytest
from prometheus_client import generate_latest

from facestream.cli.status import describe
from facestream.config import Config
from facestream.runtime.bundle import bundle
from facestream.transport.connection.keys import STAGES
from facestream.transport.control.capacity import Load, capacity
from facestream.transport.control.members import Clock, Heartbeat, Member, SinkStatus, beat, find_layout
from facestream.transport.control.records import ArbitrateRecord, CameraSettings, FeedRecord, pack
from facestream.transport.control.settings import publish
from facestream.transport.control.status import read_status
from facestream.web.exporter import Exporter
from tests.monitoring.scraping import values


def test_areas_are_read_once_for_a_caller_that_keeps_them_and_follow_an_edit(link):
    layout, kept = find_layout(link), {}
    shard = layout.shard(layout.partition("door"))
    for digest in "old", "new":
        profile = CameraSettings(
            f'{{"zones": {{"{digest}": [[0, 0], [1, 0], [1, 1]]}}}}', "{}", None, b"picture", ""
        )
        link.client.set(shard.blob(digest), pack(profile))
        link.client.hset(shard.feed_records, "door", pack(FeedRecord(settings=digest)))
        assert list(read_status(link, kept).cameras[0].zones) == [digest]
        link.client.delete(shard.blob(digest))
        assert list(read_status(link, kept).cameras[0].zones) == list(kept) == [digest]


def announce(link, stage, **facts):
    heartbeat = Heartbeat(Member(stage, stage), "box", 1, None, **facts)
    beat(link, find_layout(link), Clock(), heartbeat, lease=60)


def record(link, camera, feed, outcome=None):
    layout = find_layout(link)
    shard = layout.shard(layout.partition(camera))
    feed.touched_at = time.time() + 60
    link.client.hset(shard.feed_records, camera, pack(feed))
    link.client.hset(shard.arbitrate_records, camera, pack(outcome or ArbitrateRecord()))


def problems(link):
    return {(problem.kind, problem.subject): problem.text for problem in read_status(link).problems}


def metric(link, name, **labels):
    return values(generate_latest(Exporter(read_status(link))).decode(), f"facestream_{name}", **labels)


def test_each_problem_is_in_the_table_and_the_metrics_with_its_cause(server, link):
    sinks = {"hook": {"type": "webhook", "url": "http://hook.invalid"}}
    publish(link, bundle(Config(sinks=sinks)))
    for stage in STAGES:
        announce(link, stage)
    assert list(problems(link)) == [("no_worker", "sink")]
    assert metric(link, "workers", stage="sink") + metric(link, "workers_needed", stage="sink") == [0, 1]
    announce(link, "sink", sinks=[SinkStatus("hook")])
    assert not problems(link)
    assert set(metric(link, "problem")) == {0}

    unwritable = {"history_unwritable": "The history cannot be written: Read-only file system."}
    announce(link, "sink", sinks=[SinkStatus("hook", 75, 4, "answered 500")], problems=unwritable)
    server.configure("maxmemory", "500kb")

    found, table = problems(link), describe(read_status(link))
    assert found.keys() == {("history_unwritable", ""), ("redis_full", ""), ("sink_failing", "hook")}
    assert found["sink_failing", "hook"] == "The sink 'hook' is failing: answered 500. It is 75 s behind."
    assert all(text in table for text in ("Redis is full", *found.values()))
    assert [metric(link, "problem", kind=kind) for kind, _ in found] == [[1]] * 3
    assert metric(link, "sink_lag_seconds") + metric(link, "sink_failures_total", sink="hook") == [75, 4]


def test_the_cameras_are_the_file_s_with_their_faces_and_recent_drops(link):
    publish(link, bundle(Config(cameras={"front door": {"source": "demo"}})))
    record(link, "door", FeedRecord(listed=True, phase="stopped"))
    rates = {"received_fps": 10, "finished_fps": 1, "dropped_fps": 9}
    feed = FeedRecord(listed=True, phase="up", owner="a", next=10_000, **rates)
    record(link, "front door", feed, ArbitrateRecord(finished=10_000, faces=2))
    record(link, "sent", FeedRecord(phase="up", owner="a", received_fps=0.02, finished_fps=0.02))

    status = read_status(link)

    assert [(each.name, each.fps, each.dropped_share) for each in status.cameras] == [
        ("front door", 1, 0.9),
        ("sent", 0.02, 0),
    ]
    assert status.dropped_share == pytest.approx(9 / 10.02, abs=1e-3)
    assert metric(link, "camera_faces_present", camera="front door") == [2]


def test_cameras_that_send_only_changes_need_no_difference_worker(link):
    publish(link, bundle(Config(cameras={"door": {"source": "demo", "changes_only": True}})))
    for stage in set(STAGES) - {"difference"}:
        announce(link, stage)

    assert not problems(link).keys() - {("no_worker", "sink")}
    assert metric(link, "workers_needed", stage="difference") == [0]
    assert read_status(link).limiting is None


@pytest.mark.parametrize(
    ("busy", "offered", "served", "limiting", "needed"),
    [
        ({}, 1.3, 0.7, None, {}),  # a slow camera's rates jitter
        ({"verify": [0.05]}, 30, 0, None, {}),  # a worker has just come back
        ({"scan": [0.9], "feed": [0.2]}, 60, 20, "scan", {"scan": 4}),
        ({"scan": [0.6, 0.6]}, 60, 30, "scan", {"scan": 4}),
        ({"scan": [0.6, 0.6]}, 60, 60, None, {"scan": 2}),
        ({"arbitrate": [1, 0, 0]}, 100, 10, "arbitrate", {"arbitrate": 2}),  # there are only two cameras
        ({"verify": [], "feed": [0.3]}, 60, 0, "verify", {}),
    ],
)
def test_only_a_busy_or_absent_stage_limits_and_needs_more_workers(busy, offered, served, limiting, needed):
    loads = [
        Load(stage, busy.get(stage, [0.01]), True, True, 2 if stage == "arbitrate" else math.inf)
        for stage in STAGES
    ]
    assert capacity(loads, offered, served) == (dict.fromkeys(STAGES, 1) | needed, limiting)
