"""A worker's last few seconds, as its heartbeat tells them."""

import os
import socket
import time
from collections import deque
from typing import NamedTuple

from facestream.runtime.monitoring.metrics import Metrics, quantile
from facestream.transport.control.members import BEAT_SECONDS, Heartbeat, Member, Percentiles

_WINDOW_BEATS = 7


class _Reading(NamedTuple):
    at: float
    busy_seconds: float
    histograms: list[list[int]]  # wait, processing, latency


class RecentLoad:
    """Turns counts that only grow into rates over the last few heartbeats."""

    def __init__(self, member: Member, metrics: Metrics, address: str | None) -> None:
        self._metrics = metrics
        self._identity = member, socket.gethostname(), os.getpid(), address
        self._readings = deque([self._read()], maxlen=_WINDOW_BEATS + 1)

    def heartbeat(self) -> Heartbeat:
        self._readings.append(now := self._read())
        then = self._readings[0]
        seconds = max(now.at - then.at, 0.1)
        wait, processing, latency = (
            [new - old for new, old in zip(*counts, strict=True)] if counts[0] != counts[1] else []
            for counts in zip(now.histograms, then.histograms, strict=True)
        )
        # Over a whole window from the start, or a new worker's loading of the networks would look like load.
        busy_seconds = now.busy_seconds - then.busy_seconds
        utilisation = min(1.0, busy_seconds / max(seconds, _WINDOW_BEATS * BEAT_SECONDS))
        times = _percentiles(wait), _percentiles(processing), _percentiles(latency)
        return Heartbeat(
            *self._identity, sum(processing) / seconds, utilisation, self._metrics.backlog_frames, *times
        )

    def _read(self) -> _Reading:
        metrics = self._metrics
        histograms = [each.counts.copy() for each in (metrics.wait, metrics.processing, metrics.latency)]
        return _Reading(time.monotonic(), metrics.busy_seconds, histograms)


def _percentiles(counts: list[int]) -> Percentiles | None:
    return Percentiles(quantile(counts, 0.5) or 0, quantile(counts, 0.99) or 0) if counts else None
