"""The stages of one camera, called one after another in this process."""

import time
from collections.abc import Callable

from facestream.config import Camera
from facestream.detector.cascade import Cascade
from facestream.detector.grey import Image, Region, analysis_scale, crop, scaled_size
from facestream.stages.arbitrate import CameraState, Outcome, arbitrate
from facestream.stages.difference import Differencer
from facestream.stages.messages import Frame, Verdicts
from facestream.stages.scan import scan
from facestream.stages.verify import verify


class Chain:
    def __init__(self, name: str, camera: Camera, cascade: Cascade, background: Image | None = None) -> None:
        self.name, self.camera, self.cascade = name, camera, cascade
        self.state = CameraState()
        self._live = camera.live
        self._differencer = Differencer(camera, background)
        self._number = 0
        self._source_size = 0, 0

    def step(
        self,
        develop: Callable[[float, Region], Image],
        source: str,
        index: int,
        seconds: float,
        source_size: tuple[int, int],
        at: float | None = None,
    ) -> tuple[Verdicts, Outcome]:
        """Analyse the next frame. `develop` gives a region of it in grey at a scale, if any is needed."""
        if source_size != self._source_size:
            self._source_size = source_size
            self._scale = analysis_scale(self.camera.min_face_px(source_size[1], self._live))
            self._size = scaled_size(*source_size, self._scale)
        scale, size, whole = self._scale, self._size, None
        frame = Frame(
            self.name,
            0,
            self._number,
            source,
            index,
            seconds,
            time.time(),
            self._live,
            source_size,
            size,
            at=at,
        )
        self._number += 1

        def read(region: Region) -> Image:
            nonlocal whole
            if whole is None and region == (0, 0, *size):
                whole = develop(scale, region)
            return develop(scale, region) if whole is None else crop(whole, region)

        changes = self._differencer.step(frame, read)
        verdicts = verify(scan(changes, read, self.camera, self.cascade), read, self.camera, self.cascade)
        return verdicts, arbitrate(self.state, verdicts, read, self.camera, self.cascade)
