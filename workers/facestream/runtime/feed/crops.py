"""Each track's best face, cut from the source's pixels.

Only feed has those. So it holds each frame until arbitrate has said where its faces are, and encodes a face
only when it is its track's first, or clearly better than the last.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import cv2
from msgspec.structs import replace

from facestream.config import Camera
from facestream.detector.grey import Region, crop
from facestream.errors import describe
from facestream.names import snapshot_name
from facestream.runtime.feed import pictures
from facestream.sources import Shot
from facestream.stages.events import moment
from facestream.stages.messages import PUBLIC_VERSION, Box, Crop, Frame
from facestream.times import utc
from facestream.transport.control.records import ArbitrateRecord, Sighting
from facestream.transport.streams.faces import Entry

log = logging.getLogger(__name__)

#: Around the box, as a share of its side: enough for the hair and chin.
MARGIN = 0.5
#: A face is clearly better when its quality is this many times the best so far.
BETTER = 1.15
#: A track's face is weighed this often, in video time.
LOOK_SECONDS = 0.25

_JPEG_QUALITY = 90
#: A face of this side, and one of this sharpness, each get half the marks that there are for it.
_FAIR_SIDE_PX, _FAIR_SHARPNESS = 100, 0.5
#: Sharpness is measured at one size, so that it does not count size a second time.
_SHARPNESS_PX = 48
#: A camera sends no more while it holds this much.
_MAX_HELD_BYTES = 128 * 2**20


class _Held(NamedTuple):
    frame: Frame
    original: Shot | bytes
    size_bytes: int


class _Cut(NamedTuple):
    quality: float
    box: Box  # within the picture
    jpeg: bytes


class BestFaces:
    """One camera's. While `is_cutting`, a thread has the best faces, and the loop leaves them alone."""

    def __init__(self) -> None:
        self.is_cutting = False
        self._held: deque[_Held] = deque()
        self._held_bytes = 0
        self._looks: list[tuple[_Held, list[Sighting]]] = []
        self._looked_at: dict[str, float] = {}
        self._best: dict[str, Entry] = {}
        self._track_ids: Sequence[str] | None = None
        self._ready: list[Entry] = []

    @property
    def is_full(self) -> bool:
        return self._held_bytes >= _MAX_HELD_BYTES

    @property
    def holds_frames(self) -> bool:
        return bool(self._held)

    @property
    def has_work(self) -> bool:
        return bool(self._looks) or self.is_cutting

    def resume(self, unfinished: Iterable[Entry]) -> None:
        self._best = {entry.crop.track_id: entry for entry in unfinished}

    def hold(self, frame: Frame, original: Shot | bytes, size_bytes: int) -> None:
        self._held.append(_Held(frame, original, size_bytes))
        self._held_bytes += size_bytes

    def observe(self, arbitrated: ArbitrateRecord) -> None:
        self._track_ids = arbitrated.track_ids
        while self._held and self._held[0].frame.number < arbitrated.settled:
            held = self._held.popleft()
            self._held_bytes -= held.size_bytes
            sightings = [
                each
                for each in arbitrated.sightings
                if each.number == held.frame.number
                and held.frame.time - self._looked_at.get(each.track_id, -math.inf) >= LOOK_SECONDS
            ]
            if sightings:
                self._looked_at |= {each.track_id: held.frame.time for each in sightings}
                self._looks.append((held, sightings))

    def cutting(self, camera: Camera) -> Callable[[], None] | None:
        """Work for a thread, if there is any. `is_cutting` must be cleared when it is done."""
        if self.is_cutting or not self._looks:
            return None
        looks, self._looks, self.is_cutting = self._looks, [], True

        def cut_all() -> None:
            for held, sightings in looks:
                try:
                    self._cut(held, sightings, camera)
                except Exception as error:  # no crop is worth a camera
                    log.warning("a face of %s could not be cut: %s", held.frame.camera, describe(error))

        return cut_all

    def take(self) -> list[Entry]:
        """What is to be published: new best faces, and the final one of each track that has ended."""
        if self.is_cutting or not self._best:
            return []
        ready, self._ready = self._ready, []
        if not self._looks and self._track_ids is not None:
            ready += [
                self._final(track_id) for track_id in list(self._best) if track_id not in self._track_ids
            ]
        return ready

    def finish(self) -> list[Entry]:
        """The camera's tracks all end here."""
        self._held.clear()
        self._held_bytes, self._looks, self._looked_at, self._track_ids = 0, [], {}, ()
        return self.take()

    def _cut(self, held: _Held, sightings: list[Sighting], camera: Camera) -> None:
        frame, bests = held.frame, [self._best.get(each.track_id) for each in sightings]
        faces = [
            (each.box, each.score, BETTER * best.crop.quality if best else -1)
            for each, best in zip(sightings, bests, strict=True)
        ]
        cuts = pictures.apply(cut_better, held.original, camera, frame.still, faces)
        for sighting, best, cut in zip(sightings, bests, cuts, strict=True):
            if cut:
                facts = Crop(
                    id=f"{sighting.track_id}:{moment(frame)}",
                    kind="better" if best else "first",
                    camera=frame.camera,
                    track=sighting.track,
                    track_id=sighting.track_id,
                    frame=frame.index,
                    time=round(frame.time, 3),
                    at=utc(frame.utc_seconds) if frame.is_dated else None,
                    box=sighting.box,
                    crop_box=cut.box,
                    score=sighting.score,
                    quality=round(cut.quality, 4),
                    snapshot=snapshot_name(frame.camera, sighting.track_id) if camera.snapshots else None,
                    version=PUBLIC_VERSION,
                )
                self._best[sighting.track_id] = entry = Entry(facts, cut.jpeg)
                self._ready.append(entry)

    def _final(self, track_id: str) -> Entry:
        best = self._best.pop(track_id)
        self._looked_at.pop(track_id, None)
        return Entry(replace(best.crop, id=f"{track_id}:final", kind="final"), best.jpeg)


