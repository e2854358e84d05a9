"""Many live cameras at a multiple of the capacity: are results fresh and fair, and is memory flat?"""

import argparse
import json
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
import psutil

from benchmarks.scaling.load import Load, lobby_jpegs
from benchmarks.scaling.rig import Meter, rig, table
from facestream.transport.connection.entries import ordinal
from facestream.transport.streams import public
from tests.support.waiting import until


@dataclass
class Outcome:
    offered_fps: float
    ages_seconds: list  # from the producer's XADD to the result's, both by Redis's clock
    served: Counter
    redis_mb: list  # a reading a second
    workers_mb: list


def watch(pipeline, load, seconds):
    link, key = pipeline.link, pipeline.link.keys.results
    workers = [psutil.Process(worker.pid) for worker in pipeline.status().workers]
    outcome = Outcome(0, [], Counter(dict.fromkeys(load.names, 0)), [], [])
    cursor, sent, started = public.last_id(link, key), load.sent, time.monotonic()
    while time.monotonic() - started < seconds:
        time.sleep(1)
        while entries := public.after(link, key, cursor):
            cursor = entries[-1].id
            for entry in entries:
                if "error" in (result := json.loads(entry.json)):
                    continue
                added = result["entry"]
                outcome.ages_seconds.append(
                    (ordinal(entry.id.encode())[0] - ordinal(added.encode())[0]) / 1000
                )
                outcome.served[entry.camera] += 1
            if len(entries) < public.PAGE:
                break
        outcome.redis_mb.append(pipeline.status().used_memory_bytes / 2**20)
        outcome.workers_mb.append(sum(worker.memory_info().rss for worker in workers) / 2**20)
    outcome.offered_fps = (load.sent - sent) / (time.monotonic() - started)
    return outcome


def find_capacity(pipeline, load):
    """The best rate of results, as the load grows by steps until frames are dropped."""
    best = 0
    while True:
        time.sleep(2)
        meter = Meter(pipeline)
        time.sleep(4)
        change = meter.read()
        best = max(best, change["finished"] / change["seconds"])
        if (
            change["dropped"] > 0.1 * change["received"]
            or change["received"] < 0.7 * load.rate * change["seconds"]
        ):
            return best
        load.rate *= 1.3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=200)
    parser.add_argument("--times", type=float, default=3, help="the load, as a multiple of the capacity")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--replicas", default="")
    options = parser.parse_args()
    images = lobby_jpegs()
    with rig() as (_, pipeline):
        pipeline.command("run", "--replicas", options.replicas)
        until(lambda: all(stage.workers for stage in pipeline.status().stages), 60)
        with Load(pipeline.link, options.cameras, 300, images) as load:
            capacity = find_capacity(pipeline, load)
            load.rate = options.times * capacity
            outcome = watch(pipeline, load, options.seconds)
        limiting = pipeline.status().limiting
    shares = np.array(list(outcome.served.values())) / np.mean(list(outcome.served.values()))

    def fifths(readings):
        return ", ".join(f"{np.mean(part):.0f}" for part in np.array_split(readings, 5))

    ages = 1000 * np.percentile(outcome.ages_seconds, [50, 99, 100])
    rows = [
        ["Capacity", f"{capacity:,.0f} frames a second; {limiting} limits"],
        [
            "Offered",
            f"{outcome.offered_fps:,.0f} a second, {outcome.offered_fps / capacity:.1f} times the capacity",
        ],
        ["Served", f"{len(outcome.ages_seconds) / options.seconds:,.0f} a second"],
        ["Age of results from XADD: p50, p99, greatest", ", ".join(f"{age:,.0f}" for age in ages) + " ms"],
        ["A camera's share of an even share: least, most", f"{shares.min():.1%}, {shares.max():.1%}"],
        ["Redis memory in each fifth of the run", f"{fifths(outcome.redis_mb)} MB"],
        ["All workers' memory in each fifth", f"{fifths(outcome.workers_mb)} MB"],
    ]
    table([f"{options.cameras} cameras, 640x360 JPEG, {options.seconds:.0f} s", ""], rows)


if __name__ == "__main__":
    main()
