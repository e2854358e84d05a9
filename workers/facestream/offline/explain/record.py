"""What each network saw of one picture or frame, in source pixels."""

import numpy as np
from msgspec import Struct

from facestream.detector.cascade import Cascade
from facestream.detector.model import JUDGE
from facestream.detector.spots import SCORE, probability
from facestream.stages.messages import Face, Region

#: Of each network's windows, only so many of the best are kept: a dense scan has millions.
_MAX_WINDOWS = 300


class Window(Struct):
    x: float
    y: float
    side: float
    score: float
    passed: bool


class Look(Struct):
    network: str
    needed: float  # the score that passes
    examined: int
    windows: list[Window]  # best first


class Record(Struct, omit_defaults=True):
    frame: int
    looks: list[Look]
    faces: list[Face]
    time: float | None = None
    moved_share: float | None = None
    searched: Region | None = None
    lost_tracks: tuple[int, ...] = ()


def take_looks(cascade: Cascade, threshold: float, scale: float) -> list[Look]:
    """Empty the cascade's trace. `scale` turns its pixels into the source's."""
    trace, cascade.trace = cascade.trace or [], []
    looks = []
    for name in cascade.counts:
        if seen := [spots for network, spots in trace if network == name]:
            spots = np.concatenate(seen)
            needed = threshold if name == JUDGE.name else probability(cascade.model.manifest.gates[name])
            best = spots[np.argsort(-spots[:, SCORE])[:_MAX_WINDOWS]] * (scale, scale, scale, 1)
            windows = [
                Window(round(x, 1), round(y, 1), round(side, 1), round(score, 4), score >= needed)
                for x, y, side, logit in best.tolist()
                for score in [probability(logit)]
            ]
            looks.append(Look(name, round(needed, 4), len(spots), windows))
    return looks
