"""Many workers and many cameras."""

import re
import shutil
import signal
import sys
import time
from collections import Counter
from urllib.request import urlopen

import numpy as np
import pytest

from benchmarks.scaling import chaos
from benchmarks.scaling.load import Load
from benchmarks.scaling.overload import watch
from facestream.detector.model import SHIPPED_MODEL
from facestream.transport.connection.keys import STAGES
from facestream.transport.queues.group_queue import GROUP
from tests.support import media
from tests.support.pipeline import assert_balanced, swaying
from tests.support.waiting import until

WRONG_CLOCK = "import time; now = time.time; time.time = lambda: now() + {}; import facestream.__main__"


def test_cameras_spread_over_workers_and_sites_with_no_shared_files_or_clock(pipeline, live, tmp_path):
    model = shutil.copytree(SHIPPED_MODEL, tmp_path / "model")
    (tmp_path / "empty.jpg").write_bytes(media.jpeg(np.full((240, 320, 3), (150, 160, 170), np.uint8)))
    slow = live | {"fps": 3}
    cameras = {f"camera{n}": slow for n in range(5)} | {"far": slow | {"site": "annex"}}
    cameras["painted"] = slow | {"background": tmp_path / "empty.jpg"}
    pipeline.configure().worker("feed")
    for index, stage in enumerate([*STAGES, "difference", "arbitrate"]):
        pipeline.worker(
            stage, "--site", "", command=[sys.executable, "-c", WRONG_CLOCK.format((-1) ** index * 3600)]
        )
    pipeline.wait_for_workers()
    pipeline.configure(cameras=cameras, detector={"model": model}, limits={"max_age_seconds": 20})
    until(lambda: pipeline.camera("far"))
    shutil.rmtree(model)
    (tmp_path / "empty.jpg").unlink()

    def is_even():
        status = pipeline.status()
        fed = Counter(camera.feeder for camera in status.cameras if camera.state == "up")
        pairs = [
            [worker.rate for worker in status.workers if worker.stage == stage]
            for stage in ("difference", "arbitrate")
        ]
        is_shared = all(len(rates) == 2 and min(rates) > 0.6 * max(rates) for rates in pairs)
        return sorted(fed.values()) == [3, 3] and is_shared

    until(is_even, 60)
    assert pipeline.camera("far").state == "unattended"
    annex = pipeline.worker("feed", "--site", "annex")
    until(lambda: {event["camera"] for event in pipeline.events(kind="face_entered")} == cameras.keys(), 60)
    status = pipeline.status()
    (feeder,) = (worker.id for worker in status.workers if worker.pid == annex.pid)
    assert [camera.name for camera in status.cameras if camera.feeder == feeder] == ["far"]
    assert not [drop for camera in status.cameras for drop in camera.drops], pipeline.dead_letters()


def test_under_overload_cameras_stay_fresh_and_get_even_shares_and_status_names_the_limit(pipeline):
    pipeline.configure().start(scan=("wait", 0.02))
    images = [media.jpeg(picture) for picture in swaying(5, (200, 150))]
    greedy = Load(pipeline.link, 1, 100, images, with_ids=True)
    greedy.names = ["greedy"]

    def gone_stale():
        drops = (drop for camera in pipeline.status().cameras for drop in camera.drops)
        return sum(drop.frames for drop in drops if drop.reason == "stale")

    with Load(pipeline.link, 10, 100, images, with_ids=True) as load, greedy:
        until(lambda: pipeline.status().limiting == "scan" and pipeline.camera("greedy").dropped, 60)
        before = gone_stale()
        outcome = watch(pipeline, load, 6)
        stale = gone_stale() - before
        table = pipeline.command("status")
        assert table.wait() == 0

    # Frames are dropped in feed, and not left to go stale in the queues at the age limit of 1 s.
    # These ages also hold the time in the inbox and in the decoder, which a busy machine stretches.
    assert np.median(outcome.ages_seconds) < 1.5
    assert stale < 0.5 * outcome.served.total()
    even = outcome.served.total() / 11
    assert all(0.6 * even < served < 1.6 * even for served in outcome.served.values()), outcome.served
    assert re.search(r"scan limits the pipeline: it needs \d+ workers, and has 1\.", table.stdout)
    assert "overload at feed" in table.stdout
    until(lambda: sum(camera.received for camera in pipeline.status().cameras) == load.sent + greedy.sent)
    assert all(camera.dropped for camera in assert_balanced(pipeline))