def cut_better(
    shot: Shot, camera: Camera, still: bool, faces: Sequence[tuple[Box, float, float]]
) -> list[_Cut | None]:
    """A JPEG of each face, given by its box and score, whose quality is above the one given with it."""
    cuts: list[_Cut | None] = []
    colour = None
    for box, score, to_beat in faces:
        if (found := quality(shot, box, score)) <= to_beat:
            cuts.append(None)
            continue
        colour = shot.colour() if colour is None else colour
        region = _around(box, MARGIN, shot.size)
        jpeg = cv2.imencode(".jpg", crop(colour, region), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
        inner = round(box[0] - region[0], 1), round(box[1] - region[1], 1), box[2], box[3]
        cuts.append(_Cut(found, inner, jpeg.tobytes()))
    return cuts


def quality(shot: Shot, box: Box, score: float) -> float:
    """From 0 to 1: the product of a face's score, and of marks for its size and its sharpness."""
    side = math.sqrt(box[2] * box[3])
    grey = shot.part(1.0, _around(box, 0, shot.size))
    face = cv2.resize(grey, (_SHARPNESS_PX, _SHARPNESS_PX), interpolation=cv2.INTER_AREA)
    # Fine detail as a share of all contrast, so that brighter light alone makes no face sharper.
    detail, contrast = (cv2.meanStdDev(each)[1].item() for each in (cv2.Laplacian(face, cv2.CV_16S), face))
    sharpness = detail / (contrast + 1)
    return float(score * side / (side + _FAIR_SIDE_PX) * sharpness / (sharpness + _FAIR_SHARPNESS))


def _around(box: Box, margin: float, size: tuple[int, int]) -> Region:
    """Within a picture of this size, and never empty."""
    x, y, width, height = box
    left = min(max(0, round(x - margin * width)), size[0] - 1)
    top = min(max(0, round(y - margin * height)), size[1] - 1)
    right, bottom = round(x + (1 + margin) * width), round(y + (1 + margin) * height)
    return left, top, min(max(left + 1, right), size[0]), min(max(top + 1, bottom), size[1])
