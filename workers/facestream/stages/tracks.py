"""A track: one face from frame to frame, and how long it outlives its last sighting."""

import math

from msgspec import Struct, field, structs

from facestream.stages.messages import Spot

#: A face whose logit is within this of the one needed is sought again on the next frame.
NARROW_MISS = 3.0
#: A new track is looked at on every frame until it has been seen this often running. If it is missed, as
#: half a face at the picture's edge often is, it waits only this long to be found again.
PROBATION_SIGHTINGS, PROBATION_SECONDS = 3, 0.35
#: A track goes on at a logit as far below the threshold as it lately was above, up to this. So a clear face
#: survives a hand or a turn, and a doubtful one stays doubtful. That slack shrinks at this rate.
MAX_SLACK, FADE_A_SECOND = 1.5, 0.3
#: A sighting this far above the threshold is clear.
CLEAR = 1.0
#: Things that look a little like a face stay put, and people do not. So a face that is not clear counts only
#: once it has moved by this share of its side.
MOVED_SIDES = 0.2

#: Searches are rare, and a hard face passes only now and then. So in video the judge also sees windows this
#: far below the second verifier's gate.
LENIENCE = 1.5
#: A search's best few misses, within this margin, become suspects. One is followed until about the next
#: search, unless it falls this far short, and it becomes a track if it reaches the threshold.
MAX_SUSPECTS, SUSPECT_MARGIN = 2, 2.0
SUSPECT_SECONDS, SUSPECT_SHORTFALL = 0.3, 3.5

#: Movement is extrapolated no further ahead than this.
_COAST_SECONDS = 0.2
#: Speed is smoothed over about this long, and no one step has more than this weight: centres jitter.
_SPEED_SECONDS, _MAX_SPEED_WEIGHT = 0.15, 0.8


class ZoneVisit(Struct, array_like=True):
    since: float
    last_inside: float
    announced: bool = False


class Track(Struct, array_like=True):
    """Places are in stored pixels, times in video seconds, scores are logits."""

    number: int  # 0 until it reaches the threshold
    x: float
    y: float
    side: float
    score: float
    best_score: float
    first_seen: float
    last_seen: float
    speed_x: float = 0
    speed_y: float = 0
    sightings: int = 1
    lost: bool = False
    gone: bool = False  # lost beyond doubt: nothing like a face is there, or another track is
    dwell_seconds: float = 0  # for how long it has scored the threshold or more
    slack: float = 0  # how far below the threshold it may score
    origin: tuple[float, float] = 0, 0  # where it was first seen
    moved: bool = False
    looked_at: float = 0
    patch: bytes = b""  # a few means of its square at that time
    tolerance_levels: float = 0  # how far they may change, on average, before it needs another look
    announced: bool = False  # its `face_entered` is out
    zones: dict[str, ZoneVisit] = field(default_factory=dict)

    @classmethod
    def start(cls, spot: Spot, time: float) -> "Track":
        x, y, side, score = spot
        return cls(0, x, y, side, score, score, time, time, origin=(x, y))

    @property
    def is_suspect(self) -> bool:
        """Followed, but in no result."""
        return not self.number

    @property
    def on_probation(self) -> bool:
        return self.sightings < PROBATION_SIGHTINGS

    def predicted(self, time: float) -> Spot:
        ahead = min(time - self.last_seen, _COAST_SECONDS)
        return self.x + self.speed_x * ahead, self.y + self.speed_y * ahead, self.side, self.score

    def confirm(self, number: int, time: float, threshold: float) -> None:
        """A suspect has reached the threshold. Its life as a track begins now."""
        self.number, self.first_seen, self.sightings, self.dwell_seconds = number, time, 1, 0
        self.slack = min(MAX_SLACK, self.score - threshold)

    def least_score(self, threshold: float) -> float:
        if self.is_suspect:
            return threshold - SUSPECT_SHORTFALL
        return threshold - self.slack

    def is_proved(self, threshold: float) -> bool:
        """Whether a suspect is a face."""
        return self.score >= threshold + (0 if self.moved else CLEAR)

    def is_unproven(self, threshold: float) -> bool:
        """Such a track is looked at even if nothing moves, or one poor look could settle its fate."""
        doubtful = self.lost or self.on_probation or self.score < threshold
        return doubtful and not self.is_suspect and not self.gone

    def see(self, spot: Spot, time: float, threshold: float) -> None:
        x, y, side, self.score = spot
        if self.score >= threshold and not self.lost:
            self.dwell_seconds += time - self.last_seen
        faded = self.slack - FADE_A_SECOND * (time - self.last_seen)
        self.slack = min(MAX_SLACK, max(0, faded, self.score - threshold))
        self.moved |= math.dist((x, y), self.origin) > MOVED_SIDES * self.side
        if self.is_suspect:
            self.side = side
        elif self.score < threshold + CLEAR:
            # A box that may resize itself on a poor sighting soon fits something in the background.
            side = self.side
        if self.lost or math.hypot(x - self.x, y - self.y) > self.side:
            self.speed_x = self.speed_y = 0  # a jump, or a face found again, tells nothing of its speed
        elif (elapsed := time - self.last_seen) > 0:
            weight = min(1.0, elapsed / _SPEED_SECONDS) * _MAX_SPEED_WEIGHT
            self.speed_x += weight * ((x - self.x) / elapsed - self.speed_x)
            self.speed_y += weight * ((y - self.y) / elapsed - self.speed_y)
        self.x, self.y, self.side = x, y, (self.side + side) / 2
        self.best_score = max(self.best_score, self.score)
        self.last_seen, self.lost, self.gone = time, False, False
        self.sightings += 1

    def miss(self, shortfall: float) -> None:
        self.lost, self.speed_x, self.speed_y = True, 0, 0
        self.gone |= shortfall > NARROW_MISS or self.on_probation
        if self.on_probation:
            self.sightings = 0

    def keep(self, time: float) -> None:
        """Little or nothing changed where it is, so it is as it was."""
        if not self.lost:
            self.dwell_seconds += time - self.last_seen
            self.last_seen, self.speed_x, self.speed_y = time, 0, 0

    def is_over(self, time: float, lifetime_seconds: float, threshold: float) -> bool:
        if self.is_suspect:
            return self.lost or (self.score < threshold and time - self.first_seen > SUSPECT_SECONDS)
        patience = min(lifetime_seconds, PROBATION_SECONDS) if self.on_probation else lifetime_seconds
        return self.lost and time - self.last_seen > patience

    def rescaled(self, across: float, down: float) -> "Track":
        side = self.side * math.sqrt(across * down)
        return structs.replace(self, x=self.x * across, y=self.y * down, side=side, speed_x=0, speed_y=0)
