"""Sinks, with receivers on loopback. Snapshots are timed as the whole `run` that saves them."""

import json
import time

from benchmarks.interfaces.timing import COST, command_cost
from benchmarks.scaling.rig import rig, table
from facestream.config import load
from facestream.runtime.sink.loop import drained
from tests.support.processes import cpu_seconds
from tests.support.receivers import Mosquitto, webhook_receiver
from tests.support.waiting import until

#: Results, and the faces in each.
_LOADS = ((500, 1), (5000, 1), (500, 500))


def fill(pipeline, count, faces):
    """Add results of the camera `door`, all at once."""
    found = [{"box": [412.5, 96.5, 88.2, 88.2], "score": 0.9712, "track": track} for track in range(faces)]
    line = json.dumps({"source": "door", "camera": "door", "frame": 17, "time": 1.7, "faces": found})
    pipeline.link.gather([("XADD", pipeline.link.keys.results, "*", "camera", "door", "json", line)] * count)


def deliveries(sink):
    with rig() as (_, pipeline):
        pipeline.configure(sinks={"timed": sink | {"send": "results"}})
        worker, config = pipeline.worker("sink", "--config", pipeline.config), load(pipeline.config)

        def deliver(count, faces):
            wall, cpu = time.monotonic(), cpu_seconds(worker.pid)
            fill(pipeline, count, faces)
            until(lambda: drained(pipeline.link, config), 120, "the delivery")
            return f"{time.monotonic() - wall:.2f}", f"{cpu_seconds(worker.pid) - cpu:.2f}"

        deliver(1, 1)
        for count, faces in _LOADS:
            yield sink["type"], f"{count:,}", faces, *deliver(count, faces)


def sink_rows(inputs):
    yield from deliveries({"type": "jsonl", "path": inputs.folder / "sink.jsonl"})
    with Mosquitto(inputs.folder, "password") as broker:
        yield from deliveries({"type": "mqtt", "url": f"mqtt://home:password@127.0.0.1:{broker.port}"})
    with webhook_receiver() as receiver:
        yield from deliveries({"type": "webhook", "url": f"http://{receiver.address}"})


def snapshot_rows(inputs):
    for name, seconds in ("360p", 10), ("4K", 10), ("a crowd of 500", 4):
        folder, config = inputs.folder / f"snapshots of {name}", inputs.folder / "snapshots.yaml"
        config.write_text(json.dumps({"defaults": {"snapshots": True}, "snapshots": {"folder": str(folder)}}))
        cost = command_cost("run", inputs.video(name, seconds), "--config", config)
        yield f"{seconds} s of {name}", len(list(folder.rglob("*.jpg"))), *cost


def report(inputs):
    table(["Sink", "Results", "Faces in each", "Wall, s", "The worker's CPU, s"], sink_rows(inputs))
    print()
    table(["Snapshots of", "Saved", *COST], snapshot_rows(inputs))
