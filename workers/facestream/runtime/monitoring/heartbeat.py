"""A worker's last few seconds, as its heartbeat tells them."""

import os
import socket
import time
from collections import deque
from typing import NamedTuple

from facestream.runtime.monitoring.metrics import Metrics, quantile
from facestream.transport.control.records import Member, Report, Spread

_WINDOW_BEATS = 7


class _Reading(NamedTuple):
    at: float
    busy_seconds: float
    histograms: list[list[int]]  # wait, processing, latency


class Reporter:
    def __init__(self, member: Member, metrics: Metrics, address: str | None) -> None:
        #: Frames that a feeder holds.
        self.waiting = 0
        self._metrics = metrics
        self._identity = member, socket.gethostname(), os.getpid(), address
        self._readings = deque([self._read()], maxlen=_WINDOW_BEATS + 1)

    def report(self) -> Report:
        self._readings.append(now := self._read())
        then = self._readings[0]
        seconds = max(now.at - then.at, 0.1)
        wait, processing, latency = (
            [new - old for new, old in zip(*counts, strict=True)] if counts[0] != counts[1] else []
            for counts in zip(now.histograms, then.histograms, strict=True)
        )
        utilisation = min(1.0, (now.busy_seconds - then.busy_seconds) / seconds)
        spreads = _spread(wait), _spread(processing), _spread(latency)
        return Report(*self._identity, sum(processing) / seconds, utilisation, self.waiting, *spreads)

    def _read(self) -> _Reading:
        metrics = self._metrics
        histograms = [each.counts.copy() for each in (metrics.wait, metrics.processing, metrics.latency)]
        return _Reading(time.monotonic(), metrics.busy_seconds, histograms)


def _spread(counts: list[int]) -> Spread | None:
    return Spread(quantile(counts, 0.5) or 0, quantile(counts, 0.99) or 0) if counts else None