def test_cameras_get_their_whole_rate_back_once_an_overload_is_over(pipeline, live):
    busy = live | {"differencing": False, "search_interval_seconds": 0}
    pipeline.configure(cameras={f"camera{n}": busy for n in range(8)}).start(scan=("wait", 0.04))

    def drops_in_three_seconds():
        before = sum(camera.dropped for camera in pipeline.status().cameras)
        time.sleep(3)
        return sum(camera.dropped for camera in pipeline.status().cameras) - before

    until(lambda: drops_in_three_seconds() > 100, 60, "the overload")
    pipeline.workers["scan"][0].signal(signal.SIGTERM)
    pipeline.start("scan").flows("camera0")
    until(lambda: drops_in_three_seconds() == 0, 60, "the end of drops")


def test_a_file_makes_way_for_a_live_camera(pipeline, live, face_clip):
    # A file's full window would be a queue of over three seconds, in which every live frame went stale.
    pipeline.configure(
        cameras={"door": live | {"fps": 2}}, defaults={"differencing": False, "search_interval_seconds": 0}
    )
    pipeline.start(scan=("wait", 0.05)).flows("door", 1)

    feed = pipeline.command("feed", face_clip)

    in_flight = []
    while feed.running:
        in_flight.append(getattr(pipeline.camera("face"), "in_flight", 0))
        time.sleep(0.1)
    assert feed.wait() == 0
    assert 0 < max(in_flight) <= 12
    assert len(pipeline.results("face")) == 100


@pytest.mark.parametrize("restarts", [3, pytest.param(200, marks=pytest.mark.soak)])
def test_restarting_a_worker_leaves_no_consumers_keys_or_series_behind(pipeline, live, restarts):
    pipeline.configure(cameras={"door": live | {"search_interval_seconds": 0}}).start()
    until(lambda: pipeline.events("door", "face_entered"), 60)

    def footprint():
        stream, status = pipeline.queue("scan", "door"), pipeline.status()
        scan = next(
            worker for worker in reversed(status.workers) if worker.pid == pipeline.workers["scan"][-1].pid
        )
        with urlopen(f"http://{scan.address}/metrics") as page:
            series = len(page.readlines())
        return (
            len(pipeline.link.call(stream, "XINFO", "CONSUMERS", stream, GROUP)),
            pipeline.call("HLEN", pipeline.link.keys.control("reports")),
            [key for key in pipeline.find_keys() if ":pixels:" not in key],
            series,
        )

    before = footprint()
    for number in range(restarts):
        pipeline.workers["scan"][-1].signal(signal.SIGKILL if number % 3 else signal.SIGTERM)
        pipeline.workers["scan"][-1].wait()
        pipeline.start("scan")
    pipeline.flows("door")

    until(lambda: footprint() == before)


def test_a_short_chaos_run_loses_repeats_and_reorders_nothing():
    blows, cameras = chaos.hit_every_stage(frames=1200, seed=1)

    assert blows
    assert sum(camera.finished for camera in cameras if not camera.live) == 1200


@pytest.mark.soak
def test_40000_frames_of_chaos_lose_repeat_and_reorder_nothing():
    blows, _ = chaos.hit_every_stage(frames=40_000, seed=2)
    assert blows.total() >= 10


@pytest.mark.soak
def test_chaos_among_scan_and_verify_workers_changes_no_face():
    blows, faces = chaos.hit_the_stateless_stages(frames=20_000, seed=3)
    assert blows.total() >= 5
    assert faces > 10_000
