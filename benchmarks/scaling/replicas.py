"""Throughput against replicas, with a fixed wait a frame in one stage, so that cores do not cap it."""

import argparse
import os
import time

import cv2

from benchmarks.scaling.load import Load
from benchmarks.scaling.rig import Meter, rig, table
from facestream.transport.connection.keys import STAGES
from tests.support import media
from tests.support.pipeline import swaying
from tests.support.waiting import until

CAMERAS, PARTITIONS = 200, 64


def throughput(pipeline, load, stage, replicas, wait_seconds, seconds):
    """Results a second, with this many workers, offered half as much again as they can do."""
    while len(pipeline.workers[stage]) < replicas:
        pipeline.worker(stage, "--config", pipeline.config, altered=("wait", wait_seconds))
    pipeline.wait_for_workers()
    threads = len(os.sched_getaffinity(0)) if stage == "feed" else 1
    load.rate = 1.5 * replicas * threads / wait_seconds
    until(lambda: len(pipeline.status().cameras) == len(load.names), 120)
    time.sleep(5)
    meter = Meter(pipeline)
    time.sleep(seconds)
    change, status = meter.read(), pipeline.status()
    assert status.limiting == stage, status.stages
    return change["finished"] / change["seconds"]


def measure(stage, counts, wait_seconds, seconds):
    # Small pictures keep the real work small. Each is searched whole, so it passes every stage.
    images = [media.jpeg(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)) for picture in swaying(5, (200, 150))]
    with rig() as (_, pipeline):
        every_stage = {"differencing": False, "search_interval_seconds": 0}
        # No frame goes stale, so that every frame that the stage finishes is a result.
        pipeline.configure(
            redis={"partitions": PARTITIONS}, limits={"max_age_seconds": 4}, defaults=every_stage
        )
        for other in STAGES:
            if other != stage:
                pipeline.worker(other, "--config", pipeline.config)
        with Load(pipeline.link, CAMERAS, 300, images) as load:
            until(lambda: load.sent >= CAMERAS)
            load.rate = 1
            return [throughput(pipeline, load, stage, count, wait_seconds, seconds) for count in counts]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", default=STAGES)
    parser.add_argument("--wait", type=float, default=0.04, help="seconds a frame")
    parser.add_argument("--seconds", type=float, default=12, help="of each measurement")
    options = parser.parse_args()
    rows = []
    for stage in options.stages:
        one, eight = measure(stage, (1, 8), options.wait, options.seconds)
        rows.append([stage, f"{one:.1f}", f"{eight:.1f}", f"{eight / one:.2f}"])
    table(
        [f"Stage, waiting {1000 * options.wait:g} ms a frame", "1 replica, frames/s", "8 replicas", "Ratio"],
        rows,
    )


if __name__ == "__main__":
    main()
