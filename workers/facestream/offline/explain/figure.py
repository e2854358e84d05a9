"""The drawings: the paper's figure for a picture, and a panel of stages for a frame."""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from facestream.detector.grey import Image, resize
from facestream.offline.drawing import annotate
from facestream.offline.explain.record import Look, Record, Window
from facestream.stages import tiles
from facestream.stages.messages import Changes, Face

_PANEL_PX = 480
_CAPTION_PX = 22
_GAP_PX = 6
_PASSED, _FAILED, _CHANGED, _SEARCHED = (90, 230, 70), (80, 80, 255), (0, 170, 255), (255, 200, 60)
_TITLES = {"coarse": "30x30 scan", "first": "first 20x20", "second": "second 20x20", "judge": "judge"}
#: Scores are written beside this many windows that passed, and as many near misses.
_LABELS = 6


def picture_figure(picture: Image, record: Record, scales: Sequence[float], face_px: float) -> Image:
    """Above, the pyramid with its candidate regions; below, each verifier's answers, and the faces."""
    zoom = _PANEL_PX / max(picture.shape[:2])
    base = resize(picture, zoom)
    looks = {look.network: look for look in record.looks}
    levels = [resize(base, scale / scales[0]).copy() for scale in scales]
    for window in looks["coarse"].windows if "coarse" in looks else []:
        index = int(np.abs(np.log(np.array(scales) * window.side / face_px)).argmin())
        _square(levels[index], window, zoom * scales[index] / scales[0], _CHANGED)
    title = f"pyramid of {len(scales)} levels, with candidate regions"
    stages = [_look_panel(base, looks.get(name), name, zoom) for name in ("first", "second", "judge")]
    rows = [
        _captioned(_beside(levels or [base]), title),
        _beside([*stages, _faces_panel(base, record, zoom)]),
    ]
    return _above(rows)


def frame_figure(picture: Image, record: Record, changes: Changes, moved: Image) -> Image:
    """Six panels: differencing, the four networks, and the tracks."""
    zoom = _PANEL_PX / max(picture.shape[:2])
    base = resize(picture, zoom)
    changed = base.copy()
    for marked, colour in (moved, _CHANGED), (tiles.unpack(changes.searched, changes.frame.size), _SEARCHED):
        marks = cv2.resize(marked, base.shape[1::-1], interpolation=0)
        cv2.add(base // 2, np.array(colour) // 2, changed, marks)
    if record.searched:
        left, top, right, bottom = (round(edge * zoom) for edge in record.searched)
        cv2.rectangle(changed, (left, top), (right - 1, bottom - 1), _SEARCHED, 1)
    looks = {look.network: look for look in record.looks}
    searched = "searched" if record.searched else "no search"
    title = f"frame {record.frame}: {record.moved_share:.0%} moved, {searched}"
    panels = [
        _captioned(changed, title),
        *(_look_panel(base, looks.get(name), name, zoom) for name in _TITLES),
    ]
    return _above([_beside(panels[:3]), _beside([*panels[3:], _faces_panel(base, record, zoom)])])


def _look_panel(base: Image, look: Look | None, name: str, zoom: float) -> Image:
    if look is None:
        return _captioned(base // 2, f"{_TITLES[name]}: not asked")
    panel = base.copy()
    passed = [window for window in look.windows if window.passed]
    missed = [window for window in look.windows if not window.passed][:_LABELS]
    for windows, colour in (missed, _FAILED), (passed, _PASSED):
        for rank, window in enumerate(windows):
            _square(panel, window, zoom, colour, labelled=rank < _LABELS)
    return _captioned(panel, f"{_TITLES[name]}: {look.examined} windows, {look.needed:.2f} needed")


def _faces_panel(base: Image, record: Record, zoom: float) -> Image:
    faces = [
        Face((x * zoom, y * zoom, width * zoom, height * zoom), face.score, face.track)
        for face in record.faces
        for x, y, width, height in [face.box]
    ]
    lost = f", lost tracks: {' '.join(map(str, record.lost_tracks))}" if record.lost_tracks else ""
    return _captioned(annotate(base, faces), f"faces: {len(faces)}{lost}")


def _square(
    panel: Image, window: Window, zoom: float, colour: tuple[int, ...], labelled: bool = False
) -> None:
    left, top, side = (
        round(zoom * v) for v in (window.x - window.side / 2, window.y - window.side / 2, window.side)
    )
    cv2.rectangle(panel, (left, top), (left + side, top + side), colour, 1)
    if labelled:
        _write(panel, f"{window.score:.2f}", (left, max(10, top - 3)), colour, 0.38)


def _captioned(panel: Image, text: str) -> Image:
    framed = cast(Image, cv2.copyMakeBorder(panel, _CAPTION_PX, 0, 0, max(0, 300 - panel.shape[1]), 0))
    _write(framed, text, (4, _CAPTION_PX - 7), (255, 255, 255), 0.45)
    return framed


def _write(panel: Image, text: str, at: tuple[int, int], colour: tuple[int, ...], size: float) -> None:
    cv2.putText(panel, text, at, cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


def _beside(panels: Sequence[Image]) -> Image:
    height = max(len(panel) for panel in panels)
    return cast(Image, cv2.hconcat([_padded(panel, height - len(panel), _GAP_PX) for panel in panels]))


def _above(rows: Sequence[Image]) -> Image:
    width = max(row.shape[1] for row in rows)
    return cast(Image, cv2.vconcat([_padded(row, _GAP_PX, width - row.shape[1]) for row in rows]))


def _padded(panel: Image, below_px: int, right_px: int) -> Image:
    return cast(Image, cv2.copyMakeBorder(panel, 0, below_px, 0, right_px, cv2.BORDER_CONSTANT))
