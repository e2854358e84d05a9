"""A camera's newest picture with its layers, in coordinates from 0 to 1."""

import heapq
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from facestream.detector.spots import SCORE, to_box
from facestream.stages import tiles
from facestream.stages.messages import Box, Face, Frame, Spot, Verdicts
from facestream.transport.streams.preview import Findings, Previews

#: A screenful of tiles and the enlarged camera: the most that one page may cost the feeders.
MAX_CAMERAS = 49
#: An exhaustive scan has more candidates than a browser can draw; the best are shown.
_MAX_SPOTS = 300


class Wish(msgspec.Struct, frozen=True):
    camera: Annotated[str, msgspec.Meta(max_length=200)]
    large: bool = False
    seen: str | None = None  # the key of the view that the page has already


Wishes = Annotated[list[Wish], msgspec.Meta(max_length=MAX_CAMERAS)]


class Layers(msgspec.Struct):
    changed: list[Box]
    region: Box | None  # what was searched, if anything
    candidates: list[Box]
    verified: list[Box]


class View(msgspec.Struct):
    key: str
    epoch: int
    source_size: tuple[int, int]
    min_face_px: float
    jpeg: bytes
    faces: list[Face]
    layers: Layers | None


def views(previews: Previews, wishes: Sequence[Wish]) -> list[View | None]:
    """For each wish, the newest view, or None if there is nothing newer than the page has."""
    previews.watch((wish.camera, wish.large) for wish in wishes)
    newest = previews.findings([wish.camera for wish in wishes])
    new = {
        index: findings
        for index, findings in enumerate(newest)
        if findings is not None and _key(findings.frame) != wishes[index].seen
    }
    jpegs = previews.pictures([findings.frame for findings in new.values()])
    answer: list[View | None] = [None] * len(wishes)
    for (index, findings), jpeg in zip(new.items(), jpegs, strict=True):
        if jpeg is not None:
            answer[index] = _view(findings, jpeg, wishes[index].large)
    return answer


def layers(verdicts: Verdicts) -> Layers:
    changes = verdicts.candidates.changes
    size = changes.frame.size
    region = None
    if changes.region is not None:
        left, top, right, bottom = changes.region
        region = _relative((left, top, right - left, bottom - top), size)
    return Layers(
        changed=_runs(changes.searched, size),
        region=region,
        candidates=_boxes(verdicts.candidates.spots, size),
        verified=_boxes(verdicts.spots, size),
    )


def _key(frame: Frame) -> str:
    return f"{frame.epoch}:{frame.number}"


def _view(findings: Findings, jpeg: bytes, large: bool) -> View:
    frame = findings.frame
    size = frame.source_size
    faces = [msgspec.structs.replace(face, box=_relative(face.box, size)) for face in findings.result.faces]
    drawn = layers(findings.verdicts) if large else None
    return View(_key(frame), frame.epoch, size, findings.min_face_px, jpeg, faces, drawn)


def _relative(box: Box, size: tuple[int, int]) -> Box:
    x, y, width, height = (round(value / whole, 5) for value, whole in zip(box, size * 2, strict=True))
    return x, y, width, height


def _boxes(spots: list[Spot], size: tuple[int, int]) -> list[Box]:
    best = heapq.nlargest(_MAX_SPOTS, spots, key=lambda spot: spot[SCORE])
    return [_relative(to_box(x, y, side, *size), size) for x, y, side, _ in best]


def _runs(packed: bytes, size: tuple[int, int]) -> list[Box]:
    """One box for each unbroken run of marked tiles in a row."""
    rows, columns = np.nonzero(np.diff(tiles.unpack(packed, size), prepend=0, append=0))
    runs = np.column_stack([columns[::2], rows[::2], columns[1::2] - columns[::2], np.ones_like(rows[::2])])
    return [_relative(box, size) for box in (runs * tiles.TILE_PX).tolist()]
