"""The demo camera: two cut-outs of one portrait come to a desk, wait, and leave.

The portrait is the US Navy's of Grace Hopper, which is in the public domain and ships with matplotlib.
"""

import importlib.util
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from facestream.detector.grey import Image, to_grey
from facestream.errors import SourceError
from facestream.sources.lobby import DESK_TOP, HEIGHT, WIDTH, draw_lobby
from facestream.sources.pictures import Picture
from facestream.sources.shot import Shot

LOOP_SECONDS = 24

#: The sitter's outline in the portrait, as x and y in turn.
_OUTLINE = """
    14 600  30 430  46 390  70 374  120 358  165 346  192 324  201 298  176 286  162 270  163 240  154 205
    159 172  153 128  155 104  174 86  188 60  217 42  234 28  262 24  288 30  302 42  332 54  353 86  364 88
    370 135  367 182  375 198  365 240  360 276  344 298  330 304  331 318  362 342  420 366  460 376
    492 394  512 450  528 600
"""


class _Visitor:
    """A cut-out that walks between stops, each given as (seconds into the loop, share of the width)."""

    def __init__(
        self, portrait: Image, scale: float, mirrored: bool, stops: list[tuple[float, float]]
    ) -> None:
        portrait = cast(Image, cv2.copyMakeBorder(portrait, 0, 0, 0, 24, cv2.BORDER_REFLECT))
        mask = np.zeros(portrait.shape[:2], np.uint8)
        cv2.fillPoly(mask, [np.array(_OUTLINE.split(), np.int32).reshape(-1, 2)], (255,))
        soft = cv2.GaussianBlur(cv2.erode(mask, np.ones((5, 5), np.uint8)), (0, 0), 1.5)
        cutout = cv2.resize(
            np.dstack([portrait, soft]), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
        )
        cutout = cutout[:, ::-1] if mirrored else cutout
        self._pixels = np.ascontiguousarray(cutout[..., :3])
        self._opacity = cutout[..., 3].astype(np.float32) / 255
        self._stops = stops

    def draw(self, scene: Image, seconds: float) -> None:
        now = seconds % LOOP_SECONDS
        (start, origin), (end, goal) = next(leg for leg in itertools.pairwise(self._stops) if now < leg[1][0])
        phase = math.pi * (now - start) / (end - start)
        centre = WIDTH * (origin + (goal - origin) * (1 - math.cos(phase)) / 2)
        # A bounce with each step while walking, and a slow sway while waiting.
        walking = origin != goal
        bounce = 3 * math.sin(11 * now) * math.sin(phase) if walking else 0
        centre += 0 if walking else 8 * math.sin(2 * phase) * math.sin(phase)
        height, width = self._opacity.shape
        x, top = round(centre - width / 2), DESK_TOP - height + 12 + round(bounce)
        left, right = max(x, 0), min(x + width, WIDTH)
        if left < right:
            visible = np.s_[: DESK_TOP - top, left - x : right - x]
            behind, opacity = scene[top:DESK_TOP, left:right], self._opacity[visible]
            behind[:] = cv2.blendLinear(self._pixels[visible], behind, opacity, 1 - opacity)


class _DemoShot(Shot):
    source, codec = "demo", "drawn"
    size = WIDTH, HEIGHT

    def __init__(self, lobby: Image, visitors: list[_Visitor], index: int, fps: float) -> None:
        self._lobby, self._visitors = lobby, visitors
        self.index, self.time = index, round(index / fps, 6)

    def grey(self, scale: float = 1.0) -> Image:
        return to_grey(self.colour(), scale)

    def colour(self, enough_px: int | None = None) -> Image:
        scene = self._lobby.copy()
        for visitor in self._visitors:
            visitor.draw(scene, self.time)
        return scene


def read_demo(fps: float) -> Iterator[Shot]:
    portrait = Picture(portrait_path()).colour()
    lobby = draw_lobby()
    visitors = [
        _Visitor(portrait, 0.42, True, [(0, -0.14), (4, 0.27), (14, 0.27), (18, -0.14), (24, -0.14)]),
        _Visitor(portrait, 0.56, False, [(0, 0.72), (9, 0.72), (13, 1.18), (20, 1.18), (24, 0.72)]),
    ]
    for index in itertools.count():
        yield _DemoShot(lobby, visitors, index, fps)


def portrait_path() -> Path:
    # Found without importing matplotlib, which would cost the feeder half a second and 30 MB.
    package = importlib.util.find_spec("matplotlib")
    if package is None or package.origin is None:
        raise SourceError("the demo camera needs matplotlib's portrait: install the `demo` extra")
    return Path(package.origin).parent / "mpl-data" / "sample_data" / "grace_hopper.jpg"
