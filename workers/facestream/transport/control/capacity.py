"""How many workers each stage needs, and which stage limits the pipeline. Only arithmetic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

#: Queues stay short up to about this share of a worker's time, so workers are counted to keep under it.
TARGET_UTILISATION = 0.7

#: Backpressure can hold the slowest stage somewhat under the target while frames are dropped before it.
_BUSY_UNDER_OVERLOAD = 0.5
#: Frames offered for each one served, beyond what the rates' own jitter explains.
_OVERLOAD = 1.25
#: When next to nothing is served, the ratio says little of what serving everything would take.
_MAX_OVERLOAD = 20


class Load(NamedTuple):
    stage: str
    utilisations: Sequence[float]  # of each of its workers
    is_used: bool  # frames pass through it
    has_work: bool  # frames, or cameras, wait for it
    max_workers: float  # more would have nothing to do


class Capacity(NamedTuple):
    needed: dict[str, int]
    limiting: str | None


def capacity(loads: Sequence[Load], offered_fps: float, served_fps: float) -> Capacity:
    overload = max(1.0, offered_fps / max(served_fps, offered_fps / _MAX_OVERLOAD)) if offered_fps else 1.0
    busiest = max(loads, key=lambda load: max(load.utilisations, default=0))
    limit = _BUSY_UNDER_OVERLOAD if overload > _OVERLOAD else TARGET_UTILISATION
    limiting = busiest.stage if max(busiest.utilisations, default=0) >= limit else None
    # While no worker is busy, frames are lost for some other reason, and more workers would not save them.
    growth = overload if limiting else 1.0
    needed = {load.stage: _needed(load, growth) for load in loads}
    absent = (load.stage for load in loads if load.has_work and not load.utilisations)
    return Capacity(needed, next(absent, limiting))


def _needed(load: Load, growth: float) -> int:
    workers = math.ceil(min(sum(load.utilisations) * growth / TARGET_UTILISATION, load.max_workers))
    return max(1, workers) if load.is_used or load.has_work else 0
