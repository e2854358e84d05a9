"""Redis that is late, lost, frozen, idle or full."""

import signal
import time

import numpy as np
import pytest

from facestream.transport.connection.keys import STAGES
from tests.support import media
from tests.support.pipeline import assert_balanced, assert_in_order
from tests.support.processes import cpu_seconds
from tests.support.waiting import until


def cpu_share(pipeline, seconds):
    """The busiest worker's share of a core over the next seconds."""
    pids = [process.pid for stage in pipeline.workers.values() for process in stage]
    before = list(map(cpu_seconds, pids))
    time.sleep(seconds)
    return max(cpu_seconds(pid) - start for pid, start in zip(pids, before, strict=True)) / seconds


@pytest.mark.parametrize("frozen_seconds", [4, pytest.param(10, marks=pytest.mark.soak)])
def test_workers_wait_for_a_redis_that_is_late_frozen_or_restarted_empty(
    server, pipeline, live, frozen_seconds
):
    server.stop()
    pipeline.configure(cameras={"door": live})
    workers = [pipeline.worker(stage) for stage in STAGES]
    until(lambda: all("waiting" in worker.stderr for worker in workers), 60)
    assert cpu_share(pipeline, 1) < 0.1
    server.start()
    pipeline.flows("door")

    server.freeze()
    assert cpu_share(pipeline, frozen_seconds) < 0.1
    server.thaw()
    pipeline.flows("door", 10)
    assert_in_order(pipeline.results())
    assert until(lambda: (c := pipeline.camera("door")).finished == len(pipeline.results()) and c)

    server.stop()
    server.start()
    until(lambda: (camera := pipeline.camera("door")) and camera.finished > 5, 30)
    assert all(worker.running for worker in workers)
    assert not any("Traceback" in worker.stderr for worker in workers)


@pytest.mark.soak
def test_streams_that_idle_for_a_minute_cost_nothing_and_still_work(pipeline, face):
    pipeline.start()
    pipeline.send("door", face, "before")
    pipeline.settled("door", 1)

    assert cpu_share(pipeline, 70) < 0.01

    pipeline.send("door", face, "after")
    pipeline.settled("door", 2)
    assert [result["id"] for result in pipeline.results()] == ["before", "after"]
    assert not any(process.stderr for stage in pipeline.workers.values() for process in stage)


def test_a_small_redis_stays_bounded_while_workers_are_stopped_and_all_resumes(server, pipeline, tmp_path):
    server.configure("maxmemory", "32mb")
    megabyte = [np.full((1000, 1000, 3), 100 + shade, np.uint8) for shade in range(40)]
    clip = media.write_video(tmp_path / "large.mp4", megabyte)
    whole = {"source": clip, "min_face": 12, "search_interval_seconds": 0}
    pipeline.configure(cameras={"one": whole | {"loop": True}, "two": whole | {"loop": True}}).start()
    pipeline.flows("one")
    stopped = [pipeline.workers[stage][0] for stage in STAGES[1:]]

    for worker in stopped:
        worker.signal(signal.SIGSTOP)
    received, peak, lifetimes_ms = pipeline.camera("one").received, 0, set()
    while pipeline.camera("one").received < received + 40:
        peak = max(peak, server.used_memory())
        lifetimes_ms |= {pipeline.call("PTTL", key) for key in pipeline.find_keys("*:pixels:*")} - {-2}
        time.sleep(0.05)
    assert peak < 24 * 2**20
    assert 0 <= min(lifetimes_ms) <= max(lifetimes_ms) < 4000

    # Now somebody else fills the server to the brim.
    server.configure("maxmemory", "2mb")
    feeder = pipeline.workers["feed"][0]
    until(lambda: "memory" in feeder.stderr)
    server.configure("maxmemory", "32mb")
    until(lambda: "redis_full" in {problem.kind for problem in pipeline.status().problems})
    for worker in stopped:
        worker.signal(signal.SIGCONT)
    pipeline.flows("one")
    pipeline.flows("two")
    assert feeder.stop() == 0
    assert all(camera.dropped for camera in assert_balanced(pipeline))
