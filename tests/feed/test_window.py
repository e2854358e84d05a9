"""Backpressure, against a simulated pipeline: one queue that is served at a fixed rate, behind a link."""

from collections import Counter, deque
from dataclasses import dataclass, field

import numpy as np
import pytest

from facestream.runtime.feed.window import LEAST_FRAMES, Flight, Window

TICK_SECONDS = 0.05


@dataclass(eq=False)
class Camera:
    name: str
    fps: float  # 0 for a file
    pipeline: "Pipeline"
    waiting: deque = field(default_factory=deque)
    received: int = 0
    number: int = 0

    def send_next(self, now):
        if self.fps and not self.waiting:
            return False
        flight = Flight(self.number, now, "", self.pipeline.frame_bytes, now + 3 if self.fps else np.inf)
        self.pipeline.window.add(self.name, flight)
        self.number += 1
        self.pipeline.accept(self, self.waiting.popleft() if self.fps else now, now)
        return True


class Pipeline:
    def __init__(self, rates, capacity, round_trip=0.0, link_bytes=np.inf, frame_bytes=1000, stuck=()):
        self.window, self.capacity, self.frame_bytes = Window(), capacity, frame_bytes
        self.window.round_trip_seconds = round_trip
        self.queue = {Camera(str(index), fps, self): None for index, fps in enumerate(rates)}
        self.now, self._free_at, self._link_bytes, self._stuck = 0.0, 0.0, link_bytes, stuck
        self._inside = deque()

    def accept(self, camera, arrived, now):
        self._sent_at = max(self._sent_at, now) + self.frame_bytes / self._link_bytes
        if camera.name not in self._stuck:
            reaches_at = self._sent_at + self.window.round_trip_seconds / 2
            self._free_at = max(self._free_at, reaches_at) + 1 / self.capacity
            self._inside.append((self._free_at, camera, camera.number, arrived))

    def run(self, seconds):
        self.served, self.dropped, self.ages, self.commit_seconds = Counter(), Counter(), [], []
        end, window = self.now + seconds, self.window
        while self.now < end:
            self._sent_at = started = self.now
            for camera in self.queue:
                while camera.received < camera.fps * started:
                    camera.waiting.append(camera.received / camera.fps)
                    camera.received += 1
            window.share(self.queue, started, lambda _: True)
            for camera in self.queue:
                while len(camera.waiting) > 1 and camera.waiting[0] < window.too_late(started, queued=True):
                    camera.waiting.popleft()
                    self.dropped[camera.name] += 1
            while self._inside and self._inside[0][0] <= self._sent_at + window.round_trip_seconds / 2:
                done_at, camera, below, arrived = self._inside.popleft()
                window.settle(camera.name, below)
                self.served[camera.name] += 1
                self.ages += [done_at - arrived] * bool(camera.fps)
            self.commit_seconds.append(self._sent_at + window.round_trip_seconds - started)
            window.review(started + self.commit_seconds[-1])
            self.now += max(TICK_SECONDS, self.commit_seconds[-1])
        return self


@pytest.mark.parametrize("capacity", [25, 200, 600])
def test_under_overload_the_pipeline_is_kept_busy_results_are_fresh_and_shares_are_even(capacity):
    pipeline = Pipeline([100] + [10] * 99, capacity).run(3).run(20)

    assert pipeline.served.total() > 0.95 * capacity * 20
    assert max(pipeline.ages) < 0.9
    assert max(pipeline.served.values()) - min(pipeline.served.values()) <= 2


def test_nothing_is_dropped_just_under_the_capacity_or_soon_after_an_overload():
    pipeline = Pipeline([10] * 50, 100).run(5)
    assert pipeline.dropped.total() > 1000

    pipeline.capacity = 550
    assert not pipeline.run(2).run(10).dropped


@pytest.mark.parametrize("round_trip", [0.15, 0.3])
def test_a_far_feeder_drops_nothing(round_trip):
    assert not Pipeline([5] * 3 + [10] * 20, 2000, round_trip).run(5).run(20).dropped


def test_a_file_fills_a_narrow_link_with_commits_that_stay_short():
    pipeline = Pipeline([0], 2000, link_bytes=2e6, frame_bytes=230_000).run(60)

    assert pipeline.served.total() > 0.85 * 60 * 2e6 / 230_000
    assert max(pipeline.commit_seconds) < 1


def test_a_file_takes_what_live_cameras_leave():
    pipeline = Pipeline([0] + [10] * 10, 400).run(2).run(10)

    assert not pipeline.dropped
    assert pipeline.served["0"] > 0.9 * 300 * 10
    assert max(pipeline.ages) < 0.4


def test_cameras_whose_frames_are_stuck_leave_their_room_to_the_others():
    pipeline = Pipeline([0, 0, 10], 400, stuck={"0", "1"}).run(3).run(10)

    assert not pipeline.dropped
    assert pipeline.window.size_bytes < 20 * pipeline.frame_bytes


def test_the_bytes_in_flight_pass_their_budget_by_less_than_a_frame():
    pipeline = Pipeline([0, 10], 1000)
    pipeline.window.budget_bytes = (LEAST_FRAMES - 1.5) * pipeline.frame_bytes

    assert max(pipeline.run(0.05).window.size_bytes for _ in range(100)) == 3 * pipeline.frame_bytes
