"""A pipeline of separate workers, and what its users can see of it."""

import contextlib
import fnmatch
import json
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from facestream.transport.connection.keys import STAGES
from facestream.transport.connection.link import TROUBLE
from facestream.transport.control.members import find_layout
from facestream.transport.control.status import read_status
from facestream.transport.streams import public
from tests.support import media
from tests.support.links import ClientLink
from tests.support.waiting import until

ROOT = Path(__file__).resolve().parents[2]


def swaying(frames, size=(320, 240)):
    """One face, which moves from side to side and is never out of view."""
    return [media.scene(size, 0.25 + 0.15 * np.sin(2 * np.pi * index / frames)) for index in range(frames)]


class Pipeline:
    def __init__(self, launcher, url, prefix="facestream"):
        self.launcher, self.url, self.prefix = launcher, url, prefix
        self.link = ClientLink(url, prefix)
        self.workers = defaultdict(list)
        self.config = launcher.folder / f"{prefix}.yaml"
        self._read = defaultdict(list)

    def configure(self, **settings):
        """Write the file that feeders publish."""
        self.config.write_text(json.dumps(settings or {"version": 1}, default=str))
        return self

    def command(self, *args, **options):
        return self.launcher(*args, "--redis", self.url, "--prefix", self.prefix, **options)

    def worker(self, stage, *args, altered=None, **options):
        """`altered` is a pair for tests.support.altered, such as ("wait", 0.1)."""
        if altered:
            options["command"] = sys.executable, "-m", "tests.support.altered", stage, *map(str, altered)
            options["env"] = {"PYTHONPATH": ROOT}
        if stage == "feed" and self.config.exists() and not args:
            args = "--config", self.config
        self.workers[stage].append(process := self.command("worker", stage, *args, **options))
        return process

    def start(self, *stages, **altered):
        for stage in stages or STAGES:
            self.worker(stage, altered=altered.get(stage))
        return self.wait_for_workers()

    def wait_for_workers(self):
        def have_joined():
            pids = {process.pid for stage in self.workers.values() for process in stage if process.running}
            return (now := self.status()) and pids <= {worker.pid for worker in now.workers}

        until(have_joined, 120, "the workers' start")
        return self

    def status(self):
        """None while Redis is away."""
        with contextlib.suppress(*TROUBLE):
            return read_status(self.link)
        self.link.recover()

    def camera(self, name):
        return next((camera for camera in getattr(self.status(), "cameras", ()) if camera.name == name), None)

    def drops(self, name):
        return Counter({(drop.stage, drop.reason): drop.frames for drop in self.camera(name).drops})

    def settled(self, name, received, seconds=60):
        """The camera's counts, once this many frames have come in and all have come out."""

        def counts():
            camera = self.camera(name)
            return camera and camera.received >= received and not camera.in_flight and camera

        return until(counts, seconds, f"{received} frames of {name} settling")

    def send(self, camera, picture, picture_id=None, lossless=False):
        if lossless:
            until(lambda: public.has_room(self.link, camera), 60, "room in the inbox")
        image = picture if isinstance(picture, bytes) else media.jpeg(picture)
        return public.publish(self.link, camera, image, picture_id and str(picture_id), lossless)

    def stream(self, key, camera=None):
        """Everything that has been read from a public stream, up to now."""
        entries = self._read[key]
        try:
            while new := public.after(self.link, key, entries[-1][0] if entries else "0"):
                entries += [(entry.id, json.loads(entry.json)) for entry in new]
        except TROUBLE:
            self.link.recover()
        return [line for _, line in entries if camera in (None, line["camera"])]

    def results(self, camera=None):
        return self.stream(self.link.keys.results, camera)

    def events(self, camera=None, kind=None):
        return [
            event for event in self.stream(self.link.keys.events, camera) if kind in (None, event["type"])
        ]

    def dead_letters(self):
        return self.stream(self.link.keys.dead)

    def flows(self, camera, more=5, seconds=60):
        """Wait for more results."""
        before = len(self.results(camera))
        until(lambda: len(self.results(camera)) >= before + more, seconds, f"results of {camera}")

    def queue(self, stage, camera):
        """The key of the stream in which the camera's frames wait for the stage."""
        layout = find_layout(self.link)
        return layout.shard(partition := layout.partition(camera)).stream(stage, partition)

    def call(self, command, key, *args):
        return self.link.call(key, command, key, *args)

    def find_keys(self, pattern="*"):
        return sorted(key.decode() for master in self.link.masters() for key in master.scan_iter(pattern))


def assert_in_order(results):
    """No camera's frame comes twice, or after a later one."""
    last = {}
    for result in results:
        assert result["frame"] > last.get(result["camera"], -1), result
        last[result["camera"]] = result["frame"]


def assert_balanced(pipeline):
    """Every frame received has given one result or one counted drop. Call it when no more are coming."""
    until(
        lambda: (now := pipeline.status()) and not any(each.in_flight for each in now.cameras), 60, "settling"
    )
    cameras, results = pipeline.status().cameras, pipeline.results()
    assert_in_order(results)
    published = Counter(result["camera"] for result in results if "error" not in result)
    for camera in cameras:
        assert camera.received == camera.finished + camera.dropped, camera
        assert camera.finished == published[camera.name], (camera, published[camera.name])
    return cameras


def assert_no_leaked_keys(pipeline):
    """Every key is one that docs/redis.md lists, and has an expiry if that says that it expires."""
    rows = re.findall(
        r"^\| (`.*?) \|.*\| (.*) \|$", (ROOT / "docs/redis.md").read_text().partition("## Keys")[2], re.M
    )
    expiring = {
        re.sub(r"\b[A-Z]+\b", "*", name): bound.startswith("Expires")
        for names, bound in rows
        for name in re.findall(r"`(.*?)`", names)
    }
    with contextlib.suppress(*TROUBLE):  # the test may have left its server down
        for key in pipeline.find_keys(f"{pipeline.prefix}:*"):
            name = key.removeprefix(f"{pipeline.prefix}:")
            listed = [expires for pattern, expires in expiring.items() if fnmatch.fnmatchcase(name, pattern)]
            assert listed, f"{key} is not in docs/redis.md"
            assert not listed[0] or pipeline.call("PTTL", key) != -1, f"{key} never expires"


def assert_tracks_end_once(events):
    assert len({event["id"] for event in events}) == len(events)
    entered, left = (
        Counter(e["track_id"] for e in events if e["type"] == kind) for kind in ("face_entered", "face_left")
    )
    assert entered == left
    assert set(entered.values()) == {1}
