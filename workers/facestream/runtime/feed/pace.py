"""How a feeder answers a slowing pipeline: first with larger batches, then with fewer frames.

A frame costs every stage less in a batch, so commits are spaced by a part of what frames take anyway.

An allowance alone lets a camera whose frames skip scan and verify come round sooner than the others. So
while the pipeline is slow, every camera is held to the round trip of the slower frames.
"""

from collections import deque

from facestream.runtime.feed.allowance import SLOW_SHARE

#: A pace a little above this quantile of the round trips is one that nearly every camera can keep.
_QUANTILE, _MARGIN = 0.9, 1.2
#: Slowness must last for this many updates, so that one hiccup costs no frames.
_PATIENCE = 3
_SMOOTHING = 0.25
_LEAST_SECONDS = 0.02
#: Commits are spaced by this share of the median round trip, up to where larger batches save no more.
_GATHER_SHARE, _MAX_GATHER_SECONDS = 0.75, 0.025


class Pace:
    def __init__(self) -> None:
        #: The least time between a live camera's frames. 0 while the pipeline keeps up.
        self.seconds = 0.0
        #: The least time between commits.
        self.gather_seconds = 0.0
        self._dropped = 0
        self._lags: list[float] = []
        self._recent = deque([0.0], _PATIENCE)

    def note(self, lag_seconds: float) -> None:
        self._lags.append(lag_seconds)

    def update(self, max_age_seconds: float, dropped: int) -> None:
        """`dropped` is the feeder's count so far of frames that had no room."""
        lags, self._lags = sorted(self._lags), []
        gather = min(_GATHER_SHARE * lags[len(lags) // 2], _MAX_GATHER_SECONDS) if lags else 0
        self.gather_seconds += _SMOOTHING * (gather - self.gather_seconds)
        self._recent.append(lags[int(_QUANTILE * len(lags))] if lags else 0)
        lag, slow = min(*self._recent, max_age_seconds), SLOW_SHARE * max_age_seconds
        # It eases only as far as the pipeline has room, or it would swing between too slow and none at all.
        target = self.seconds * min(1, self._recent[-1] / slow)
        # A pace shares the losses out. While the trays still absorb the slowness, there are none to share.
        if lag > slow and dropped > self._dropped:
            target = _MARGIN * lag
        self._dropped = dropped
        self.seconds += _SMOOTHING * (target - self.seconds)
        if self.seconds < _LEAST_SECONDS:
            self.seconds = 0
