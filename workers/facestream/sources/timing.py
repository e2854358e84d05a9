"""Video time, and which frames of a live camera to analyse when."""

from collections.abc import Iterable, Iterator

from facestream.sources.shot import Shot

#: A live stream's clock may run this far ahead of ours between two frames. More is a jump in its timestamps.
_MAX_LEAP_SECONDS = 5.0
_MAX_PACED_STEP_SECONDS = 1.5


class Timeline:
    """Turns a stream's timestamps into times that start at 0 and never step back."""

    def __init__(self) -> None:
        self._time: float | None = None
        self._offset: float | None = None  # time minus timestamp
        self._offset_before: float | None = None  # the same, before the last unsound timestamp

    def place(self, stamp: float | None, step_seconds: float, live: bool = False) -> float:
        """`step_seconds` is the best guess at the time since the last frame, for when `stamp` is unsound."""
        self._time, offset = self._read(stamp, step_seconds, live)
        if offset is not None:
            self._offset = offset
        elif stamp is not None:
            self._offset_before, self._offset = self._offset, self._time - stamp
        return round(self._time, 6)

    def predict(self, stamp: float | None, step_seconds: float, live: bool = False) -> float:
        """What `place` would say now."""
        return round(self._read(stamp, step_seconds, live)[0], 6)

    def _read(self, stamp: float | None, step_seconds: float, live: bool) -> tuple[float, float | None]:
        """The time, and the offset by which the stamp is sound, if any."""
        if (last := self._time) is None:
            return 0.0, None
        latest = last + step_seconds + _MAX_LEAP_SECONDS if live else float("inf")
        # After a stray timestamp the stream comes back to its old clock; after a reset it does not.
        for offset in (self._offset_before, self._offset):
            if stamp is not None and offset is not None and last + 1e-6 < stamp + offset <= latest:
                return stamp + offset, offset
        return last + step_seconds, None


class Sampler:
    """Takes `fps` frames for each second of video time. What one has taken, another takes whole."""

    def __init__(self, fps: float) -> None:
        self._period, self._due = 1 / fps, 0.0

    def is_due(self, seconds: float) -> bool:
        # The slack keeps every frame of a camera that already runs at `fps`, with some jitter.
        return seconds >= self._due - self._period / 4

    def takes(self, seconds: float) -> bool:
        if not self.is_due(seconds):
            return False
        self._due = max(self._due + self._period, seconds + self._period / 2)
        return True


def sample(shots: Iterable[Shot], fps: float) -> Iterator[Shot]:
    """The frames to analyse, numbered from 0."""
    sampler = Sampler(fps)
    for index, shot in enumerate(shot for shot in shots if sampler.takes(shot.time)):
        shot.index = index
        yield shot


class Pacer:
    """Holds frames to `speed` times their real speed. After a pause, `burst_seconds` of waits are waived."""

    def __init__(self, speed: float, burst_seconds: float, is_file: bool = False) -> None:
        self._speed, self._burst_seconds, self._is_file = speed, burst_seconds, is_file
        self._stamp: float | None = None  # the latest, since frames may come out of order
        self._due = 0.0

    def wait_seconds(self, stamp: float | None, now: float) -> float:
        if stamp is None:
            return 0
        if self._stamp is None:
            self._stamp, self._due = stamp, now if self._is_file else now - self._burst_seconds
        step = stamp - self._stamp
        if step > 0 or step < -_MAX_LEAP_SECONDS:
            self._stamp = stamp
        # A stream's leap is a fault of its clock, and a file's is a pause in the recording.
        if step > 0 and (self._is_file or step < _MAX_PACED_STEP_SECONDS):
            self._due += step / self._speed
        self._due = max(self._due, now - self._burst_seconds)
        return self._due - now
